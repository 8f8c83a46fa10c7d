/* SPDX-License-Identifier: MIT */
/* Which of a timeline's events the user wants to see: -F, -v, -I, -S, --pid and --comm. */
#pragma once

#include "analysis/task-filter.h"
#include "timeline/timeline.h"

#define EVERY_TRACE (-1)

struct filter_request {
	const char *text;
	bool negated;
	int trace_index; /* the file that it is for, or EVERY_TRACE */
};

struct selection_options {
	ARRAY(struct filter_request) filters;
	ARRAY(struct task_request) tasks; /* each adds events, as a filter does */
	bool hide_hardirq;
	bool hide_softirq;
};

bool selection_may_hide(const struct selection_options *options);

struct selection;

/*
 * *@out is NULL if every event is wanted. A filter that names something which none of its files
 * has is an error. @timeline was made of @traces, which must outlive the selection.
 */
must_check struct error *selection_create(struct trace *const *traces, size_t count,
					  struct timeline *timeline,
					  const struct selection_options *options,
					  struct selection **out);
void selection_free(struct selection *selection);
DEFINE_SCOPED(selection, selection_free);

/* For report -T. @selection may be NULL, as for the next. */
void selection_describe(const struct selection *selection, struct buf *out);
/* Once all is read: warns of each name in @options that no event's task had. */
void selection_warn_of_names(const struct selection *selection,
			     const struct selection_options *options,
			     const struct notifier *notifier);

/* Whether every filter follows -v, so that the selection picks nothing out. */
bool selection_only_hides(const struct selection *selection);

/*
 * Ask about every event, in order: a stack is wanted along with the event that it follows. If a
 * filter runs out of memory, the timeline ends with that error.
 */
bool selection_wants(struct selection *selection, const struct scan_event *event);
