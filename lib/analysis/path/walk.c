// SPDX-License-Identifier: MIT
/*
 * Walks a thread's states backwards, and at each sleep that another thread ended, walks that one's
 * states over the same time. The threads that are waiting meanwhile are kept on a stack of frames.
 * Time only goes backwards, so the walk is as long as the path, whatever its depth.
 *
 * The kernel hands some wake-ups to a helper: a handler thread, or a worker that an interrupt
 * wakes. The path follows a helper for as long as it was awake, since it may have waited for a CPU.
 * The time before that belongs to the sleeper, which was waiting for its timer or its device.
 */
#include "analysis/path/walk.h"

struct frame {
	struct leg leg;
	struct time_window time; /* that is left */
	bool is_helped; /* what is left of the current sleep is not for a helper to explain */
};

struct walk {
	ARRAY(struct frame) frames;
	bool *is_waiting; /* by a thread's index: whether it has a frame */
};

static void walk_release(struct walk *walk)
{
	free(walk->frames.items);
	free(walk->is_waiting);
}

static const struct state_detail *detail_of(const struct leg *leg, const struct state_change *state)
{
	return leg->history->details.items[state->detail];
}

/* Whether @state is a helper's sleep between two pieces of work. */
static bool is_helper_at_rest(const struct leg *leg, const struct state_change *state)
{
	const struct state_detail *detail = detail_of(leg, state);

	if (state->state != STATE_SLEEPING)
		return false;
	return is_handler_thread(leg->thread->name) ||
	       (detail->leave_reason == LEFT_IDLE && detail->source != WAKE_TASK);
}

/* The waker's state at the end of @time, if the path can go on there. */
static const struct state_change *state_of_waker(const struct walk *walk, const struct leg *leg,
						 const struct state_change *sleep,
						 struct time_window time)
{
	const struct thread *waker = leg->history->threads.items[sleep->other];
	const struct state_change *state = state_before(waker, time.to);

	if (sleep->other < FIRST_THREAD || walk->is_waiting[waker->index] || !state ||
	    state->state == STATE_UNKNOWN)
		return NULL;
	/* Only in a damaged file is it off its CPU as it wakes, and could be walked many times. */
	return state->state == STATE_RUNNING || state[1].start <= sleep[1].start ? state : NULL;
}

static struct error *push_frame(struct walk *walk, struct frame frame)
{
	walk->is_waiting[frame.leg.thread->index] = true;
	return array_append(&walk->frames, frame);
}

/* Hands the time that the top frame has left back to the frame below. */
static void pop_frame(struct walk *walk)
{
	const struct frame *done = &walk->frames.items[--walk->frames.count];

	walk->is_waiting[done->leg.thread->index] = false;
	if (!walk->frames.count)
		return;
	walk->frames.items[walk->frames.count - 1].time.to = done->time.to;
	walk->frames.items[walk->frames.count - 1].is_helped = done->time.to > done->time.from;
}

static struct error *add_sleeping_time(struct walk *walk, struct frame *frame,
				       const struct state_change *sleep, struct time_window time)
{
	struct leg leg = frame->leg;
	const struct thread *waker = leg.history->threads.items[sleep->other];
	const struct state_change *next = state_of_waker(walk, &leg, sleep, time);
	bool is_late =
		sleep->flags & STATE_IS_LATE || (leg.spike && leg.spike->type == SPIKE_TIMER);
	struct path_step piece =
		piece_of(&leg, sleep, sleep->state == STATE_BLOCKED ? STEP_BLOCKED : STEP_SLEEPING);

	/* The test's own thread may also block on its way back from the timer. */
	is_late &= sleep->state == STATE_SLEEPING || sleep->flags & STATE_IS_LATE;
	piece.key.detail = detail_of(&leg, sleep);
	piece.cpu = 0;
	if (sleep->other >= FIRST_THREAD)
		set_other(&piece, waker, next ? next->priority : waker->info.priority);
	/* Whoever ends a hung program, or passes its Ctrl-C on, is not what it was waiting for. */
	if (piece.key.detail->source != WAKE_BIRTH && piece.key.detail->source != WAKE_NEVER)
		piece.key.signal = signal_that_woke(leg.history, leg.thread, sleep[1].start);
	if (piece.key.signal || (waker->is_recorder && !leg.thread->is_recorder))
		next = NULL;
	if (next && !frame->is_helped) {
		piece.key.kind = STEP_WAIT;
		leg.thread = waker;
		leg.spike = NULL;
		leg.is_late |= is_late;
		TRY(path_enter(leg.path, &piece, time, &leg.parent));
		return push_frame(walk, (struct frame){ leg, time });
	}
	if (piece.key.detail->is_timer || piece.key.detail->request) {
		piece.key.other_name = NULL;
		piece.other = NULL;
	}
	frame->is_helped = false;
	frame->time.to = time.from;
	return is_late ? add_late_time(&leg, sleep, time) : path_add(leg.path, &piece, time);
}

