// SPDX-License-Identifier: MIT
/*
 * Calls and spans: function_graph, annotations, Python and trace_marker.
 *
 * Each task has a stack of open calls for each origin. An end closes the innermost call with its
 * name, depth and token, or the innermost of all if it has no name. Calls that are still open
 * inside that one have lost their ends, except for annotations, which may overlap. An end adds its
 * time to the call around it, which gives that call's own time.
 */
#include "analysis/async-spans.h"
#include "analysis/call-stack.h"
#include "analysis/probe-spans.h"

#define DEEPEST_CALL 4096
/* How much further apart than its duration a call's two events may be, in nanoseconds. */
#define LONGEST_TRACING 100000

static uint64_t bit_of(const struct interned_name *name)
{
	return UINT64_C(1) << ((uintptr_t)name * GOLDEN_RATIO >> 58);
}

static always_inline struct error *find_stack(const struct stream_state *stream, struct task *task,
					      enum mark_origin origin, struct call_stack **out)
{
	const struct buffer_state *buffer =
		stream->file->analysis->options.reads_every_instance ? stream->buffer : NULL;

	for (*out = task->calls; *out; *out = (*out)->next)
		if (likely((*out)->origin == origin && (*out)->buffer == buffer))
			return NULL;
	*out = malloc(sizeof(**out));
	if (!*out)
		return error_nomem();
	**out = (struct call_stack){ task->calls, origin,
				     origin == ORIGIN_GRAPH    ? INTERVAL_FUNCTION
				     : origin == ORIGIN_PYTHON ? INTERVAL_PYTHON
							       : INTERVAL_SPAN,
				     buffer };
	TAILQ_INIT(&(*out)->suspended);
	task->calls = *out;
	return NULL;
}

/* Coroutines take turns on a thread, so one's span is no part of another's. */
static always_inline bool may_nest(const struct call_frame *outer, const struct call_frame *inner)
{
	return outer->token.context == inner->token.context || !outer->token.context ||
	       !inner->token.context;
}

/* The frame whose call made that of @frame; or NULL. */
static always_inline struct call_frame *find_caller(const struct call_stack *stack,
						    struct call_frame *frame)
{
	for (struct call_frame *outer = frame; outer > stack->frames.items;)
		if (may_nest(--outer, frame))
			return outer;
	return NULL;
}

static uint64_t caller_id(const struct call_stack *stack, struct call_frame *frame)
{
	const struct call_frame *caller = frame->starts_task ? NULL : find_caller(stack, frame);

	return caller ? caller->id : 0;
}

/* The next frame of @name below @frame; or NULL. */
static always_inline struct call_frame *find_below(const struct call_stack *stack,
						   struct call_frame *frame,
						   const struct interned_name *name)
{
	while (frame > stack->frames.items && (frame->outer & bit_of(name)))
		if ((--frame)->name == name)
			return frame;
	return NULL;
}

static always_inline void charge_callers(const struct call_stack *stack, struct call_frame *frame,
					 const struct interval *call)
{
	struct call_frame *caller = find_caller(stack, frame), *same = frame;

	if (!caller)
		return;
	caller->children += unlikely(frame->suspended)
				    ? call->end - MIN(frame->suspended->since, call->end)
				    : call->duration;
	if (unlikely(frame->starts_task))
		return;
	do
		same = find_below(stack, same, frame->name);
	while (same && !may_nest(same, frame));
	if (same)
		same->recursive +=
			call->flags & ~INTERVAL_UNFINISHED ? frame->recursive : call->duration;
}

static void add_suspension(struct interval *call, const struct suspended_call *suspended)
{
	call->suspension = &suspended->times;
	if (suspended->lacks_begin)
		call->flags |= INTERVAL_NO_BEGIN | INTERVAL_UNCERTAIN;
}

uint64_t calls_open_until(const struct call_stack *stack, const struct task *task, uint32_t flags)
{
	const struct stream_state *stream = stack->stream;

	/* Before the end of the trace, only the end of its process leaves a call unfinished. */
	if (flags & INTERVAL_NO_END || !stream->buffer->end_ts)
		return stack->last_ts;
	/* Spans have a buffer of their own, whose last event may be the begin of one that hangs. */
	if (stack->kind != INTERVAL_FUNCTION)
		return task->ended ?: MAX(stream->buffer->end_ts, stream->file->last_ts);
	return stream->buffer->end_ts;
}

