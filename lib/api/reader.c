// SPDX-License-Identifier: MIT
#include "api/reader.h"

#include <errno.h>

#include "analysis/losses.h"
#include "event/filter.h"

static void stop_reading(struct flyrec_reader *r)
{
	for (size_t i = 0; r->streams && i < timeline_stream_count(r->timeline); i++) {
		buf_release(&r->streams[i].style.label);
		free(r->streams[i].calls);
	}
	free(take_ptr(&r->streams));
	timeline_free(take_ptr(&r->timeline));
	for (size_t i = 0; i < r->traces.count; i++)
		trace_file_refund(r->traces.items[i]->file, r->files.items[i].memory_at_open);
	error_free(take_ptr(&r->failure));
	r->event = (struct flyrec_event){ 0 };
	r->losses = r->lost = 0;
	r->has_ended = false;
}

static void release_file(struct reader_file *file)
{
	line_types_release(&file->line_types);
	end_losses_drop(file->end_losses);
}

void flyrec_reader_close(struct flyrec_reader *reader)
{
	if (!reader)
		return;
	stop_reading(reader);
	array_for_each(file, &reader->files)
		release_file(file);
	scan_release(&reader->scan);
	array_for_each(trace, &reader->traces)
		trace_close(*trace);
	array_for_each(value, &reader->values)
		buf_release(value);
	for (size_t i = 0; i < ARRAY_SIZE(reader->texts); i++)
		buf_release(&reader->texts[i]);
	buf_release(&reader->scratch);
	free(reader->values.items);
	free(reader->files.items);
	free((void *)reader->traces.items);
	free(reader->wanted.filters.items);
	arena_release(&reader->strings);
	warnings_release(&reader->warnings);
	free(reader);
}
DEFINE_SCOPED(flyrec_reader, flyrec_reader_close);

static struct error *check_unstarted(const struct flyrec_reader *r)
{
	if (r->timeline)
		return error_new(ERR_USAGE, "the reader has begun; seek before changing it");
	return NULL;
}

static struct error *add_file(struct flyrec_reader *r, const char *path)
{
	scoped(trace) struct trace *trace = NULL;
	scoped(end_losses) struct end_losses *end_losses = NULL;
	struct stat status;

	TRY(check_unstarted(r));
	TRY(trace_open(path, &(struct correction_options){ 0 }, &r->warnings.notifier, &trace));
	path = trace->file->path;
	if (fstat(trace_file_named_fd(trace->file), &status))
		return error_os(errno, "%s", path);
	if (trace->file->latency.offset)
		notify(&r->warnings.notifier, NOTICE_WARNING,
		       "%s holds a latency trace, which is text; 'flyrec report --latency' prints it",
		       path);
	if (trace->boots.count > 1)
		notify(&r->warnings.notifier, NOTICE_WARNING,
		       "%s holds events of several boots, so its symbols and task names are not used; "
		       "'flyrec split -B NAME' makes a file of one buffer",
		       path);
	warn_of_unmarked_losses(trace->file, &r->warnings.notifier);
	TRY(end_losses_create(&end_losses));

	struct reader_file *file = array_push(&r->files);
	struct trace **last = file ? array_push(&r->traces) : NULL;

	r->files.count = r->traces.count;
	if (!last)
		return error_nomem();
	file->status = status;
	file->end_losses = take_ptr(&end_losses);
	file->memory_at_open = trace->file->memory_used;
	*last = take_ptr(&trace);
	return NULL;
}

struct flyrec_error *flyrec_reader_add_file(struct flyrec_reader *reader, const char *path)
{
	REQUIRE(reader && path);
	return api_error(add_file(reader, path));
}

static struct error *open_reader(const char *path, struct flyrec_reader **out)
{
	scoped(flyrec_reader) struct flyrec_reader *r = calloc(1, sizeof(*r));

	if (!r)
		return error_nomem();
	warnings_init(&r->warnings);
	r->options.notifier = &r->warnings.notifier;
	r->rules.options = r->line_writer.options = &r->options;
	TRY(add_file(r, path));
	*out = take_ptr(&r);
	return NULL;
}

struct flyrec_error *flyrec_reader_open(const char *path, struct flyrec_reader **reader)
{
	REQUIRE(path && reader);
	return api_error(open_reader(path, reader));
}

static struct error *add_filter(struct flyrec_reader *r, const char *text, unsigned int flags)
{
	auto_free struct catalog **catalogs = calloc(r->traces.count, sizeof(struct catalog *));

