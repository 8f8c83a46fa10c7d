#include "session/own/glossary.h"

#include <inttypes.h>

#include "kernel/process.h"

/* No kernel string lies this low, and it fits a 32-bit kernel's pointers. */
#define FIRST_ADDRESS 0x1000

struct entry {
	struct entry *next; /* of the same hash */
	uint64_t address;
	const char *text;
};

static void put_plain(struct buf *out, const char *text)
{
	for (; *text; text++)
		buf_putc(out,
			 (unsigned char)*text < ' ' || strchr("\"\\\177", *text) ? '_' : *text);
}

static struct error *find_or_add(struct glossary *glossary, const char *text, uint64_t *address)
{
	uint64_t hash = map_hash_text(text, strlen(text));
	struct entry *first = map_get(&glossary->strings, hash), *entry = first;

	while (entry && strcmp(entry->text, text))
		entry = entry->next;
	if (entry) {
		*address = entry->address;
		return NULL;
	}
	if (glossary->string_count == MAX_GLOSSARY_STRINGS)
		return error_new(ERR_LIMIT, "events refer to more than %d different names",
				 MAX_GLOSSARY_STRINGS);

	const char *copy = arena_string(&glossary->arena, text, strlen(text));

	entry = copy ? arena_alloc(&glossary->arena, sizeof(*entry)) : NULL;
	if (!entry)
		return error_nomem();
	*address = FIRST_ADDRESS + glossary->string_count++;
	*entry = (struct entry){ first, *address, copy };
	buf_printf(&glossary->new_strings, "0x%" PRIx64 " : \"", *address);
	put_plain(&glossary->new_strings, text);
	buf_puts(&glossary->new_strings, "\"\n");
	TRY(buf_check(&glossary->new_strings));
	return map_put(&glossary->strings, hash, entry);
}

struct error *glossary_string(struct glossary *glossary, const char *text, uint64_t *address)
{
	pthread_mutex_lock(&glossary->lock);

	struct error *err = find_or_add(glossary, text, address);

	pthread_mutex_unlock(&glossary->lock);
	return err;
}

static struct error *name_task(struct glossary *glossary, pid_t pid, const char *name)
{
	char *known = map_get(&glossary->tasks, pid);

	if (!known) {
		known = arena_alloc(&glossary->arena, TASK_NAME_SIZE);
		TRY(known ? map_put(&glossary->tasks, pid, known) : error_nomem());
	}
	if (strncmp(known, name, TASK_NAME_SIZE - 1)) {
		strncpy(known, name, TASK_NAME_SIZE - 1);
		glossary->tasks_changed = true;
	}
	return NULL;
}

struct error *glossary_task(struct glossary *glossary, pid_t pid, const char *name)
{
	pthread_mutex_lock(&glossary->lock);

	struct error *err = name_task(glossary, pid, name);

	pthread_mutex_unlock(&glossary->lock);
	return err;
}

static void print_tasks(const struct map *tasks, struct buf *out)
{
	out->len = 0;
	for (size_t i = 0; i < tasks->capacity; i++) {
		const char *name = tasks->slots[i].value;

		if (!name)
			continue;
		buf_printf(out, "%" PRIu64 " ", tasks->slots[i].key);
		/* trace-cmd stops reading the names at a blank one. */
		put_plain(out, name[strspn(name, " ")] ? name : "?");
		buf_putc(out, '\n');
	}
}

struct error *glossary_publish(struct glossary *glossary, bool with_tasks,
			       struct metadata *metadata, bool *changed)
{
	pthread_mutex_lock(&glossary->lock);
	if (glossary->new_strings.len) {
		buf_append(&metadata->own_strings, glossary->new_strings.data,
			   glossary->new_strings.len);
		glossary->new_strings.len = 0;
		metadata->symbols_edition++;
		*changed = true;
	}
	if (with_tasks && glossary->tasks_changed) {
		print_tasks(&glossary->tasks, &metadata->cmdlines);
		glossary->tasks_changed = false;
		*changed = true;
	}
	pthread_mutex_unlock(&glossary->lock);
	return error_first(buf_check(&metadata->own_strings), buf_check(&metadata->cmdlines));
}

void glossary_release(struct glossary *glossary)
{
	map_release(&glossary->strings);
	map_release(&glossary->tasks);
	buf_release(&glossary->new_strings);
	arena_release(&glossary->arena);
	pthread_mutex_destroy(&glossary->lock);
}
