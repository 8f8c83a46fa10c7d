// SPDX-License-Identifier: MIT
/*
 * Filling a batch is the ordered pass. It feeds the selected events to the analysis, and draws the
 * intervals that come back: calls and gaps as slices on tracks, and runs and interrupts as pairs of
 * Perfetto's own ftrace events. Every event that is not drawn is copied as a row. The rows are then
 * encoded on all cores.
 */
#include "analysis/losses.h"
#include "output/export/export.h"
#include "output/export/perfetto/callstacks.h"
#include "output/export/perfetto/held-events.h"
#include "output/export/perfetto/kernel.h"
#include "output/export/perfetto/slices.h"
#include "output/export/perfetto/threads.h"

#define BATCH_EVENTS 4096
#define BATCH_DATA_SIZE (256 * KiB)
#define BATCH_OUTPUT_SIZE (1 * MiB)

struct perfetto_file {
	struct interval_sink sink;
	struct perfetto *perfetto;
	struct held_events *cpus[PERFETTO_MAX_CPUS];
	uint64_t open_until; /* the recording's end, if calls are open until then */
	bool is_kernel_described;
	struct tracks tracks;
	struct callstacks callstacks;
};

struct perfetto_stream {
	struct perfetto_file *file;
	struct held_events *held; /* its CPU's, once it has had an event */
	struct slices *slices;
	bool owns_slices; /* as the first stream of its buffer */
	int32_t last_pid;
	uint64_t gap_track; /* or 0 */
	bool has_switches;
};

struct perfetto_batch {
	struct ftrace_rows rows;
	struct buf out;
};

struct perfetto {
	const struct export_job *job;
	struct analysis *analysis;
	struct perfetto_file *files;
	struct perfetto_stream *streams;
	size_t stream_count;
	struct index_map types; /* of struct ftrace_type, by event type */
	uint64_t last_ts;
	struct perfetto_batch ends; /* for what comes before and after the events */

	/* The event that is being read, and where its row goes. */
	struct scan_event event;
	struct ftrace_row row;
	bool is_drawn;
	struct ftrace_rows *rows;
};

static struct perfetto *perfetto_of(const struct interval_sink *sink)
{
	return container_of(sink, struct perfetto_file, sink)->perfetto;
}

static never_inline struct error *take_gap(struct perfetto *self, struct perfetto_stream *stream,
					   const struct interval *gap)
{
	const struct cpu_stream *source = gap->stream->source;
	struct tracks *tracks = &stream->file->tracks;
	struct time_window window = { gap->start, gap->end };
	bool is_final = gap->flags & INTERVAL_UNFINISHED;

	/* The loss lies beyond --to. */
	if (is_final && !timeline_final_loss(self->job->scan->timeline, source->index))
		return NULL;
	if (stream->held)
		held_note_loss(stream->held, source, self->rows);
	slices_note_loss(stream->slices);
	/* No event carries a final loss, so it is marked at its CPU's last. */
	if (is_final)
		TRY(tracks_put_loss(tracks, source, gap->start, gap->lost));
	TRY(tracks_put_gap(tracks, source, window, &stream->gap_track));
	return is_final ? NULL : tracks_put_loss(tracks, source, gap->end, gap->lost);
}

static struct error *take_birth(struct perfetto_file *file, int32_t pid, uint64_t ts,
				const struct pid_reuse *reuse)
{
	const struct perfetto *self = file->perfetto;
	bool has_ended_any = false;

	TRY(threads_note_birth(&file->tracks, pid, ts, reuse, &has_ended_any));
	for (size_t i = 0; has_ended_any && i < self->stream_count; i++) {
		self->streams[i].last_pid = 0;
		slices_forget_task(self->streams[i].slices);
	}
	return NULL;
}

static struct error *take_reuse(struct interval_sink *sink, const struct pid_reuse *reuse)
{
	struct perfetto_file *file = container_of(sink, struct perfetto_file, sink);

	return take_birth(file, reuse->pid, trace_reuse_time(file->tracks.trace, reuse), reuse);
}

/* In a trace with no births, the analysis still knows that a task cannot run long after its exit.
 */
