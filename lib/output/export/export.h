/* SPDX-License-Identifier: MIT */
/* A timeline in the formats of other tools. */
#pragma once

#include "analysis/scan.h"
#include "output/export/partition.h"

/* What a format is given. All of it is borrowed. */
struct export_job {
	struct scan *scan; /* started, and not yet read */
	const struct notifier *notifier;
	int fd;			 /* written from start to end: it may be a pipe */
	const char *output_name; /* for messages */

	/* Only for folded stacks and pprof. Each may be NULL. */
	const struct stack_kind *stacks; /* which to write */
	const struct cpu_set *cpus;	 /* the scan has all, since a call may begin on any */
};

/* Writes @bytes and empties it. Fails if it could not be made in full. */
must_check struct error *export_write(const struct export_job *job, struct buf *bytes);
/* Warns, and returns true, if it is for --from and --to that there were no events. */
bool export_warn_of_empty_window(const struct export_job *job);
void notify_of_empty_window(const struct notifier *notifier);
/* For a stack_tree that is cut. */
void export_warn_of_stack_limits(const struct export_job *job);

must_check struct error *stack_kind_find(const char *name, const struct stack_kind **out);
must_check struct error *export_folded(const struct export_job *job);
must_check struct error *export_pprof(const struct export_job *job);
must_check struct error *export_perfetto(const struct export_job *job);
must_check struct error *export_jsonl(const struct export_job *job);
/* Refuses events that need more than one table. */
must_check struct error *export_csv(const struct export_job *job);

/*
 * These leave temporary files in @directory, for the caller to publish, and do not use the job's
 * fd.
 */
must_check struct error *export_csv_tables(const struct export_job *job,
					   struct table_directory *directory);
/* Of one trace, as JSON Lines. */
must_check struct error *export_partition(const struct export_job *job,
					  const struct partition *partition,
					  struct table_directory *directory);
