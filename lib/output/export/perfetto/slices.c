// SPDX-License-Identifier: MIT
#include "output/export/perfetto/slices.h"

#include <inttypes.h>

#include "analysis/analysis.h"
#include "analysis/span-values.h"
#include "base/array.h"
#include "output/export/perfetto/threads.h"

/* The importer drops what lies deeper than 254, so deeper slices go on to a further track. */
#define TRACK_DEPTH 250
#define MOST_LEVELS 16
#define DEEPEST ((size_t)TRACK_DEPTH * MOST_LEVELS)
#define MOST_SIDE_TRACKS DEEPEST

/* In place of an origin, for a process's asynchronous spans. They are all on side tracks. */
#define ASYNC_SPANS ORIGIN_COUNT

static const char *const track_names[ORIGIN_COUNT + 1] = {
	[ASYNC_SPANS] = "async spans", [ORIGIN_GRAPH] = "function_graph",
	[ORIGIN_ANNOTATION] = "spans", [ORIGIN_PYTHON] = "Python",
	[ORIGIN_MARKER] = "markers",   [ORIGIN_PROBE] = "probes",
};

struct open_slice {
	const struct interned_name *name;
	uint64_t ts;
	uint64_t id;  /* of its interval */
	char *values; /* of a span; or NULL */
};

/* Holds slices that do not nest with the others, one after another. */
struct side_track {
	uint64_t track;
	uint64_t busy_until;
};

/* One origin's slices in one task. */
struct slice_stack {
	uint64_t key;
	enum mark_origin origin;
	struct track_task *task; /* NULL for the idle task */
	uint32_t cpu;
	ARRAY(struct open_slice) frames;
	uint64_t latest_ts;
	uint64_t losses;
	uint64_t levels[MOST_LEVELS]; /* tracks, or 0 */
	ARRAY(struct side_track) sides;
	struct slice_stack *older;

	/* Each Python task has a stack of its own, which a later task of the thread takes over. */
	struct slice_stack *thread;    /* in such a stack, that of the thread; otherwise NULL */
	struct slice_stack *next_free; /* from the thread's, a list of those with no calls */
	size_t call_count;
};

static struct error *add_track(struct slices *slices, const struct slice_stack *stack,
			       uint64_t *track)
{
	auto_buf struct buf name = { 0 };

	buf_puts(&name, stack->thread ? "Python task" : track_names[stack->origin]);
	if (*slices->instance && (stack->origin == ORIGIN_GRAPH || stack->origin == ORIGIN_MARKER))
		buf_printf(&name, " (%s)", slices->instance);
	if (!stack->task)
		buf_printf(&name, " (CPU %" PRIu32 ")", stack->cpu);
	TRY(buf_check(&name));
	return tracks_add(slices->tracks, stack->task, buf_string(&name), track);
}

/* The track of a slice that has @depth others around it. */
static always_inline struct error *track_at(struct slices *slices, struct slice_stack *stack,
					    size_t depth, uint64_t *track)
{
	uint64_t *level = &stack->levels[(uint32_t)depth / TRACK_DEPTH];

	if (unlikely(!*level))
		TRY(add_track(slices, stack, level));
	*track = *level;
	return NULL;
}

/*
 * Spans of coroutines overlap without nesting, which shows only when one ends. So a span's begin
 * is written along with its end, and the importer sorts it back into place.
 */
static bool begins_late(const struct slice_stack *stack)
{
	return stack->thread || stack->origin == ORIGIN_ANNOTATION;
}

static always_inline struct error *pop(struct slices *slices, struct slice_stack *stack,
				       bool is_cut)
{
	uint64_t track;

	TRY(track_at(slices, stack, stack->frames.count - 1, &track));

	const struct open_slice *frame = &stack->frames.items[--stack->frames.count];

	if (begins_late(stack)) {
		tracks_put_span(slices->tracks, track, frame->ts, frame->name, frame->values);
		free(frame->values);
	}
	if (is_cut)
		tracks_put_cut(slices->tracks, track, stack->latest_ts);
	else
		tracks_put_slice(slices->tracks, track, stack->latest_ts, SLICE_END, NULL);
	return NULL;
}

