/* SPDX-License-Identifier: MIT */
/*
 * Runs an analysis under scan_run(). Every event depends on those before it, so the threads take
 * turns: one feeds the analysis while the others decompress for it.
 */
#pragma once

#include "analysis/analysis.h"

/* Short enough that a helper, which sleeps if it has long had nothing to do, stays awake. */
#define EVENTS_PER_TURN 16384

typedef struct error *event_reader(void *context, const struct scan_event *event);

/*
 * The body of a scan's fill(). Calls @before and @after, which may be NULL, around the analysis of
 * each event, and sets *@last when there are no more. Inline, so that constant readers are too.
 */
static always_inline must_check struct error *analysis_take_turn(struct analysis *analysis,
								 event_reader *before,
								 event_reader *after, void *context,
								 bool *last)
{
	struct scan_event event;

	for (int i = 0; i < EVENTS_PER_TURN; i++) {
		if (!analysis_next(analysis, &event)) {
			*last = true;
			break;
		}
		if (before)
			TRY(before(context, &event));
		TRY(analysis_feed(analysis, &event));
		if (after)
			TRY(after(context, &event));
	}
	return NULL;
}
