/* SPDX-License-Identifier: MIT */
/* Gives SQLite the rows of a plan, from the file or from an index. */
#pragma once

#include "output/query/plan.h"

struct row_cursor {
	sqlite3_vtab_cursor base;
	bool has_row;
	struct file_rows *file; /* NULL if the rows come from an index */

	const struct row_index *index;
	struct row_index sorted; /* for a plan's first reading, if it promised an order */
	struct sorted_reader reader;
	struct key_range range;
	struct match_list list; /* the keys of an IN */
	size_t list_place;	/* of the next one to seek */
	struct arena list_texts;
	struct buf key;
	struct cell cells[]; /* by column */
};

/* Moves to the first row. @values has one for each of the plan's terms. */
must_check struct error *cursor_start(struct row_cursor *cursor, struct plan *plan,
				      sqlite3_value **values);
must_check struct error *cursor_next(struct row_cursor *cursor);
void cursor_release(struct row_cursor *cursor);

static inline struct cell cursor_cell(struct row_cursor *cursor, int column)
{
	return cursor->file ? file_rows_cell(cursor->file, column) : cursor->cells[column];
}
