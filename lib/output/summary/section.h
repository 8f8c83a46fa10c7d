/* SPDX-License-Identifier: MIT */
/*
 * The sections of a summary. Each is a sink of the analysis, with a state for each file, that fills
 * one table. To add one, define a struct summary_section and list it in sections.c. All four
 * renderings then show it.
 */
#pragma once

#include "analysis/analysis.h"
#include "analysis/stacks.h"
#include "output/summary/summary.h"
#include "output/summary/tables.h"

/* The start of every section's state. */
struct section {
	struct interval_sink sink;
	const struct summary_section *type;
	struct summary *summary;
	struct file_state *file;
};

#define COLUMN_BIT(column) (UINT64_C(1) << (column))
/* The figures of one interval, which do not grow with the count. */
#define PER_INTERVAL_COLUMNS \
	(COLUMN_BIT(COL_MEAN) | COLUMN_BIT(COL_MEDIAN) | COLUMN_BIT(COL_P99) | COLUMN_BIT(COL_MAX))

/* How `flyrec diff` treats a table. With all zeroes it shows the changes, and calls none worse. */
struct diff_rule {
	uint64_t worse_if_higher; /* COLUMN_BIT()s */
	bool names_tasks;
	bool has_serial_numbers; /* in its names, which may differ from run to run */
	bool marks_work; /* the program chose its rows, and their counts say how much it did */
	bool is_sampled; /* its own and total times are estimated from its counts of samples */
	const char *const *idle_waits; /* patterns of the rows that wait for work; NULL ends them */
};

#define MOST_SHOWN_COLUMNS 8

/* How the explain command finds a row's worst case. */
enum explain_choice {
	EXPLAIN_NOTHING,
	EXPLAIN_TASK, /* --task */
	EXPLAIN_NAME, /* --span */
	EXPLAIN_FILE, /* it is what the file is about */
};

struct summary_section {
	const char *key; /* in JSON and CSV: a stable interface */
	const char *title;
	/* What people are shown beside each row's name. */
	struct shown_column {
		enum column column;
		const char *heading; /* NULL after the last */
	} shown[MOST_SHOWN_COLUMNS];

	/* The rest is optional. */
	struct interval_sink sink; /* copied into each state */
	size_t size;		   /* of the state, which is zeroes but for its struct section */
	struct error *(*start)(struct section *section);
	struct error *(*finish)(struct section *section); /* adds the file's rows */
	void (*release)(struct section *section);

	enum explain_choice explains;
	/* With --task, its sink gets the intervals of other tasks, and of none, all the same. */
	bool sees_every_task;
	bool keeps_order;    /* rows of equal weight stay in the order in which they were added */
	bool has_id_labels;  /* a row's pid and CPU are shown as part of its name */
	bool has_long_names; /* of functions; the text has them after the figures */
	bool has_series;     /* the page charts its rows over time, and not as histograms */
	double series_top;   /* of those charts; 0 to fit each */

	struct diff_rule diff;
};

/* clang-format off */
#define SPREAD_COLUMNS { COL_MEDIAN, "median" }, { COL_P99, "99%" }, { COL_MAX, "max" }
/* clang-format on */

/* sections.c. Most important first, and NULL after the last. */
extern const struct summary_section *const summary_sections[];
/* Those that a rendering treats in a way of its own, or that another section fills. */
extern const struct summary_section triggers_section, coverage_section, worst_section, cpus_section,
	states_section, waits_section, wakeups_section, cpu_time_section, events_section,
	hot_functions_section;

struct summary {
	struct summary_options options;
	struct scan *scan;
	struct analysis *analysis;
	ARRAY(struct section *) sections;
	ARRAY(uint64_t) event_counts; /* by event type: those that were selected */
	uint32_t plain_types;	      /* events of the types below this need only be counted */
	struct stacks *stacks;	      /* if pictures or trees are wanted */
	struct arena arena;
	bool in_seconds;
	int32_t task_pid;     /* of --task; 0 if it is a name */
	uint64_t over_limits; /* what a section's limit had no room for */
	uint64_t open_calls;  /* spans and Python calls that had not ended */
	uint64_t open_until;  /* when the last of them was cut short */

	/* The findings. */
	uint64_t events;  /* that were selected */
	uint64_t samples; /* among them */
	bool is_whole;
	uint64_t gaps, lost;
	bool has_common_window;
	struct time_window common_window;
	ARRAY(const char *) notes;  /* sentences: the first says whether the trace is whole */
	ARRAY(struct table) tables; /* one for each section, over all files */
};

/* The state, of type @state, that has @sink. */
#define SECTION_STATE(sink, state) container_of(sink, state, section.sink)

/* From the first event to the last, or to the end of an open call: a hang has no events. */
static inline struct time_window summary_window(const struct summary *summary)
{
	struct time_window span = summary->analysis->span;

	return (struct time_window){ span.from, MAX(span.to, summary->open_until) };
}

/* For a series. */
static inline uint64_t since_start(const struct summary *summary, uint64_t ts)
{
	return ts - MIN(ts, summary->analysis->span.from);
}

/* summary.c. Texts last as long as the summary, and are NULL with no memory. */
must_check printf_like(2) const
	char *summary_text(struct summary *summary, const char *format, ...);
must_check struct error *add_note(struct summary *summary, const char *note);
struct table *summary_table(const struct summary *summary, const struct summary_section *type);
/* Adds a row for the file of @section to the table of @type, which is usually its own. */
must_check struct error *add_row(const struct section *section, const struct summary_section *type,
				 const char *name, struct summary_row **out);
/* For rows that are too many to store. The source gives each its file and name with name_row(). */
must_check struct error *add_row_source(const struct section *section,
					const struct summary_section *type,
					const struct row_source *source);
void name_row(const struct section *section, const char *name, struct summary_row *row);
/* Writes and empties @text once it is long, so that a rendering's memory does not grow. */
must_check struct error *write_if_long(const struct text_output *output, struct buf *text);

/* notes.c: the totals, and the sentences that say how far the figures can be trusted. */
must_check struct error *add_notes(struct summary *summary);
