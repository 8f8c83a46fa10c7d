// SPDX-License-Identifier: MIT
/*
 * Splits a thread's time by what its CPU did meanwhile: first by the thread that had the CPU, and
 * within that by interrupts and softirqs.
 *
 * No event says that a thread is throttled, or that preemption is off. Both follow from what the
 * scheduler chose. If it picks the idle task, or a lower class, over a thread that is on its queue,
 * then that thread is throttled. If a lower priority keeps the CPU after a real-time thread has
 * asked for it, then it cannot be preempted.
 */
#include "analysis/path/walk.h"
#include "base/clock.h"

/* A thread is on no queue for a moment as it migrates, so a shorter idle time proves nothing. */
#define SHORTEST_THROTTLE (100 * NSEC_PER_USEC)
/* Many threads may wait behind the same runs, so each looks at only so many beyond its step. */
#define NEARBY_RUNS 256
/* The threads that stop a CPU outrank all others, but have this priority in events. */
#define STOP_PRIORITY 0
#define KTHREADD_PID 2

static const struct cpu_history *cpu_of(const struct leg *leg, const struct state_change *state)
{
	return &leg->history->cpus[state->cpu];
}

/* Adds @time as @piece, but for the parts in which a handler of @lists ran. The first list wins. */
static struct error *add_around_handlers(const struct leg *leg, const struct path_step *piece,
					 const handler_runs *const *lists, struct time_window time)
{
	if (!*lists)
		return path_add(leg->path, piece, time);

	struct path_step interrupt = { .key = { leg->parent, .kind = STEP_INTERRUPT,
						.is_late = piece->key.is_late },
				       .cpu = piece->cpu,
				       .thread = piece->thread,
				       .priority = piece->priority };

	for (size_t i = count_before(*lists, time.to); i--;) {
		const struct handler_run *run = &(*lists)->items[i];
		struct time_window inside = { MAX(run->start, time.from), MIN(run->end, time.to) };

		if (run->end <= time.from)
			break;
		interrupt.key.handler = run->name;
		TRY(add_around_handlers(leg, piece, lists + 1,
					(struct time_window){ inside.to, time.to }));
		TRY(path_add(leg->path, &interrupt, inside));
		time.to = inside.from;
	}
	return add_around_handlers(leg, piece, lists + 1, time);
}

static struct error *add_interrupted(const struct leg *leg, const struct state_change *state,
				     const struct path_step *piece, struct time_window time)
{
	const struct cpu_history *cpu = cpu_of(leg, state);
	const handler_runs *const lists[] = { &cpu->interrupts, &cpu->softirqs, NULL };

	return time.from < time.to ? add_around_handlers(leg, piece, lists, time) : NULL;
}

/* Takes the latest run from @time, and says which part of @time it has. */
static struct cpu_run take_run(const struct cpu_history *cpu, struct time_window *time,
			       struct time_window *part)
{
	size_t count = count_before(&cpu->runs, time->to);
	struct cpu_run run = count ? cpu->runs.items[count - 1] : (struct cpu_run){ 0, NO_THREAD };

	*part = (struct time_window){ MAX(run.start, time->from), time->to };
	time->to = part->from;
	return run;
}

struct error *add_running_time(const struct leg *leg, const struct state_change *state,
			       struct time_window time)
{
	bool is_noise = leg->spike && leg->spike->type == SPIKE_NOISE;
	struct path_step piece = piece_of(leg, state, is_noise ? STEP_STALLED : STEP_RUNNING);

	return add_interrupted(leg, state, &piece, time);
}

static bool is_outranked_by_class(const struct cpu_run *run, const struct state_change *wait)
{
	if (run->thread == IDLE_THREAD)
		return true;
	if (run->thread == NO_THREAD || wait->priority >= FIRST_NORMAL_PRIORITY)
		return false;
	return run->priority >= FIRST_NORMAL_PRIORITY ||
	       (wait->priority < 0 && run->priority > STOP_PRIORITY);
}

static uint64_t queued_at(const struct state_change *wait)
{
	return wait->start + wait->queue_delay * NSEC_PER_USEC;
}

/*
 * A wake-up asks a lower class to give way even if the woken thread is throttled. The scheduler
 * then picks the same task again, which leaves no event. But a later interrupt, before @end, finds
 * the request gone, as it never would with preemption off.
 */
static bool was_passed_over(const struct cpu_history *cpu, const struct state_change *wait,
			    uint64_t end)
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

/* From the first sign of throttling in @wait, in or near @time, to the end of the last. */
static struct time_window find_throttling(const struct cpu_history *cpu,
					  const struct state_change *wait, uint64_t end,
					  struct time_window time)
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

/* Where @thread was when it gave up the CPU at @ts, if it was preempted with a stack. */
static const struct stack_node *stack_at_preemption(const struct history *history,
						    const struct thread *thread, uint64_t ts)
{
	const struct state_change *next = ts < UINT64_MAX ? state_before(thread, ts + 1) : NULL;

	return next && next->start == ts ? history->details.items[next->detail]->stack : NULL;
}

/* osnoise tells of every thread but its own, so the time that it leaves out is that thread's. */
static enum step_kind kind_with_no_run(const struct leg *leg)
{
	const struct history *history = leg->history;

