// SPDX-License-Identifier: MIT
/* Turns rows into packets, one for each CPU. This part of the export runs on all cores. */
#include "base/digits.h"
#include "output/export/perfetto/arguments.h"
#include "output/export/perfetto/ftrace.h"
#include "output/export/perfetto/proto.h"

enum {
	EVENT_GENERIC = 327,

	GENERIC_FIELD = 2,

	FIELD_NAME = 1,
	FIELD_TEXT = 3,
	FIELD_SIGNED = 4,
	FIELD_UNSIGNED = 5,
};

/* Only a format made for the purpose, whose fields overlap, gives so much. The rest is left out. */
#define LARGEST_EVENT (768 * KiB)
/* Enough for the longest field that a kernel makes: 64 KiB, at "255 " for each byte. */
#define LONGEST_ARRAY_TEXT (256 * KiB)
#define FIELD_ROOM (128 + NAME_PADDED + NUMBER_ROOM + DIGITS_ROOM)

/* No real task has such a pid. Each CPU has its own, since a task runs on one at a time. */
#define UNKNOWN_TASK(cpu) (2000000000 + (cpu))
#define UNKNOWN_TASK_NAME "(unknown)"
#define USUAL_PRIORITY 120
#define STATE_SLEEPING 1

static void put_unknown_task(const struct ftrace_row *row, uint32_t place, struct buf *out)
{
	proto_string(out, place + 1, UNKNOWN_TASK_NAME);
	proto_number(out, place + 2, UNKNOWN_TASK(row->stream->cpu));
	proto_number(out, place + 3, USUAL_PRIORITY);
}

static always_inline void put_known(const struct ftrace_type *type, const struct record *record,
				    uint32_t from, uint32_t to, struct buf *out)
{
	for (uint32_t i = from; i <= to; i++) {
		const struct event_field *field = &type->event->fields[i];

		if (!(type->places >> i & 1))
			continue;
		if (field->kind == FIELD_SCALAR) {
			proto_number(out, i + 1, type_number(type->event, (int)i, record));
		} else {
			struct field_bytes text = field_text(field, record, type->event->swap);

			proto_text(out, i + 1, (const char *)text.data, text.len);
		}
	}
}

static void put_switch(const struct ftrace_row *row, const struct record *record, struct buf *out)
{
	bool is_unknown = row->flags & ROW_UNKNOWN_PREV;

	if (is_unknown)
		put_unknown_task(row, SWITCH_PREV_COMM, out);
	else
		put_known(row->type, record, SWITCH_PREV_COMM, SWITCH_PREV_PRIO, out);
	proto_number(out, SWITCH_PREV_STATE + 1, is_unknown ? STATE_SLEEPING : row->prev_state);
	if (row->flags & ROW_UNKNOWN_NEXT)
		put_unknown_task(row, SWITCH_NEXT_COMM, out);
	else
		put_known(row->type, record, SWITCH_NEXT_COMM, SWITCH_NEXT_PRIO, out);
}

static always_inline char *put_name(char *at, const char *name, size_t len)
{
	if (likely(len <= NAME_PADDED))
		memcpy(at, name, NAME_PADDED);
	else
		memcpy(at, name, len);
	return at + len;
}

/* Addresses are text, since Perfetto would show them as negative decimals. */
static always_inline void put_number_field(const struct typed_field *field, uint64_t number,
					   const char *name, size_t name_len, struct buf *out)
{
	char *at = buf_reserve(out, FIELD_ROOM);

	if (!at)
		return;

	char *start = put_open(at, GENERIC_FIELD, SHORT_LENGTH);

	at = put_name(start, name, name_len);
	if (field->type == VALUE_ADDRESS) {
		char *text = put_open(at, FIELD_TEXT, SHORT_LENGTH);

		at = put_hex(put_literal(text, "0x"), number);
		put_close(text, at, SHORT_LENGTH);
	} else {
		at = put_number(at, field->type == VALUE_SIGNED ? FIELD_SIGNED : FIELD_UNSIGNED,
				number);
	}
	put_close(start, at, SHORT_LENGTH);
	buf_commit(out, at);
}

/* A generic field holds no list, so an array becomes its elements with spaces between. */
static void print_array(const struct typed_field *field, const struct record *record,
			struct buf *text)
{
	struct typed_array array = typed_array_of(field, record);

	for (uint32_t i = 0; i < array.count && text->len < LONGEST_ARRAY_TEXT; i++) {
		struct typed_value value = typed_element(field, array, i);

		if (i)
			buf_putc(text, ' ');
		typed_value_print(field, &value, text);
	}
}

static void put_text_value(struct ftrace_rows *rows, const struct typed_field *field,
			   const struct record *record, struct buf *out)
{
	rows->text.len = 0;
	if (field->is_array) {
		print_array(field, record, &rows->text);
		proto_whole_text(out, FIELD_TEXT, buf_string(&rows->text),
				 MIN(rows->text.len, LONGEST_ARRAY_TEXT));
		return;
	}

	struct typed_value value = typed_value_of(field, record, &rows->scratch);

	if (value.text) {
		proto_text(out, FIELD_TEXT, value.text, value.len);
		return;
	}
	typed_value_print(field, &value, &rows->text);
	proto_text(out, FIELD_TEXT, rows->text.len ? rows->text.data : "", rows->text.len);
}