static never_inline struct error *take_first_run(struct perfetto_file *file,
						 const struct interval *run)
{
	int32_t pid = run->task->info.pid;

	*(bool *)task_data(&file->sink, run->task) = true;
	return threads_have_exit(&file->tracks, pid) ? take_birth(file, pid, run->start, NULL)
						     : NULL;
}

static struct error *take_begin(struct interval_sink *sink, const struct interval *interval)
{
	struct perfetto *self = perfetto_of(sink);
	struct perfetto_stream *stream = &self->streams[interval->stream->source->index];

	if (KIND_BIT(interval->kind) & CALL_KINDS)
		return slices_begin(stream->slices, interval, &self->event, &self->is_drawn);
	if (interval->kind == INTERVAL_RUNNING &&
	    unlikely(!*(bool *)task_data(sink, interval->task)))
		TRY(take_first_run(stream->file, interval));
	self->is_drawn = true;
	return held_begin(stream->held, interval, &self->row, self->event.record.data, self->rows);
}

static void note_open_call(struct perfetto_file *file, const struct interval *call)
{
	uint64_t end = call->stream->buffer->end_ts;

	if (is_open_call(call) && end > call->stream->file->last_ts && end <= INT64_MAX)
		file->open_until = end;
}

static never_inline struct error *take_unfinished(struct perfetto_stream *stream,
						  const struct interval *call)
{
	uint64_t end = call->stream->buffer->end_ts;

	if (call->flags & INTERVAL_NO_END)
		return NULL;
	if (!end || call->end < end)
		return slices_cut(stream->slices, call);
	note_open_call(stream->file, call);
	return NULL;
}

static struct error *take_end(struct interval_sink *sink, const struct interval *interval)
{
	struct perfetto *self = perfetto_of(sink);
	struct perfetto_stream *stream = &self->streams[interval->stream->source->index];

	if (unlikely(interval->kind == INTERVAL_GAP))
		return take_gap(self, stream, interval);
	if (unlikely(is_async_span(interval))) {
		note_open_call(stream->file, interval);
		return slices_end_async(stream->slices, async_span_of(interval), &self->is_drawn);
	}
	/* What is left open, Perfetto shows as not having ended. */
	if (unlikely(interval->flags & INTERVAL_UNFINISHED))
		return KIND_BIT(interval->kind) & CALL_KINDS ? take_unfinished(stream, interval)
							     : NULL;
	if (KIND_BIT(interval->kind) & CALL_KINDS)
		return slices_end(stream->slices, interval, &self->is_drawn);
	self->is_drawn |=
		held_end(stream->held, interval, &self->row, self->event.record.data, self->rows);
	return NULL;
}

static struct error *take_mark(struct interval_sink *sink, const struct stream_state *from,
			       const struct decoded_mark *mark)
{
	struct perfetto *self = perfetto_of(sink);
	struct perfetto_stream *stream = &self->streams[from->source->index];

	if (mark->type != MARK_COUNTER)
		return slices_take_mark(stream->slices, mark, &self->event.record, &self->is_drawn);
	self->is_drawn = true;
	return tracks_put_counter(&stream->file->tracks, mark, &self->event.record);
}

static struct error *start_stream(struct perfetto *self, struct perfetto_stream *stream,
				  uint32_t cpu)
{
	if (cpu >= PERFETTO_MAX_CPUS)
		return error_new(
			ERR_LIMIT,
			"the trace has events of CPU %u, and Perfetto takes none above %d; leave them out with --cpu 0-%d",
			cpu, PERFETTO_MAX_CPUS - 1, PERFETTO_MAX_CPUS - 1);

	struct held_events **held = &stream->file->cpus[cpu];

	if (!*held && !(*held = calloc(1, sizeof(**held))))
		return error_nomem();
	stream->held = *held;
	stream->slices->first_ts = self->analysis->span.from;
	return NULL;
}

static struct error *add_type(struct perfetto *self, const struct ftrace_type **out)
{
	scoped(ftrace_type) struct ftrace_type *type = NULL;

