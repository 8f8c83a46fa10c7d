// SPDX-License-Identifier: MIT
/*
 * Each thread's states. The list always ends in a STATE_UNKNOWN, which the next state replaces if
 * it starts at that time, and otherwise leaves as a hole.
 */
#include "analysis/history/builder.h"
#include "base/clock.h"

/* With only sched_waking, how long a wake-up is allowed to take to reach the CPU's queue. */
#define USUAL_QUEUE_DELAY (500 * NSEC_PER_USEC)

struct kept_detail {
	struct state_detail detail;
	uint32_t index;
};

static struct error *look_up_detail(struct history_builder *builder,
				    const struct state_detail *detail, uint32_t *index)
{
	/* The key leaves out the padding at the end. */
	const size_t size = offsetof(struct state_detail, is_timer) + sizeof(detail->is_timer);
	struct kept_detail *kept = strmap_get(&builder->details, detail, size);

	if (!kept) {
		kept = arena_alloc(&builder->arena, sizeof(*kept));
		if (!kept)
			return error_nomem();
		*kept = (struct kept_detail){ *detail, builder->history.details.count };
		TRY(array_append(&builder->history.details, &kept->detail));
		TRY(strmap_add(&builder->details, &kept->detail, size, kept));
	}
	*index = kept->index;
	return NULL;
}

struct error *intern_detail(struct history_builder *builder, const struct state_detail *detail,
			    uint32_t *index)
{
	uint32_t *plain = &builder->plain_details[detail->source][detail->leave_reason];

	if (detail->syscall || detail->stack || detail->handler || detail->request ||
	    detail->is_timer)
		return look_up_detail(builder, detail, index);
	if (!*plain)
		TRY(look_up_detail(builder, detail, plain));
	*index = *plain;
	return NULL;
}

static struct error *add_state(struct history_builder *builder, struct thread *thread,
			       struct state_change change, uint64_t end)
{
	struct state_change *last =
		thread->states.count ? &thread->states.items[thread->states.count - 1] : NULL;

	if (last)
		change.start = MAX(change.start, last->start);
	if (change.start >= end || !overlaps_window(&builder->history, change.start, end))
		return NULL;
	count_entry(builder);
	if (last && last->start == change.start)
		*last = change;
	else
		TRY(array_append(&thread->states, change));
	return array_append(&thread->states, (struct state_change){ end });
}

/* *@out is NULL if @interval is outside the window. */
static struct error *find_thread(struct history_builder *builder, const struct interval *interval,
				 struct thread **out)
{
	*out = NULL;
	if (!overlaps_window(&builder->history, interval->start, interval->end))
		return NULL;
	TRY(thread_of(builder, interval->task, out));
	if (interval->task->info.pid) {
		(*out)->info = interval->task->info;
		see_thread(*out, interval->start, interval->end);
	}
	return NULL;
}

struct error *add_running(struct history_builder *builder, const struct interval *run)
{
	const struct task *task = run->task;
	uint32_t cpu = run->stream->cpu->number;
	int16_t priority = task->info.priority;
	struct thread *thread;

	TRY(find_thread(builder, run, &thread));
	if (!thread)
		return NULL;
	if (task->info.pid && !(run->flags & INTERVAL_NO_BEGIN))
		priority = MIN(priority, notes_of(builder, run->task)->best_priority);
	TRY(add_cpu_run(builder, cpu, (struct cpu_run){ run->start, thread->index, priority },
			run->end));
	if (!task->info.pid)
		return NULL;
	return add_state(builder, thread,
			 (struct state_change){ run->start, .cpu = cpu,
						.priority = task->info.priority,
						.state = STATE_RUNNING },
			 run->end);
}

struct error *add_birth(struct history_builder *builder, struct thread *thread, uint64_t ts)
{
	struct state_change change = { 0, thread->parent->index, .priority = NORMAL_PRIORITY,
				       .state = STATE_SLEEPING };

	TRY(intern_detail(builder, &(struct state_detail){ .source = WAKE_BIRTH }, &change.detail));
	if (ts >= builder->history.window.from && ts <= builder->history.window.to)
		see_thread(thread, ts, ts);
	return add_state(builder, thread, change, ts);
}

