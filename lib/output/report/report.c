// SPDX-License-Identifier: MIT
/*
 * The timeline is cut into batches. Filling one is the ordered pass: it copies the events and
 * works out all that depends on their neighbours. Turning a batch into text then needs nothing
 * outside it, and runs on all cores.
 */
#include "output/report/report.h"

#include <inttypes.h>

#include "format/chunks.h"
#include "output/report/line.h"
#include "output/report/wakeups.h"

/* Large enough to make handing over rare, small enough to stay in a core's cache. */
#define BATCH_LINES 4096
#define BATCH_DATA_SIZE (256 * KiB)
#define BATCH_TEXT_SIZE (1 * MiB)

struct report_stream {
	struct stream_style style;
	struct line_types *line_types;
	struct call_path *calls; /* once the stream has a function event */
	uint64_t latest_ts;
	/* The task of its latest line, which holds while names_version is the report's. */
	const struct task_name *task;
	int32_t pid;
	uint64_t names_version;
};

struct report {
	const struct report_options *options;
	const struct text_output *output;
	struct scan *scan;
	struct line_rules rules;
	ARRAY(struct line_types) line_types; /* by file */
	ARRAY(struct report_stream) streams; /* by stream */
	struct wakeups wakeups;
	bool notes_places; /* for --boundary or --debug */
	bool notes_more;   /* for those, --ts-diff or --ts-check */
	bool has_previous;
	uint64_t previous_ts;
	uint64_t hidden_losses;
	uint64_t names_version; /* goes up whenever a task's name may have changed */
};

struct report_batch {
	size_t count;
	size_t written;
	struct buf data; /* the events' bytes, one after another */
	size_t data_written;
	struct buf text;
	struct line_writer writer;
	struct report_line lines[BATCH_LINES];
	struct record_place places[BATCH_LINES]; /* only if the report notes them */
};

/* For -w, which copies trace-cmd's answer and so does not use the analysis. */
static struct error *measure_wait(struct wakeups *wakeups, struct report_line *line)
{
	const struct scan_event *event = &line->event;
	enum event_role role = event->type->role;
	size_t file = event->stream->trace_index;

	if (role == ROLE_SWITCH)
		line->has_detail = wakeups_running(wakeups, file, event_int(event, SWITCH_NEXT_PID),
						   event_number(event, SWITCH_NEXT_PRIO),
						   event->record.ts, &line->detail);
	if ((role != ROLE_WAKEUP && role != ROLE_WAKEUP_NEW) ||
	    (event_has(event, WAKEUP_SUCCESS) && !event_bits(event, WAKEUP_SUCCESS)))
		return NULL;
	return wakeups_ready(wakeups, file, event_int(event, WAKEUP_PID), event->record.ts);
}

static struct error *note_call(struct report_stream *stream, struct report_line *line)
{
	if (!stream->calls)
		stream->calls = calloc(1, sizeof(*stream->calls));
	if (!stream->calls)
		return error_nomem();
	line->detail = call_path_enter(stream->calls, &line->type->ftrace, &line->event.record);
	return NULL;
}

/* An entry whose exit comes next in its buffer is a leaf, and the two make one line. */
static void fold_leaf(const struct report *report, struct report_line *line)
{
	struct timeline *timeline = report->scan->timeline;
	const struct line_type *entry = line->type, *exit = entry->graph_exit;
	const struct cpu_stream *stream = line->event.stream;
	bool swap = stream->trace->swap;
	uint64_t function = field_bits(entry->ftrace.function, &line->event.record, swap);
	struct record next;
	const struct cpu_stream *following = exit ? timeline_peek(timeline, &next) : NULL;

	/*
	 * trace-cmd 3.4 folds only within one CPU. 3.1 also follows a task to another, which is
	 * wrong for pid 0, since each CPU has its own. After a loss, the exit may be another
	 * call's.
	 */
	if (!following || next.lost ||
	    (following != stream &&
	     !(report->options->line_format == LINES_3_1 && line->event.pid)))
		return;

	struct common_fields common = trace_common_fields(stream->trace, &next);

	if (common.id != exit->id || common.pid != line->event.pid ||
	    field_bits(exit->ftrace.function, &next, swap) != function)
		return;
	line->has_detail = true;
	line->detail = graph_duration(&exit->ftrace, &next);
	if (exit->ftrace.result)
		line->result = field_bits(exit->ftrace.result, &next, swap);
	timeline_skip_peeked(timeline);
}

