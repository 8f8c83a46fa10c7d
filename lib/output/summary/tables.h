/* SPDX-License-Identifier: MIT */
/*
 * The findings, as tables that every rendering reads. Their keys are a stable interface.
 *
 * A row has room for every column, so a table that may have one for each task does not store them.
 * It has a row_source instead, which makes each row when it is read. Read any table with
 * for_each_row() or table_row(), and a row with row_has() and ROW_GET().
 */
#pragma once

#include "base/array.h"
#include "output/summary/distribution.h"
#include "output/summary/series.h"

enum cell_type {
	CELL_TEXT,
	CELL_ID, /* a signed number that is no amount */
	CELL_PRIORITY,
	CELL_COUNT,
	CELL_BYTES,
	CELL_DURATION,
	CELL_TIME,
	CELL_PERCENT, /* real, as is the next */
	CELL_REAL,
};

enum column {
	COL_FILE,
	COL_BUFFER,
	COL_NAME,
	COL_PLACE,
	COL_PID,
	COL_PRIORITY,
	COL_CPU,
	COL_COUNT,
	COL_TOTAL,
	COL_PERCENT,
	COL_OWN,
	COL_SUSPENDED,
	COL_MEDIAN,
	COL_P99,
	COL_MAX,
	COL_FROM,
	COL_TO,
	COL_ERRORS,
	COL_BYTES,
	COL_UNIT,
	COL_LOWEST,
	COL_MEAN,
	COL_HIGHEST,
	COL_CHANGE,
	COL_GAPS,
	COL_LOST,
	COL_WAKER,
	COL_WAKER_PID,
	COL_WAKER_CPU,
	COL_WOKEN_FROM,
	COL_QUEUED_ON,
	COL_BEHIND,
	COL_BEHIND_PID,
	COL_COMMAND,
	COL_UNFINISHED,
	COL_RUNNING,
	COL_RUNNABLE,
	COL_SLEEPING,
	COL_BLOCKED,
	COL_PREEMPTIONS,
	COL_AFTER,
	COL_EXPLAIN, /* only a rendering sets it; see commands.h */
	COL_STACK,
	COL_TOTAL_COUNT,
	COL_TOTAL_PERCENT,
	COLUMN_COUNT
};

struct column_info {
	const char *key;
	enum cell_type type;
};

extern const struct column_info column_infos[COLUMN_COUNT];

union cell {
	const char *text; /* not trusted */
	int64_t id;
	uint64_t amount;
	double real;
};

struct summary_row {
	uint64_t present; /* a bit for each column */
	union cell cells[COLUMN_COUNT];
	/* Rows are sorted by these: the urgent ones first, then the heaviest. */
	bool is_urgent;
	bool is_last; /* whatever else: it is of the recorder's own threads */
	double weight;
	struct distribution distribution; /* may be empty; its cells are borrowed */
	/* Each may be NULL. */
	const char *group_name; /* of the ended tasks that the row adds up */
	const struct series *series;
	const struct worst_case *worst;
};

_Static_assert(COLUMN_COUNT <= 64, "a row has one bit for each column");

/* Embed it in the state that the rows are made from, which must last as long as the table. */
struct row_source {
	size_t count;
	/* Fills the empty @row, or returns false if this table has none for @index. */
	bool (*make_row)(const struct row_source *source, size_t index, struct summary_row *row);
};

struct table {
	const struct summary_section *section;
	ARRAY(struct summary_row) stored;
	ARRAY(const struct row_source *) sources;

	/* Set by table_arrange(). A row's id counts through the stored ones, then the sources'. */
	uint32_t *order;
	size_t count, urgent_count;
};

static inline bool row_has(const struct summary_row *row, enum column column)
{
	return row->present >> column & 1;
}

static inline void row_set(struct summary_row *row, enum column column, union cell cell)
{
	row->present |= UINT64_C(1) << column;
	row->cells[column] = cell;
}

/* ROW_SET(row, COL_NAME, text, "idle") */
#define ROW_SET(row, column, member, value) row_set(row, column, (union cell){ .member = (value) })

/* ROW_GET(row, COL_MAX, amount). It is 0 or NULL if the row lacks the column. */
#define ROW_GET(row, column, member) ((row)->cells[column].member)

/*
 * Call it once, after the last row has been added and before any is read. The rows that have the
 * column @sort_by, which may be NULL, are sorted by it instead of by their weights.
 */
must_check struct error *table_arrange(struct table *table, const struct column_info *sort_by);
void table_release(struct table *table);

/*
 * The row at @index, which is below table->count. It may be made in @space, so copy a row to keep
 * it. What a row points at lasts as long as the summary.
 */
const struct summary_row *table_row(const struct table *table, size_t index,
				    struct summary_row *space);

/*
 * The rows that a table is cut to. Urgent ones give up a third of the places,
 * so that they do not hide all the others.
 */
struct row_choice {
	size_t urgent_end; /* the rows below this, */
	size_t rest_start; /* and those from here */
	size_t rest_end;   /* to here */
};

struct row_choice table_choose(const struct table *table, size_t limit);

struct row_cursor {
	const struct table *table;
	struct row_choice choice;
	size_t next;
	struct summary_row space;
};

/* NULL after the last. */
const struct summary_row *row_cursor_next(struct row_cursor *cursor);

/* Each row lasts for one turn of the loop. */
#define for_each_chosen(row, of_table, choice)                                          \
	for (struct row_cursor row##_cursor = { of_table, choice }; row##_cursor.table; \
	     row##_cursor.table = NULL)                                                 \
		for (const struct summary_row *(row); ((row) = row_cursor_next(&row##_cursor));)

#define for_each_row(row, table) for_each_chosen(row, table, table_choose(table, SIZE_MAX))
