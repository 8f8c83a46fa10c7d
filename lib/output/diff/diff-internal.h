/* SPDX-License-Identifier: MIT */
/*
 * A diff is made in five steps:
 *
 *	match.c		adds up each run's rows by name, and pairs them
 *	background.c	measures the noise and the amount of work, over all rows
 *	select.c	keeps the rows that --only and --ignore choose
 *	judge.c		tells each figure's change from noise
 *	doubts.c	says why the two runs may not be comparable
 *
 * None of them knows a table: each section's struct diff_rule says how to treat its rows.
 */
#pragma once

#include "output/diff/diff.h"
#include "output/summary/section.h"
#include "output/words.h"

/* In rising order of importance. */
enum verdict {
	VERDICT_SAME,	 /* but for noise */
	VERDICT_CHANGED, /* in a figure that is neither good nor bad */
	VERDICT_BETTER,
	VERDICT_WORSE,
	VERDICT_REGRESSION, /* worse by more than the gate allows */
};

/* One column of one row. In a row with a distribution, COL_MEAN is its mean duration. */
struct figure {
	double values[SIDE_COUNT]; /* 0 where it is missing */
	double size; /* the change, in all of a row's intervals together; never negative */
	enum verdict verdict;
	enum column column;
	enum cell_type type;
	bool has[SIDE_COUNT];
	bool is_judged; /* a rise is bad */
};

struct diff_row {
	const struct diff_table *table;
	const char *name;	      /* not trusted */
	const char *unit;	      /* or NULL */
	uint32_t members[SIDE_COUNT]; /* how many of each summary's rows it adds up */
	struct distribution durations[SIDE_COUNT];
	bool is_kernel_thread, is_recorder;
	bool is_named; /* by --only */

	const struct figure *lead; /* the one that says most; its verdict is the row's */
	struct figure figures[];   /* one for each of the table's columns */
};

struct diff_table {
	const struct summary_section *section;
	const struct table *sources[SIDE_COUNT];
	uint64_t columns; /* a bit for each figure */
	size_t figure_count;
	ARRAY(struct diff_row *) rows; /* in the end, the largest change first */
	size_t changed;		       /* how many of them, at the start, changed beyond noise */
};

struct diff {
	const struct diff_options *options;
	const struct summary *summaries[SIDE_COUNT];
	bool in_seconds;
	struct arena arena;
	ARRAY(struct diff_table) tables;
	double work_ratio;	      /* how many times as much work AFTER did; at least 1 */
	double common_shift;	      /* 0.2 if the usual row's median rose by 20% */
	double stalls[SIDE_COUNT];    /* the longest of each run */
	double scatter[COLUMN_COUNT]; /* the logarithm of the ratio that chance may give; or 0 */

	/* The findings. */
	ARRAY(const struct diff_row *) changes; /* of all tables, the most important first */
	size_t regressions;			/* these lead the changes */
	size_t judged;				/* rows of AFTER that could have been one */
	size_t excused;		    /* rows that rose by more than the gate allows, as noise may */
	ARRAY(const char *) doubts; /* sentences: why the runs may not be comparable */
	ARRAY(const char *) notes;  /* sentences: what else a reader should know */
};

#define for_each_side(name) for (enum side(name) = BEFORE; (name) < SIDE_COUNT; (name)++)
#define for_each_figure(figure, row)                               \
	for (typeof (&(row)->figures[0])(figure) = (row)->figures; \
	     (figure) < (row)->figures + (row)->table->figure_count; (figure)++)

static inline const char *side_name(enum side side)
{
	return side == BEFORE ? "BEFORE" : "AFTER";
}

static inline uint64_t run_length(const struct diff *diff, enum side side)
{
	struct time_window span = diff->summaries[side]->analysis->span;

	return span.to - span.from;
}

static inline const char *run_path(const struct diff *diff, enum side side)
{
	return diff->summaries[side]->scan->traces[0]->file->path;
}

static inline const struct diff_row *const *table_rows(const struct diff_table *table)
{
	return (const struct diff_row *const *)table->rows.items;
}

/* A smaller change is not reported, unless a gate asks for less. */
#define LEAST_RELATIVE_CHANGE 0.1
/* Fewer durations say too little of how much they vary. */
#define FEWEST_SAMPLES 10

static inline uint64_t row_samples(const struct diff_row *row)
{
	return MIN(row->durations[BEFORE].count, row->durations[AFTER].count);
}

static inline bool is_chosen_by_user(const struct diff_row *row)
{
	return row->is_named || row->table->section->diff.marks_work;
}

static inline bool is_in_both(const struct diff_row *row)
{
	return row->members[BEFORE] && row->members[AFTER];
}

/* match.c */
must_check struct error *match_rows(struct diff *diff, struct diff_table *table);
/* NULL if neither run has @column in @row. */
const struct figure *row_figure(const struct diff_row *row, enum column column);
void row_release(struct diff_row *row);

/* select.c */
must_check struct error *select_rows(struct diff *diff);

/* background.c */
must_check struct error *measure_background(struct diff *diff);

/* judge.c */
void judge_row(struct diff *diff, struct diff_row *row);
/* 0.2 for a rise of 20%; infinite for one from nothing. */
double relative_change(const struct figure *figure);
/* The size of a change, weighted by the part of the figure that it is. */
double figure_weight(const struct figure *figure);

/* doubts.c. The first two append a sentence. */
must_check printf_like(2) struct error *add_doubt(struct diff *diff, const char *format, ...);
must_check printf_like(2) struct error *add_remark(struct diff *diff, const char *format, ...);
must_check struct error *find_doubts(struct diff *diff);

/* describe.c: words for all renderings. Names come out with no control characters. */
const char *verdict_word(const struct diff_row *row);
/* NULL if the summary does not show @column to people. */
const char *shown_heading(const struct diff_row *row, enum column column);
void put_value(const struct diff *diff, const struct figure *figure, enum side side,
	       struct buf *out);
/* "+12%", "x15", or nothing. */
void put_change(const struct figure *figure, struct buf *out);

/* What people are shown of a row. Only the list of all tables' changes shows FIELD_TABLE. */
enum row_field {
	FIELD_NAME,
	FIELD_TABLE,
	FIELD_FIGURE,
	FIELD_BEFORE,
	FIELD_AFTER,
	FIELD_CHANGE,
	FIELD_COUNTS,
	FIELD_VERDICT,
	ROW_FIELD_COUNT
};

static inline bool is_number_field(enum row_field field)
{
	return field >= FIELD_BEFORE && field <= FIELD_COUNTS;
}

#define CHANGES_TITLE "Largest changes"
#define NO_CHANGES "Nothing is better or worse by more than noise."

extern const char *const row_field_headings[ROW_FIELD_COUNT];
void put_row_field(const struct diff *diff, const struct diff_row *row, enum row_field field,
		   struct buf *out);