static void note_time(struct report *report, struct report_stream *stream, struct report_line *line)
{
	uint64_t ts = line->event.record.ts;

	if (unlikely(report->options->check_order && ts < stream->latest_ts))
		notify(report->options->notifier, NOTICE_WARNING,
		       "WARNING: Record on cpu %u went backwards: %" PRIu64 " to %" PRIu64
		       " delta: -%" PRIu64,
		       line->event.record.cpu, stream->latest_ts, ts, stream->latest_ts - ts);
	stream->latest_ts = ts;
	line->has_previous = report->has_previous;
	line->previous_ts = report->previous_ts;
	report->has_previous = true;
	report->previous_ts = ts;
}

static always_inline const struct task_name *
find_task(const struct report *report, struct report_stream *stream, const struct scan_event *event)
{
	if (likely(stream->pid == event->pid && stream->names_version == report->names_version))
		return stream->task;
	stream->task = event_task(event);
	stream->pid = event->pid;
	stream->names_version = report->names_version;
	return event->task_before ?: stream->task;
}

static struct error *add_line(struct report *report, struct report_batch *batch,
			      struct report_line *line)
{
	struct report_stream *stream = &report->streams.items[line->event.stream->index];

	TRY(line_types_get(stream->line_types, line->event.type, &line->type));
	buf_append(&batch->data, line->event.record.data, line->event.record.size);
	TRY(buf_check(&batch->data));
	line->stream = &stream->style;
	line->task = find_task(report, stream, &line->event);
	line->has_detail = false;
	line->detail = 0;
	if (unlikely(report->notes_more)) {
		note_time(report, stream, line);
		if (report->notes_places)
			timeline_stream_place(report->scan->timeline, line->event.stream->index,
					      &batch->places[batch->count]);
	}
	batch->count++;
	if (line->type->form == FORM_FUNCTION)
		return note_call(stream, line);
	if (line->type->form == FORM_GRAPH_ENTRY)
		fold_leaf(report, line);
	return unlikely(report->options->wakeups) ? measure_wait(&report->wakeups, line) : NULL;
}

static struct error *fill_batch(void *context, void *argument, bool *last)
{
	struct report *report = context;
	struct report_batch *batch = argument;

	batch->writer.options = report->options;
	/* A live trace gets new names between batches. */
	report->names_version++;
	batch->count = batch->written = batch->data.len = batch->data_written = 0;
	while (batch->count < BATCH_LINES && batch->data.len < BATCH_DATA_SIZE) {
		struct report_line *line = &batch->lines[batch->count];
		struct scan_event *event = &line->event;

		if (!scan_next(report->scan, event)) {
			*last = true;
			return scan_check(report->scan);
		}
		if (unlikely(event->task_before))
			report->names_version++;
		if (unlikely(event->record.lost))
			wakeups_forget(&report->wakeups, event->stream->trace_index);
		if (!event->is_selected)
			report->hidden_losses += !!event->record.lost;
		else
			TRY(add_line(report, batch, line));
	}
	return NULL;
}

/* Returns whether that was all of them. */
static always_inline bool put_lines(struct report_batch *batch, bool are_placed, struct buf *text)
{
	while (batch->written < batch->count && text->len < BATCH_TEXT_SIZE) {
		struct report_line *line = &batch->lines[batch->written++];

		line->event.record.data = (const uint8_t *)batch->data.data + batch->data_written;
		batch->data_written += line->event.record.size;
		if (are_placed)
			put_placed_line(&batch->writer, line, &batch->places[batch->written - 1],
					text);
		else
			put_line(&batch->writer, line, text);
	}
	return batch->written == batch->count;
}

static void format_batch(void *context, void *argument, bool *done)
{
	const struct report *report = context;
	struct report_batch *batch = argument;

	*done = report->notes_places ? put_lines(batch, true, &batch->text)
				     : put_lines(batch, false, &batch->text);
	text_output_escape(report->output, &batch->text);
}

static struct error *write_batch(void *context, void *argument)
{
	const struct report *report = context;
	struct report_batch *batch = argument;

	return text_output_write(report->output, &batch->text);
}

static void release_batch(void *argument)
{
	struct report_batch *batch = argument;

	buf_release(&batch->data);
	buf_release(&batch->text);
}

static struct error *prepare(struct report *report, const struct labels *labels)
{
	struct scan *scan = report->scan;

