// SPDX-License-Identifier: MIT
/*
 * Two levels of heaps: each buffer's streams, then the buffers. That leaves a buffer's own next
 * event at hand for timeline_peek(). A stream moves on only at the call after the one that handed
 * out its event, since moving on may overwrite the data. While one stream has all the earliest
 * events, a streak, the heaps are left alone.
 */
#include "timeline/timeline.h"

#include "base/heap.h"
#include "format/cpu-reader.h"

/* Reading ahead doubles the memory that a stream takes. */
#define MOST_STREAMS_READ_AHEAD 256
#define EVENTS_BETWEEN_PROGRESS 65536

struct stream_cursor {
	struct cpu_stream stream;
	struct cpu_reader reader;
	const struct cpu_data *data;
	const struct cpu_shift *shift;
	uint32_t buffer_index;
	bool needs_scaling;
	uint64_t offset; /* the trace's, less what counts as time 0 */
	uint64_t start;	 /* in the file, of the window */
	bool has_event;	 /* and so a place in the heap of its buffer */
};

struct timeline {
	ARRAY(struct stream_cursor) cursors;
	ARRAY(struct heap) cursors_by_buffer;
	struct read_ahead *aheads; /* by stream, if there are any */
	struct heap buffers;
	struct heap_entry *entries; /* of all the heaps */
	struct time_window window;
	struct heap *current;	      /* the buffer of the last event handed out */
	bool spent;		      /* the first stream of that buffer has yet to move on */
	struct stream_cursor *streak; /* that stream, if no other can be due before streak_end */
	uint64_t streak_end;
	bool is_live;
	struct error *failure;
	struct progress progress;
	uint32_t handed_out;
};

static always_inline uint64_t corrected(const struct stream_cursor *cursor, uint64_t ts)
{
	if (unlikely(cursor->needs_scaling))
		ts = correction_scale(&cursor->stream.trace->correction, cursor->shift, ts);
	return ts + cursor->offset;
}

static struct error *open_reader(const struct stream_cursor *cursor, struct cpu_reader *reader)
{
	return cpu_reader_init(reader, cursor->stream.trace->file, cursor->stream.buffer,
			       cursor->data);
}

static struct error *add_buffer(struct timeline *timeline, struct trace *trace,
				uint32_t trace_index, const struct trace_buffer *buffer)
{
	bool is_top = buffer == trace->file->buffers.items;

	if (!array_push(&timeline->cursors_by_buffer))
		return error_nomem();
	array_for_each(data, &buffer->cpus) {
		if ((!data->extent.size && !timeline->is_live) || !trace_has_buffer(trace, buffer))
			continue;

		struct stream_cursor *cursor = array_push(&timeline->cursors);

		if (!cursor)
			return error_nomem();
		*cursor = (struct stream_cursor){
			.stream = { trace, buffer, data->cpu, trace_index,
				    timeline->cursors.count - 1 },
			.data = data,
			.shift = correction_shift(&trace->correction, is_top, data->cpu),
			.buffer_index = timeline->cursors_by_buffer.count - 1,
			.offset = trace->correction.offset,
		};
		cursor->needs_scaling = correction_scales(&trace->correction, cursor->shift);
	}
	return NULL;
}

static struct error *add_buffers(struct timeline *timeline, struct trace *const *traces,
				 size_t count)
{
	for (size_t i = 0; i < count; i++)
		TRY(add_buffer(timeline, traces[i], i, traces[i]->file->buffers.items));
	for (size_t i = 0; i < count; i++)
		for (size_t n = 1; n < traces[i]->file->buffers.count; n++)
			TRY(add_buffer(timeline, traces[i], i, &traces[i]->file->buffers.items[n]));
	return NULL;
}

static struct error *find_first_event(const struct stream_cursor *cursor, bool *found, uint64_t *ts)
{
	REFUND_AT_SCOPE_END(cursor->stream.trace->file);
	scoped_cpu_reader struct cpu_reader reader = { 0 };

	TRY(open_reader(cursor, &reader));
	*found = cpu_reader_next(&reader);
	*ts = corrected(cursor, reader.record.ts);
	return take_ptr(&reader.failure);
}

