#include "session/own/glossary.h"

#include <inttypes.h>

#include "base/lines.h"
#include "kernel/process.h"

/* No kernel string lies this low, and it fits a 32-bit kernel's pointers. */
#define FIRST_ADDRESS 0x1000

struct entry {
	struct entry *next; /* of the same hash */
	uint64_t address;
	const char *text;
};

struct task {
	char name[TASK_NAME_SIZE];
	bool is_chosen;
	bool is_listed; /* while the names are being merged */
};

static void put_plain(struct buf *out, const char *text)
{
	for (; *text; text++)
		buf_putc(out,
			 (unsigned char)*text < ' ' || strchr("\"\\\177", *text) ? '_' : *text);
}

static struct error *find_or_add(struct glossary *glossary, const char *text, bool is_trusted,
				 uint64_t *address)
{
	uint64_t hash = map_hash_text(text, strlen(text));
	struct entry *first = map_get(&glossary->strings, hash), *entry = first;

	while (entry && strcmp(entry->text, text))
		entry = entry->next;
	if (entry) {
		*address = entry->address;
		return NULL;
	}
	if (!is_trusted && (glossary->texts.count >= MAX_GLOSSARY_STRINGS / 2 ||
			    glossary->text_size > MAX_UNTRUSTED_TEXT))
		return error_new(ERR_LIMIT,
				 "events refer to more than %d different names, or %d MiB of them",
				 MAX_GLOSSARY_STRINGS / 2, (int)(MAX_UNTRUSTED_TEXT / MiB));
	if (glossary->texts.count == MAX_GLOSSARY_STRINGS)
		return error_new(ERR_LIMIT, "events refer to more than %d different names",
				 MAX_GLOSSARY_STRINGS);

	const char *copy = arena_string(&glossary->arena, text, strlen(text));

	entry = copy ? arena_alloc(&glossary->arena, sizeof(*entry)) : NULL;
	*address = FIRST_ADDRESS + glossary->texts.count;
	if (!entry || !array_push(&glossary->texts))
		return error_nomem();
	glossary->texts.items[glossary->texts.count - 1] = copy;
	glossary->text_size += strlen(text);
	*entry = (struct entry){ first, *address, copy };
	buf_printf(&glossary->new_strings, "0x%" PRIx64 " : \"", *address);
	put_plain(&glossary->new_strings, text);
	buf_puts(&glossary->new_strings, "\"\n");
	TRY(buf_check(&glossary->new_strings));
	return map_put(&glossary->strings, hash, entry);
}

static struct error *look_up(struct glossary *glossary, const char *text, bool is_trusted,
			     uint64_t *address)
{
	pthread_mutex_lock(&glossary->lock);

	struct error *err = find_or_add(glossary, text, is_trusted, address);

	pthread_mutex_unlock(&glossary->lock);
	return err;
}

struct error *glossary_string(struct glossary *glossary, const char *text, uint64_t *address)
{
	return look_up(glossary, text, true, address);
}

struct error *glossary_untrusted_string(struct glossary *glossary, const char *text,
					uint64_t *address)
{
	return look_up(glossary, text, false, address);
}

static struct error *name_task(struct glossary *glossary, pid_t pid, const char *name,
			       bool is_chosen)
{
	struct task *known = map_get(&glossary->tasks, pid);

	if (!known) {
		known = arena_alloc(&glossary->arena, sizeof(*known));
		TRY(known ? map_put(&glossary->tasks, pid, known) : error_nomem());
		glossary->tasks_changed = true;
	}
	if (known->is_chosen && !is_chosen)
		return NULL;
	glossary->tasks_changed |=
		known->is_chosen != is_chosen || strncmp(known->name, name, TASK_NAME_SIZE - 1);
	strncpy(known->name, name, TASK_NAME_SIZE - 1);
	known->is_chosen = is_chosen;
	return NULL;
}

struct error *glossary_task(struct glossary *glossary, pid_t pid, const char *name)
{
	pthread_mutex_lock(&glossary->lock);

	struct error *err = name_task(glossary, pid, name, false);

	pthread_mutex_unlock(&glossary->lock);
	return err;
}

struct error *glossary_rename_task(struct glossary *glossary, pid_t pid, uint64_t address)
{
	pthread_mutex_lock(&glossary->lock);

	struct error *err =
		name_task(glossary, pid, glossary->texts.items[address - FIRST_ADDRESS], true);

	pthread_mutex_unlock(&glossary->lock);
	return err;
}

static void keep_kernels_names(const struct map *tasks, struct buf *names, struct buf *out)
{
	struct lines lines = lines_of(names);

	for (const char *line; (line = lines_next(&lines));) {
		struct task *task = map_get(tasks, strtoul(line, NULL, 10));

		if (task && task->is_chosen)
			continue;
		if (task)
			task->is_listed = true;
		buf_printf(out, "%s\n", line);
	}
}

static void merge_tasks(const struct map *tasks, bool has_kernels_names, struct buf *names)
{
	struct buf out = { 0 };

	if (has_kernels_names)
		keep_kernels_names(tasks, names, &out);
	for (size_t i = 0; i < tasks->capacity; i++) {
		struct task *task = tasks->slots[i].value;

		if (task && !task->is_listed) {
			buf_printf(&out, "%" PRIu64 " ", tasks->slots[i].key);
			/* trace-cmd stops reading the names at a blank one. */
			put_plain(&out, task->name[strspn(task->name, " ")] ? task->name : "?");
			buf_putc(&out, '\n');
		}
		if (task)
			task->is_listed = false;
	}
	buf_release(names);
	*names = out;
}

struct error *glossary_publish(struct glossary *glossary, bool has_kernels_names,
			       struct metadata *metadata, bool *changed)
{
	pthread_mutex_lock(&glossary->lock);
	if (glossary->tasks_changed || (has_kernels_names && *changed && glossary->tasks.count)) {
		merge_tasks(&glossary->tasks, has_kernels_names, &metadata->cmdlines);
		glossary->tasks_changed = false;
		*changed = true;
	}
	if (glossary->new_strings.len) {
		buf_append(&metadata->own_strings, glossary->new_strings.data,
			   glossary->new_strings.len);
		glossary->new_strings.len = 0;
		metadata->symbols_edition++;
		*changed = true;
	}
	pthread_mutex_unlock(&glossary->lock);
	return error_first(buf_check(&metadata->own_strings), buf_check(&metadata->cmdlines));
}

void glossary_release(struct glossary *glossary)
{
	map_release(&glossary->strings);
	map_release(&glossary->tasks);
	free((void *)glossary->texts.items);
	buf_release(&glossary->new_strings);
	arena_release(&glossary->arena);
	pthread_mutex_destroy(&glossary->lock);
}
