/* SPDX-License-Identifier: MIT */
/*
 * Calls, spans and instants as slices. The analysis pairs begins with ends; this gives each a
 * track. Perfetto's end closes whatever is innermost on its track, so the slices that are open on
 * each task's tracks are kept here, and no end is written that would close another's.
 */
#pragma once

#include "analysis/async-spans.h"
#include "output/export/perfetto/tracks.h"

/* Of one buffer. All zeroes but for the first two. */
struct slices {
	struct tracks *tracks;
	const char *instance;
	struct map stacks;
	struct map task_calls; /* the stack of each open call in a Python task, by its id */
	struct slice_stack *newest;
	uint64_t losses;
	uint64_t first_ts; /* the owner sets it: nothing is drawn before it */

	/* Of the event that is being read. */
	const struct decoded_mark *mark;
	const struct record *record;
	struct slice_stack *stack;
};

/*
 * Call this for a begin, an end or an instant, and then the next two for each interval that the
 * same event begins or ends. Each sets *@is_drawn if the event has found a place on a track.
 */
must_check struct error *slices_take_mark(struct slices *slices, const struct decoded_mark *mark,
					  const struct record *record, bool *is_drawn);
must_check struct error *slices_begin(struct slices *slices, const struct interval *call,
				      const struct scan_event *event, bool *is_drawn);
must_check struct error *slices_end(struct slices *slices, const struct interval *call,
				    bool *is_drawn);
/* In place of slices_end(), also for a span that is unfinished. */
must_check struct error *slices_end_async(struct slices *slices, const struct async_span *span,
					  bool *is_drawn);
/* For a call that its thread's end has left unfinished. */
must_check struct error *slices_cut(struct slices *slices, const struct interval *call);
/* An instant among the task's markers. */
must_check struct error *slices_add_note(struct slices *slices, int32_t pid,
					 const struct record *record, struct field_bytes text);

/* Any task's events may have been among those lost, so all that is open will be cut. */
static inline void slices_note_loss(struct slices *slices)
{
	slices->losses++;
}

/* Call when a task has ended, since the next mark of its pid is another's. */
static inline void slices_forget_task(struct slices *slices)
{
	slices->stack = NULL;
}

/* Call until it sets *@is_done: each call writes one task's slices that are still open. */
must_check struct error *slices_finish(struct slices *slices, bool *is_done);
void slices_release(struct slices *slices);
