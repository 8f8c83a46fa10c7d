// SPDX-License-Identifier: MIT
#include "sources/ftrace/pid-fields.h"

#define SEEN_SLOTS 256

/* The tasks that one scan has met. Each is passed on when it leaves its slot, or at the end. */
struct seen_tasks {
	struct task_names *names;
	struct pid_mention slots[SEEN_SLOTS];
};

/* A system call's arguments are longs, and no reader takes those for tasks. */
static bool holds_pid(const struct event_field *field)
{
	const char *underscore = strrchr(field->name, '_');
	const char *last_word = underscore ? underscore + 1 : field->name;

	return field->kind == FIELD_SCALAR && field->size == sizeof(pid_t) &&
	       (!strcmp(field->type, "pid_t") || !strcmp(last_word, "pid") ||
		!strcmp(last_word, "tid") || !strcmp(last_word, "tgid"));
}

static struct error *add_format(struct pid_fields *fields, const struct event_format *format)
{
	struct event_pid_fields found = { 0 };

	for (uint32_t i = format->common_count; i < format->field_count; i++)
		if (holds_pid(&format->fields[i]) && found.count < MAX_PID_FIELDS)
			found.offsets[found.count++] = format->fields[i].offset;
	if (!found.count)
		return NULL;
	TRY(array_grow_to(&fields->by_id, (size_t)format->id + 1));
	fields->by_id.items[format->id] = found;
	return NULL;
}

struct error *pid_fields_load(struct pid_fields *fields, const struct metadata *metadata)
{
	__attribute__((cleanup(arena_release))) struct arena arena = { 0 };

	fields->abi = metadata->abi;
	array_for_each(system, &metadata->systems) {
		for (struct format_text text = { 0 };
		     metadata_next_format(metadata, system, &text);) {
			struct event_format format;
			auto_error struct error *err = event_format_parse(
				&arena, metadata->abi, system->name, text.text, text.len, &format);

			/* Readers find no fields in a format that does not parse, either. */
			if (err && error_kind(err) == ERR_NOMEM)
				return take_ptr(&err);
			if (!err)
				TRY(add_format(fields, &format));
		}
	}
	return NULL;
}

void pid_fields_release(struct pid_fields *fields)
{
	free(fields->by_id.items);
}

static always_inline struct error *note_pid(struct seen_tasks *seen, const uint8_t *at, uint64_t ts)
{
	pid_t pid = load_u32(at, false);
	struct pid_mention *slot = &seen->slots[(uint32_t)pid % SEEN_SLOTS];

	if (likely(slot->pid == pid)) {
		slot->last = ts;
		return NULL;
	}
	if (pid <= 0 || pid > PID_LIMIT)
		return NULL;
	if (slot->pid)
		TRY(task_names_need(seen->names, slot, 1));
	*slot = (struct pid_mention){ pid, ts, ts };
	return NULL;
}

static struct error *scan_page(const struct pid_fields *fields, struct page_cursor page,
			       struct seen_tasks *seen)
{
	for (struct record record; page_next(&page, &record);) {
		if (record.size < COMMON_PID_OFFSET + sizeof(pid_t))
			continue;
		TRY(note_pid(seen, record.data + COMMON_PID_OFFSET, record.ts));

		uint16_t id = load_u16(record.data, false);

		if (id >= fields->by_id.count)
			continue;

		const struct event_pid_fields *event = &fields->by_id.items[id];

		for (size_t i = 0; i < event->count; i++)
			if (event->offsets[i] + sizeof(pid_t) <= record.size)
				TRY(note_pid(seen, record.data + event->offsets[i], record.ts));
	}
	return NULL;
}

struct error *pid_fields_scan(const struct pid_fields *fields, const void *pages, size_t size,
			      uint32_t page_size, struct task_names *names)
{
	if (!size)
		return NULL;

	struct seen_tasks seen = { names };
	size_t count = 0;

	for (size_t at = 0; at < size; at += page_size)
		TRY(scan_page(fields, page_open((const char *)pages + at, page_size, fields->abi),
			      &seen));
	for (size_t i = 0; i < SEEN_SLOTS; i++)
		if (seen.slots[i].pid)
			seen.slots[count++] = seen.slots[i];
	return task_names_need(names, seen.slots, count);
}