/* Each argument is a field of its own, named as in "arguments.fd". */
static void put_arguments(const struct typed_field *field, const struct record *record,
			  struct buf *out)
{
	static const struct argument_fields numbers = { GENERIC_FIELD, FIELD_NAME, FIELD_TEXT,
							FIELD_SIGNED, FIELD_UNSIGNED };

	proto_arguments(out, &numbers, "arguments.", arguments_of(field->arguments, record));
}

static void put_generic(struct ftrace_rows *rows, const struct ftrace_row *row,
			const struct record *record, struct buf *out)
{
	const struct ftrace_type *type = row->type;
	const char *instance = row->stream->buffer->info.name;
	uint32_t count = type->fields ? type->fields->count : 0;
	size_t limit = out->len + LARGEST_EVENT;

	buf_append(out, type->names.data, type->name_ends[0]);
	for (uint32_t i = 0; i < count && out->len < limit; i++) {
		const struct typed_field *field = &type->fields->items[i];
		const char *name = type->names.data + type->name_ends[i];
		size_t name_len = type->name_ends[i + 1] - type->name_ends[i];

		if (!field->is_array &&
		    (field->type == VALUE_SIGNED || field->type == VALUE_UNSIGNED ||
		     field->type == VALUE_ADDRESS)) {
			put_number_field(field, typed_number(field, record), name, name_len, out);
			continue;
		}
		if (field->type == VALUE_ARGUMENTS) {
			put_arguments(field, record, out);
			continue;
		}

		struct nested one = proto_open(out, GENERIC_FIELD);

		buf_append(out, name, name_len);
		put_text_value(rows, field, record, out);
		proto_close(out, one);
	}
	if (*instance) {
		struct nested one = proto_open(out, GENERIC_FIELD);

		proto_string(out, FIELD_NAME, "common_instance");
		proto_string(out, FIELD_TEXT, instance);
		proto_close(out, one);
	}
}

static void put_event(struct ftrace_rows *rows, const struct kept_row *kept, struct buf *out)
{
	const struct ftrace_row *row = &kept->row;
	const struct ftrace_type *type = row->type;
	const struct record record = { row->ts, (const uint8_t *)rows->data.data + kept->offset,
				       row->size, row->stream->cpu };
	bool is_generic = !type->payload || row->flags & ROW_GENERIC;
	struct nested event = proto_open(out, BUNDLE_EVENT);

	proto_number(out, FTRACE_EVENT_TIMESTAMP, row->ts);
	proto_number(out, FTRACE_EVENT_PID, (uint32_t)row->pid);

	struct nested payload = proto_open(out, is_generic ? EVENT_GENERIC : type->payload);

	if (is_generic)
		put_generic(rows, row, &record, out);
	else if (type->event->role == ROLE_SWITCH)
		put_switch(row, &record, out);
	else
		put_known(type, &record, 0, 31 - __builtin_clz(type->places), out);
	proto_close(out, payload);
	proto_close(out, event);
}

static void chain_by_cpu(struct ftrace_rows *rows, struct kept_row *kept, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		struct row_chain *chain = &rows->by_cpu[kept[i].row.stream->cpu];

		*(chain->first ? &kept[chain->last - 1].next : &chain->first) = i + 1;
		chain->last = i + 1;
	}
	rows->is_chained = true;
}

/* Takes rows from the head of @chain for as long as they are of one file. */
static void put_bundle(struct ftrace_rows *rows, struct row_chain *chain, struct buf *out,
		       size_t limit)
{
	const struct kept_row *kept = (const void *)rows->kept.data;
	const struct cpu_stream *stream = kept[chain->first - 1].row.stream;
	struct nested packet = packet_open(out, stream->trace_index);
	struct nested bundle = proto_open_sized(out, PACKET_FTRACE_EVENTS, PACKET_LENGTH);

	proto_number(out, BUNDLE_CPU, stream->cpu);
	do {
		put_event(rows, &kept[chain->first - 1], out);
		chain->first = kept[chain->first - 1].next;
	} while (chain->first && out->len < limit &&
		 kept[chain->first - 1].row.stream->trace == stream->trace);
	proto_close(out, bundle);
	proto_close(out, packet);
}

bool rows_write(struct ftrace_rows *rows, struct buf *out, size_t limit)
{
	/* A row may lack its data, and rows_check() will say why. */
	if (rows->kept.failed || rows->data.failed)
		return true;
	if (!rows->is_chained)
		chain_by_cpu(rows, (void *)rows->kept.data,
			     rows->kept.len / sizeof(struct kept_row));
	for (struct row_chain *chain = rows->by_cpu; chain < rows->by_cpu + PERFETTO_MAX_CPUS;
	     chain++)
		while (chain->first) {
			if (out->len >= limit)
				return false;
			put_bundle(rows, chain, out, limit);
		}
	rows->kept.len = rows->data.len = 0;
	rows->is_chained = false;
	return true;
}

struct error *rows_check(const struct ftrace_rows *rows)
{
	TRY(buf_check(&rows->kept));
	TRY(buf_check(&rows->data));
	TRY(buf_check(&rows->scratch));
	return buf_check(&rows->text);
}

void rows_release(struct ftrace_rows *rows)
{
	buf_release(&rows->kept);
	buf_release(&rows->data);
	buf_release(&rows->scratch);
	buf_release(&rows->text);
}
