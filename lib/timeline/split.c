// SPDX-License-Identifier: MIT
/*
 * A writer takes one CPU after another, so each piece is first measured out as a share for each
 * CPU, and the CPUs are then copied in turn. Times are stored as they were, beside the options
 * that correct them.
 */
#include "timeline/split.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/map.h"
#include "format/cpu-reader.h"
#include "format/page-writer.h"
#include "format/rewrite.h"
#include "timeline/split-metadata.h"

/* One CPU of one buffer. */
struct split_cursor {
	struct cpu_reader reader; /* at the next event to be copied */
	uint32_t buffer;	  /* in the pieces */
	const struct cpu_shift *shift;
	bool has_next;
	uint64_t next_ts;  /* corrected */
	int64_t last_loss; /* after its last event, and not yet stored */

	/* Its share of the piece being written. */
	uint64_t until;
	uint64_t events;
};

struct splitter {
	struct trace *trace;
	const struct split_options *options;
	struct split_metadata kept;
	struct packed_parts parts;
	ARRAY(struct split_cursor) cursors;
	uint32_t pieces;

	/* To count events in the order of their times, a second reading runs one piece ahead. */
	struct trace *second_reader;
	struct timeline *timeline;
	struct map cursors_by_key;
};

static void splitter_release(struct splitter *s)
{
	array_for_each(cursor, &s->cursors)
		cpu_reader_release(&cursor->reader);
	free(s->cursors.items);
	timeline_free(s->timeline);
	trace_close(s->second_reader);
	map_release(&s->cursors_by_key);
	packed_parts_release(&s->parts);
	split_metadata_release(&s->kept);
}

static struct error *advance(const struct splitter *s, struct split_cursor *cursor)
{
	const struct record *record = &cursor->reader.record;
	bool is_read = cpu_reader_next(&cursor->reader);

	if (is_read)
		cursor->next_ts =
			correction_apply(&s->trace->correction, cursor->shift, record->ts);
	else
		cursor->last_loss = record->lost;
	cursor->has_next = is_read && cursor->next_ts <= s->options->window.to;
	/* The hole before the first event that is left out may reach back into the window. */
	if (is_read && !cursor->has_next && record->lost)
		cursor->last_loss = LOST_UNCOUNTED;
	return take_ptr(&cursor->reader.failure);
}

struct start_search {
	const struct splitter *splitter;
	const struct split_cursor *cursor;
};

static bool is_before_start(void *context, uint64_t ts)
{
	const struct start_search *search = context;
	const struct splitter *s = search->splitter;

	return correction_apply(&s->trace->correction, search->cursor->shift, ts) <
	       s->options->window.from;
}

static struct error *add_cursor(struct splitter *s, uint32_t buffer, const struct cpu_data *data)
{
	struct trace_file *file = s->trace->file;
	const struct trace_buffer *origin = s->kept.origins.items[buffer];
	struct split_cursor *cursor = array_push(&s->cursors);
	uint64_t from = s->options->window.from;

	if (!cursor)
		return error_nomem();
	cursor->buffer = buffer;
	cursor->shift =
		correction_shift(&s->trace->correction, origin == file->buffers.items, data->cpu);
	TRY(cpu_reader_init(&cursor->reader, file, origin, data));
	if (from)
		TRY(cpu_reader_seek(&cursor->reader, is_before_start,
				    &(struct start_search){ s, cursor }));
	do
		TRY(advance(s, cursor));
	while (cursor->has_next && cursor->next_ts < from);
	return NULL;
}

static struct error *add_cursors(struct splitter *s)
{
	const struct cpu_set *cpus = s->options->cpus;

	for (uint32_t cpu = s->kept.metadata.cpu_count; cpus && cpu < MAX_CPUS; cpu++)
		if (cpu_set_has(cpus, cpu))
			return error_new(ERR_USAGE, "%s has no CPU %u; its %u CPUs count from 0",
					 s->trace->file->path, cpu, s->kept.metadata.cpu_count);
	for (size_t i = 0; i < s->kept.origins.count; i++) {
		const struct trace_buffer *origin = s->kept.origins.items[i];

		if (!origin)
			continue;
		array_for_each(data, &origin->cpus) {
			bool is_repeat = data != origin->cpus.items && data->cpu == data[-1].cpu;

			if (data->extent.size && !is_repeat &&
			    (!cpus || cpu_set_has(cpus, data->cpu)))
				TRY(add_cursor(s, i, data));
		}
	}
	return NULL;
}

static uint64_t cursor_key(const struct trace *trace, const struct trace_buffer *buffer,
			   uint32_t cpu)
{
	return (uint64_t)(buffer - trace->file->buffers.items) << 32 | cpu;
}

static struct error *start_second_reader(struct splitter *s)
{
	struct timeline_options options = { s->options->cpus, .window = s->options->window };

	array_for_each(cursor, &s->cursors)
		TRY(map_put(&s->cursors_by_key,
			    cursor_key(s->trace, cursor->reader.buffer, cursor->reader.record.cpu),
			    cursor));
	/* It is silent, since the cursors meet the same damage. */
	TRY(trace_reopen(s->trace, NULL, &s->second_reader));
	return timeline_create(&s->second_reader, 1, &options, &s->timeline);
}

static struct error *share_by_merging(struct splitter *s)
{
	uint64_t left = s->options->size;
	const struct cpu_stream *stream;
	struct record record;