static struct error *align_to_first_event(struct timeline *timeline)
{
	uint64_t earliest = UINT64_MAX, ts;
	bool found;

	array_for_each(cursor, &timeline->cursors) {
		TRY(find_first_event(cursor, &found, &ts));
		if (found)
			earliest = MIN(earliest, ts);
	}
	array_for_each(cursor, &timeline->cursors)
		cursor->offset -= earliest;
	return NULL;
}

struct deadline {
	const struct stream_cursor *cursor;
	uint64_t ts;
};

static bool is_before(void *context, uint64_t stored_ts)
{
	const struct deadline *deadline = context;

	return corrected(deadline->cursor, stored_ts) < deadline->ts;
}

static void enter_cursor(struct timeline *timeline, struct stream_cursor *cursor)
{
	heap_push(&timeline->cursors_by_buffer.items[cursor->buffer_index],
		  (struct heap_entry){ corrected(cursor, cursor->reader.record.ts),
				       cursor->stream.index });
	cursor->has_event = true;
}

static void enter_buffers(struct timeline *timeline)
{
	timeline->buffers.count = 0;
	for (uint32_t i = 0; i < timeline->cursors_by_buffer.count; i++) {
		const struct heap *heap = &timeline->cursors_by_buffer.items[i];

		if (heap->count)
			heap_push(&timeline->buffers,
				  (struct heap_entry){ heap->entries[0].ts, i });
	}
}

/* Damage is told of as such. Any other loss still matters, though no event is left to carry it. */
static void end_record(struct cpu_reader *reader)
{
	reader->record = (struct record){ .lost = reader->flaws ? 0 : reader->record.lost };
}

/* Reads up to the stream's first event in the window, and adds it to its buffer's heap. */
static struct error *start_cursor(struct timeline *timeline, struct stream_cursor *cursor)
{
	struct deadline from = { cursor, timeline->window.from };
	struct cpu_reader *reader = &cursor->reader;

	TRY(open_reader(cursor, reader));
	if (from.ts)
		TRY(cpu_reader_seek(reader, is_before, &from));
	cursor->start = reader->chunks.next.offset;
	if (timeline->aheads)
		reader->chunks.ahead = &timeline->aheads[cursor->stream.index];
	while (cpu_reader_next(reader)) {
		if (corrected(cursor, reader->record.ts) >= from.ts) {
			enter_cursor(timeline, cursor);
			return NULL;
		}
	}
	end_record(reader);
	return take_ptr(&reader->failure);
}

static struct error *start_merge(struct timeline *timeline, const struct cpu_set *cpus)
{
	size_t buffer_count = timeline->cursors_by_buffer.count;

	timeline->entries =
		calloc(timeline->cursors.count + buffer_count + 1, sizeof(struct heap_entry));
	if (!timeline->entries)
		return error_nomem();
	timeline->buffers.entries = timeline->entries + timeline->cursors.count;
	array_for_each(cursor, &timeline->cursors) {
		struct heap *heap = &timeline->cursors_by_buffer.items[cursor->buffer_index];

		if (!heap->entries)
			heap->entries = timeline->entries + cursor->stream.index;
		if (!cpus || cpu_set_has(cpus, cursor->stream.cpu))
			TRY(start_cursor(timeline, cursor));
	}
	enter_buffers(timeline);
	return NULL;
}

struct error *timeline_create(struct trace *const *traces, size_t count,
			      const struct timeline_options *options, struct timeline **out)
{
	scoped(timeline) struct timeline *timeline = calloc(1, sizeof(*timeline));

	if (!timeline)
		return error_nomem();
	timeline->window = options->window;
	timeline->progress = options->progress;
	TRY(add_buffers(timeline, traces, count));
	if (options->align)
		TRY(align_to_first_event(timeline));
	if (timeline->cursors.count <= MOST_STREAMS_READ_AHEAD) {
		timeline->aheads = calloc(timeline->cursors.count + 1, sizeof(*timeline->aheads));
		if (!timeline->aheads)
			return error_nomem();
	}
	TRY(start_merge(timeline, options->cpus));
	*out = take_ptr(&timeline);
	return NULL;
}