/* They end at the last time that they are known to have been open. */
static struct error *cut_to(struct slices *slices, struct slice_stack *stack, size_t depth)
{
	while (stack->frames.count > depth)
		TRY(pop(slices, stack, true));
	return NULL;
}

static struct error *cut_at_loss(struct slices *slices, struct slice_stack *stack)
{
	if (stack->losses == slices->losses)
		return NULL;
	stack->losses = slices->losses;
	return cut_to(slices, stack, 0);
}

static struct error *add_stack(struct slices *slices, const struct slice_stack *wanted)
{
	struct slice_stack *stack = malloc(sizeof(*stack));

	if (!stack)
		return error_nomem();
	*stack = *wanted;
	stack->older = slices->newest;
	slices->newest = stack;
	return stack->thread ? NULL : map_put(&slices->stacks, stack->key, stack);
}

static uint64_t stack_key(enum mark_origin origin, int32_t pid, uint32_t cpu)
{
	return (uint64_t)origin << 32 | (pid > 0 ? (uint32_t)pid : ~cpu);
}

static struct error *find_stack(struct slices *slices, enum mark_origin origin, int32_t pid,
				uint32_t cpu, struct slice_stack **out)
{
	uint64_t key = stack_key(origin, pid, cpu);

	*out = map_get(&slices->stacks, key);
	if (unlikely(!*out || track_task_has_ended((*out)->task))) {
		struct track_task *task;

		TRY(track_task_note(slices->tracks, pid, &task));
		TRY(add_stack(slices, &(struct slice_stack){ key, origin, task, cpu }));
		*out = slices->newest;
	}
	return cut_at_loss(slices, *out);
}

static never_inline struct error *take_unusual_mark(struct slices *slices, bool *is_drawn)
{
	const struct decoded_mark *mark = slices->mark;
	uint64_t track;

	TRY(find_stack(slices, mark->origin, mark->pid, slices->record->cpu, &slices->stack));
	if (mark->type != MARK_INSTANT)
		return NULL;

	struct slice_stack *stack = slices->stack;

	TRY(track_at(slices, stack, 0, &track));
	stack->latest_ts = MAX(stack->latest_ts, slices->record->ts);
	tracks_put_slice(slices->tracks, track, stack->latest_ts, INSTANT, mark->name);
	*is_drawn = true;
	return NULL;
}

struct error *slices_take_mark(struct slices *slices, const struct decoded_mark *mark,
			       const struct record *record, bool *is_drawn)
{
	const struct slice_stack *stack = slices->stack;

	slices->mark = mark;
	slices->record = record;
	/* Most are a begin or an end on the same stack as the mark before. */
	if (likely(stack && stack->key == stack_key(mark->origin, mark->pid, record->cpu) &&
		   stack->losses == slices->losses && mark->type != MARK_INSTANT))
		return NULL;
	return take_unusual_mark(slices, is_drawn);
}

/* Moves *@stack from the thread's to that of the Python task that @call is in, if it is in one. */
static never_inline struct error *enter_task(struct slices *slices, const struct interval *call,
					     struct slice_stack **stack)
{
	struct slice_stack *thread = *stack, *own = map_get(&slices->task_calls, call->caller);

	if (call->starts_task && thread->next_free) {
		own = thread->next_free;
		thread->next_free = own->next_free;
	} else if (call->starts_task) {
		TRY(add_stack(slices,
			      &(struct slice_stack){ thread->key, thread->origin, thread->task,
						     thread->cpu, .thread = thread }));
		own = slices->newest;
	}
	if (!own)
		return NULL;
	*stack = own;
	TRY(map_put(&slices->task_calls, call->id, own));
	own->call_count++;
	return cut_at_loss(slices, own);
}

/* The same for a call that ends. */
static never_inline struct error *leave_task(struct slices *slices, const struct interval *call,
					     struct slice_stack **stack)
{
	struct slice_stack *own = map_get(&slices->task_calls, call->id);

