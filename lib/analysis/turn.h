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

/*
 * After a live timeline has been extended, which may have brought a loss up next in any stream.
 * False if that has ended the scan.
 */
static inline must_check bool analysis_resume(struct analysis *analysis)
{
	analysis->latest = NULL;
	for (size_t i = 0; i < analysis->stream_count; i++) {
		struct stream_state *stream = &analysis->streams[i];

		if (!stream->coverage.open_gaps && gap_follows(stream) && !gap_begin(stream))
			return false;
	}
	return true;
}
