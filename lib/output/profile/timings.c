// SPDX-License-Identifier: MIT
/*
 * The timed rows, from the analysis's intervals.
 *
 * The analysis is fed only the events that trace-cmd pairs, so that the times are trace-cmd's: a
 * sleep ends at sched_wakeup and not at sched_waking, and a system call is timed by raw_syscalls
 * alone. The events that it is not fed are counted.
 */
#include "output/profile/profile-internal.h"

/* An event is paired only if the file has its partner. */
static const struct paired_event {
	const char *system, *name, *partner;
	enum event_role role;
	enum event_use use;
} paired_events[] = {
	{ "sched", "sched_switch", "sched_switch", ROLE_SWITCH, USE_SWITCH },
	{ "sched", "sched_wakeup", "sched_switch", ROLE_WAKEUP, USE_WAKEUP },
	{ "sched", "sched_process_exec", "sched_process_exec", ROLE_EXEC },
	{ "irq", "irq_handler_entry", "irq_handler_exit", ROLE_IRQ_ENTRY, USE_ENTRY },
	{ "irq", "irq_handler_exit", "irq_handler_entry", ROLE_IRQ_EXIT },
	{ "irq", "softirq_entry", "softirq_exit", ROLE_SOFTIRQ_ENTRY, USE_ENTRY },
	{ "irq", "softirq_exit", "softirq_entry", ROLE_SOFTIRQ_EXIT },
	{ "raw_syscalls", "sys_enter", "sys_exit", ROLE_SYSCALL_ENTRY, USE_SYSCALL_ENTRY },
	{ "raw_syscalls", "sys_exit", "sys_enter", ROLE_SYSCALL_EXIT },
	{ "ftrace", "funcgraph_entry", "funcgraph_exit", ROLE_BEGIN, USE_ENTRY },
	{ "ftrace", "fgraph_retaddr_entry", "funcgraph_exit", ROLE_BEGIN, USE_ENTRY },
	{ "ftrace", "funcgraph_exit", "funcgraph_exit", ROLE_END },
};

void timings_plan(struct file_profile *file, const struct event_type *type, struct type_plan *plan)
{
	const struct catalog *catalog = file->state->trace->catalog;

	for (size_t i = 0; i < ARRAY_SIZE(paired_events); i++) {
		const struct paired_event *paired = &paired_events[i];

		if (type->role != paired->role || strcmp(type->format->name, paired->name) ||
		    !catalog_format_by_name(catalog, paired->system, paired->partner))
			continue;
		plan->use = paired->use;
		plan->is_fed = true;
		plan->is_counted = false;
	}
	if (type->role == ROLE_SWITCH)
		file->states = type->states;
	if (type->role == ROLE_FORK)
		plan->use = USE_FORK;
	/* These tell of reused pids, and of tasks that go to CPUs which were not recorded. */
	plan->is_fed |= type->role == ROLE_FORK || type->role == ROLE_MIGRATE;
}

static struct error *add_sleep(struct file_profile *file, const struct interval *sleep)
{
	struct block *block;

	TRY(task_block(file, sleep->task->info.pid, &block));
	return add_time(file->profile,
			(struct row_key){ block, &file->switches, block->left_state }, sleep->start,
			sleep->end, &block->left);
}

/*
 * A task that was preempted on its way to sleep may be woken while it waits, and then has both
 * rows. One that left in state R had no need of a wake-up.
 */
static struct error *add_wait(struct file_profile *file, const struct interval *wait)
{
	const struct task *task = wait->task;
	bool is_runnable = task->left.coverage && task->leave_reason == LEFT_PREEMPTED;
	struct block *block;

	TRY(task_block(file, task->info.pid, &block));

	uint64_t woken = is_runnable && !block->left_state ? 0 : wait->queued;

	if (is_runnable)
		TRY(add_time(file->profile,
			     (struct row_key){ block, &file->switches, block->left_state },
			     wait->start, woken ?: wait->end, &block->left));
	if (!woken)
		return NULL;
	return add_time(file->profile,
			(struct row_key){ block, &file->wakeups, (uint32_t)task->info.pid }, woken,
			wait->end, &block->woken);
}

static struct lane *lane_of(const struct file_profile *file, const struct interval *interval)
{
	return &file->profile->lanes[interval->stream->source->index];
}

static struct error *add_syscall(struct file_profile *file, const struct interval *call)
{
	struct block *block;

	TRY(lane_block(lane_of(file, call), call->task->info.pid, &block));
	return add_time(file->profile,
			(struct row_key){ block, &file->syscalls, call->task->syscall->key },
			call->start, call->end, &block->syscall);
}

