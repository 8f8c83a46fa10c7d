// SPDX-License-Identifier: MIT
/* CSV: one table for each kind of event, in a directory, or one alone. */
#include "base/csv.h"

#include "base/io.h"
#include "base/json.h"
#include "base/words.h"
#include "output/export/rows.h"

#define FIXED_COLUMNS "ts cpu pid comm file instance"

static void put_cell(const char *text, struct buf *out)
{
	buf_putc(out, ',');
	buf_append_csv(out, text, strlen(text));
}

static void put_place(const char *instance, const char *file, struct buf *out)
{
	if (file)
		put_cell(file, out);
	put_cell(instance, out);
}

static struct error *describe(struct row_type *type, bool has_files, struct arena *arena)
{
	auto_buf struct buf header = { 0 };
	const char **names;

	TRY(name_columns(arena, type->fields, FIXED_COLUMNS, &names));
	buf_puts(&header, "\"ts\",\"cpu\",\"pid\",\"comm\"");
	put_place("instance", has_files ? "file" : NULL, &header);
	for (uint32_t i = 0; i < type->fields->count; i++)
		put_cell(names[i], &header);
	buf_putc(&header, '\n');
	return snippet_make(arena, &header, &type->heading);
}

static void put_field(const struct typed_field *field, const struct record *record,
		      struct row_scratch *scratch, struct buf *out)
{
	buf_putc(out, ',');
	if (field->is_array || field->type == VALUE_ARGUMENTS) {
		scratch->text.len = 0;
		if (field->is_array)
			put_json_array(field, record, &scratch->value, &scratch->text);
		else
			arguments_print_json(arguments_of(field->arguments, record),
					     &scratch->text);
		buf_append_csv(out, scratch->text.data, scratch->text.len);
		return;
	}

	struct typed_value value = typed_value_of(field, record, &scratch->value);

	if (is_plain_number(field)) {
		typed_value_print(field, &value, out);
		return;
	}
	spell_out(field, &value, &scratch->value);
	if (!field->is_real)
		buf_append_csv(out, value.text, value.len);
	else if (is_json_number(value.text, value.len))
		buf_append(out, value.text, value.len);
}

static void put_row(const struct export_row *row, struct row_scratch *scratch, struct buf *out)
{
	const struct typed_fields *fields = row->type->fields;
	char *at = buf_reserve(out, 3 * DIGITS_ROOM);

	if (!at)
		return;
	at = put_literal(put_decimal(at, row->record.ts), ",");
	at = put_literal(put_decimal(at, row->record.cpu), ",");
	buf_commit(out, put_literal(row->task ? put_signed(at, row->pid) : at, ","));
	if (row->task)
		buf_append_csv(out, row->task->text, row->task->len);
	buf_append(out, row->place->text, row->place->len);
	if (row->task)
		for (uint32_t i = 0; i < fields->count; i++)
			put_field(&fields->items[i], &row->record, scratch, out);
	else if (row->record.lost >= 0)
		buf_printf(out, ",%lld", (long long)row->record.lost);
	else
		buf_putc(out, ',');
	buf_putc(out, '\n');
}

/* A type's heading is the header of its table. */
static const struct row_syntax csv_syntax = { put_place, describe, put_row };

struct csv_store {
	struct row_store store;
	const struct export_job *job;
	struct table_directory *directory;
	/* The first kind of each table. Other files, and other ids, may share it. */
	ARRAY(const struct row_type *) tables;
};

static struct csv_store *csv_of(struct row_store *store)
{
	return container_of(store, struct csv_store, store);
}

/* False if there is none. *@namesakes is how many have its name and other columns. */
static bool find_table(const struct csv_store *self, const struct row_type *type, uint32_t *table,
		       uint32_t *namesakes)
{
	*namesakes = 0;
	for (*table = 0; *table < self->tables.count; ++*table) {
		const struct row_type *other = self->tables.items[*table];

		if (strcmp(type->format->name, other->format->name) ||
		    strcmp(type->format->system, other->format->system))
			continue;
		if (!strcmp(type->heading.text, other->heading.text))
			return true;
		++*namesakes;
	}
	return false;
}

static struct error *add_table(struct csv_store *self, const struct row_type *type)
{
	return array_append(&self->tables, type);
}

