// SPDX-License-Identifier: MIT
/*
 * No event says that a thread is throttled, so that must follow from what the scheduler chose. If
 * it picks the idle task, or a lower class, over a thread that is on its queue, then that thread
 * is.
 *
 * A CPU that is never idle gives no such proof for a normal thread. There it takes two signs: a
 * wait that a fair scheduler would not impose, and a CPU limit that is seen to be at work.
 */
#include "analysis/path/walk.h"

/* A thread is on no queue for a moment as it migrates, so a shorter idle time proves nothing. */
#define SHORTEST_THROTTLE (100 * NSEC_PER_USEC)
/* Many threads may wait behind the same runs, so each looks at only so many beyond its step. */
#define NEARBY_RUNS 256
/* No fair scheduler gives a thread so much while another of its weight waits. */
#define UNFAIR_SHARE (30 * NSEC_PER_MSEC)
/* With more than so many threads to take turns, any wait may be fair. */
#define MOST_RIVALS 8
/* How soon after its quota is renewed a thread gets a busy CPU. */
#define LONGEST_RELEASE (12 * NSEC_PER_MSEC)

enum throttling {
	THROTTLING_NOT_ASKED,
	THROTTLING_NOT_SEEN,
	THROTTLING_SEEN,
};

bool is_outranked_by_class(const struct cpu_run *run, const struct state_change *wait)
{
	if (run->thread == IDLE_THREAD)
		return true;
	if (run->thread == NO_THREAD || wait->priority >= FIRST_NORMAL_PRIORITY)
		return false;
	return run->priority >= FIRST_NORMAL_PRIORITY ||
	       (wait->priority < 0 && run->priority > STOP_PRIORITY);
}

/*
 * A wake-up asks a lower class to give way even if the woken thread is throttled. The scheduler
 * then picks the same task again, which leaves no event. But a later interrupt, before @end, finds
 * the request gone, as it never would with preemption off.
 */
bool was_passed_over(const struct cpu_history *cpu, const struct state_change *wait, uint64_t end)
{
	uint64_t queued = queued_at(wait) + SHORTEST_THROTTLE;

	if (wait->flags & STATE_MOVED_UNSEEN || end <= queued)
		return false;
	/* It may have reached the queue only just before the end. */
	if (wait->flags & STATE_QUEUED_UNSEEN)
		end -= (end - queued) / 2;
	return count_before(&cpu->no_switch_due, end) > count_before(&cpu->no_switch_due, queued);
}

/* Whether the scheduler chose @run, which lasts until @end, over the thread of @wait. */
static bool shows_throttling(const struct cpu_history *cpu, const struct cpu_run *run, uint64_t end,
			     const struct state_change *wait)
{
	if (run->is_partial || !is_outranked_by_class(run, wait) ||
	    end - MAX(run->start, wait->start) < SHORTEST_THROTTLE)
		return false;
	/* It cannot have migrated before it left the CPU. */
	if (run->start == wait->start && wait->other != NO_THREAD)
		return true;
	if (run->start <= queued_at(wait))
		return was_passed_over(cpu, wait, end);
	return !(wait->flags & STATE_MOVED_UNSEEN);
}

struct time_window find_throttling(const struct cpu_history *cpu, const struct state_change *wait,
				   uint64_t end, struct time_window time)
{
	size_t first = count_before(&cpu->runs, time.from);
	size_t count =
		MIN(count_before(&cpu->runs, end), count_before(&cpu->runs, time.to) + NEARBY_RUNS);
	struct time_window throttled = { 0 };

	if (count < cpu->runs.count)
		end = MIN(end, cpu->runs.items[count].start);
	for (size_t i = count; i-- > first - MIN(first, NEARBY_RUNS);) {
		const struct cpu_run *run = &cpu->runs.items[i];

		if (shows_throttling(cpu, run, end, wait))
			throttled = (struct time_window){ run->start, MAX(throttled.to, end) };
		if (run->start <= wait->start)
			break;
		end = run->start;
	}
	return throttled;
}

bool is_unfair_wait(const struct cpu_history *cpu, const struct state_change *wait, uint64_t end)
{
	struct {
		uint32_t thread;
		uint64_t time;
	} rivals[MOST_RIVALS] = { 0 };

	if (end - wait->start < UNFAIR_SHARE || wait->priority < FIRST_NORMAL_PRIORITY ||
	    wait->flags & STATE_MOVED_UNSEEN)
		return false;
	for (size_t i = count_before(&cpu->runs, end), left = NEARBY_RUNS;
	     i-- && left-- && end > wait->start; end = cpu->runs.items[i].start) {
		const struct cpu_run *run = &cpu->runs.items[i];
		size_t place = 0;

		if (run->thread < FIRST_THREAD || run->is_partial || run->priority < wait->priority)
			continue;
		while (rivals[place].thread && rivals[place].thread != run->thread)
			if (++place == MOST_RIVALS)
				return false;
		rivals[place].thread = run->thread;
		rivals[place].time += end - MAX(run->start, wait->start);
		if (rivals[place].time >= UNFAIR_SHARE)
			return true;
	}
	return false;
}

static bool is_ever_throttled(const struct history *history, const struct thread *thread)
{
	array_for_each(state, &thread->states) {
		if (state->state != STATE_RUNNABLE ||
		    state[1].start - state->start < LONGEST_RELEASE)
			continue;

		/* Its last runs are enough, and so no wait costs more than another. */
		struct time_window last = { state[1].start - 1, state[1].start };

		if (find_throttling(&history->cpus[state->cpu], state, last.to, last).to)
			return true;
	}
	return false;
}

bool has_signs_of_quota(const struct leg *leg, const struct state_change *wait, uint64_t end)
{
	const moments *renewals = &leg->history->quota_renewals;
	uint64_t release = MIN(LONGEST_RELEASE, (end - wait->start) / 4);
	uint8_t *known = &leg->path->throttlings[leg->thread->index];

	if (count_before(renewals, end) > count_before(renewals, end - release))
		return true;
	if (*known == THROTTLING_NOT_ASKED)
		*known = is_ever_throttled(leg->history, leg->thread) ? THROTTLING_SEEN
								      : THROTTLING_NOT_SEEN;
	return *known == THROTTLING_SEEN;
}
