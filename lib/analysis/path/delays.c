// SPDX-License-Identifier: MIT
/*
 * Splits a thread's time by what its CPU did meanwhile: first by the thread that had the CPU, and
 * within that by interrupts and softirqs.
 *
 * No event says that preemption is off. But if a lower priority keeps the CPU after a real-time
 * thread has asked for it, then it cannot be preempted.
 */
#include "analysis/path/walk.h"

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

/* Where @thread was when it gave up the CPU at @ts, if it was preempted with a stack. */
static const struct stack_node *stack_at_preemption(const struct history *history,
						    const struct thread *thread, uint64_t ts)
{
	const struct state_change *next = ts < UINT64_MAX ? state_before(thread, ts + 1) : NULL;

	return next && next->start == ts ? history->details.items[next->detail]->stack : NULL;
}

/* osnoise tells of every thread but its own, so the time that it leaves out is that thread's. */
static enum step_kind kind_with_no_run(const struct leg *leg, struct time_window time)
{
	const struct history *history = leg->history;

	if (!leg->spike || history_has(history, ROLE_SWITCH) ||
	    time.from < history->file->analysis->span.from ||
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
				     struct cpu_run run, struct time_window time)
{
	struct thread *const *threads = leg->history->threads.items;
	struct path_step piece = piece_of(leg, wait, STEP_PREEMPTED);
	bool is_uncertain = run.is_partial || wait->flags & STATE_MOVED_UNSEEN;

	/* Of the threads that were not recorded, the one that took the CPU is known. */
	if ((run.is_partial || !run.thread) && run.start <= wait->start && wait->other)
		run = (struct cpu_run){ run.start, wait->other, threads[wait->other]->info.priority,
					true };
	if (run.thread == NO_THREAD) {
		piece.key.kind = kind_with_no_run(leg, time);
	} else if (run.thread == IDLE_THREAD) {
		if (run.start <= wait->start && wait->other == IDLE_THREAD)
			piece.key.kind = STEP_THROTTLED;
		else
			piece.key.kind = is_uncertain ? STEP_RUNNABLE : STEP_IDLE;
	} else {
		set_other(&piece, threads[run.thread], run.priority);
		piece.is_partial = run.is_partial;
		/* The interrupts that hit a recorder's thread may be left out with its own events.
		 */
		if (!is_uncertain && !piece.other->is_recorder &&
		    should_have_given_way(leg, &run, wait, time.to)) {
			piece.key.kind = STEP_PREEMPTION_OFF;
			piece.stack = stack_at_preemption(leg->history, piece.other, time.to);
		} else if (wait->flags & STATE_MOVED_UNSEEN && is_outranked_by_class(&run, wait)) {
			/* That thread cannot have preempted it, so it was elsewhere. */
			piece = piece_of(leg, wait, STEP_RUNNABLE);
		}
	}
	return piece;
}

struct error *add_runnable_time(const struct leg *leg, const struct state_change *state,
				uint64_t state_end, struct time_window time)
{
	const struct cpu_history *cpu = cpu_of(leg, state);
	struct time_window throttled = find_throttling(cpu, state, state_end, time), part;
	bool is_unfair = !throttled.to && is_unfair_wait(cpu, state, state_end);

	if (is_unfair && has_signs_of_quota(leg, state, state_end))
		throttled = ALL_TIME;

	while (time.from < time.to) {
		struct cpu_run run = take_run(cpu, &time, &part);
		struct path_step piece = piece_of(leg, state, STEP_THROTTLED);

		if (part.from >= throttled.from && part.to <= throttled.to) {
			TRY(path_add(leg->path, &piece, part));
			continue;
		}
		piece = piece_behind(leg, state, run, part);
		piece.is_unfair = is_unfair;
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