struct error *timeline_create_live(struct trace *trace, struct page_supply *const *supplies,
				   struct timeline **out)
{
	scoped(timeline) struct timeline *timeline = calloc(1, sizeof(*timeline));

	if (!timeline)
		return error_nomem();
	timeline->is_live = true;
	TRY(add_buffers(timeline, &trace, 1));
	TRY(start_merge(timeline, NULL));
	array_for_each(cursor, &timeline->cursors)
		cursor->reader.supply = supplies[cursor->stream.index];
	*out = take_ptr(&timeline);
	return NULL;
}

void timeline_extend(struct timeline *timeline, uint64_t until)
{
	array_for_each(cursor, &timeline->cursors) {
		if (!cursor->has_event && cpu_reader_turn_page(&cursor->reader))
			enter_cursor(timeline, cursor);
		timeline->failure =
			error_first(timeline->failure, take_ptr(&cursor->reader.failure));
	}
	enter_buffers(timeline);
	timeline->window.to = until;
}

void timeline_free(struct timeline *timeline)
{
	if (!timeline)
		return;
	array_for_each(cursor, &timeline->cursors)
		cpu_reader_release(&cursor->reader);
	for (size_t i = 0; timeline->aheads && i < timeline->cursors.count; i++)
		buf_release(&timeline->aheads[i].plain);
	free(timeline->aheads);
	free(timeline->cursors.items);
	free(timeline->cursors_by_buffer.items);
	free(timeline->entries);
	error_free(timeline->failure);
	free(timeline);
}

bool timeline_has_window(const struct timeline *timeline)
{
	return timeline->window.from || timeline->window.to != UINT64_MAX;
}

uint64_t timeline_recording_end(const struct timeline *timeline, size_t index)
{
	const struct stream_cursor *cursor = &timeline->cursors.items[index];
	const struct trace *trace = cursor->stream.trace;
	uint64_t end = trace->file->recording.end;

	if (!end || !trace->is_of_listed_boot || cursor->stream.buffer->scope.was_switched_off)
		return 0;
	return MIN(corrected(cursor, end), timeline->window.to);
}

size_t timeline_stream_count(const struct timeline *timeline)
{
	return timeline->cursors.count;
}

const struct cpu_stream *timeline_stream(const struct timeline *timeline, size_t index)
{
	return &timeline->cursors.items[index].stream;
}

const struct record *timeline_stream_record(const struct timeline *timeline, size_t index)
{
	return &timeline->cursors.items[index].reader.record;
}

void timeline_stream_place(const struct timeline *timeline, size_t index, struct record_place *out)
{
	*out = cpu_reader_place(&timeline->cursors.items[index].reader);
}

int64_t timeline_final_loss(const struct timeline *timeline, size_t index)
{
	const struct record *record = timeline_stream_record(timeline, index);

	return record->data ? 0 : record->lost;
}

static always_inline struct stream_cursor *first_cursor(const struct timeline *timeline)
{
	return &timeline->cursors.items[timeline->current->entries[0].index];
}

static always_inline void move_on(struct timeline *timeline)
{
	if (!timeline->spent)
		return;

	struct heap *heap = timeline->current;
	struct stream_cursor *cursor = timeline->streak ? timeline->streak : first_cursor(timeline);

	timeline->spent = false;
	if (likely(cpu_reader_next(&cursor->reader))) {
		uint64_t ts = corrected(cursor, cursor->reader.record.ts);

		if (timeline->streak && ts < timeline->streak_end) {
			heap->entries[0].ts = ts;
			return;
		}
		heap_replace_first(heap, (struct heap_entry){ ts, cursor->stream.index });
	} else {
		heap_pop(heap);
		cursor->has_event = false;
		/* A live stream keeps a loss that has no event yet, for the next one to come. */
		if (!timeline->is_live)
			end_record(&cursor->reader);
		timeline->failure =
			error_first(timeline->failure, take_ptr(&cursor->reader.failure));
	}
	timeline->streak = NULL;
}

static always_inline const struct cpu_stream *
show_event(const struct timeline *timeline, const struct stream_cursor *cursor, struct record *out)
{
	const struct record *record = &cursor->reader.record;

	/* Field by field: a wide copy would stall on the narrow stores that have just set them. */
	out->ts = timeline->current->entries[0].ts;
	out->data = record->data;
	out->size = record->size;
	out->cpu = cursor->stream.cpu;
	out->lost = record->lost;
	return &cursor->stream;
}