	if (!own)
		return NULL;
	*stack = own;
	map_remove(&slices->task_calls, call->id);
	if (!--own->call_count) {
		own->next_free = own->thread->next_free;
		own->thread->next_free = own;
	}
	return cut_at_loss(slices, own);
}

struct error *slices_begin(struct slices *slices, const struct interval *call,
			   const struct scan_event *event, bool *is_drawn)
{
	struct slice_stack *stack = slices->stack;
	uint64_t ts = call->start, track;

	if (unlikely(is_async_span(call))) {
		*is_drawn = true;
		return NULL;
	}
	if (unlikely(call->starts_task || slices->task_calls.count))
		TRY(enter_task(slices, call, &stack));
	/* Slices that are open around an outermost call are those of the pid's previous task. */
	if (unlikely(!call->depth && stack->frames.count))
		TRY(cut_to(slices, stack, 0));

	size_t depth = stack->frames.count;

	if (unlikely(depth == DEEPEST))
		return NULL;
	/* At the same time as the one around it, a late begin would be sorted ahead of that. */
	if (begins_late(stack) && depth)
		ts = MAX(ts, stack->frames.items[depth - 1].ts + 1);
	stack->latest_ts = MAX(stack->latest_ts, ts);
	if (likely(depth < stack->frames.capacity))
		stack->frames.count++;
	else if (!array_push(&stack->frames))
		return error_nomem();
	stack->frames.items[depth] = (struct open_slice){ call->name, stack->latest_ts, call->id };
	*is_drawn = true;
	if (begins_late(stack))
		return span_values_copy(span_values_of(event), &stack->frames.items[depth].values);
	TRY(track_at(slices, stack, depth, &track));
	if (unlikely(slices->mark->arguments))
		tracks_put_call(slices->tracks, track, stack->latest_ts, call->name,
				arguments_of(slices->mark->arguments, slices->record));
	else
		tracks_put_slice(slices->tracks, track, stack->latest_ts, SLICE_BEGIN, call->name);
	return NULL;
}

/* Begins @frame on a side track that is free from then on. *@track is 0 if there are too many. */
static struct error *begin_aside(struct slices *slices, struct slice_stack *stack,
				 struct open_slice frame, uint64_t end, uint64_t *track)
{
	size_t most = stack->origin == ASYNC_SPANS ? 2 * MAX_OPEN_ASYNC_SPANS : MOST_SIDE_TRACKS;
	size_t at = 0;

	*track = 0;
	while (at < stack->sides.count && stack->sides.items[at].busy_until > frame.ts)
		at++;
	if (at == most)
		return NULL;
	if (at == stack->sides.count) {
		if (!array_push(&stack->sides))
			return error_nomem();
		TRY(add_track(slices, stack, &stack->sides.items[at].track));
	}
	stack->sides.items[at].busy_until = end;
	*track = stack->sides.items[at].track;
	tracks_put_span(slices->tracks, *track, frame.ts, frame.name, frame.values);
	return NULL;
}

static struct error *put_aside(struct slices *slices, struct slice_stack *stack,
			       struct open_slice frame, uint64_t end, bool *is_drawn)
{
	uint64_t track;

	TRY(begin_aside(slices, stack, frame, end, &track));
	if (track)
		tracks_put_slice(slices->tracks, track, end, SLICE_END, NULL);
	*is_drawn |= track != 0;
	return NULL;
}

struct error *slices_end_async(struct slices *slices, const struct async_span *span, bool *is_drawn)
{
	const struct interval *time = &span->interval;
	struct open_slice frame = { time->name, time->start, .values = (char *)span->values };
	uint64_t recording_end = time->stream->buffer->end_ts;
	bool is_open =
		time->flags & INTERVAL_UNFINISHED && recording_end && time->end >= recording_end;
	uint64_t end = MAX(time->start, time->end), track;
	struct slice_stack *stack;

	TRY(find_stack(slices, ASYNC_SPANS, span->process, 0, &stack));
	if (!(time->flags & ~INTERVAL_HIDDEN))
		return put_aside(slices, stack, frame, end, is_drawn);
	TRY(begin_aside(slices, stack, frame, is_open ? UINT64_MAX : end, &track));
	if (track && !is_open)
		tracks_put_cut(slices->tracks, track, end);
	return NULL;
}

