/* SPDX-License-Identifier: MIT */
/*
 * One pass over the traces, which fills one table or all of them. One thread at a time gathers
 * rows, and any turns them into columns (vectors.h). An event table's rows come in the order of the
 * timeline, and intervals come when they end.
 */
#pragma once

#include "analysis/tables/vectors.h"

/*
 * Rows that the caller has no use for. They save time, and never change a row that is handed out.
 * A row with a null in such a column may come all the same.
 */
struct table_conditions {
	struct time_window ts;
	const struct cpu_set *cpus; /* NULL for any, as with the rest */
	const struct map *pids;	    /* a set, by (uint32_t)pid */
	const char *kind;	    /* a thread's state, or the kind of a slice */
};

struct table_request {
	/*
	 * It has been described. NULL asks for every table; then the scan describes each that has
	 * rows, so nothing else may use the tables meanwhile.
	 */
	const struct table *table;
	const bool *wanted; /* by column: those that will be read; NULL for all */
	struct table_conditions conditions;
	uint32_t batch_rows;		 /* at most so many rows come at once */
	const struct notifier *notifier; /* told of damage */
	struct progress progress;	 /* optional */
};

static inline struct table_request whole_table(const struct table *table, uint32_t batch_rows,
					       const struct notifier *notifier)
{
	return (struct table_request){ table, NULL, { ALL_TIME }, batch_rows, notifier };
}

/* The stages are those of scan_run(). Each thread has a state, which starts as zeroes. */
struct table_consumer {
	size_t state_size;
	/* In parallel. Optional, as are the rest but write(). */
	struct error *(*format)(void *self, void *state, const struct table_rows *rows);
	/* One thread at a time, in order. Neither is called with no rows. */
	struct error *(*write)(void *self, void *state, const struct table_rows *rows);
	void (*release)(void *state);
	/* Asked every few thousand events. True ends the scan with no error. */
	bool (*has_had_enough)(void *self);
};

/* What scans have found to be missing. All zeroes is nothing. */
struct table_losses {
	uint64_t lost; /* the most events that any one of them counted */
	bool has_uncounted;
	const struct trace *damaged; /* one of the tables' own; or NULL */
};

/* Adds to *@losses. Scans of single tables can run side by side. */
must_check struct error *tables_scan(struct tables *tables, const struct table_request *request,
				     const struct table_consumer *consumer, void *self,
				     struct table_losses *losses);

void table_losses_merge(struct table_losses *into, const struct table_losses *other);
/*
 * Warns of those, and of the losses that the files' statistics tell of. Fails if damage may have
 * hidden events.
 */
must_check struct error *tables_check_whole(const struct tables *tables,
					    const struct table_losses *losses,
					    const struct notifier *notifier);
