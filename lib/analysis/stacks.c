// SPDX-License-Identifier: MIT
#include "analysis/stacks.h"

#include "analysis/callers.h"

/* A kernel stack, which the user stack of the same event may follow. */
struct held_stack {
	const struct cpu_stream *stream; /* NULL if there is none */
	int32_t pid;
	const struct event_type *type;
	struct buf event;
};

struct stacks {
	struct stack_tree trees[STACK_SOURCE_COUNT];
	struct scan *scan;
	ARRAY(struct held_stack) streams;
	ARRAY(struct call_tree *) calls;
	struct buf name;
	uint32_t period_units; /* a bit for each that a sample had */
};

struct error *stacks_create(struct scan *scan, struct stacks **out)
{
	scoped(stacks) struct stacks *stacks = calloc(1, sizeof(*stacks));

	if (!stacks)
		return error_nomem();
	stacks->scan = scan;
	TRY(array_grow_to(&stacks->streams, timeline_stream_count(scan->timeline)));
	*out = take_ptr(&stacks);
	return NULL;
}

void stacks_free(struct stacks *stacks)
{
	if (!stacks)
		return;
	for (size_t i = 0; i < STACK_SOURCE_COUNT; i++)
		stack_tree_release(&stacks->trees[i]);
	array_for_each(held, &stacks->streams)
		buf_release(&held->event);
	free(stacks->streams.items);
	array_for_each(calls, &stacks->calls)
		call_tree_free(*calls);
	free((void *)stacks->calls.items);
	buf_release(&stacks->name);
	free(stacks);
}

struct error *stacks_add_calls(struct stacks *stacks, struct analysis *analysis,
			       struct task_choice tasks)
{
	static const enum interval_kind kinds[] = { [STACKS_OF_PYTHON] = INTERVAL_PYTHON,
						    [STACKS_OF_FUNCTIONS] = INTERVAL_FUNCTION,
						    [STACKS_OF_SPANS] = INTERVAL_SPAN };

	for (size_t i = 0; i < analysis->scan->trace_count; i++) {
		for (size_t source = STACKS_OF_PYTHON; source < ARRAY_SIZE(kinds); source++) {
			struct call_tree **calls = array_push(&stacks->calls);

			if (!calls)
				return error_nomem();
			TRY(call_tree_create(&analysis->files[i], kinds[source], tasks,
					     &stacks->trees[source], calls));
		}
	}
	return NULL;
}

static struct error *enter_task(struct stack_tree *tree, const struct cpu_stream *stream,
				int32_t pid, struct stack_node **node)
{
	const struct task_name *task = tasks_name(&stream->trace->tasks, pid);

	*node = &tree->root;
	return stack_tree_descend(tree, node, task->text, task->len);
}

static struct error *enter_callers(struct stacks *stacks, const struct event_type *type,
				   const struct record *record, struct stack_node **node)
{
	struct callers callers;

	TRY(callers_of_event(stacks->scan, type, record, &callers));
	return callers_descend(callers, &stacks->trees[STACKS_OF_EVENTS], node, &stacks->name);
}

/* Counts the kernel stack that is held for @stream, if any, below @user, which may be NULL. */
static struct error *count_event_stack(struct stacks *stacks, const struct cpu_stream *stream,
				       int32_t pid, const struct scan_event *user)
{
	struct held_stack *held = &stacks->streams.items[stream->index];
	struct record kernel = { .data = (uint8_t *)held->event.data, .size = held->event.len };
	struct stack_node *node;

	TRY(enter_task(&stacks->trees[STACKS_OF_EVENTS], stream, pid, &node));
	if (user)
		TRY(enter_callers(stacks, user->type, &user->record, &node));
	if (take_ptr(&held->stream))
		TRY(enter_callers(stacks, held->type, &kernel, &node));
	node->own++;
	return NULL;
}

static struct error *count_sample(struct stacks *stacks, const struct scan_event *event)
{
	struct stack_tree *tree = &stacks->trees[STACKS_OF_SAMPLES];
	struct sample_frames frames = sample_frames_of(event);
	struct stack_node *node;

	TRY(enter_task(tree, event->stream, event->pid, &node));
	for (struct sample_frame frame; sample_frames_next(&frames, &frame);)
		TRY(stack_tree_descend(tree, &node, frame.name, frame.len));
	node->own++;
	node->periods += event_bits(event, SAMPLE_PERIOD);
	stacks->period_units |= 1U << sample_period_unit(event);
	return NULL;
}

struct error *stacks_add(struct stacks *stacks, const struct scan_event *event)
{
	const struct cpu_stream *stream = event->stream;
	struct held_stack *held = &stacks->streams.items[stream->index];
	enum event_role role = event->type->role;

	if (held->stream &&
	    (role != ROLE_USER_STACK || event->pid != held->pid || event->record.lost))
		TRY(count_event_stack(stacks, stream, held->pid, NULL));
	if (role == ROLE_SAMPLE)
		return count_sample(stacks, event);
	if (likely(role != ROLE_KERNEL_STACK && role != ROLE_USER_STACK))
		return NULL;
	if (role == ROLE_USER_STACK)
		return count_event_stack(stacks, stream, event->pid, event);
	held->stream = stream;
	held->pid = event->pid;
	held->type = event->type;
	held->event.len = 0;
	buf_append(&held->event, event->record.data, event->record.size);
	return buf_check(&held->event);
}

struct error *stacks_finish(struct stacks *stacks)
{
	array_for_each(held, &stacks->streams)
		if (held->stream)
			TRY(count_event_stack(stacks, held->stream, held->pid, NULL));
	for (size_t i = 0; i < STACK_SOURCE_COUNT; i++)
		TRY(stack_tree_sort(&stacks->trees[i], compare_node_names));
	return NULL;
}

enum period_unit stacks_period_unit(const struct stacks *stacks)
{
	uint32_t units = stacks->period_units;

	return __builtin_popcount(units) == 1 ? __builtin_ctz(units) : PERIOD_UNKNOWN;
}

struct stack_tree *stacks_tree(struct stacks *stacks, enum stack_source source)
{
	return &stacks->trees[source];
}
