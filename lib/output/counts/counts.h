/* SPDX-License-Identifier: MIT */
/* trace-cmd's hist and mem: each counts the events of one scan, and prints in trace-cmd's layout.
 */
#pragma once

#include "analysis/scan.h"
#include "base/notice.h"
#include "output/text-output.h"

struct count_job {
	struct scan *scan;	    /* started, and over every CPU */
	const struct cpu_set *cpus; /* those whose events count; NULL for all */
	bool merges_tasks;	    /* for hist */
	struct text_output output;
	const struct notifier *notifier;
	void (*on_counted)(void); /* optional: called before anything is printed */
};

/* How often each task had each event or function, and from which callers. */
must_check struct error *hist_write(const struct count_job *job);
/* What each kernel function took from the slab allocator. */
must_check struct error *mem_write(const struct count_job *job);

/* So many events make one turn of scan_run(). */
#define COUNT_BATCH_EVENTS 4096

/* An event that does not count may still end a call or free memory. */
static always_inline bool event_counts(const struct count_job *job, const struct scan_event *event)
{
	return event->is_selected && (!job->cpus || cpu_set_has(job->cpus, event->stream->cpu));
}
