/* SPDX-License-Identifier: MIT */
/*
 * How one use of a table in a statement is read. The first time, its rows stream from the file. If
 * SQLite asks again, as in a join, they are read once more into an index, which serves from then
 * on. SQLite tests every condition itself, so a plan may give too many rows, but never too few.
 */
#pragma once

#include "output/query/cells.h"
#include "output/query/database.h"

/* As many as SQLite can hand a list to at once. */
#define MOST_TERMS 32
#define MOST_ORDER_COLUMNS 16

enum comparison {
	COMPARE_EQUAL,
	COMPARE_IS,
	COMPARE_IN,
	COMPARE_AT_LEAST,
	COMPARE_AT_MOST
};

/* A comparison of a column with what xFilter gets in the same place among its arguments. */
struct term {
	int column;
	enum comparison comparison;
	bool is_literal; /* the value is the same each time */
	bool is_key;	 /* of the index */
	bool is_hint;	 /* see hints.h */
};

struct key_column {
	int column;
	bool descends;
};

/* Rows sorted by some columns. The others that the statement uses are the records' values. */
struct row_index {
	struct key_column keys[MOST_TERMS + MOST_ORDER_COLUMNS];
	int key_count;
	ARRAY(int) values;
	bool has_ends;
	struct sorter *sorter; /* NULL until it is built */
};

struct plan {
	struct virtual_table *table;
	uint64_t used_columns; /* as SQLite's colUsed */
	struct term terms[MOST_TERMS];
	int term_count;
	struct key_column order[MOST_ORDER_COLUMNS]; /* that SQLite has been promised */
	int order_count;
	int range_column; /* which follows the keys in the index; or -1 */
	bool seeks_ends;  /* the index leaves out intervals that end too early */

	bool has_been_read;
	struct row_index keyed;
	struct row_index unkeyed; /* for values that are no use as keys */
};

/* plan.c */
must_check struct error *plan_choose(struct virtual_table *table, sqlite3_index_info *info);
void plans_clear(struct database *database);

/* The cells for which a term may hold. */
struct match {
	enum {
		MATCH_NONE,
		MATCH_CELL,
		MATCH_RANGE,
		MATCH_ANY
	} kind;
	struct cell cell;
	int64_t low, high; /* of a range, or of a cell that is a number */
};

struct match_list {
	ARRAY(struct match) matches; /* sorted, and all different; none is MATCH_NONE */
	bool has_any;		     /* one was MATCH_ANY */
};

/* matches.c. A text is borrowed from @value. */
must_check struct error *match_value(const struct virtual_table *table, const struct term *term,
				     sqlite3_value *value, struct match *out);
/* The same for the values of an IN, or the one of any other term. Texts are copied to @arena. */
must_check struct error *match_values(const struct virtual_table *table, const struct term *term,
				      sqlite3_value *values, struct arena *arena,
				      struct match_list *out);
bool match_list_has(const struct match_list *list, struct cell cell);

/* file-rows.c: the rows of a scan of the file that may meet a plan's terms. */
struct file_rows;

/* With @only_literals, the other terms are ignored. */
must_check struct error *file_rows_open(const struct plan *plan, sqlite3_value **values,
					bool only_literals, struct file_rows **out);
must_check struct error *file_rows_next(struct file_rows *rows, bool *has_row);
/* A text lasts until the next call. */
struct cell file_rows_cell(struct file_rows *rows, int column);
void file_rows_close(struct file_rows *rows);
DEFINE_SCOPED(file_rows, file_rows_close);

static inline bool plan_uses(const struct plan *plan, int column)
{
	if (column == rowid_column(plan->table))
		return plan->table->database->needs_rowids;
	if (column == end_column(plan->table))
		return false;
	return plan->used_columns >> MIN(column, 63) & 1;
}

/* row-index.c. The keys of @index have been set. */
must_check struct error *row_index_build(struct row_index *index, const struct plan *plan,
					 struct file_rows *rows, bool will_seek);
/* Sets @cells, by column. Those of the key are kept in @key. */
must_check struct error *row_index_decode(const struct row_index *index,
					  const struct sorted_record *record, struct buf *key,
					  struct cell *cells);
void row_index_release(struct row_index *index);
