// SPDX-License-Identifier: MIT
/* JSON Lines: one object for each event. */
#include "base/io.h"
#include "base/json.h"
#include "format/output-file.h"
#include "output/export/rows.h"

/* The keys and numbers that open a row, and what the digits may scribble on. */
#define OPENING_ROOM (128 + DIGITS_ROOM)

static void put_member(const char *key, const char *text, struct buf *out)
{
	buf_printf(out, ",\"%s\":", key);
	buf_append_json(out, text, strlen(text));
}

static void put_place(const char *instance, const char *file, struct buf *out)
{
	if (file)
		put_member("file", file, out);
	put_member("instance", instance, out);
}

static struct error *describe_fields(struct row_type *type, struct arena *arena, struct buf *text)
{
	const char **names;

	buf_puts(text, ",\"fields\":{");
	TRY(snippet_make(arena, text, &type->heading));
	TRY(name_columns(arena, type->fields, "", &names));
	type->labels = arena_alloc(arena, (type->fields->count + 1) * sizeof(*type->labels));
	if (!type->labels)
		return error_nomem();
	for (uint32_t i = 0; i < type->fields->count; i++) {
		buf_puts(text, i ? "," : "");
		buf_append_json(text, names[i], strlen(names[i]));
		buf_putc(text, ':');
		TRY(snippet_make(arena, text, &type->labels[i]));
	}
	return NULL;
}

static struct error *describe(struct row_type *type, bool has_files, struct arena *arena)
{
	auto_buf struct buf text = { 0 };

	(void)has_files;
	put_member("system", type->format->system, &text);
	put_member("event", type->format->name, &text);
	return describe_fields(type, arena, &text);
}

static struct error *describe_in_partition(struct row_type *type, bool has_files,
					   struct arena *arena)
{
	auto_buf struct buf text = { 0 };

	(void)has_files;
	put_member("system", type->format->system, &text);
	return describe_fields(type, arena, &text);
}

void put_json_array(const struct typed_field *field, const struct record *record,
		    struct buf *scratch, struct buf *out)
{
	struct typed_array array = typed_array_of(field, record);

	buf_putc(out, '[');
	for (uint32_t i = 0; i < array.count; i++) {
		struct typed_value value = typed_element(field, array, i);

		if (i)
			buf_putc(out, ',');
		if (field->type == VALUE_SIGNED || field->type == VALUE_UNSIGNED) {
			typed_value_print(field, &value, out);
		} else {
			spell_out(field, &value, scratch);
			buf_append_json(out, value.text, value.len);
		}
	}
	buf_putc(out, ']');
}

static void put_other_value(const struct typed_field *field, const struct record *record,
			    struct row_scratch *scratch, struct buf *out)
{
	if (field->is_array) {
		put_json_array(field, record, &scratch->value, out);
		return;
	}
	if (field->type == VALUE_ARGUMENTS) {
		arguments_print_json(arguments_of(field->arguments, record), out);
		return;
	}

	struct typed_value value = typed_value_of(field, record, &scratch->value);

	spell_out(field, &value, &scratch->value);
	if (likely(!field->is_real))
		buf_append_json(out, value.text, value.len);
	else if (is_json_number(value.text, value.len))
		buf_append(out, value.text, value.len);
	else
		buf_puts(out, "null");
}

static void put_fields(const struct export_row *row, struct row_scratch *scratch, struct buf *out)
{
	const struct typed_fields *fields = row->type->fields;

	for (uint32_t i = 0; i < fields->count; i++) {
		const struct typed_field *field = &fields->items[i];
		const struct snippet *label = &row->type->labels[i];
		char *at = buf_reserve(out, label->len + SNIPPET_PADDED + 2 * DIGITS_ROOM);

		if (!at)
			return;
		at = put_snippet(at, label);
		if (is_plain_number(field)) {
			buf_commit(out,
				   put_plain_number(at, field, typed_number(field, &row->record)));
		} else if (field->type == VALUE_ADDRESS && !field->is_array) {
			at = put_hex(put_literal(at, "\"0x"), typed_number(field, &row->record));
			buf_commit(out, put_literal(at, "\""));
		} else {
			buf_commit(out, at);
			put_other_value(field, &row->record, scratch, out);
		}
	}
}

static void put_row(const struct export_row *row, struct row_scratch *scratch, struct buf *out)
{
	char *at = buf_reserve(out, OPENING_ROOM);

	if (!at)
		return;
	at = put_decimal(put_literal(at, "{\"ts\":"), row->record.ts);
	at = put_decimal(put_literal(at, ",\"cpu\":"), row->record.cpu);
	if (likely(row->task)) {
		at = put_signed(put_literal(at, ",\"pid\":"), row->pid);
		buf_commit(out, put_literal(at, ",\"comm\":"));
		buf_append_json(out, row->task->text, row->task->len);
	} else {
		buf_commit(out, put_literal(at, ",\"pid\":null,\"comm\":null"));
	}
	at = buf_reserve(out, row->place->len + row->type->heading.len + OPENING_ROOM);
	if (!at)
		return;
	at = put_snippet(put_snippet(at, row->place), &row->type->heading);
	if (unlikely(!row->task)) {
		at = put_snippet(at, row->type->labels);
		at = row->record.lost < 0 ? put_literal(at, "null")
					  : put_decimal(at, row->record.lost);
	}
	buf_commit(out, at);
	if (likely(row->task))
		put_fields(row, scratch, out);
	buf_puts(out, "}}\n");
}

static const struct row_syntax jsonl_syntax = { put_place, describe, put_row };
const struct row_syntax partition_syntax = { put_place, describe_in_partition, put_row };

struct stream_store {
	struct row_store store;
	const struct export_job *job;
};

static struct error *write_stream(struct row_store *store, uint32_t table, const char *bytes,
				  size_t len)
{
	const struct export_job *job = container_of(store, struct stream_store, store)->job;

	(void)table;
	return explain_write_error(write_all(job->fd, bytes, len), job->output_name);
}

struct error *export_jsonl(const struct export_job *job)
{
	struct stream_store stream = { { .write = write_stream }, job };

	return write_rows(job, &jsonl_syntax, &stream.store);
}
