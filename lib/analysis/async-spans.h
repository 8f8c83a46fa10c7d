/* SPDX-License-Identifier: MIT */
/*
 * Asynchronous spans: those that are paired by process, name and id, on whichever threads. Sinks
 * get them as INTERVAL_SPAN of the task that began them. They have no caller and no calls in them.
 */
#pragma once

#include "analysis/intervals.h"

/* Past either, the oldest that is open is taken to have lost its end. */
#define MAX_OPEN_ASYNC_SPANS 65536
#define MAX_OPEN_ASYNC_TEXT (32 * MiB)

/* Set in the id of such an interval. */
#define ASYNC_SPAN_BIT (UINT64_C(1) << 63)

struct async_span {
	struct interval interval;
	int32_t process;
	const struct task *ender; /* NULL if its end was not recorded */
	const char *values;	  /* see span-values.h; or NULL */
};

static inline bool is_async_span_event(const struct scan_event *event)
{
	return event->type->origin == ORIGIN_ANNOTATION && event->type->role != ROLE_COUNTER &&
	       event_has(event, MARK_PROCESS);
}

static inline bool is_async_span(const struct interval *interval)
{
	return interval->id & ASYNC_SPAN_BIT;
}

/* For such an interval, as a sink's end() gets it. */
static inline const struct async_span *async_span_of(const struct interval *interval)
{
	return (const struct async_span *)interval;
}
/* Ends those that @task began, whose process has ended by the latest event of @stream. */
must_check struct error *async_spans_end_with_process(const struct stream_state *stream,
						      const struct task *task);