struct interval call_cut_short(const struct call_stack *stack, struct task *task,
			       const struct call_frame *frame, uint32_t flags)
{
	struct interval call =
		interval_cut_short(stack->kind, flags, &frame->start,
				   calls_open_until(stack, task, flags), stack->stream);

	if (frame->suspended)
		add_suspension(&call, frame->suspended);
	/* It may have returned unseen. */
	if (call.flags == INTERVAL_UNFINISHED && stack->kind != INTERVAL_FUNCTION &&
	    (call.start < stack->displaced_at ||
	     (stack->origin == ORIGIN_PROBE && (frame->token.owner == PROBE_RETURN_IS_FILTERED ||
						stack->stream->file->missed_returns)) ||
	     call_may_lack_events(stack->stream, task, call.start)))
		call.flags |= INTERVAL_UNCERTAIN;
	call.task = task;
	call.name = frame->name;
	call.id = frame->id;
	call.own = call.duration - MIN(frame->children, call.duration);
	call.recursive = MIN(frame->recursive, call.duration);
	return call;
}

/* Ends the calls from @from up to @to, the innermost first, and takes them off the stack. */
static struct error *abandon_frames(struct call_stack *stack, struct task *task, size_t from,
				    size_t to, uint32_t flags)
{
	struct call_frame *frames = stack->frames.items;

	for (size_t i = to; i-- > from;) {
		struct interval call = call_cut_short(stack, task, &frames[i], flags);

		if (is_open_call(&call))
			charge_callers(stack, &frames[i], &call);
		TRY(emit_end(stack->stream->file, &call));
		free(take_ptr(&frames[i].suspended));
	}
	memmove(frames + from, frames + to, (stack->frames.count - to) * sizeof(*frames));
	stack->frames.count -= to - from;
	if (stack->origin == ORIGIN_PROBE && flags & INTERVAL_NO_END)
		stack->stream->file->missed_returns += to - from;
	return NULL;
}

static never_inline struct error *make_room(struct call_stack *stack, struct task *task)
{
	if (stack->frames.count < DEEPEST_CALL) {
		if (!array_push(&stack->frames))
			return error_nomem();
		stack->frames.count--;
		return NULL;
	}
	/* Most likely the oldest are of calls whose ends were not recorded. */
	stack->stream->file->analysis->over_limits += DEEPEST_CALL / 2;
	return abandon_frames(stack, task, 0, DEEPEST_CALL / 2, INTERVAL_NO_END);
}

/* Ends the probed calls whose place on the task's stack the call of @mark has taken. */
static never_inline struct error *abandon_overwritten(struct call_stack *stack, struct task *task,
						      const struct decoded_mark *mark)
{
	const struct call_frame *frames = stack->frames.items;
	size_t count = stack->frames.count, kept = count;

	for (size_t i = count; i-- && probe_is_at_or_below(frames[i].depth, mark->depth);)
		/* A function that makes a tail call shares its place with its callee. */
		if (frames[i].depth != mark->depth || frames[i].name == mark->name)
			kept = i;
	return kept < count ? abandon_frames(stack, task, kept, count, INTERVAL_NO_END) : NULL;
}

static always_inline struct error *begin(const struct stream_state *stream,
					 struct call_stack *stack, struct task *task,
					 const struct decoded_mark *mark)
{
	size_t depth = stack->frames.count;

	if (mark->origin == ORIGIN_GRAPH) {
		stream->file->has_graph_entries = true;
		/* A call that is not less deep than the new one has returned unseen. */
		while (depth && unlikely(stack->frames.items[depth - 1].depth >= mark->depth))
			depth--;
		if (unlikely(depth < stack->frames.count))
			TRY(abandon_frames(stack, task, depth, stack->frames.count,
					   INTERVAL_NO_END));
	} else if (unlikely(mark->origin == ORIGIN_PROBE)) {
		TRY(abandon_overwritten(stack, task, mark));
		depth = stack->frames.count;
	}
	if (unlikely(depth == stack->frames.capacity))
		TRY(make_room(stack, task));
	depth = stack->frames.count++;

	struct call_frame *frame = &stack->frames.items[depth];

	/* Field by field, since gcc clears a whole frame with `rep stos`, which is slow to start.
	 */
	frame->start = start_anywhere(stream);
	frame->name = mark->name;
	frame->id = ++stream->file->analysis->last_id;
	frame->children = frame->recursive = 0;
	frame->outer = depth ? frame[-1].outer | bit_of(frame[-1].name) : 0;
	frame->token = mark->token;
	frame->depth = mark->depth;
	frame->starts_task = stack->next_starts_task;
	frame->awaits_callee = false;
	frame->suspended = NULL;
	stack->next_starts_task = false;
	EMIT_BEGIN(stream, stack->kind, .task = task, .name = frame->name, .id = frame->id,
		   .depth = depth, .starts_task = frame->starts_task,
		   .caller = caller_id(stack, frame));
	return NULL;
}

