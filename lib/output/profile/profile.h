/* SPDX-License-Identifier: MIT */
/*
 * trace-cmd's profile: for each task, how often each event came and how long it took. Create it,
 * read all of a scan's events into it, finish it, and write it. It is for one thread at a time.
 */
#pragma once

#include "analysis/scan.h"
#include "event/hook.h"
#include "output/text-output.h"

struct task_profile_options {
	bool interrupts_by_cpu;		 /* and not by the task that they interrupted */
	bool by_name;			 /* tasks of one name are added up */
	bool nanoseconds;		 /* in timestamps */
	const struct event_hooks *hooks; /* besides those that the files hold; or NULL */
	const struct cpu_set *cpus;	 /* or NULL; the scan must read the others too */
	/* If there are any, only these tasks are printed, each with all its rows. */
	const struct task_request *tasks;
	size_t task_count;
	const struct notifier *notifier;
};

struct task_profile;

/*
 * @scan has handed out no event; it and what @options point to are borrowed. Fails if one of their
 * hooks fits no file.
 */
must_check struct error *task_profile_create(struct scan *scan,
					     const struct task_profile_options *options,
					     struct task_profile **out);
void task_profile_free(struct task_profile *profile);
DEFINE_SCOPED(task_profile, task_profile_free);

/* Reads all the events, while other threads decompress them. */
must_check struct error *task_profile_read(struct task_profile *profile);
/* In place of that, each time a live timeline is extended. It makes no thread. */
must_check struct error *task_profile_read_more(struct task_profile *profile);
must_check struct error *task_profile_finish(struct task_profile *profile);

/* Addresses get their names only here, from the catalog that each trace has by then. */
must_check struct error *task_profile_write(const struct task_profile *profile,
					    const struct text_output *output);