/* By bytes, or by time where the window ends before the data. */
static void show_progress(const struct timeline *timeline, uint64_t ts)
{
	const struct time_window *window = &timeline->window;
	double read = 0, all = 1, elapsed = 0;

	array_for_each(cursor, &timeline->cursors) {
		const struct chunk_reader *chunks = &cursor->reader.chunks;

		read += (double)(chunks->next.offset - cursor->start);
		all += (double)(chunks->extent.offset + chunks->extent.size - cursor->start);
	}
	if (window->from && ts > window->from)
		elapsed = (double)(ts - window->from) / (double)(window->to - window->from);
	timeline->progress.show(timeline->progress.context, MIN(MAX(read / all, elapsed), 1));
}

/* False if no stream has an event left in the window. */
static always_inline bool start_streak(struct timeline *timeline)
{
	struct heap *buffers = &timeline->buffers, *current = timeline->current;

	/* Most traces have one buffer, and then its own heap decides. */
	if (likely(current && current->count && buffers->count == 1 && !timeline->failure) &&
	    current->entries[0].ts <= timeline->window.to) {
		timeline->streak = first_cursor(timeline);
		timeline->streak_end = heap_second_ts(current, timeline->window.to);
		return true;
	}
	if (current && current->count)
		heap_replace_first(buffers, (struct heap_entry){ current->entries[0].ts,
								 buffers->entries[0].index });
	else if (current)
		heap_pop(buffers);
	timeline->current = NULL;
	if (!buffers->count || buffers->entries[0].ts > timeline->window.to || timeline->failure)
		return false;
	timeline->current = &timeline->cursors_by_buffer.items[buffers->entries[0].index];
	timeline->streak = first_cursor(timeline);
	timeline->streak_end =
		heap_second_ts(timeline->current, heap_second_ts(buffers, timeline->window.to));
	return true;
}

const struct cpu_stream *timeline_next(struct timeline *timeline, struct record *record)
{
	move_on(timeline);
	if (!timeline->streak && !start_streak(timeline))
		return NULL;
	timeline->spent = true;
	if (unlikely(++timeline->handed_out % EVENTS_BETWEEN_PROGRESS == 0) &&
	    timeline->progress.show)
		show_progress(timeline, timeline->current->entries[0].ts);
	return show_event(timeline, timeline->streak, record);
}

const struct cpu_stream *timeline_peek(struct timeline *timeline, struct record *record)
{
	move_on(timeline);
	if (!timeline->current || !timeline->current->count)
		return NULL;
	return show_event(timeline, timeline->streak ?: first_cursor(timeline), record);
}

void timeline_skip_peeked(struct timeline *timeline)
{
	timeline->spent = true;
}

bool timeline_read_ahead(const struct timeline *timeline, struct read_ahead_tools *tools)
{
	for (size_t i = 0; timeline->aheads && i < timeline->cursors.count; i++)
		if (read_ahead_help(&timeline->aheads[i], tools))
			return true;
	return false;
}

void timeline_fail(struct timeline *timeline, struct error *err)
{
	timeline->failure = error_first(timeline->failure, err);
	timeline->streak = NULL;
}

struct error *timeline_check(struct timeline *timeline)
{
	return take_ptr(&timeline->failure);
}

struct error *timeline_stream_span(const struct timeline *timeline, size_t index, bool *has_events,
				   struct time_window *span)
{
	const struct stream_cursor *cursor = &timeline->cursors.items[index];
	REFUND_AT_SCOPE_END(cursor->stream.trace->file);
	scoped_cpu_reader struct cpu_reader reader = { 0 };
	struct deadline never = { cursor, UINT64_MAX };

	TRY(find_first_event(cursor, has_events, &span->from));
	TRY(open_reader(cursor, &reader));
	TRY(cpu_reader_seek(&reader, is_before, &never));
	span->to = span->from;
	while (cpu_reader_next(&reader))
		span->to = corrected(cursor, reader.record.ts);
	return take_ptr(&reader.failure);
}