	TRY(ftrace_type_create(self->job->scan, self->event.type, &type));
	TRY(index_map_put(&self->types, self->event.type->index, type));
	*out = take_ptr(&type);
	return NULL;
}

/* For a switch, or an interrupt's entry or exit. One that is not drawn is written generically. */
static struct error *take_paired_row(struct perfetto *self)
{
	if (self->row.type->payload)
		TRY(analysis_feed(self->analysis, &self->event));
	if (!self->is_drawn) {
		self->row.flags = ROW_GENERIC;
		rows_add(self->rows, &self->row, self->event.record.data);
	}
	return NULL;
}

static struct error *take_switch(struct perfetto *self, struct perfetto_stream *stream)
{
	const struct task_states *states = &self->event.type->states;
	uint32_t state = event_prev_state(&self->event);

	stream->has_switches = true;
	if (unlikely(state & states->ended))
		TRY(threads_note_exit(&stream->file->tracks, &self->event));
	self->row.prev_state = stream->file->is_kernel_described ? modern_state(states, state)
								 : assumed_state(states, state);
	return take_paired_row(self);
}

static struct error *take_row(struct perfetto *self, struct perfetto_stream *stream)
{
	const struct scan_event *event = &self->event;

	switch (event->type->role) {
	case ROLE_SWITCH:
		return take_switch(self, stream);
	case ROLE_IRQ_ENTRY:
	case ROLE_IRQ_EXIT:
	case ROLE_SOFTIRQ_ENTRY:
	case ROLE_SOFTIRQ_EXIT:
		return take_paired_row(self);
	case ROLE_CPU_FREQUENCY:
	case ROLE_CPU_IDLE:
		if (event_bits(event, POWER_CPU) >= PERFETTO_MAX_CPUS)
			self->row.flags = ROW_GENERIC;
		break;
	case ROLE_NEW_TASK:
	case ROLE_FORK:
		TRY(take_birth(stream->file, event_int(event, TASK_PID), event->record.ts, NULL));
		break;
	case ROLE_WAKEUP_NEW:
		TRY(take_birth(stream->file, event_int(event, WAKEUP_PID), event->record.ts, NULL));
		break;
	case ROLE_SAMPLE:
		TRY(callstacks_put_sample(&stream->file->callstacks, &stream->file->tracks, event));
		break;
	case ROLE_MARKER:
	case ROLE_TRIGGER:
	case ROLE_NOTE:
		TRY(slices_add_note(stream->slices, event->pid, &event->record,
				    event_text(event, NOTE_TEXT)));
		break;
	default:
		break;
	}
	rows_add(self->rows, &self->row, event->record.data);
	return NULL;
}

static always_inline struct error *take_event(struct perfetto *self)
{
	const struct scan_event *event = &self->event;
	const struct record *record = &event->record;
	struct perfetto_stream *stream = &self->streams[event->stream->index];

	if (unlikely(record->ts > INT64_MAX))
		return error_new(
			ERR_LIMIT,
			"an event's time is below 0 or above 2^63 ns, which Perfetto cannot show; move it with --ts-offset, or leave it out with --to");
	if (unlikely(!stream->held))
		TRY(start_stream(self, stream, record->cpu));
	self->last_ts = record->ts;
	/* The gap before it has told of the page's loss, and this event tells of another. */
	if (unlikely(record->lost) && event->type->role == ROLE_LOSS)
		TRY(tracks_put_loss(&stream->file->tracks, event->stream, record->ts,
				    event_number(event, LOSS_COUNT)));
	if (!event->is_selected)
		return NULL;
	self->is_drawn = false;
	if (may_be_mark(event->type)) {
		TRY(analysis_feed(self->analysis, event));
		/* A probe's row holds its arguments. */
		if (self->is_drawn && event->type->origin != ORIGIN_PROBE)
			return NULL;
	}
	if (event->pid != stream->last_pid)
		TRY(track_task_note(&stream->file->tracks, event->pid,
				    &(struct track_task *){ NULL }));
	stream->last_pid = event->pid;
	self->row = (struct ftrace_row){ index_map_get(&self->types, event->type->index),
					 event->stream, record->ts, event->pid, record->size };
	if (unlikely(!self->row.type))
		TRY(add_type(self, &self->row.type));
	return take_row(self, stream);
}

