// SPDX-License-Identifier: MIT
#include "kernel/journal-file.h"

#include "base/cursor.h"
#include "base/words.h"
#include "kernel/setting.h"

#define MAGIC "flyrec journal 1 "

struct error *undo_list_add(struct undo_list *list, struct undo undo)
{
	const char **strings[] = { &undo.path, &undo.value, &undo.wanted };

	for (size_t i = 0; i < ARRAY_SIZE(strings); i++) {
		const char *text = *strings[i] ? *strings[i] : "";

		*strings[i] = arena_string(&list->strings, text, strlen(text));
		if (!*strings[i])
			return error_nomem();
	}
	return array_append(&list->entries, undo);
}

void undo_list_release(struct undo_list *list)
{
	free(list->entries.items);
	arena_release(&list->strings);
	*list = (struct undo_list){ 0 };
}

void journal_encode_header(struct buf *out, const char *boot_id)
{
	buf_printf(out, MAGIC "%s\n%c", boot_id, '\0');
}

void journal_encode_entry(struct buf *out, const struct undo *undo)
{
	buf_printf(out, "%c%s%c%s%c%s%c", undo->kind, undo->path, '\0', undo->value, '\0',
		   undo->wanted, '\0');
}

/* Undoing runs as root, so a journal must not be able to name just any file. */
static bool is_tracing_path(const char *path)
{
	if (*path == '/')
		return !strcmp(path, KPTR_RESTRICT) || !strcmp(path, FTRACE_ENABLED);
	for (const char *part = path;; part++) {
		size_t len = strcspn(part, "/");

		if (!len || (len == 2 && !memcmp(part, "..", 2)))
			return false;
		part += len;
		if (!*part)
			return true;
	}
}

static struct error *check_entry(const struct undo *undo)
{
	switch (undo->kind) {
	case UNDO_VALUE:
	case UNDO_SHARED:
	case UNDO_COMMANDS:
	case UNDO_INSTANCE:
	case UNDO_OWNER:
	case UNDO_HELPER:
	case UNDO_COPIED:
	case UNDO_EVENTS:
	case UNDO_SETTLED:
		if (!is_tracing_path(undo->path))
			return error_new(ERR_DAMAGED, "'%s' is not a tracing setting", undo->path);
		return NULL;
	}
	return error_new(ERR_DAMAGED, "it has an entry of unknown kind %#x", undo->kind);
}

struct error *journal_decode(const void *data, size_t len, const char *boot_id,
			     struct undo_list *list)
{
	struct cursor c = cursor_over(data, len, false);
	const char *header = cursor_string(&c, "header");

	if (strncmp(data ? data : "", MAGIC, MIN(len, strlen(MAGIC))))
		return error_new(ERR_DAMAGED, "it is not a journal of this version of flyrec");
	if (c.missing || !has_prefix(header + strlen(MAGIC), boot_id))
		return NULL;
	for (;;) {
		struct undo undo = { .offset = c.pos };

		undo.kind = cursor_uint(&c, 1, "kind");
		undo.path = cursor_string(&c, "path");
		undo.value = cursor_string(&c, "value");
		undo.wanted = cursor_string(&c, "wanted value");
		if (c.missing)
			return NULL;
		TRY(check_entry(&undo));
		TRY(undo_list_add(list, undo));
	}
}
