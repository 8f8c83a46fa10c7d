// SPDX-License-Identifier: MIT
/*
 * A recording of only some tasks has a few of the other tasks' switches too, and the time between
 * those was not all off a CPU. Which tasks these are is known only in the end, so each task's times
 * are held until then.
 */
#include "analysis/off-cpu.h"

#include "analysis/event-stacks.h"

#define OFF_CPU_KINDS (STATE_KINDS & ~KIND_BIT(INTERVAL_RUNNING))
#define MAX_HELD_TIMES 250000

struct held_time {
	struct off_cpu_time time;
	struct held_time *next;
};

struct task_times {
	struct held_time *first;
	struct map by_stack;
	uint64_t left, until; /* its latest time off a CPU, as far as that has been told */
};

struct off_cpu {
	struct interval_sink sink; /* a task's data points at its task_times, once it has any */
	struct file_state *file;
	struct event_stacks *stacks;
	off_cpu_receiver *receive;
	void *context;
	bool has_stacks;
	size_t held_count;
};

static struct task_times **times_of(struct off_cpu *self, struct task *task)
{
	return task_data(&self->sink, task);
}

static void drop_times(struct off_cpu *self, struct task_times *times)
{
	for (struct held_time *held; (held = times->first); free(held)) {
		times->first = held->next;
		self->held_count--;
	}
	map_release(&times->by_stack);
}

static struct error *hand_over(struct off_cpu *self, struct task *task)
{
	struct task_times *times = *times_of(self, task);

	if (!times)
		return NULL;
	if (!task_is_partly_traced(self->file, task))
		for (const struct held_time *held = times->first; held; held = held->next)
			TRY(self->receive(self->context, task, &held->time));
	drop_times(self, times);
	return NULL;
}

static struct error *find_time(struct off_cpu *self, struct task *task,
			       const struct stack_node *stack, struct off_cpu_time **out)
{
	struct task_times *times = *times_of(self, task);
	bool was_preempted = task->leave_reason == LEFT_PREEMPTED;
	uint64_t key = (uint64_t)stack->index << 1 | was_preempted;
	struct held_time *held = map_get(&times->by_stack, key);

	if (unlikely(!held)) {
		if (self->held_count >= MAX_HELD_TIMES)
			TRY(hand_over(self, task));
		held = malloc(sizeof(*held));
		if (!held)
			return error_nomem();
		*held = (struct held_time){ { stack, was_preempted }, times->first };
		times->first = held;
		self->held_count++;
		TRY(map_put(&times->by_stack, key, held));
	}
	*out = &held->time;
	return NULL;
}

static struct error *add_state(struct interval_sink *sink, const struct interval *state)
{
	struct off_cpu *self = container_of(sink, struct off_cpu, sink);
	struct task *task = state->task;
	const struct stack_node *stack = stack_at_switch(self->stacks, task);
	struct task_times **slot = times_of(self, task);
	struct off_cpu_time *time;

	if (!stack)
		return NULL;
	if (!*slot && !(*slot = calloc(1, sizeof(**slot))))
		return error_nomem();

	struct task_times *times = *slot;
	bool follows_sleep = times->first && state->kind == INTERVAL_RUNNABLE &&
			     times->left == task->left.ts && times->until == state->start;

	/* A wait whose sleep was not seen may follow a later switch than the stack's. */
	if (!follows_sleep && state->start != task->left.ts)
		return NULL;
	TRY(find_time(self, task, stack, &time));
	times->left = task->left.ts;
	times->until = state->end;
	time->count += !follows_sleep;
	time->total += state->duration;
	time->asleep += state->kind == INTERVAL_SLEEPING ? state->duration : 0;
	if (times->until - times->left >= time->max) {
		time->max = times->until - times->left;
		time->max_ended = times->until;
	}
	return NULL;
}

static struct error *meet_stack(struct interval_sink *sink, const struct stream_state *stream,
				const struct scan_event *event)
{
	struct off_cpu *self = container_of(sink, struct off_cpu, sink);

	(void)event;
	if (self->has_stacks)
		return NULL;
	self->has_stacks = true;
	sink->end = add_state;
	return analysis_subscribe(stream->file, sink, OFF_CPU_KINDS, 0);
}

static struct error *end_task(struct interval_sink *sink, struct task *task)
{
	struct off_cpu *self = container_of(sink, struct off_cpu, sink);

	TRY(hand_over(self, task));
	free(take_ptr(times_of(self, task)));
	return NULL;
}

struct error *off_cpu_create(struct file_state *file, off_cpu_receiver *receive, void *context,
			     struct off_cpu **out)
{
	scoped(off_cpu) struct off_cpu *self = malloc(sizeof(*self));

	if (!self)
		return error_nomem();
	*self = (struct off_cpu){
		.sink = { OFF_CPU_KINDS, INTERVAL_UNFINISHED,
			  .roles = ROLE_BIT(ROLE_KERNEL_STACK) | ROLE_BIT(ROLE_USER_STACK),
			  .event = meet_stack, .task_data_size = sizeof(void *),
			  .task_gone = end_task },
		.file = file,
		.receive = receive,
		.context = context,
	};
	TRY(event_stacks_create(file, &self->stacks));
	TRY(analysis_add_sink(file, &self->sink));
	*out = take_ptr(&self);
	return NULL;
}

struct error *off_cpu_finish(struct off_cpu *self)
{
	if (self->has_stacks)
		array_for_each(task, &self->file->tasks)
			TRY(hand_over(self, *task));
	return NULL;
}

void off_cpu_free(struct off_cpu *self)
{
	if (!self)
		return;
	for (size_t i = 0; self->has_stacks && i < self->file->tasks.count; i++) {
		auto_free struct task_times *times = *times_of(self, self->file->tasks.items[i]);

		if (times)
			drop_times(self, times);
	}
	event_stacks_free(self->stacks);
	free(self);
}

bool off_cpu_is_cut(const struct off_cpu *self)
{
	return event_stacks_are_cut(self->stacks);
}

struct error *off_cpu_add_to_tree(struct stack_tree *tree, const struct task *task,
				  const struct off_cpu_time *time)
{
	struct stack_node *node = &tree->root;

	TRY(stack_tree_descend(tree, &node, task->info.name, strlen(task->info.name)));
	TRY(stack_tree_descend_like(tree, &node, time->stack));
	node->own += time->total;
	return NULL;
}