	if (!leg->spike || history_has(history, ROLE_SWITCH) ||
	    !(history_has(history, ROLE_THREAD_NOISE) || history_has(history, ROLE_IRQ_NOISE)))
		return STEP_RUNNABLE;
	return leg->spike->type == SPIKE_NOISE ? STEP_STALLED : STEP_RUNNING;
}

/* Whether @run was under way when the real-time thread of @wait, which outranks it, was woken. */
static bool should_have_given_way(const struct leg *leg, const struct cpu_run *run,
				  const struct state_change *wait, uint64_t end)
{
	if (run->priority == UNKNOWN_PRIORITY)
		return run->is_outranked && leg->spike && leg->spike->type == SPIKE_TIMER;
	return wait->priority < FIRST_NORMAL_PRIORITY && wait->flags & STATE_IS_WOKEN &&
	       run->priority > MAX(wait->priority, STOP_PRIORITY) &&
	       run->start <= queued_at(wait) && !was_passed_over(cpu_of(leg, wait), wait, end);
}

static struct path_step piece_behind(const struct leg *leg, const struct state_change *wait,
				     struct cpu_run run, uint64_t end)
{
	struct thread *const *threads = leg->history->threads.items;
	struct path_step piece = piece_of(leg, wait, STEP_PREEMPTED);
	bool is_uncertain = run.is_partial || wait->flags & STATE_MOVED_UNSEEN;

	/* Of the threads that were not recorded, the one that took the CPU is known. */
	if ((run.is_partial || !run.thread) && run.start <= wait->start && wait->other)
		run = (struct cpu_run){ run.start, wait->other, threads[wait->other]->info.priority,
					true };
	if (run.thread == NO_THREAD) {
		piece.key.kind = kind_with_no_run(leg);
	} else if (run.thread == IDLE_THREAD) {
		if (run.start <= wait->start && wait->other == IDLE_THREAD)
			piece.key.kind = STEP_THROTTLED;
		else
			piece.key.kind = is_uncertain ? STEP_RUNNABLE : STEP_IDLE;
	} else {
		set_other(&piece, threads[run.thread], run.priority);
		piece.is_partial = run.is_partial;
		/* The interrupts that hit a recorder's thread are left out with its own events. */
		if (!is_uncertain && !piece.other->is_recorder &&
		    should_have_given_way(leg, &run, wait, end)) {
			piece.key.kind = STEP_PREEMPTION_OFF;
			piece.stack = stack_at_preemption(leg->history, piece.other, end);
		}
	}
	return piece;
}

struct error *add_runnable_time(const struct leg *leg, const struct state_change *state,
				uint64_t state_end, struct time_window time)
{
	const struct cpu_history *cpu = cpu_of(leg, state);
	struct time_window throttled = find_throttling(cpu, state, state_end, time), part;

	while (time.from < time.to) {
		struct cpu_run run = take_run(cpu, &time, &part);
		struct path_step piece = piece_of(leg, state, STEP_THROTTLED);

		if (part.from >= throttled.from && part.to <= throttled.to) {
			TRY(path_add(leg->path, &piece, part));
			continue;
		}
		piece = piece_behind(leg, state, run, part.to);
		TRY(add_interrupted(leg, state, &piece, part));
	}
	return NULL;
}

/* An interrupt that came in user space has nothing but its own entry as its outermost frame. */
static bool has_interrupted_kernel(const struct stack_node *stack)
{
	const char *outermost = NULL;

	for (; stack && stack->name && stack->is_kernel; stack = stack->parent)
		outermost = stack->name->text;
	return outermost && !strstr(outermost, "sysvec") && !strstr(outermost, "_irq") &&
	       !strstr(outermost, "interrupt");
}

/*
 * A timer is late if interrupts were off, but also if the firmware or a hypervisor took the CPU.
 * So it takes a sign that @thread was in the kernel, and that no unrecorded handler is to blame.
 */
static bool had_irqs_off(const struct leg *leg, const struct cpu_history *cpu,
			 const struct thread *thread, struct time_window late)
{
	size_t before = count_before(&cpu->irqs_off, late.to);

	if (before && cpu->irqs_off.items[before - 1].start > late.from + (late.to - late.from) / 2)
		return true;
	if (!history_has_interrupts(leg->history))
		return false;
	return (thread->parent && thread->parent->info.pid == KTHREADD_PID) ||
	       (leg->spike && has_interrupted_kernel(leg->spike->stack));
}

struct error *add_late_time(const struct leg *leg, const struct state_change *state,
			    struct time_window time)
{
	const struct cpu_history *cpu = cpu_of(leg, state);
	const struct time_window late = time;
	struct time_window part;

	while (time.from < time.to) {
		struct cpu_run run = take_run(cpu, &time, &part);
		struct path_step piece = piece_of(leg, state, STEP_TIMER_LATE);
		const struct thread *holder = leg->history->threads.items[run.thread];

		if ((!run.thread || run.is_partial) && leg->spike && leg->spike->interrupted) {
			holder = leg->spike->interrupted;
			run.priority = UNKNOWN_PRIORITY;
		}
		piece.key.is_late = true;
		if (holder->index != NO_THREAD)
			set_other(&piece, holder, run.priority);
		if (holder->index >= FIRST_THREAD && had_irqs_off(leg, cpu, holder, late))
			piece.key.kind = STEP_IRQS_OFF;
		if (leg->spike)
			piece.stack = leg->spike->stack;
		TRY(add_interrupted(leg, state, &piece, part));
	}
	return NULL;
}