/* Adds the sleep that @change begins, and after it the time in which its timer was overdue. */
static struct error *add_woken_sleep(struct history_builder *builder, struct thread *thread,
				     const struct wakeup *wakeup, struct state_detail *detail,
				     struct state_change change, uint64_t end)
{
	/* A timer or a device is the reason, whichever handler passes its wake-up on. */
	bool has_reason = wakeup->source != WAKE_TASK && (wakeup->is_timer || wakeup->request);

	detail->source = has_reason ? WAKE_INTERRUPT : wakeup->source;
	detail->handler = has_reason ? NULL : wakeup->handler;
	detail->request = wakeup->request;
	detail->is_timer = wakeup->is_timer;
	change.other = wakeup->waker;
	change.cpu = wakeup->cpu;
	TRY(intern_detail(builder, detail, &change.detail));
	if (wakeup->due && wakeup->due < end) {
		struct state_change early = change;

		/* Whatever fired the timer had no part in the time before it was due. */
		early.other = NO_THREAD;
		TRY(add_state(builder, thread, early, wakeup->due));
		change.start = MAX(change.start, wakeup->due);
		change.flags = STATE_IS_LATE;
	}
	return add_state(builder, thread, change, end);
}

struct error *add_sleep(struct history_builder *builder, const struct interval *sleep)
{
	struct task *task = sleep->task;
	const struct task_notes *notes = notes_of(builder, task);
	struct state_change change = {
		sleep->start,
		.priority = notes->left_priority,
		.state = sleep->kind == INTERVAL_BLOCKED ? STATE_BLOCKED : STATE_SLEEPING,
	};
	struct thread *thread;

	TRY(find_thread(builder, sleep, &thread));
	if (!thread)
		return NULL;

	struct state_detail detail = {
		.syscall = task->syscall_entry ? task->syscall->name : NULL,
		.stack = stack_at_switch(builder->history.stacks, task),
		.source = sleep->flags & INTERVAL_UNFINISHED ? WAKE_NEVER : WAKE_UNKNOWN,
		.leave_reason = task->leave_reason,
	};

	if (task->wait.start.coverage)
		return add_woken_sleep(builder, thread, &notes->wakeup, &detail, change,
				       sleep->end);
	TRY(intern_detail(builder, &detail, &change.detail));
	return add_state(builder, thread, change, sleep->end);
}

/* Whether a move of @task at @ts is its wake-up's choice of the CPU on which the wait begins. */
static bool is_placement(const struct file_state *file, const struct task *task, uint64_t ts)
{
	if (!task->wait.start.coverage)
		return true;
	return task->wait.has_waker &&
	       (file->wakeups || ts - task->wait.waker.ts < USUAL_QUEUE_DELAY);
}

struct error *note_migration(struct history_builder *builder, const struct scan_event *event)
{
	const struct file_state *file = builder->history.file;
	struct task *task = map_get(&file->tasks_by_pid, (uint32_t)event_int(event, TASK_PID));
	uint32_t from = event_int(event, TASK_FROM_CPU), to = event_int(event, TASK_TO_CPU);

	if (!task || !event_has(event, TASK_TO_CPU) || MAX(from, to) >= file->cpu_count)
		return NULL;

	struct task_notes *notes = notes_of(builder, task);
	struct move move = { event->record.ts, from, to };

	if (is_placement(file, task, move.ts)) {
		move.from = to;
		notes->moves.count = 0;
	}
	return array_append(&notes->moves, move);
}

static uint16_t queue_delay_of(const struct history_builder *builder, const struct interval *wait)
{
	uint64_t delay = wait->queued - MIN(wait->start, wait->queued);

	if (wait->queued && !builder->history.file->wakeups)
		delay = USUAL_QUEUE_DELAY;
	return MIN(howmany(delay, NSEC_PER_USEC), UINT16_MAX);
}

/* The first state of @wait, on the CPU on which it began. */
static struct error *begin_wait(struct history_builder *builder, const struct interval *wait,
				struct state_change *change)
{
	struct task *task = wait->task;
	const struct task_notes *notes = notes_of(builder, task);
	struct thread *preemptor;

