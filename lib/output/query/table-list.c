// SPDX-License-Identifier: MIT
/* Lists the tables and their columns. Those with rows come first, so it counts them in one scan. */
#include "analysis/tables/table-scan.h"
#include "base/utf8.h"
#include "output/layout.h"
#include "output/query/printer.h"

/* A file may describe thousands of events that it does not hold. */
#define MOST_EMPTY_NAMES 100

static struct error *count_rows(void *counts, void *state, const struct table_rows *rows)
{
	(void)state;
	((uint64_t *)counts)[rows->table->index] += rows->count;
	return NULL;
}

static const char *type_name(const struct column *column)
{
	if (column->is_list)
		return "list";
	if (column->type == COLUMN_TEXT || column->type == COLUMN_REAL)
		return column->type == COLUMN_TEXT ? "text" : "real";
	return column->is_address ? "address" : "integer";
}

static void put_name(const char *name, struct buf *out)
{
	buf_append_visible(out, name, strlen(name), "");
}

static void put_table(const struct table *table, uint64_t rows, struct buf *out)
{
	auto_buf struct buf columns = { 0 };

	put_name(table->name, out);
	buf_printf(out, " (%llu row%s)%s%s\n", (unsigned long long)rows, rows == 1 ? "" : "s",
		   table->about ? ": " : "", table->about ?: "");
	for (uint32_t i = 0; i < table->column_count; i++) {
		const char *type = type_name(&table->columns[i]);

		buf_puts(&columns, i ? ", " : "");
		put_name(table->columns[i].name, &columns);
		if (strcmp(type, "integer"))
			buf_printf(&columns, ":%s", type);
	}
	put_paragraph(&columns, 4, out);
}

static struct error *print_text(const struct query_request *request, const uint64_t *counts)
{
	auto_buf struct buf out = { 0 };
	auto_buf struct buf empty = { 0 };
	size_t count, empty_count = 0;
	struct table *const *tables = tables_list(request->tables, &count);

	for (size_t i = 0; i < count; i++)
		if (counts[i])
			put_table(tables[i], counts[i], &out);
	for (size_t i = 0; i < count; i++) {
		if (!counts[i] && tables[i]->derived) {
			put_table(tables[i], 0, &out);
		} else if (!counts[i] && empty_count++ < MOST_EMPTY_NAMES) {
			buf_puts(&empty, empty.len ? ", " : "");
			put_name(tables[i]->name, &empty);
		}
	}
	buf_puts(&out, "\nA column is an integer unless it says otherwise. An event's pid and comm "
		       "are the running task's;\nits own fields of those names are field_pid and "
		       "field_comm.\n");
	if (empty_count > MOST_EMPTY_NAMES) {
		buf_printf(&out, "%zu other events have no rows; --tables --csv lists them too.\n",
			   empty_count);
	} else if (empty_count) {
		buf_puts(&out, "These events have no rows; --tables --csv lists their columns:\n");
		put_paragraph(&empty, 4, &out);
	}
	return text_output_flush(&request->output, &out);
}

static struct error *print_columns(struct row_printer *printer, struct table *table, uint64_t rows)
{
	TRY(table_describe(printer->request->tables, table));
	for (uint32_t i = 0; i < table->column_count; i++)
		TRY(printer_add_row(printer, (struct result_value[]){
						     text_result(table->name),
						     { RESULT_SIGNED, .integer = (int64_t)rows },
						     text_result(table->columns[i].name),
						     text_result(type_name(&table->columns[i])),
					     }));
	return NULL;
}

static struct error *print_data(const struct query_request *request, const uint64_t *counts)
{
	static const char *const names[] = { "table", "rows", "column", "type" };
	__attribute__((cleanup(printer_release))) struct row_printer printer = { request };
	size_t count;
	struct table *const *tables = tables_list(request->tables, &count);

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		TRY(printer_add_column(&printer, names[i]));
	for (size_t i = 0; i < count; i++)
		if (counts[i])
			TRY(print_columns(&printer, tables[i], counts[i]));
	for (size_t i = 0; i < count; i++)
		if (!counts[i])
			TRY(print_columns(&printer, tables[i], 0));
	return printer_end_result(&printer);
}

struct error *query_list_tables(const struct query_request *request)
{
	static const struct table_consumer counter = { .write = count_rows };
	struct table_request all = whole_table(NULL, 4096, request->notifier);
	struct table_losses losses = { 0 };
	size_t count;

	tables_list(request->tables, &count);

	auto_free uint64_t *counts = calloc(count, sizeof(*counts));

	if (!counts)
		return error_nomem();
	TRY(tables_scan(request->tables, &all, &counter, counts, &losses));
	TRY(request->format == QUERY_TABLE ? print_text(request, counts)
					   : print_data(request, counts));
	return tables_check_whole(request->tables, &losses, request->notifier);
}