/* Where the thread's states are not known, a spike still says what it was waiting for. */
static struct error *add_unknown_time(const struct leg *leg, struct time_window time)
{
	const struct spike *spike = leg->spike;
	struct state_change state = { time.from, .priority = leg->thread->info.priority,
				      .flags = STATE_IS_WOKEN | STATE_QUEUED_UNSEEN };
	struct path_step piece = piece_of(leg, &state, STEP_UNKNOWN);

	if (!spike || leg->history->has_gaps || (spike->type == SPIKE_TIMER && !spike->fired))
		return path_add(leg->path, &piece, time);

	uint64_t fired = MAX(time.from, MIN(spike->fired, time.to));

	state.cpu = spike->cpu;
	state.start = fired;
	TRY(add_runnable_time(leg, &state, time.to, (struct time_window){ fired, time.to }));
	return add_late_time(leg, &state, (struct time_window){ time.from, fired });
}

/* With no wake-up recorded, a sleep takes in both a timer's lateness and the wait for a CPU. */
static bool hides_spike(const struct leg *leg, const struct state_change *state)
{
	return leg->spike && leg->spike->type == SPIKE_TIMER && state->state == STATE_SLEEPING &&
	       detail_of(leg, state)->source == WAKE_UNKNOWN && state[1].state == STATE_RUNNING;
}

/* Takes the latest state that the top frame has left. */
static struct error *take_step(struct walk *walk)
{
	struct frame *frame = &walk->frames.items[walk->frames.count - 1];
	const struct leg *leg = &frame->leg;
	const struct state_change *state = state_before(leg->thread, frame->time.to);
	struct time_window time = { MAX(frame->time.from, state ? state->start : 0),
				    frame->time.to };

	if (time.from >= time.to ||
	    (walk->frames.count > 1 && state && is_helper_at_rest(leg, state))) {
		pop_frame(walk);
		return NULL;
	}
	if (state && hides_spike(leg, state))
		state = NULL;
	if (state && (state->state == STATE_SLEEPING || state->state == STATE_BLOCKED))
		return add_sleeping_time(walk, frame, state, time);
	frame->time.to = time.from;
	if (!state || state->state == STATE_UNKNOWN)
		return add_unknown_time(leg, time);
	if (state->state == STATE_RUNNING)
		return add_running_time(leg, state, time);
	return add_runnable_time(leg, state, state[1].start, time);
}

struct error *path_find(const struct history *history, const struct thread *thread,
			struct time_window window, const struct spike *spike, struct path *out)
{
	__attribute__((cleanup(walk_release))) struct walk walk = {
		.is_waiting = calloc(history->threads.count, sizeof(bool)),
	};
	const struct state_change *last = state_before(thread, window.to);
	struct leg leg = { history, spike->type ? spike : NULL, out, &out->root, thread };

	out->throttlings = calloc(history->threads.count, sizeof(*out->throttlings));
	if (!walk.is_waiting || !out->throttlings)
		return error_nomem();
	path_start(out, thread, window);
	if (last && last->state != STATE_UNKNOWN)
		out->root.priority = out->root.other_priority = last->priority;
	TRY(push_frame(&walk, (struct frame){ leg, window }));
	while (walk.frames.count)
		TRY(take_step(&walk));
	return path_finish(out);
}
