// SPDX-License-Identifier: MIT
#include "output/query/cursor.h"

static void add_order_keys(struct row_index *index, const struct plan *plan)
{
	for (int i = 0; i < plan->order_count; i++)
		index->keys[index->key_count++] = plan->order[i];
}

static struct error *read_whole_index(struct row_cursor *cursor, const struct row_index *index)
{
	cursor->index = index;
	return sorted_reader_seek(&cursor->reader, index->sorter, NULL);
}

static struct error *read_first_time(struct row_cursor *cursor, const struct plan *plan,
				     sqlite3_value **values)
{
	scoped(file_rows) struct file_rows *rows = NULL;

	TRY(file_rows_open(plan, values, false, &rows));
	if (!plan->order_count) {
		cursor->file = take_ptr(&rows);
		return NULL;
	}
	sorted_reader_release(&cursor->reader);
	row_index_release(&cursor->sorted);
	add_order_keys(&cursor->sorted, plan);
	TRY(row_index_build(&cursor->sorted, plan, rows, false));
	return read_whole_index(cursor, &cursor->sorted);
}

static struct error *build_index(struct plan *plan, struct row_index *index, sqlite3_value **values)
{
	scoped(file_rows) struct file_rows *rows = NULL;
	bool is_keyed = index == &plan->keyed;

	for (int i = 0; is_keyed && i < plan->term_count; i++)
		if (plan->terms[i].is_key)
			index->keys[index->key_count++].column = plan->terms[i].column;
	add_order_keys(index, plan);
	if (is_keyed && !plan->order_count && plan->range_column >= 0)
		index->keys[index->key_count++].column = plan->range_column;
	index->has_ends = is_keyed && plan->seeks_ends;
	TRY(file_rows_open(plan, values, true, &rows));
	return row_index_build(index, plan, rows, true);
}

static void add_to_range(struct key_range *range, struct cell low, struct cell high, bool descends)
{
	cell_encode(descends ? high : low, descends, &range->low);
	cell_encode(descends ? low : high, descends, &range->high);
}

/* Sets the cursor's range, or its list. *@kind becomes MATCH_NONE or MATCH_ANY if that fails. */
static struct error *find_range(struct row_cursor *cursor, const struct plan *plan,
				sqlite3_value **values, int *kind)
{
	struct key_range *range = &cursor->range;
	int64_t low = INT64_MIN, high = INT64_MAX;

	range->low.len = range->high.len = 0;
	range->least_end = INT64_MIN;
	for (int i = 0; i < plan->term_count && *kind != MATCH_NONE; i++) {
		const struct term *term = &plan->terms[i];
		struct match match;

		if (term->comparison == COMPARE_IN && term->is_key) {
			TRY(match_values(plan->table, term, values[i], &cursor->list_texts,
					 &cursor->list));
			*kind = cursor->list.has_any ? MATCH_ANY : MATCH_NONE;
		}
		if (term->comparison == COMPARE_IN || term->is_literal)
			continue;
		TRY(match_value(plan->table, term, values[i], &match));
		if (match.kind == MATCH_NONE || match.kind == MATCH_ANY) {
			*kind = match.kind;
		} else if (term->is_key) {
			add_to_range(range, match.cell, match.cell, false);
		} else if (term->column == plan->range_column) {
			low = MAX(low, match.low);
			high = MIN(high, match.high);
		}
		if (match.kind == MATCH_RANGE && term->column == end_column(plan->table))
			range->least_end = MAX(range->least_end, match.low);
	}
	if (plan->range_column >= 0)
		add_to_range(range, number_cell(low), number_cell(high),
			     plan->order_count && plan->order[0].descends);
	return NULL;
}

static struct error *seek_range(struct row_cursor *cursor)
{
	TRY(buf_check(&cursor->range.low));
	TRY(buf_check(&cursor->range.high));
	return sorted_reader_seek(&cursor->reader, cursor->index->sorter, &cursor->range);
}

static struct error *seek_next_of_list(struct row_cursor *cursor)
{
	struct cell key = cursor->list.matches.items[cursor->list_place++].cell;

	cursor->range.low.len = cursor->range.high.len = 0;
	add_to_range(&cursor->range, key, key, false);
	return seek_range(cursor);
}

/* Leaves the cursor with no index if no row can match. */
static struct error *read_again(struct row_cursor *cursor, struct plan *plan,
				sqlite3_value **values)
{
	int kind = MATCH_RANGE;

	TRY(find_range(cursor, plan, values, &kind));
	if (kind == MATCH_NONE && !cursor->list.matches.count)
		return NULL;

	struct row_index *index = kind == MATCH_ANY ? &plan->unkeyed : &plan->keyed;

	if (!index->sorter)
		TRY(build_index(plan, index, values));
	if (kind == MATCH_ANY) {
		cursor->list.matches.count = 0;
		return read_whole_index(cursor, index);
	}
	cursor->index = index;
	return cursor->list.matches.count ? seek_next_of_list(cursor) : seek_range(cursor);
}

struct error *cursor_start(struct row_cursor *cursor, struct plan *plan, sqlite3_value **values)
{
	file_rows_close(take_ptr(&cursor->file));
	arena_release(&cursor->list_texts);
	cursor->index = NULL;
	cursor->has_row = false;
	cursor->list.matches.count = cursor->list_place = 0;
	TRY(plan->has_been_read ? read_again(cursor, plan, values)
				: read_first_time(cursor, plan, values));
	plan->has_been_read = true;
	return cursor->file || cursor->index ? cursor_next(cursor) : NULL;
}

struct error *cursor_next(struct row_cursor *cursor)
{
	const struct sorted_record *record;

	if (cursor->file)
		return file_rows_next(cursor->file, &cursor->has_row);
	TRY(sorted_reader_next(&cursor->reader, &record));
	while (!record && cursor->list_place < cursor->list.matches.count) {
		TRY(seek_next_of_list(cursor));
		TRY(sorted_reader_next(&cursor->reader, &record));
	}
	cursor->has_row = record;
	return record ? row_index_decode(cursor->index, record, &cursor->key, cursor->cells) : NULL;
}

void cursor_release(struct row_cursor *cursor)
{
	file_rows_close(cursor->file);
	sorted_reader_release(&cursor->reader);
	row_index_release(&cursor->sorted);
	buf_release(&cursor->range.low);
	buf_release(&cursor->range.high);
	free(cursor->list.matches.items);
	arena_release(&cursor->list_texts);
	buf_release(&cursor->key);
}
