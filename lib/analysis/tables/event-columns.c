// SPDX-License-Identifier: MIT
/*
 * The columns of an event's table. Files from different kernels may give one event different
 * fields, so the table has those of all, and a row has nulls for those that its file lacks.
 */
#include "analysis/tables/rows.h"
#include "base/utf8.h"

/* A field with one of these names gets "field_" in front, as in the CSV export. */
#define FIXED_NAMES "ts cpu pid tgid comm instance file"
/* SQLite's own limit is 2,000. The kernel's widest events have under 100 fields. */
#define MOST_COLUMNS 1000

static const struct column first_columns[] = {
	TS_COLUMN(),
	CPU_COLUMN(),
	PID_COLUMN(),
	COLUMN(struct event_row, tgid, FROM_INT32, NULLABLE, .is_task_name = true),
	COLUMN(struct event_row, comm, FROM_STRING, .is_task_name = true),
};

struct column_list {
	ARRAY(struct column) columns;
	struct arena *arena;
};

static enum column_type type_of(const struct typed_field *field)
{
	switch (field->type) {
	case VALUE_SIGNED:
		return field->used_size <= sizeof(int32_t) ? COLUMN_INT32 : COLUMN_INT64;
	case VALUE_UNSIGNED:
		return field->used_size < sizeof(int32_t)    ? COLUMN_INT32
		       : field->used_size == sizeof(int32_t) ? COLUMN_INT64
							     : COLUMN_UINT64;
	case VALUE_ADDRESS:
		return COLUMN_UINT64;
	default:
		return field->is_real ? COLUMN_REAL : COLUMN_TEXT;
	}
}

static bool is_integer(const struct column *column)
{
	return column->type <= COLUMN_UINT64;
}

/* Integers of any size can share a column; fit_column() widens it. */
static bool can_share(const struct column *column, const struct column *other)
{
	return column->is_list == other->is_list &&
	       (column->type == other->type || (is_integer(column) && is_integer(other)));
}

/* Makes the column hold the field of every layout that has it, and nulls for the rest. */
static void fit_column(const struct table *table, struct column *column)
{
	bool has_signed = false;

	for (const struct event_layout *at = table->layouts; at; at = at->next) {
		const struct typed_field *field = at->by_column[column->offset];

		column->is_nullable |= !field;
		if (!field)
			continue;
		column->type = MAX(column->type, type_of(field));
		has_signed |= field->type == VALUE_SIGNED;
	}
	if (has_signed && column->type == COLUMN_UINT64)
		column->type = COLUMN_INT64;
}

static struct column *find_column(const struct column_list *list, const char *name)
{
	array_for_each(column, &list->columns)
		if (!strcasecmp(column->name, name))
			return column;
	return NULL;
}

/* A field whose type differs from that of an earlier file gets a column of its own, NAME_2. */
static struct error *place_field(struct column_list *list, struct event_layout *layout,
				 const struct typed_field *field, const char *field_name)
{
	struct column own = { .type = type_of(field),
			      .is_list = field->is_array,
			      .is_nullable = field->is_real,
			      .is_address = field->type == VALUE_ADDRESS,
			      .source = FROM_FIELD,
			      .offset = list->columns.count };
	auto_buf struct buf name = { 0 };

	buf_append_utf8(&name, field_name, strlen(field_name));
	for (struct column *column; (column = find_column(list, buf_string(&name)));) {
		TRY(buf_check(&name));
		if (!layout->by_column[column->offset] && can_share(column, &own)) {
			layout->by_column[column->offset] = field;
			return NULL;
		}
		buf_puts(&name, "_2");
	}
	if (list->columns.count == MOST_COLUMNS)
		return error_new(ERR_LIMIT, "the table %s would have over %d columns",
				 layout->table->name, MOST_COLUMNS);
	own.name = arena_string(list->arena, buf_string(&name), name.len);
	if (!own.name || name.failed)
		return error_nomem();
	layout->by_column[own.offset] = field;
	return array_append(&list->columns, own);
}

static struct error *place_layout(const struct tables *tables, struct column_list *list,
				  struct event_layout *layout, size_t most_columns)
{
	const char **names;

	if (!layout->fields)
		TRY(typed_fields_create(tables->traces[layout->trace_index]->catalog,
					layout->format, &layout->fields));
	layout->by_column = (const struct typed_field **)arena_alloc(list->arena,
								     most_columns * sizeof(void *));
	if (!layout->by_column)
		return error_nomem();
	TRY(name_columns(list->arena, layout->fields, FIXED_NAMES, &names));
	for (uint32_t i = 0; i < layout->fields->count; i++)
		TRY(place_field(list, layout, &layout->fields->items[i], names[i]));
	return NULL;
}

static struct error *list_columns(const struct tables *tables, const struct table *table,
				  struct column_list *list)
{
	size_t most = ARRAY_SIZE(first_columns);

	for (size_t i = 0; i < ARRAY_SIZE(first_columns); i++)
		TRY(array_append(&list->columns, first_columns[i]));
	for (const struct event_layout *at = table->layouts; at; at = at->next)
		most = MIN(most + at->format->field_count + 1, MOST_COLUMNS);
	for (struct event_layout *at = table->layouts; at; at = at->next)
		TRY(place_layout(tables, list, at, most));
	for (size_t i = ARRAY_SIZE(first_columns); i < list->columns.count; i++)
		fit_column(table, &list->columns.items[i]);
	return array_append(&list->columns,
			    (struct column){ "instance", COLUMN_TEXT, .source = FROM_INSTANCE });
}

struct error *describe_event_table(struct tables *tables, struct table *table,
				   struct column **columns, uint32_t *count)
{
	struct column_list list = { .arena = &tables->arena };
	struct error *err = list_columns(tables, table, &list);

	*columns = list.columns.items;
	*count = list.columns.count;
	return err;
}