struct error *call_begin(const struct stream_state *stream, struct call_stack *stack,
			 struct task *task, const struct decoded_mark *mark)
{
	return begin(stream, stack, task, mark);
}

struct error *call_push(struct call_stack *stack, struct task *task, const struct call_frame *frame)
{
	if (stack->frames.count == stack->frames.capacity)
		TRY(make_room(stack, task));

	struct call_frame *top = &stack->frames.items[stack->frames.count++];

	*top = *frame;
	top->outer = top > stack->frames.items ? top[-1].outer | bit_of(top[-1].name) : 0;
	return NULL;
}

/* The frame, from @top down, that @mark ends; or NULL. */
static always_inline struct call_frame *
find_begin(const struct call_stack *stack, struct call_frame *top, const struct decoded_mark *mark)
{
	const struct interned_name *name = mark->name;
	struct call_frame *of_owner = NULL;

	if (!name)
		return top;
	for (struct call_frame *frame = top->name == name ? top : find_below(stack, top, name);
	     frame; frame = find_below(stack, frame, name)) {
		if (unlikely(mark->origin == ORIGIN_PROBE) &&
		    probe_returns_from(frame->depth, mark->depth))
			return frame;
		if (frame->depth != mark->depth || frame->token.owner != mark->token.owner)
			continue;
		if (frame->token.context == mark->token.context)
			return frame;
		of_owner = of_owner ?: frame;
	}
	return of_owner;
}

/*
 * function_graph's exit says how long its call took, in nanoseconds. With tracing_thresh there are
 * only exits, and each is a whole call. Among entries, it is the rest of a call whose entry is
 * gone.
 */
static never_inline struct error *end_without_begin(const struct stream_state *stream,
						    struct task *task,
						    const struct decoded_mark *mark)
{
	const struct file_state *file = stream->file;
	struct interval_start start = start_anywhere(stream);
	struct interval call;

	if (!mark->duration)
		return NULL;
	start.ts -= MIN(mark->duration, start.ts);
	if (file->has_graph_entries || !file->trace->correction.in_seconds)
		call = interval_cut_short(INTERVAL_FUNCTION, INTERVAL_UNCERTAIN, &start,
					  stream->last_ts, stream);
	else
		interval_end(&call, INTERVAL_FUNCTION, &start, stream);
	call.flags |= INTERVAL_NO_BEGIN;
	call.duration = mark->duration;
	call.task = task;
	call.name = mark->name;
	return emit_end(file, &call);
}

/* Whether function_graph's own duration shows that the entry of @call is that of this exit. */
static bool fits_duration(const struct interval *call, const struct decoded_mark *mark)
{
	return mark->duration && call->end - call->start <= call->duration + LONGEST_TRACING;
}

static always_inline struct error *end(const struct stream_state *stream, struct call_stack *stack,
				       struct task *task, const struct decoded_mark *mark)
{
	struct call_frame *frames = stack->frames.items;
	size_t count = stack->frames.count;
	struct call_frame *frame = count ? find_begin(stack, &frames[count - 1], mark) : NULL;

	if (unlikely(!frame))
		return end_without_begin(stream, task, mark);

	size_t depth = frame - frames;

	if (unlikely(depth + 1 < count) && mark->origin != ORIGIN_ANNOTATION)
		TRY(abandon_frames(stack, task, depth + 1, count, INTERVAL_NO_END));

	struct suspended_call *suspended = frame->suspended;
	struct interval call;

	interval_end(&call, stack->kind, &frame->start, stream);
	if (unlikely(suspended))
		add_suspension(&call, suspended);
	/* The kernel's own figure is the one that the report shows. */
	if (mark->duration && stream->file->trace->correction.in_seconds)
		call.duration = mark->duration;
	if (call_may_lack_events(stream, task, call.start) && !fits_duration(&call, mark))
		doubt_call(&call);
	call.task = task;
	call.name = frame->name;
	call.id = frame->id;
	call.own = call.duration - MIN(frame->children, call.duration);
	call.recursive = MIN(frame->recursive, call.duration);
	if (!stream->file->analysis->options.skips_own_times)
		charge_callers(stack, frame, &call);
	if (unlikely(depth < --stack->frames.count))
		memmove(frame, frame + 1, (stack->frames.count - depth) * sizeof(*frame));