	TRY(check_unstarted(r));
	TRY(check_flags(flags, FLYREC_FILTER_HIDE));
	if (!catalogs)
		return error_nomem();
	for (size_t i = 0; i < r->traces.count; i++)
		catalogs[i] = r->traces.items[i]->catalog;
	TRY(filter_check(text, catalogs, r->traces.count, NULL));

	const char *copy = arena_string(&r->strings, text, strlen(text));
	struct filter_request request = { copy, flags & FLYREC_FILTER_HIDE, EVERY_TRACE };

	return copy ? array_append(&r->wanted.filters, request) : error_nomem();
}

struct flyrec_error *flyrec_reader_add_filter(struct flyrec_reader *reader, const char *filter,
					      unsigned int flags)
{
	REQUIRE(reader && filter);
	return api_error(add_filter(reader, filter, flags));
}

struct flyrec_error *flyrec_reader_seek(struct flyrec_reader *reader, uint64_t time)
{
	REQUIRE(reader);
	stop_reading(reader);
	reader->from = time;
	return NULL;
}

static struct error *start_reading(struct flyrec_reader *r)
{
	struct timeline_options options = { .window = { r->from, UINT64_MAX } };

	TRY(timeline_create(r->traces.items, r->traces.count, &options, &r->timeline));
	r->streams = calloc(timeline_stream_count(r->timeline) + 1, sizeof(*r->streams));
	if (!r->streams)
		return error_nomem();
	return scan_start(&r->scan, r->traces.items, r->traces.count, r->timeline, &r->wanted);
}

static void come_to(struct flyrec_reader *r, const struct scan_event *next, int64_t own_loss)
{
	struct reader_stream *stream = &r->streams[next->stream->index];

	r->event = (struct flyrec_event){
		r,	   next->stream,	   next->type, next->record, own_loss,
		next->pid, event_task_before(next)
	};
	r->event.record.lost = stream->hidden_loss;
	stream->hidden_loss = 0;
}

static void count_loss(struct flyrec_reader *r, int64_t lost)
{
	r->losses += !!lost;
	r->lost += MAX(lost, 0);
}

static void hold_loss(struct flyrec_reader *r, const struct cpu_stream *stream, int64_t lost)
{
	int64_t *held = &r->streams[stream->index].hidden_loss;

	if (unlikely(lost))
		*held = join_losses(*held, lost);
}

/* No event will carry these, so they are counted here, and kept for the writers. */
static struct error *take_end_losses(struct flyrec_reader *r)
{
	r->has_ended = true;
	for (size_t i = 0; i < timeline_stream_count(r->timeline); i++) {
		const struct cpu_stream *stream = timeline_stream(r->timeline, i);
		int64_t lost = timeline_final_loss(r->timeline, i);

		count_loss(r, lost);
		hold_loss(r, stream, lost);
		TRY(end_losses_set(r->files.items[stream->trace_index].end_losses,
				   stream->buffer - stream->trace->file->buffers.items, stream->cpu,
				   r->streams[i].hidden_loss));
	}
	return NULL;
}

static struct error *advance(struct flyrec_reader *r)
{
	struct scan_event next;

	r->event.reader = NULL;
	if (!r->timeline)
		TRY(start_reading(r));
	while (scan_next(&r->scan, &next)) {
		int64_t own_loss =
			next.type->role == ROLE_LOSS ? event_number(&next, LOSS_COUNT) : 0;

		count_loss(r, next.record.lost);
		count_loss(r, own_loss);
		hold_loss(r, next.stream, next.record.lost);
		if (next.is_selected) {
			come_to(r, &next, own_loss);
			return NULL;
		}
		hold_loss(r, next.stream, own_loss);
	}
	TRY(scan_check(&r->scan));
	if (!r->has_ended)
		TRY(take_end_losses(r));
	array_for_each(trace, &r->traces)
		TRY(trace_check_whole(*trace));
	return NULL;
}

struct flyrec_error *flyrec_reader_next(struct flyrec_reader *reader,
					const struct flyrec_event **event)
{
	REQUIRE(reader && event);
	if (likely(!reader->failure))
		reader->failure = advance(reader);
	if (unlikely(reader->failure))
		return api_error(error_copy(reader->failure));
	*event = reader->event.reader ? &reader->event : NULL;
	return NULL;
}

uint64_t flyrec_reader_losses(const struct flyrec_reader *reader)
{
	return reader ? reader->losses : 0;
}

uint64_t flyrec_reader_lost(const struct flyrec_reader *reader)
{
	return reader ? reader->lost : 0;
}

const char *flyrec_reader_warnings(struct flyrec_reader *reader)
{
	return reader ? warnings_text(&reader->warnings) : "";
}
