// SPDX-License-Identifier: MIT
/* Keeps rows as a sorter's records, with only the columns that the statement uses. */
#include "output/query/plan.h"

static bool is_key(const struct row_index *index, int column)
{
	for (int i = 0; i < index->key_count; i++)
		if (index->keys[i].column == column)
			return true;
	return false;
}

static struct error *add_row(struct row_index *index, const struct plan *plan,
			     struct file_rows *rows, struct buf *record)
{
	record->len = 0;
	for (const struct key_column *key = index->keys; key < index->keys + index->key_count;
	     key++)
		cell_encode(file_rows_cell(rows, key->column), key->descends, record);

	size_t key_len = record->len;

	if (index->has_ends) {
		struct cell end = file_rows_cell(rows, end_column(plan->table));

		if (end.kind == CELL_NULL)
			return NULL;
		buf_append(record, &end.number, sizeof(end.number));
	}
	array_for_each(column, &index->values)
		cell_encode(file_rows_cell(rows, *column), false, record);
	return sorter_add(index->sorter, record, key_len);
}

struct error *row_index_build(struct row_index *index, const struct plan *plan,
			      struct file_rows *rows, bool will_seek)
{
	auto_buf struct buf record = { 0 };
	bool has_row;

	for (int column = 0; column <= rowid_column(plan->table); column++)
		if (plan_uses(plan, column) && !is_key(index, column))
			TRY(array_append(&index->values, column));
	TRY(sorter_create(&plan->table->database->budget, index->has_ends, &index->sorter));
	for (;;) {
		TRY(file_rows_next(rows, &has_row));
		if (!has_row)
			return sorter_finish(index->sorter, will_seek);
		TRY(add_row(index, plan, rows, &record));
	}
}

static struct error *decode_key(const struct row_index *index, const struct sorted_record *record,
				struct buf *copy, struct cell *cells)
{
	copy->len = 0;
	buf_append(copy, record->key, record->key_len);
	TRY(buf_check(copy));

	const char *at = copy->data;

	for (const struct key_column *key = index->keys; key < index->keys + index->key_count;
	     key++) {
		if (key->descends)
			cell_make_ascending(copy->data + (at - copy->data));
		cells[key->column] = cell_decode(&at);
	}
	return NULL;
}

struct error *row_index_decode(const struct row_index *index, const struct sorted_record *record,
			       struct buf *key, struct cell *cells)
{
	const char *at = record->value + (index->has_ends ? sizeof(int64_t) : 0);

	array_for_each(column, &index->values)
		cells[*column] = cell_decode(&at);
	return record->repeats_key ? NULL : decode_key(index, record, key, cells);
}

void row_index_release(struct row_index *index)
{
	sorter_free(index->sorter);
	free(index->values.items);
	*index = (struct row_index){ 0 };
}