/* A function's exit says how long it took, so it can be drawn though its begin was not. */
static never_inline struct error *draw_lone_end(struct slices *slices, const struct interval *call,
						bool *is_drawn)
{
	uint64_t duration = slices->mark->duration, ts = call->end;

	if (!duration || ts < slices->first_ts || duration > ts - slices->first_ts)
		return NULL;
	return put_aside(slices, slices->stack, (struct open_slice){ call->name, ts - duration },
			 ts, is_drawn);
}

struct error *slices_end(struct slices *slices, const struct interval *call, bool *is_drawn)
{
	struct slice_stack *stack = slices->stack;

	if (unlikely(slices->task_calls.count))
		TRY(leave_task(slices, call, &stack));

	struct open_slice *frames = stack->frames.items;
	size_t found = stack->frames.count;

	/* Ids grow with depth. The slice is gone if a loss has cut it, or if it lay too deep. */
	while (found && unlikely(frames[found - 1].id > call->id))
		found--;
	if (unlikely(!found || frames[found - 1].id != call->id))
		return call->flags & INTERVAL_NO_END ? NULL : draw_lone_end(slices, call, is_drawn);
	if (unlikely(call->flags & INTERVAL_NO_END))
		return cut_to(slices, stack, found - 1);
	stack->latest_ts = MAX(stack->latest_ts, call->end);
	if (likely(found == stack->frames.count)) {
		*is_drawn = true;
		return pop(slices, stack, false);
	}

	struct open_slice overlapping = frames[found - 1];
	auto_free char *values = overlapping.values;

	memmove(&frames[found - 1], &frames[found],
		(stack->frames.count-- - found) * sizeof(*frames));
	return put_aside(slices, stack, overlapping, stack->latest_ts, is_drawn);
}

struct error *slices_cut(struct slices *slices, const struct interval *call)
{
	struct slice_stack *stack =
		map_get(&slices->stacks, stack_key(call->name->origin, call->task->info.pid,
						   call->stream->cpu->number));

	TRY(leave_task(slices, call, &stack));
	if (!stack)
		return NULL;
	TRY(cut_at_loss(slices, stack));
	stack->latest_ts = MAX(stack->latest_ts, call->end);
	return cut_to(slices, stack, 0);
}

struct error *slices_add_note(struct slices *slices, int32_t pid, const struct record *record,
			      struct field_bytes text)
{
	struct slice_stack *stack;
	uint64_t track;

	TRY(find_stack(slices, ORIGIN_MARKER, pid, record->cpu, &stack));
	TRY(track_at(slices, stack, 0, &track));
	text.len -= text.len && text.data[text.len - 1] == '\n';
	stack->latest_ts = MAX(stack->latest_ts, record->ts);
	tracks_put_note(slices->tracks, track, stack->latest_ts, (const char *)text.data, text.len);
	return NULL;
}

static void free_newest(struct slices *slices)
{
	struct slice_stack *stack = slices->newest;

	slices->newest = stack->older;
	array_for_each(frame, &stack->frames)
		free(frame->values);
	free(stack->frames.items);
	free(stack->sides.items);
	free(stack);
}

/* What is left open, Perfetto shows as not having ended. */
struct error *slices_finish(struct slices *slices, bool *is_done)
{
	struct slice_stack *stack = slices->newest;
	uint64_t track;

	*is_done = !stack;
	if (!stack)
		return NULL;
	TRY(track_task_has_ended(stack->task) ? cut_to(slices, stack, 0)
					      : cut_at_loss(slices, stack));
	for (size_t i = 0; begins_late(stack) && i < stack->frames.count; i++) {
		const struct open_slice *frame = &stack->frames.items[i];

		TRY(track_at(slices, stack, i, &track));
		tracks_put_span(slices->tracks, track, frame->ts, frame->name, frame->values);
	}
	free_newest(slices);
	return NULL;
}

void slices_release(struct slices *slices)
{
	while (slices->newest)
		free_newest(slices);
	map_release(&slices->stacks);
	map_release(&slices->task_calls);
}