	TRY(line_rules_init(&report->rules, scan->traces, scan->trace_count, report->options));
	report->notes_places = report->options->show_pages || report->options->show_places;
	report->notes_more = report->notes_places || report->options->show_deltas ||
			     report->options->check_order;
	scan->learns_names_from = line_rules_teach_names;
	scan->context = &report->rules;
	for (size_t i = 0; i < scan->trace_count; i++) {
		struct line_types *line_types = array_push(&report->line_types);

		if (!line_types)
			return error_nomem();
		TRY(line_types_init(line_types, scan, i, &report->rules));
	}
	for (size_t i = 0; i < timeline_stream_count(scan->timeline); i++) {
		const struct cpu_stream *stream = timeline_stream(scan->timeline, i);
		struct report_stream *state = array_push(&report->streams);

		if (!state)
			return error_nomem();
		state->line_types = &report->line_types.items[stream->trace_index];
		TRY(stream_style_init(&state->style, stream, labels, report->options));
	}
	return NULL;
}

static void report_release(struct report *report)
{
	array_for_each(stream, &report->streams) {
		buf_release(&stream->style.label);
		free(stream->calls);
	}
	array_for_each(line_types, &report->line_types)
		line_types_release(line_types);
	free(report->streams.items);
	free(report->line_types.items);
	line_rules_release(&report->rules);
	wakeups_release(&report->wakeups);
}

struct error *report_events(struct scan *scan, const struct report_options *options,
			    const struct text_output *output)
{
	static const struct scan_ops ops = { sizeof(struct report_batch), fill_batch, format_batch,
					     write_batch, release_batch };
	__attribute__((cleanup(report_release))) struct report report = { options, output, scan };
	struct labels labels = labels_for(scan->traces, scan->trace_count);
	auto_buf struct buf text = { 0 };

	TRY(prepare(&report, &labels));
	if (options->show_filters)
		selection_describe(scan->selection, &text);
	for (size_t i = 0; options->show_places && i < scan->trace_count; i++)
		if (!trace_repeats_file(scan->traces[i]))
			buf_printf(&text, "version = %d\n", scan->traces[i]->file->version);
	for (size_t i = 0; i < scan->trace_count; i++)
		put_cpu_count(&labels, scan->traces[i], &text);
	TRY(text_output_flush(output, &text));
	TRY(scan_run(scan, &ops, &report));
	if (!scan->has_events && timeline_has_window(scan->timeline))
		notify(options->notifier, NOTICE_WARNING,
		       "no event lies between those times; --first-event and --last-event show the trace's own");
	if (report.hidden_losses)
		notify(options->notifier, NOTICE_WARNING,
		       "events were lost while recording; the filter hid %" PRIu64
		       " of the marks that say where",
		       report.hidden_losses);
	put_wait_totals(&report.wakeups, &text);
	return text_output_flush(output, &text);
}

struct live_report {
	struct report_batch batch;
	struct trace *trace;
	struct scan scan;
	struct report report;
	bool batch_is_last;
};

struct error *live_report_create(struct trace *trace, struct timeline *timeline,
				 const struct report_options *options, struct live_report **out)
{
	scoped(live_report) struct live_report *live = calloc(1, sizeof(*live));
	struct labels labels = labels_for(&trace, 1);

	if (!live)
		return error_nomem();
	live->trace = trace;
	live->report = (struct report){ .options = options, .scan = &live->scan };
	TRY(scan_start(&live->scan, &live->trace, 1, timeline, NULL));
	TRY(prepare(&live->report, &labels));
	*out = take_ptr(&live);
	return NULL;
}

void live_report_free(struct live_report *live)
{
	if (!live)
		return;
	report_release(&live->report);
	release_batch(&live->batch);
	scan_release(&live->scan);
	free(live);
}

struct error *live_report_next(struct live_report *live, struct buf *text, bool *has_run_out)
{
	if (live->batch.written == live->batch.count) {
		live->batch_is_last = false;
		TRY(fill_batch(&live->report, &live->batch, &live->batch_is_last));
	}
	*has_run_out = put_lines(&live->batch, false, text) && live->batch_is_last;
	return buf_check(text);
}

struct error *report_latency_text(struct trace *trace, const struct text_output *output)
{
	struct trace_file *file = trace->file;
	auto_buf struct buf text = { 0 };
	struct chunk_reader reader;

	put_cpu_count(&(struct labels){ 0 }, trace, &text);
	TRY(text_output_flush(output, &text));
	TRY(trace_file_lost(file, chunk_reader_init(&reader, file, &file->latency, 1)));
	while (!reader.ended) {
		TRY(trace_file_lost(
			file, error_wrap(chunk_reader_next(&reader, &text), "the latency trace")));
		TRY(text_output_flush(output, &text));
	}
	buf_putc(&text, '\n');
	return text_output_flush(output, &text);
}