	struct error *err = emit_end(stream->file, &call);

	if (unlikely(suspended))
		free(suspended);
	return err;
}

static struct error *abandon_stack(struct call_stack *stack, struct task *task, uint32_t flags)
{
	if (stack->frames.count)
		TRY(abandon_frames(stack, task, 0, stack->frames.count, flags));
	return suspended_abandon(stack, flags);
}

static struct error *end_thread(const struct stream_state *stream, struct task *task)
{
	for (struct call_stack *stack = task->calls; stack; stack = stack->next) {
		if (stack->origin != ORIGIN_ANNOTATION && stack->origin != ORIGIN_PYTHON)
			continue;
		/* The scheduler's events tell the time more exactly. */
		stack->last_ts = task->ended ?: stream->last_ts;
		stack->stream = stream;
		TRY(abandon_stack(stack, task, INTERVAL_UNFINISHED));
	}
	return async_spans_end_with_process(stream, task);
}

/* For a mark that is neither a begin nor an end. */
static never_inline struct error *change_calls(struct stream_state *stream,
					       const struct decoded_mark *mark)
{
	struct call_stack *stack;
	struct task *task;

	if (mark->type < MARK_THREAD_END)
		return NULL;
	TRY(task_of_event(stream, &task));
	if (mark->type == MARK_THREAD_END)
		return end_thread(stream, task);
	TRY(find_stack(stream, task, mark->origin, &stack));
	stack->stream = stream;
	if (mark->type == MARK_DISPLACED) {
		stack->displaced_at = stream->last_ts;
		return NULL;
	}
	stack->next_starts_task = mark->type == MARK_TASK;
	stack->last_ts = stream->last_ts;
	if (mark->type == MARK_SUSPEND)
		return call_suspend(stack, task, mark);
	return mark->type == MARK_RESUME ? call_resume(stack, task, mark) : NULL;
}

struct error *track_mark(struct stream_state *stream, const struct scan_event *event)
{
	const struct file_state *file = stream->file;
	struct decoded_mark mark;
	struct call_stack *stack;
	struct task *task;

	TRY(marks_decode(file->analysis->marks, event, &mark));
	if (unlikely(mark.process) && !file->analysis->options.ignores_marker_processes)
		TRY(mark_learn_process(&file->trace->tasks, &mark));
	for (const struct sink_list *at = file->mark_sinks[mark.type]; at; at = at->next)
		TRY(at->sink->mark(at->sink, stream, &mark));
	if (mark.type != MARK_BEGIN && mark.type != MARK_END)
		return change_calls(stream, &mark);
	if (unlikely(is_async_span_event(event)))
		return track_async_span(stream, event, &mark);
	TRY(task_of_event(stream, &task));
	TRY(find_stack(stream, task, mark.origin, &stack));
	stack->stream = stream;
	TRY(mark.type == MARK_BEGIN ? begin(stream, stack, task, &mark)
				    : end(stream, stack, task, &mark));
	stack->last_ts = stream->last_ts;
	return NULL;
}

uint64_t innermost_python_call(const struct task *task, const struct interned_name **name)
{
	for (const struct call_stack *stack = task->calls; stack; stack = stack->next) {
		if (stack->origin != ORIGIN_PYTHON || !stack->frames.count)
			continue;
		*name = stack->frames.items[stack->frames.count - 1].name;
		return stack->frames.items[stack->frames.count - 1].id;
	}
	return 0;
}

bool has_open_calls(const struct task *task)
{
	const struct call_stack *stack = task->calls;

	while (stack && !stack->frames.count && TAILQ_EMPTY(&stack->suspended))
		stack = stack->next;
	return stack;
}

struct error *calls_abandon(struct task *task, uint32_t flags)
{
	for (struct call_stack *stack = task->calls; stack; stack = stack->next)
		TRY(abandon_stack(stack, task, flags));
	return NULL;
}

void calls_free(struct task *task)
{
	for (struct call_stack *stack; (stack = task->calls); free(stack)) {
		task->calls = stack->next;
		suspended_free(stack);
		free(stack->frames.items);
	}
}
