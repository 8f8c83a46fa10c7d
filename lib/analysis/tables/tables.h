/* SPDX-License-Identifier: MIT */
/*
 * Traces as typed tables: one for each kind of event, and those that the analysis derives, such as
 * thread_state. SQL, Parquet and Arrow all read these. This file says which tables and columns
 * there are; table-scan.h and table-stream.h read their rows.
 */
#pragma once

#include "analysis/selection.h"

enum column_type {
	COLUMN_INT32,
	COLUMN_INT64,
	COLUMN_UINT64,
	COLUMN_REAL, /* a finite double */
	COLUMN_TEXT, /* valid UTF-8 with no NUL, and otherwise not trusted */
};

/* Which of a scan's conditions (table-scan.h) concerns a column. */
enum column_condition {
	CONDITION_NONE,
	CONDITION_TS,
	CONDITION_CPU,
	CONDITION_PID,
	CONDITION_KIND,
};

struct column {
	const char *name;      /* not trusted; no other in its table has it, even in another case */
	enum column_type type; /* of a list, its elements' */
	bool is_list;
	bool is_nullable;  /* a list's elements never are */
	bool is_address;   /* a number that people read in hexadecimal */
	bool is_task_name; /* comm or tgid, which an earlier event may have told */
	enum column_condition condition;

	/* Where a row has the value; see rows.h. */
	uint8_t source;
	uint16_t offset;

	/* Of a text that is one of a few: those, perhaps with NULLs among them. */
	int word_count;
	const char *const *words;
};

struct table {
	const char *name;   /* as for a column */
	const char *system; /* of its events; NULL for a derived table */
	const char *about;  /* of a derived table: what one row is */
	const char *source; /* of a derived table: what to record for it to have rows; or NULL */
	uint32_t index;	    /* in the list of tables */

	/* Set by table_describe(), and then never changed. */
	const struct column *columns;
	uint32_t column_count;

	const struct derived_table *derived;
	struct event_layout *layouts,
		*last_layout; /* a list: one for each format that its events have */
};

/* What the user chose to read. It holds for every scan, and is copied but for the filters. */
struct tables_options {
	struct time_window window;
	bool align;
	struct cpu_set cpus;			 /* empty for all */
	const struct selection_options *filters; /* borrowed; or NULL */
};

struct tables;

/*
 * @traces must outlive it. Scans do not change them, since each opens the files again. The calls
 * in this file are for one thread at a time.
 */
must_check struct error *tables_create(struct trace *const *traces, size_t count,
				       const struct tables_options *options, struct tables **out);
/* Whether the options leave out some of the traces' events. */
bool tables_are_narrowed(const struct tables *tables);
void tables_free(struct tables *tables);
DEFINE_SCOPED(tables, tables_free);

/* The derived tables, then one for each event that a file describes, whether or not it has any. */
struct table *const *tables_list(const struct tables *tables, size_t *count);
/* In any case. If there is none, the error suggests the nearest names. */
must_check struct error *tables_find(const struct tables *tables, const char *name,
				     struct table **out);
/* Gives the tables of a single file the column "file" too. None may have been described yet. */
void tables_add_file_column(struct tables *tables);
/* Works out the columns, unless it has them. This may load the files' symbols. */
must_check struct error *table_describe(struct tables *tables, struct table *table);
