// SPDX-License-Identifier: MIT
/* Keeps each table's rows until they make a batch, and then queues them. */
#include "analysis/tables/rows.h"

/* Of tables that fill spare rows at one time. Each holds a batch's memory, even for one row. */
#define MOST_REUSING 6

struct error *row_writers_init(struct row_writers *all, const struct tables *tables,
			       const struct table_request *request)
{
	all->tables = tables;
	all->request = request;
	array_for_each(table, &tables->list)
		TRY(array_append(&all->by_table, (struct row_writer){ all, *table }));
	return NULL;
}

void table_rows_free(struct table_rows *rows)
{
	if (!rows)
		return;
	buf_release(&rows->structs);
	buf_release(&rows->data);
	free(rows);
}

void row_writers_release(struct row_writers *all)
{
	array_for_each(writer, &all->by_table)
		table_rows_free(writer->rows);
	for (size_t i = all->first_full; i < all->full.count; i++)
		table_rows_free(all->full.items[i]);
	while (all->spare_count)
		table_rows_free(all->spare[--all->spare_count]);
	free(all->by_table.items);
	free((void *)all->full.items);
}

static struct error *queue_rows(struct row_writer *writer)
{
	struct table_rows *rows = writer->rows;

	if (!rows || !rows->count)
		return NULL;
	TRY(buf_check(&rows->data));
	TRY(array_append(&writer->all->full, rows));
	writer->all->unfinished_size -= rows->structs.len + rows->data.len;
	writer->all->reusing_count -= writer->is_reusing;
	writer->is_reusing = false;
	writer->rows = NULL;
	return NULL;
}

struct error *row_writers_flush(struct row_writers *all)
{
	array_for_each(writer, &all->by_table)
		TRY(queue_rows(writer));
	return NULL;
}

struct error *row_writer_make_room(struct row_writer *writer, size_t size)
{
	struct row_writers *all = writer->all;

	if (writer->rows && (writer->rows->count == all->request->batch_rows ||
			     writer->rows->data.len > MOST_BATCH_DATA)) {
		TRY(queue_rows(writer));
		/* Only a table that has filled one batch is likely to fill the next. */
		writer->is_reusing = all->spare_count && all->reusing_count < MOST_REUSING;
		all->reusing_count += writer->is_reusing;
	}
	if (!writer->rows)
		writer->rows = writer->is_reusing ? all->spare[--all->spare_count]
						  : calloc(1, sizeof(*writer->rows));
	if (!writer->rows)
		return error_nomem();
	writer->rows->table = writer->table;
	return buf_reserve(&writer->rows->structs, size) ? NULL : error_nomem();
}

void row_writers_recycle(struct row_writers *all, struct table_rows *rows)
{
	if (!rows || all->spare_count == ARRAY_SIZE(all->spare)) {
		table_rows_free(rows);
		return;
	}
	rows->count = rows->structs.len = rows->data.len = 0;
	all->spare[all->spare_count++] = rows;
}

struct table_rows *row_writers_take(struct row_writers *all)
{
	if (!all->full.count)
		return NULL;

	struct table_rows *rows = all->full.items[all->first_full++];

	if (all->first_full == all->full.count)
		all->first_full = all->full.count = 0;
	return rows;
}
