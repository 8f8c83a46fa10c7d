/* SPDX-License-Identifier: MIT */
/* What a file says of its losses. */
#pragma once

#include "analysis/scan.h"

/* By the kernel's statistics. A buffer that refuses events leaves no mark of them. */
uint64_t count_unmarked_losses(const struct trace_file *file);
uint64_t count_overwritten(const struct trace_file *file);
void warn_of_unmarked_losses(const struct trace_file *file, const struct notifier *notifier);

/*
 * After the last event of @timeline: the first stream of that trace if its file is marked as cut
 * and the timeline has reached the cut. Otherwise NULL.
 */
const struct cpu_stream *stream_of_missing_end(const struct timeline *timeline, size_t trace_index);

/* The losses that are marked among a scan's events. All zeroes is none. */
struct marked_losses {
	uint64_t gaps;
	int64_t lost; /* in all of them, counted as in a record */
};

/* Give it every event, hidden or not. */
static always_inline void marked_losses_add(struct marked_losses *losses,
					    const struct scan_event *event)
{
	if (likely(!event->record.lost && event->type->role != ROLE_LOSS))
		return;
	losses->gaps++;
	losses->lost = join_losses(losses->lost, event->record.lost);
	if (event->type->role == ROLE_LOSS)
		losses->lost = join_losses(losses->lost, event_number(event, LOSS_COUNT));
}

/*
 * At the end of @scan: warns if events were lost or overwritten, or a file lacks its end. @effect
 * says what that means for the result.
 */
void warn_unless_whole(const struct scan *scan, struct marked_losses losses, const char *effect,
		       const struct notifier *notifier);