	*change = (struct state_change){
		wait->start,
		.cpu = (task->wait.queued_on ?: wait->stream->cpu)->number,
		/* It may have inherited a priority meanwhile, or given one back. */
		.priority = MAX(task->wait.priority, task->info.priority),
		.state = STATE_RUNNABLE,
	};
	if (!task->left.coverage || task->leave_reason != LEFT_PREEMPTED) {
		change->flags = STATE_IS_WOKEN;
		change->queue_delay = queue_delay_of(builder, wait);
		if (!task->wait.queued_on || change->queue_delay == UINT16_MAX)
			change->flags |= STATE_QUEUED_UNSEEN;
		if (notes->moves.count)
			change->cpu = notes->moves.items->from;
		else if (!task->wait.queued_on && task->left.coverage &&
			 notes->left_cpu != change->cpu)
			change->flags |= STATE_MOVED_UNSEEN;
		return NULL;
	}
	change->cpu = notes->left_cpu;
	if (!task->wait.is_woken && task->wait.waker.pid >= 0) {
		TRY(thread_of_pid(builder, wait->stream, task->wait.waker.pid, &preemptor));
		change->other = preemptor->index;
	}
	return intern_detail(
		builder,
		&(struct state_detail){ .stack = stack_at_switch(builder->history.stacks, task) },
		&change->detail);
}

/* A thread that is first seen at a wake-up has slept since before the trace began. */
static struct error *add_first_sleep(struct history_builder *builder, struct thread *thread,
				     const struct interval *wait)
{
	struct state_change change = { .priority = wait->task->wait.priority,
				       .state = STATE_SLEEPING };

	if (thread->states.count || !wait->queued || wait->task->left.coverage ||
	    wait->task->runs || builder->history.has_gaps)
		return NULL;
	return add_woken_sleep(builder, thread, &notes_of(builder, wait->task)->wakeup,
			       &(struct state_detail){ .leave_reason = LEFT_TO_SLEEP }, change,
			       wait->start);
}

struct error *add_wait(struct history_builder *builder, const struct interval *wait)
{
	const struct task_notes *notes = notes_of(builder, wait->task);
	size_t moves = notes->moves.count;
	struct state_change change;
	struct thread *thread;

	if (wait->start > builder->history.window.from) {
		TRY(thread_of(builder, wait->task, &thread));
		TRY(add_first_sleep(builder, thread, wait));
	}
	TRY(find_thread(builder, wait, &thread));
	if (!thread)
		return NULL;
	TRY(begin_wait(builder, wait, &change));
	/* A new thread's parent is still making it, from the fork until the first wake-up. */
	if (notes->is_new && thread->states.count == 2 &&
	    wait->start > thread->states.items[1].start)
		thread->life.from = thread->states.items[1].start = wait->start;
	if ((moves ? notes->moves.items[moves - 1].to : change.cpu) != wait->stream->cpu->number)
		change.flags |= STATE_MOVED_UNSEEN;
	array_for_each(move, &notes->moves) {
		if (move->to == change.cpu)
			continue;
		TRY(add_state(builder, thread, change, move->ts));
		change = (struct state_change){ MAX(move->ts, change.start), .cpu = move->to,
						change.priority, .state = STATE_RUNNABLE,
						change.flags | STATE_QUEUED_UNSEEN };
	}
	return add_state(builder, thread, change, wait->end);
}

const struct state_change *state_before(const struct thread *thread, uint64_t ts)
{
	size_t count = count_before(&thread->states, ts);

	return count ? &thread->states.items[count - 1] : NULL;
}

void add_up_states(const struct thread *thread, struct time_window window,
		   uint64_t times[THREAD_STATE_COUNT])
{
	size_t count = count_before(&thread->states, window.to);

	while (window.to > window.from) {
		const struct state_change *change = count ? &thread->states.items[--count] : NULL;
		uint64_t from = MAX(window.from, change ? change->start : 0);

		times[change ? change->state : STATE_UNKNOWN] += window.to - from;
		window.to = from;
	}
}
