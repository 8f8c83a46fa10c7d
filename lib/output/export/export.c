// SPDX-License-Identifier: MIT
#include "output/export/export.h"

#include "analysis/stack-tree.h"
#include "base/io.h"
#include "format/output-file.h"

struct error *export_write(const struct export_job *job, struct buf *bytes)
{
	TRY(buf_check(bytes));

	struct error *err = write_all(job->fd, bytes->data, bytes->len);

	bytes->len = 0;
	return explain_write_error(err, job->output_name);
}

void notify_of_empty_window(const struct notifier *notifier)
{
	notify(notifier, NOTICE_WARNING,
	       "no event lies between those times; 'flyrec report --first-event --last-event' shows the trace's own");
}

bool export_warn_of_empty_window(const struct export_job *job)
{
	if (job->scan->has_events || !timeline_has_window(job->scan->timeline))
		return false;
	notify_of_empty_window(job->notifier);
	return true;
}

void export_warn_of_stack_limits(const struct export_job *job)
{
	notify(job->notifier, NOTICE_WARNING,
	       "there are over %d frames, or %d in a stack, so some count as their callers",
	       MAX_STACK_NODES, MAX_STACK_DEPTH);
}