/* For an interrupt, a softirq or a function. Its exit is the event that is being fed. */
static always_inline struct error *add_call(struct file_profile *file, const struct interval *call,
					    const struct start_stack *stack)
{
	const struct scan_event *exit = file->profile->event;
	struct row_key key;

	if (call->kind == INTERVAL_FUNCTION)
		key = (struct row_key){ NULL, &file->functions, event_bits(exit, MARK_NAME) };
	else
		key = (struct row_key){ NULL,
					call->kind == INTERVAL_IRQ ? &file->interrupts
								   : &file->softirqs,
					(uint32_t)event_int(exit, IRQ_NUMBER) };
	if (call->kind != INTERVAL_FUNCTION && file->profile->options.interrupts_by_cpu)
		TRY(cpu_block(file, call->stream->cpu->number, &key.block));
	else
		TRY(lane_block(lane_of(file, call), exit->pid, &key.block));
	return add_time(file->profile, key, call->start, call->end, stack);
}

/* With tracing_thresh, function_graph records no entries, and each exit tells the whole call. */
static bool is_exact(const struct interval *interval)
{
	return likely(!interval->flags) ||
	       (interval->kind == INTERVAL_FUNCTION && interval->flags == INTERVAL_NO_BEGIN);
}

static never_inline struct error *end_call_among_stacks(struct file_profile *file,
							const struct interval *call)
{
	auto_free struct start_stack *stack = map_get(&file->entry_stacks, call->id);

	map_remove(&file->entry_stacks, call->id);
	return is_exact(call) ? add_call(file, call, stack) : NULL;
}

static struct error *end_interval(struct interval_sink *sink, const struct interval *interval)
{
	struct file_profile *file = container_of(sink, struct file_profile, sink);

	switch (interval->kind) {
	case INTERVAL_SLEEPING:
	case INTERVAL_BLOCKED:
		return interval->flags ? NULL : add_sleep(file, interval);
	case INTERVAL_RUNNABLE:
		return interval->flags ? NULL : add_wait(file, interval);
	case INTERVAL_SYSCALL:
		return interval->flags ? NULL : add_syscall(file, interval);
	default:
		if (unlikely(file->entry_stacks.count))
			return end_call_among_stacks(file, interval);
		return is_exact(interval) ? add_call(file, interval, NULL) : NULL;
	}
}

/* The analysis has no state for an idle task. It is off its CPU from one switch there to another.
 */
static struct error *end_busy_time(struct file_profile *file, const struct stream_state *stream)
{
	struct cpu_profile *cpu = &file->cpus[stream->cpu->number];
	struct interval_start left = cpu->idle_left;
	struct block *idle;

	cpu->idle_left.coverage = NULL;
	if (!left.coverage ||
	    left.is_selected + stream->last_is_selected < stream->cpu->selected_ends_needed)
		return NULL;
	if (!is_whole_since(left.coverage, left.ts)) {
		file->profile->across_gaps++;
		return NULL;
	}
	TRY(task_block(file, 0, &idle));
	return add_time(file->profile, (struct row_key){ idle, &file->switches }, left.ts,
			stream->last_ts, &cpu->idle_stack);
}

struct error *timings_note_switch(struct lane *lane, const struct stream_state *stream,
				  const struct scan_event *event)
{
	const struct task_states *states = &event->type->states;
	uint32_t state = event_prev_state(event);
	struct file_profile *file = lane->file;
	struct block *prev;

	if (!stream->cpu->next_pid)
		TRY(end_busy_time(file, stream));
	if (!stream->cpu->prev_pid) {
		file->cpus[stream->cpu->number].idle_left =
			(struct interval_start){ stream->last_ts, &stream->coverage,
						 event->is_selected };
		return NULL;
	}
	TRY(lane_block(lane, stream->cpu->prev_pid, &prev));
	prev->left_state =
		task_state_is_preempted(states, state) ? STATE_PREEMPTED : state & states->named;
	prev->has_ended = state & states->ended;
	return NULL;
}

/* Takes from @task, which has ended or is the last with its pid, what only the end tells. */
static void settle_task(struct file_profile *file, const struct task *task)
{
	struct block *block = map_get(&file->tasks, (uint32_t)task->info.pid);

	if (!block || task->is_replaced || !task->info.pid)
		return;
	block->is_partly_traced = task_is_partly_traced(file->state, task);
	/* A switch has the latest name, where the file's list may have one from before an exec. */
	if (task->runs && strcmp(task->info.name, unknown_task_name.text)) {
		memcpy(block->name, task->info.name, sizeof(block->name));
		block->name_source = NAME_OF_SWITCH;
	}
}