static void write_to(struct perfetto *self, struct perfetto_batch *batch)
{
	self->rows = &batch->rows;
	for (size_t i = 0; i < self->job->scan->trace_count; i++)
		self->files[i].tracks.out = &batch->out;
}

static struct error *fill_batch(void *context, void *argument, bool *last)
{
	struct perfetto *self = context;
	struct perfetto_batch *batch = argument;

	write_to(self, batch);
	for (size_t count = 0; count < BATCH_EVENTS && batch->rows.data.len < BATCH_DATA_SIZE &&
			       batch->out.len < BATCH_OUTPUT_SIZE;
	     count++) {
		if (!analysis_next(self->analysis, &self->event)) {
			*last = true;
			TRY(scan_check(self->job->scan));
			break;
		}
		TRY(take_event(self));
	}
	return rows_check(&batch->rows);
}

static void encode_batch(void *context, void *argument, bool *done)
{
	struct perfetto_batch *batch = argument;

	(void)context;
	*done = rows_write(&batch->rows, &batch->out, BATCH_OUTPUT_SIZE);
}

static struct error *write_batch(void *context, void *argument)
{
	const struct perfetto *self = context;
	struct perfetto_batch *batch = argument;

	TRY(rows_check(&batch->rows));
	return export_write(self->job, &batch->out);
}

static void release_batch(void *argument)
{
	struct perfetto_batch *batch = argument;

	rows_release(&batch->rows);
	buf_release(&batch->out);
}

static struct error *start_file(struct perfetto *self, size_t index)
{
	const struct scan *scan = self->job->scan;
	struct perfetto_file *file = &self->files[index];

	file->perfetto = self;
	file->sink = (struct interval_sink){
		.kinds = KIND_BIT(INTERVAL_RUNNING) | KIND_BIT(INTERVAL_IRQ) |
			 KIND_BIT(INTERVAL_SOFTIRQ) | KIND_BIT(INTERVAL_GAP) | CALL_KINDS,
		.accepts = INTERVAL_ANY_FLAGS,
		.begin = take_begin,
		.end = take_end,
		.mark_types = MARK_BIT(MARK_BEGIN) | MARK_BIT(MARK_SUSPEND) |
			      MARK_BIT(MARK_RESUME) | MARK_BIT(MARK_END) | MARK_BIT(MARK_INSTANT) |
			      MARK_BIT(MARK_COUNTER),
		.mark = take_mark,
		.pid_reused = take_reuse,
		.task_data_size = sizeof(bool), /* whether it has run */
	};
	tracks_start(&file->tracks, scan->traces[index], index, scan->trace_count, &self->ends.out);
	file->is_kernel_described = kernel_describe(scan->traces[index], index, &self->ends.out);
	return analysis_add_sink(&self->analysis->files[index], &file->sink);
}

static struct error *start(struct perfetto *self)
{
	/* Perfetto has a track for each instance's calls, and one for each CPU's softirqs. */
	const struct analysis_options options = { .reads_every_instance = true,
						  .softirqs_by_cpu = true,
						  .skips_own_times = true };
	struct scan *scan = self->job->scan;

	TRY(analysis_create(scan, &options, &self->analysis));
	self->files = calloc(scan->trace_count, sizeof(*self->files));
	self->streams = calloc(self->analysis->stream_count + 1, sizeof(*self->streams));
	if (!self->files || !self->streams)
		return error_nomem();
	for (size_t i = 0; i < scan->trace_count; i++)
		TRY(start_file(self, i));
	self->stream_count = self->analysis->stream_count;
	for (size_t i = 0; i < self->stream_count; i++) {
		const struct cpu_stream *source = timeline_stream(scan->timeline, i);
		struct perfetto_stream *stream = &self->streams[i];

		stream->file = &self->files[source->trace_index];
		stream->owns_slices =
			!i || timeline_stream(scan->timeline, i - 1)->buffer != source->buffer;
		stream->slices =
			stream->owns_slices ? malloc(sizeof(*stream->slices)) : stream[-1].slices;
		if (!stream->slices)
			return error_nomem();
		if (stream->owns_slices)
			*stream->slices =
				(struct slices){ &stream->file->tracks, source->buffer->info.name };
	}
	return export_write(self->job, &self->ends.out);
}

