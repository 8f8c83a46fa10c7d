// SPDX-License-Identifier: MIT
#include "analysis/async-spans.h"

#include <search.h>
#include <sys/queue.h>

#include "analysis/span-values.h"
#include "analysis/trackers.h"

struct span_key {
	uint64_t id;
	uint32_t name; /* its index */
	int32_t process;
};

struct open_span {
	struct span_key key; /* first, since the tree compares keys */
	TAILQ_ENTRY(open_span) link;
	struct interval_start start;
	const struct stream_state *stream;
	const struct interned_name *name;
	struct task *task;
	uint64_t interval_id;
	char *values;
	size_t values_len;
};

struct async_spans {
	void *tree;
	TAILQ_HEAD(, open_span) by_age;
	size_t count, text_size;
};

static int compare_keys(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct span_key));
}

static void remove_span(struct async_spans *spans, struct open_span *span)
{
	tdelete(span, &spans->tree, compare_keys);
	TAILQ_REMOVE(&spans->by_age, span, link);
	spans->count--;
	spans->text_size -= span->values_len;
	free(span->values);
	free(span);
}

static struct error *emit_and_remove(struct open_span *span, struct interval interval,
				     const struct task *ender)
{
	const struct file_state *file = span->stream->file;
	struct async_span ended = { interval, span->key.process, ender, span->values };

	ended.interval.task = span->task;
	ended.interval.name = span->name;
	ended.interval.id = span->interval_id;
	ended.interval.own = interval.duration;

	struct error *err = emit_end(file, &ended.interval);

	remove_span(file->async_spans, span);
	return err;
}

static struct error *abandon(struct open_span *span, uint32_t flags, uint64_t until)
{
	return emit_and_remove(
		span, interval_cut_short(INTERVAL_SPAN, flags, &span->start, until, span->stream),
		NULL);
}

static struct error *make_room(struct file_state *file)
{
	struct async_spans *spans = file->async_spans;

	while (spans->count >= MAX_OPEN_ASYNC_SPANS || spans->text_size >= MAX_OPEN_ASYNC_TEXT) {
		file->analysis->over_limits++;
		TRY(abandon(TAILQ_FIRST(&spans->by_age), INTERVAL_NO_END, 0));
	}
	return NULL;
}

static struct error *begin(const struct stream_state *stream, const struct open_span *model,
			   struct field_bytes values)
{
	struct async_spans *spans = stream->file->async_spans;
	auto_free char *copy = NULL;

	TRY(make_room(stream->file));
	TRY(span_values_copy(values, &copy));

	struct open_span *span = malloc(sizeof(*span));

	if (!span)
		return error_nomem();
	*span = *model;
	if (!tsearch(span, &spans->tree, compare_keys)) {
		free(span);
		return error_nomem();
	}
	span->interval_id = ++stream->file->analysis->last_id | ASYNC_SPAN_BIT;
	span->values = take_ptr(&copy);
	span->values_len = values.len;
	TAILQ_INSERT_TAIL(&spans->by_age, span, link);
	spans->count++;
	spans->text_size += values.len;
	EMIT_BEGIN(stream, INTERVAL_SPAN, .task = span->task, .name = span->name,
		   .id = span->interval_id);
	return NULL;
}

struct error *track_async_span(struct stream_state *stream, const struct scan_event *event,
			       const struct decoded_mark *mark)
{
	struct file_state *file = stream->file;
	struct open_span here = { { event_bits(event, MARK_TOKEN), mark->name->index,
				    event_int(event, MARK_PROCESS) },
				  .start = start_anywhere(stream),
				  .stream = stream,
				  .name = mark->name };

	if (!file->async_spans) {
		file->async_spans = arena_alloc(&file->analysis->arena, sizeof(*file->async_spans));
		if (!file->async_spans)
			return error_nomem();
		TAILQ_INIT(&file->async_spans->by_age);
	}
	TRY(task_of_event(stream, &here.task));

	struct open_span **found =
		(struct open_span **)tfind(&here.key, &file->async_spans->tree, compare_keys);
	struct interval interval;

	if (mark->type == MARK_BEGIN) {
		/* An id is often an address, which comes again after a span that never ended. */
		if (found) {
			file->unfinished_spans++;
			TRY(abandon(*found, INTERVAL_NO_END, 0));
		}
		return begin(stream, &here, span_values_of(event));
	}
	if (!found)
		return NULL;
	interval_end(&interval, INTERVAL_SPAN, &(*found)->start, stream);
	return emit_and_remove(*found, interval, here.task);
}

void async_spans_mark_tasks(struct file_state *file)
{
	const struct open_span *span;

	if (!file->async_spans)
		return;
	array_for_each(task, &file->tasks)
		(*task)->has_async_spans = false;
	TAILQ_FOREACH(span, &file->async_spans->by_age, link)
	span->task->has_async_spans = true;
}

struct error *async_spans_end_with_process(const struct stream_state *stream,
					   const struct task *task)
{
	struct async_spans *spans = stream->file->async_spans;

	for (struct open_span *span = spans ? TAILQ_FIRST(&spans->by_age) : NULL, *next; span;
	     span = next) {
		next = TAILQ_NEXT(span, link);
		if (span->task == task)
			TRY(abandon(span, INTERVAL_UNFINISHED, stream->last_ts));
	}
	return NULL;
}

struct error *async_spans_finish(struct file_state *file)
{
	while (file->async_spans && file->async_spans->count) {
		struct open_span *span = TAILQ_FIRST(&file->async_spans->by_age);

		TRY(abandon(span, INTERVAL_UNFINISHED,
			    MAX(span->stream->buffer->end_ts, file->last_ts)));
	}
	return NULL;
}

void async_spans_free(struct file_state *file)
{
	while (file->async_spans && file->async_spans->count)
		remove_span(file->async_spans, TAILQ_FIRST(&file->async_spans->by_age));
}