	array_for_each(cursor, &s->cursors)
		cursor->events = 0;
	while (left && (stream = timeline_next(s->timeline, &record))) {
		struct split_cursor *cursor =
			map_get(&s->cursors_by_key,
				cursor_key(s->second_reader, stream->buffer, stream->cpu));

		if (cursor && cursor->has_next) {
			cursor->events++;
			left--;
		}
	}
	/* A file that is still growing may have more for the cursors than the second reader saw. */
	array_for_each(cursor, &s->cursors)
		if (left == s->options->size)
			cursor->events = UINT64_MAX;
	return timeline_check(s->timeline);
}

static bool find_earliest(const struct splitter *s, uint64_t *ts)
{
	bool found = false;

	*ts = UINT64_MAX;
	array_for_each(cursor, &s->cursors) {
		if (cursor->has_next)
			*ts = MIN(*ts, cursor->next_ts);
		found |= cursor->has_next;
	}
	return found;
}

/* The first piece counts from the start time, if given, and the others from their first event. */
static uint64_t end_of_piece(const struct splitter *s, uint64_t first_event)
{
	const struct split_options *options = s->options;
	uint64_t start = options->window.from;

	if (s->pieces || !start || (options->repeat && first_event - start > options->size))
		start = first_event;
	return start + MIN(options->size, UINT64_MAX - start);
}

static struct error *measure_piece(struct splitter *s)
{
	const struct split_options *options = s->options;
	uint64_t earliest;

	find_earliest(s, &earliest);
	array_for_each(cursor, &s->cursors) {
		cursor->events = options->unit == SPLIT_EVENTS ? options->size : UINT64_MAX;
		cursor->until = UINT64_MAX;
		if (options->unit == SPLIT_TIME)
			cursor->until =
				end_of_piece(s, options->per_cpu ? cursor->next_ts : earliest);
	}
	return s->timeline ? share_by_merging(s) : NULL;
}

/* Readers shift only the top buffer, so one that becomes an instance is stored as shifted. */
static uint64_t time_to_store(const struct splitter *s, const struct split_cursor *cursor)
{
	struct correction shift_only = { .interpolate = s->trace->correction.interpolate };
	bool loses_shift = cursor->buffer && !s->trace->correction.shifts_all;

	return correction_apply(&shift_only, loses_shift ? cursor->shift : NULL,
				cursor->reader.record.ts);
}

static struct error *copy_share(struct splitter *s, struct split_cursor *cursor,
				struct writer *writer, uint64_t *count)
{
	uint64_t pages = s->options->unit == SPLIT_PAGES ? s->options->size : UINT64_MAX;
	scoped_page_writer struct page_writer out = { 0 };

	TRY(page_writer_begin(&out, writer, &s->kept.metadata, cursor->buffer,
			      cursor->reader.record.cpu));
	for (; cursor->has_next && cursor->events && cursor->next_ts <= cursor->until;
	     cursor->events--) {
		struct record record = cursor->reader.record;

		record.ts = time_to_store(s, cursor);
		if (out.pages >= pages && page_writer_would_turn(&out, &record))
			break;
		TRY(page_writer_add(&out, &record));
		TRY(advance(s, cursor));
		++*count;
	}
	TRY(page_writer_end(&out, cursor->last_loss));
	cursor->last_loss = 0;
	return NULL;
}

static struct error *name_piece(const struct splitter *s, struct buf *path)
{
	buf_printf(path, s->options->repeat ? "%s.%04u" : "%s.%u", s->options->target.path,
		   s->pieces + 1);
	buf_string(path);
	return buf_check(path);
}

static struct error *write_piece(struct splitter *s)
{
	const struct trace_file *file = s->trace->file;
	auto_buf struct buf path = { 0 };
	scoped_rewrite struct rewrite rewrite = { 0 };
	uint64_t events = 0;

	TRY(name_piece(s, &path));
	if (names_open_file(AT_FDCWD, path.data, trace_file_named_fd(file)))
		return error_new(ERR_USAGE, "%s is the input; choose another name with -o",
				 path.data);

	struct rewrite_target target = s->options->target;

	target.path = path.data;
	target.format = trace_file_format(file);
	TRY(measure_piece(s));
	TRY(rewrite_begin(&rewrite, &target, trace_file_named_fd(file), &s->kept.metadata,
			  &s->parts));
	array_for_each(cursor, &s->cursors)
		TRY(explain_write_error(copy_share(s, cursor, rewrite.writer, &events), path.data));
	TRY(rewrite_finish(&rewrite, file->incomplete));
	s->pieces++;
	s->options->piece_written(path.data, events, s->kept.metadata.latency.len);
	return NULL;
}

static struct error *warn_of_older_pieces(const struct splitter *s)
{
	auto_buf struct buf path = { 0 };

	TRY(name_piece(s, &path));
	if (s->options->repeat && !access(path.data, F_OK))
		notify(s->trace->file->notifier, NOTICE_WARNING,
		       "%s and any that follow it are older files, and no part of this split",
		       path.data);
	return NULL;
}

struct error *trace_split(struct trace *trace, const struct split_options *options)
{
	struct trace_file *file = trace->file;
	__attribute__((cleanup(splitter_release))) struct splitter s = {
		trace, options, .parts.codec.compression = file->compression
	};
	uint64_t next;

	TRY(split_metadata_read(&s.kept, file, options));
	TRY(add_cursors(&s));
	if (options->unit == SPLIT_EVENTS && !options->per_cpu)
		TRY(start_second_reader(&s));
	if (!find_earliest(&s, &next) && !s.kept.metadata.latency.len)
		notify(file->notifier, NOTICE_WARNING,
		       "%s has no event in the part that was asked for; 'flyrec report' shows its times",
		       file->path);
	do
		TRY(write_piece(&s));
	while (options->repeat && find_earliest(&s, &next));
	TRY(warn_of_older_pieces(&s));
	return file->incomplete ? rewrite_salvaged(file->path, "the pieces") : NULL;
}
