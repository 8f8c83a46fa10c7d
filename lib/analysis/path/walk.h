/* SPDX-License-Identifier: MIT */
/* What the files that find a path share. Every function adds its steps newest first. */
#pragma once

#include "analysis/path/path.h"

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
