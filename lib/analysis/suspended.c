// SPDX-License-Identifier: MIT
/*
 * The calls of Python's coroutines and greenlets, which leave their thread's stack while they are
 * suspended and return to it when they resume. The two events have the same key.
 *
 * A call lasts through its suspensions. That time is the own time of the innermost suspended call,
 * as a sleep is that of the function that sleeps. The frame below a call on the stack is charged
 * only with the time that the call runs, since that frame may be the event loop's.
 */
#include "analysis/call-stack.h"

#define MOST_SUSPENDED 1000000

/* Ends the suspension of @call at @ts. */
static void take_out(struct suspended_call *call, uint64_t ts)
{
	uint64_t time = ts - MIN(call->since, ts);

	map_remove(&call->stack->stream->file->suspended_calls, call->key);
	TAILQ_REMOVE(&call->stack->suspended, call, link);
	call->times.total += time;
	if (call->frame.awaits_callee)
		call->frame.children += time;
	else
		call->times.own += time;
	call->frame.awaits_callee = false;
	call->since = ts;
}

static struct error *abandon(struct suspended_call *suspended, uint32_t flags)
{
	auto_free struct suspended_call *call = suspended;

	take_out(call, calls_open_until(call->stack, call->task, flags));

	struct interval cut = call_cut_short(call->stack, call->task, &call->frame, flags);

	return emit_end(call->stack->stream->file, &cut);
}

struct error *suspended_abandon(struct call_stack *stack, uint32_t flags)
{
	for (struct suspended_call *call = TAILQ_FIRST(&stack->suspended), *next; call;
	     call = next) {
		next = TAILQ_NEXT(call, link);
		TRY(abandon(call, flags));
	}
	return NULL;
}

struct error *call_suspend(struct call_stack *stack, struct task *task,
			   const struct decoded_mark *mark)
{
	struct file_state *file = stack->stream->file;
	struct call_frame *frame =
		stack->frames.count ? &stack->frames.items[stack->frames.count - 1] : NULL;
	struct suspended_call *call = map_get(&file->suspended_calls, mark->key);
	uint64_t now = stack->stream->last_ts;

	/* The call began before the trace did. */
	if (!frame || frame->name != mark->name)
		return NULL;
	if (!call && file->suspended_calls.count == MOST_SUSPENDED) {
		file->analysis->over_limits++;
		return calls_abandon(task, INTERVAL_NO_END);
	}
	if (call)
		TRY(abandon(call, INTERVAL_NO_END));
	call = frame->suspended ?: calloc(1, sizeof(*call));
	if (!call)
		return error_nomem();
	if (!frame->suspended)
		call->since = frame->start.ts;
	frame->suspended = call;
	TRY(map_put(&file->suspended_calls, mark->key, call));
	if (--stack->frames.count) {
		frame[-1].children += now - MIN(call->since, now);
		frame[-1].awaits_callee |= !frame->starts_task;
	}
	call->frame = *frame;
	call->since = now;
	call->key = mark->key;
	call->stack = stack;
	call->task = task;
	TAILQ_INSERT_TAIL(&stack->suspended, call, link);
	return NULL;
}

/* The call's time is not known, but it still gives the calls in it their place. */
static struct error *resume_unknown(struct call_stack *stack, struct task *task,
				    const struct decoded_mark *mark)
{
	size_t count = stack->frames.count;
	auto_free struct suspended_call *call = calloc(1, sizeof(*call));

	if (!call)
		return error_nomem();
	*call = (struct suspended_call){ .since = stack->stream->last_ts, .lacks_begin = true };
	stack->next_starts_task = !count || !stack->frames.items[count - 1].suspended;
	TRY(call_begin(stack->stream, stack, task, mark));
	stack->frames.items[stack->frames.count - 1].suspended = take_ptr(&call);
	return NULL;
}

struct error *call_resume(struct call_stack *stack, struct task *task,
			  const struct decoded_mark *mark)
{
	struct suspended_call *call = map_get(&stack->stream->file->suspended_calls, mark->key);

	if (call && call->stack == stack && call->frame.name == mark->name) {
		TRY(call_push(stack, task, &call->frame));
		take_out(call, stack->stream->last_ts);

		struct call_frame *frame = &stack->frames.items[stack->frames.count - 1];

		frame->children = call->frame.children;
		frame->awaits_callee = false;
		return NULL;
	}
	/* Sinks keep a call with its thread, so one that moves to another is split in two. */
	if (call)
		TRY(abandon(call, INTERVAL_NO_END));
	return resume_unknown(stack, task, mark);
}

void suspended_free(struct call_stack *stack)
{
	for (struct suspended_call *call = TAILQ_FIRST(&stack->suspended), *next; call;
	     call = next) {
		next = TAILQ_NEXT(call, link);
		free(call);
	}
	array_for_each(frame, &stack->frames)
		free(frame->suspended);
}
