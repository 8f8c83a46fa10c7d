/* SPDX-License-Identifier: MIT */
/* The sentences that say in what way a trace is not whole. */
#pragma once

#include "analysis/analysis.h"

/* What they follow. */
#define NOT_WHOLE "THE TRACE IS NOT WHOLE."

/*
 * After analysis_finish(): appends each sentence with a space before it, or nothing if the trace is
 * whole. @across_gaps is how many intervals were left out for crossing a gap.
 */
void put_trace_faults(const struct analysis *analysis, uint64_t across_gaps, struct buf *out);

/* The losses that are marked among a scan's events. All zeroes is none. */
struct marked_losses {
	uint64_t gaps, lost;
	bool is_inexact; /* some gap has no count */
};

/* @lost is counted as in a record. */
static inline void marked_losses_add_gap(struct marked_losses *losses, int64_t lost)
{
	losses->gaps++;
	losses->lost += MAX(lost, 0);
	losses->is_inexact |= lost <= 0;
}

/* For a reader that has no analysis. Give it every event, hidden or not. */
static always_inline void marked_losses_add(struct marked_losses *losses,
					    const struct scan_event *event)
{
	if (unlikely(event->record.lost))
		marked_losses_add_gap(losses, event->record.lost);
	else if (unlikely(event->type->role == ROLE_LOSS))
		marked_losses_add_gap(losses, event_number(event, LOSS_COUNT));
}

/* At the end of that reader's @scan: warns in the same sentences, and then in that of @effect. */
must_check struct error *warn_unless_whole(const struct scan *scan, struct marked_losses losses,
					   const char *effect, const struct notifier *notifier);