static struct error *choose_file(struct row_store *store, const struct row_type *type,
				 uint32_t *table)
{
	struct csv_store *self = csv_of(store);
	auto_buf struct buf name = { 0 };
	uint32_t namesakes;

	if (find_table(self, type, table, &namesakes))
		return NULL;
	/* Or a.b:c and a:b.c would share a file. */
	put_path_word(type->format->system, ".", &name);
	buf_putc(&name, '.');
	put_path_word(type->format->name, "", &name);
	if (namesakes)
		buf_printf(&name, "+%u", namesakes + 1);
	buf_puts(&name, ".csv");
	TRY(buf_check(&name));
	TRY(table_directory_add(self->directory, buf_string(&name), table));
	TRY(table_directory_append(self->directory, *table, type->heading.text, type->heading.len));
	return add_table(self, type);
}

static struct error *write_file(struct row_store *store, uint32_t table, const char *bytes,
				size_t len)
{
	return table_directory_append(csv_of(store)->directory, table, bytes, len);
}

struct error *export_csv_tables(const struct export_job *job, struct table_directory *directory)
{
	struct csv_store self = { { choose_file, write_file }, job, directory };
	struct error *err = write_rows(job, &csv_syntax, &self.store);

	free((void *)self.tables.items);
	return err;
}

struct lone_store {
	struct csv_store csv;
	/* These three are fixed before the first write. */
	const struct row_type *chosen;
	uint32_t chosen_table;
	const struct row_type
		*other_stack; /* a second kind of stack, while the chosen type is one too */
	bool has_header;
	bool drops_losses, drops_stacks;
};

/* A filter that selects an event selects its stack too. */
static bool is_stack(const struct row_type *type)
{
	return !strcmp(type->format->system, "ftrace") &&
	       words_have("kernel_stack user_stack", type->format->name);
}

static struct error *refuse_both(const struct row_type *one, const struct row_type *other)
{
	return error_new(
		ERR_USAGE,
		"%s and %s need a table each; name a folder for them with -o DIR, or choose one with -F EVENT",
		one->format->name, other->format->name);
}

/* A window may begin between an event and its stacks, so those give way to what follows them. */
static struct error *choose_lone_table(struct row_store *store, const struct row_type *type,
				       uint32_t *table)
{
	struct lone_store *self = container_of(store, struct lone_store, csv.store);
	uint32_t namesakes;

	if (type->is_loss || (self->chosen && is_stack(type) && !is_stack(self->chosen))) {
		self->drops_losses |= type->is_loss;
		self->drops_stacks |= !type->is_loss;
		*table = NO_TABLE;
		return NULL;
	}
	if (find_table(&self->csv, type, table, &namesakes))
		return NULL;
	if (self->chosen && (store->may_have_written || !is_stack(self->chosen)))
		return refuse_both(self->chosen, type);
	if (self->chosen && is_stack(type)) {
		self->other_stack = type;
	} else {
		self->drops_stacks = self->chosen;
		self->chosen = type;
		self->chosen_table = *table;
		self->other_stack = NULL;
	}
	return add_table(&self->csv, type);
}

static struct error *write_lone_table(struct row_store *store, uint32_t table, const char *bytes,
				      size_t len)
{
	struct lone_store *self = container_of(store, struct lone_store, csv.store);
	const struct snippet *header = &self->chosen->heading;
	const struct export_job *job = self->csv.job;

	if (self->other_stack)
		return refuse_both(self->chosen, self->other_stack);
	if (table != self->chosen_table)
		return NULL;

	struct error *err = self->has_header ? NULL : write_all(job->fd, header->text, header->len);

	self->has_header = true;
	return explain_write_error(err ? err : write_all(job->fd, bytes, len), job->output_name);
}

struct error *export_csv(const struct export_job *job)
{
	struct lone_store self = { { { choose_lone_table, write_lone_table }, job } };
	struct error *err = write_rows(job, &csv_syntax, &self.csv.store);

	free((void *)self.csv.tables.items);
	if (!err && !self.csv.tables.count)
		notify(job->notifier, NOTICE_WARNING,
		       "no event is selected, so the table is empty");
	if (!err && self.drops_losses)
		notify(job->notifier, NOTICE_WARNING,
		       "events were lost while recording; with -o DIR, flyrec.lost.csv says where");
	if (!err && self.drops_stacks)
		notify(job->notifier, NOTICE_WARNING,
		       "the events' stacks are left out; with -o DIR, they get a table");
	return err;
}