static struct error *flush_ends(struct perfetto *self)
{
	for (bool done = false; !done;) {
		TRY(rows_check(&self->ends.rows));
		encode_batch(self, &self->ends, &done);
		TRY(write_batch(self, &self->ends));
	}
	return NULL;
}

/*
 * Only a switch or a wake-up ends a thread's state in Perfetto, and each starts another known one.
 * Its importer counts a switch with any other state as an error.
 */
static void warn_of_states_in_gaps(const struct perfetto *self)
{
	bool has_switches = false, has_gaps = false;

	for (const struct perfetto_stream *stream = self->streams;
	     stream < self->streams + self->stream_count; stream++) {
		if (stream->owns_slices)
			has_switches = has_gaps = false;
		has_switches |= stream->has_switches;
		has_gaps |= !!stream->gap_track;
		if (has_switches && has_gaps) {
			notify(self->job->notifier, NOTICE_WARNING,
			       "events were lost, and Perfetto cannot show a thread's state as unknown; "
			       "do not trust a state that overlaps a slice on the tracks \"Gaps\"");
			return;
		}
	}
}

static struct error *finish(struct perfetto *self)
{
	const struct scan *scan = self->job->scan;

	write_to(self, &self->ends);
	TRY(analysis_finish(self->analysis));
	for (struct perfetto_stream *stream = self->streams;
	     stream < self->streams + self->stream_count; stream++) {
		for (bool done = !stream->owns_slices; !done;) {
			TRY(slices_finish(stream->slices, &done));
			if (self->ends.out.len >= BATCH_OUTPUT_SIZE)
				TRY(flush_ends(self));
		}
		if (stream->held)
			held_finish(stream->held, self->rows);
	}
	TRY(flush_ends(self));
	for (size_t i = 0; i < scan->trace_count; i++) {
		const struct cpu_stream *cut = stream_of_missing_end(scan->timeline, i);

		if (cut && scan->has_events)
			TRY(tracks_put_loss(&self->files[i].tracks, cut, self->last_ts,
					    LOST_UNCOUNTED));
		if (self->files[i].callstacks.tree.is_cut)
			export_warn_of_stack_limits(self->job);
		if (self->files[i].open_until)
			TRY(tracks_put_end(&self->files[i].tracks, self->files[i].open_until));
		TRY(threads_finish(&self->files[i].tracks, self->last_ts));
	}
	export_warn_of_empty_window(self->job);
	warn_of_states_in_gaps(self);
	marks_warn_of_limit(self->analysis->marks, self->job->notifier);
	return flush_ends(self);
}

static void release_file(struct perfetto_file *file)
{
	for (size_t cpu = 0; cpu < PERFETTO_MAX_CPUS; cpu++) {
		if (file->cpus[cpu])
			held_release(file->cpus[cpu]);
		free(file->cpus[cpu]);
	}
	callstacks_release(&file->callstacks);
	tracks_release(&file->tracks);
}

static void release(struct perfetto *self)
{
	for (size_t i = 0; i < self->stream_count; i++)
		if (self->streams[i].owns_slices && self->streams[i].slices) {
			slices_release(self->streams[i].slices);
			free(self->streams[i].slices);
		}
	for (size_t i = 0; self->files && i < self->job->scan->trace_count; i++)
		release_file(&self->files[i]);
	array_for_each(type, &self->types.values)
		ftrace_type_free(*type);
	index_map_release(&self->types);
	release_batch(&self->ends);
	analysis_free(self->analysis);
	free(self->streams);
	free(self->files);
}

struct error *export_perfetto(const struct export_job *job)
{
	static const struct scan_ops ops = { sizeof(struct perfetto_batch), fill_batch,
					     encode_batch, write_batch, release_batch };
	__attribute__((cleanup(release))) struct perfetto self = { job };

	TRY(start(&self));
	TRY(scan_run(job->scan, &ops, &self));
	return finish(&self);
}
