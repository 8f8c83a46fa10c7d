/* SPDX-License-Identifier: MIT */
/* What the files that find a path share. Every function adds its steps newest first. */
#pragma once

#include "analysis/path/path.h"
#include "base/clock.h"

/* The threads that stop a CPU outrank all others, but have this priority in events. */
#define STOP_PRIORITY 0

/* One thread's part of the path. */
struct leg {
	const struct history *history;
	const struct spike *spike; /* NULL unless the thread is the subject of one */
	struct path *path;
	const struct path_step *parent;
	const struct thread *thread;
	bool is_late; /* the leg is part of a timer's lateness */
};

/* steps.c: the step like @piece, with no time added to it. */
must_check struct error *path_enter(struct path *path, const struct path_step *piece,
				    struct time_window time, const struct path_step **out);

/* delays.c: each splits @time, which lies in @state, by what the state's CPU did meanwhile. */
must_check struct error *add_running_time(const struct leg *leg, const struct state_change *state,
					  struct time_window time);
must_check struct error *add_runnable_time(const struct leg *leg, const struct state_change *state,
					   uint64_t state_end, struct time_window time);
must_check struct error *add_late_time(const struct leg *leg, const struct state_change *state,
				       struct time_window time);

/* throttling.c. Each @wait lasts until @end. */
bool is_outranked_by_class(const struct cpu_run *run, const struct state_change *wait);
/* Whether the scheduler is seen to have left the CPU's thread in place after the wake-up. */
bool was_passed_over(const struct cpu_history *cpu, const struct state_change *wait, uint64_t end);
/* From the first sign of throttling in @wait, in or near @time, to the end of the last. */
struct time_window find_throttling(const struct cpu_history *cpu, const struct state_change *wait,
				   uint64_t end, struct time_window time);
/* Whether one normal thread of no higher priority had the CPU for much of a normal thread's wait.
 */
bool is_unfair_wait(const struct cpu_history *cpu, const struct state_change *wait, uint64_t end);
/* Whether the wait ends just as a quota is renewed, or the thread is throttled at another time. */
bool has_signs_of_quota(const struct leg *leg, const struct state_change *wait, uint64_t end);

static inline uint64_t queued_at(const struct state_change *wait)
{
	return wait->start + wait->queue_delay * NSEC_PER_USEC;
}

static inline struct path_step piece_of(const struct leg *leg, const struct state_change *state,
					enum step_kind kind)
{
	return (struct path_step){ .key = { leg->parent, .kind = kind, .is_late = leg->is_late },
				   .cpu = state->cpu,
				   .thread = leg->thread,
				   .priority = state->priority,
				   .is_woken = state->flags & STATE_IS_WOKEN };
}

static inline void set_other(struct path_step *piece, const struct thread *other, int16_t priority)
{
	piece->key.other_name = other->name;
	piece->other = other;
	piece->other_priority = priority;
}