static void retire_task(struct file_profile *file, struct block *block)
{
	const struct task *task = map_get(&file->state->tasks_by_pid, (uint32_t)block->number);

	if (task)
		settle_task(file, task);
	task_block_retire(file, block);
}

void timings_note_fork(struct file_profile *file, const struct scan_event *event)
{
	struct block *block = map_get(&file->tasks, (uint32_t)event_int(event, TASK_PID));

	if (block && block->has_ended)
		retire_task(file, block);
}

static struct error *keep_entry_stack(struct file_profile *file, uint64_t id,
				      const struct start_stack *stack)
{
	struct start_stack *copy = malloc(sizeof(*copy));
	struct error *err = copy ? map_put(&file->entry_stacks, id, copy) : error_nomem();

	if (err)
		free(copy);
	else
		*copy = *stack;
	return err;
}

struct error *timings_keep_stack(struct file_profile *file, const struct stream_state *stream,
				 const struct noted_event *owner, const struct start_stack *stack)
{
	enum event_use use = owner->plan->use;
	struct block *block;

	if (use == USE_ENTRY)
		return keep_entry_stack(file, owner->interval_id, stack);
	TRY(task_block(file, use == USE_WAKEUP ? owner->woken_pid : owner->pid, &block));
	if (use == USE_WAKEUP)
		block->woken = *stack;
	else if (use == USE_SYSCALL_ENTRY)
		block->syscall = *stack;
	else if (use == USE_SWITCH)
		*(owner->pid ? &block->left : &file->cpus[stream->cpu->number].idle_stack) = *stack;
	return NULL;
}

static struct error *note_task_gone(struct interval_sink *sink, struct task *task)
{
	settle_task(container_of(sink, struct file_profile, sink), task);
	return NULL;
}

static struct error *note_reuse(struct interval_sink *sink, const struct pid_reuse *reuse)
{
	struct file_profile *file = container_of(sink, struct file_profile, sink);
	struct block *block = map_get(&file->tasks, (uint32_t)reuse->pid);

	if (block)
		retire_task(file, block);
	return NULL;
}

static struct row_kind timed_kind(struct file_profile *file, const char *system, const char *name,
				  enum value_form form)
{
	return row_kind_of(file->profile,
			   catalog_format_by_name(file->state->trace->catalog, system, name), form,
			   true);
}

struct error *timings_start(struct file_profile *file)
{
	file->switches = timed_kind(file, "sched", "sched_switch", FORM_STATE);
	file->wakeups = timed_kind(file, "sched", "sched_wakeup", FORM_OWN_PID);
	file->functions = timed_kind(file, "ftrace", "funcgraph_entry", FORM_FUNCTION);
	file->interrupts = timed_kind(file, "irq", "irq_handler_entry", FORM_HEX);
	file->softirqs = timed_kind(file, "irq", "softirq_entry", FORM_SOFTIRQ);
	file->syscalls = timed_kind(file, "raw_syscalls", "sys_enter", FORM_SYSCALL);
	file->sink = (struct interval_sink){
		.kinds = KIND_BIT(INTERVAL_SLEEPING) | KIND_BIT(INTERVAL_BLOCKED) |
			 KIND_BIT(INTERVAL_RUNNABLE) | KIND_BIT(INTERVAL_IRQ) |
			 KIND_BIT(INTERVAL_SOFTIRQ) | KIND_BIT(INTERVAL_SYSCALL) |
			 KIND_BIT(INTERVAL_FUNCTION),
		/* An interval that is not exact is not counted, but its stack has to be freed. */
		.accepts = INTERVAL_ANY_FLAGS,
		.end = end_interval,
		.task_gone = note_task_gone,
		.pid_reused = note_reuse,
	};
	return analysis_add_sink(file->state, &file->sink);
}

static void drop_waits(struct block *block)
{
	for (struct row *row = block->rows; row; row = row->next)
		if (row->key.kind->form == FORM_STATE || row->key.kind->form == FORM_OWN_PID)
			row->timing.count = 0;
}

void timings_finish(struct file_profile *file)
{
	struct block *idle = map_get(&file->tasks, 0);

	array_for_each(task, &file->state->tasks)
		settle_task(file, *task);
	if (idle)
		idle->is_partly_traced = traces_only_some_tasks(file->state);
	array_for_each(block, &file->blocks) {
		if ((*block)->is_partly_traced)
			drop_waits(*block);
		if (map_get(&file->tasks, (uint32_t)(*block)->number) == *block)
			task_block_take_listed_name(file, *block);
	}
}

void timings_release(struct file_profile *file)
{
	for (size_t i = 0; i < file->entry_stacks.capacity; i++)
		free(file->entry_stacks.slots[i].value);
	map_release(&file->entry_stacks);
}
