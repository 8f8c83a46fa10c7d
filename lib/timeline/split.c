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
struct strand {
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
	ARRAY(struct strand) strands;
	uint32_t pieces;

	/* To count events in the order of their times, a second reading runs one piece ahead. */
	struct trace *scout;
	struct timeline *timeline;
	struct map strands_by_key;
};

static void splitter_release(struct splitter *s)
{
	array_for_each(strand, &s->strands)
		cpu_reader_release(&strand->reader);
	free(s->strands.items);
	timeline_free(s->timeline);
	trace_close(s->scout);
	map_release(&s->strands_by_key);
	packed_parts_release(&s->parts);
	split_metadata_release(&s->kept);
}

static struct error *advance(const struct splitter *s, struct strand *strand)
{
	const struct record *record = &strand->reader.record;
	bool is_read = cpu_reader_next(&strand->reader);

	if (is_read)
		strand->next_ts =
			correction_apply(&s->trace->correction, strand->shift, record->ts);
	else
		strand->last_loss = record->lost;
	strand->has_next = is_read && strand->next_ts <= s->options->window.to;
	/* The hole before the first event that is left out may reach back into the window. */
	if (is_read && !strand->has_next && record->lost)
		strand->last_loss = LOST_UNCOUNTED;
	return take_ptr(&strand->reader.failure);
}

struct start_search {
	const struct splitter *splitter;
	const struct strand *strand;
};

static bool is_before_start(void *context, uint64_t ts)
{
	const struct start_search *search = context;
	const struct splitter *s = search->splitter;

	return correction_apply(&s->trace->correction, search->strand->shift, ts) <
	       s->options->window.from;
}

static struct error *add_strand(struct splitter *s, uint32_t buffer, const struct cpu_data *data)
{
	struct trace_file *file = s->trace->file;
	const struct trace_buffer *origin = s->kept.origins.items[buffer];
	struct strand *strand = array_push(&s->strands);
	uint64_t from = s->options->window.from;

	if (!strand)
		return error_nomem();
	strand->buffer = buffer;
	strand->shift =
		correction_shift(&s->trace->correction, origin == file->buffers.items, data->cpu);
	TRY(cpu_reader_init(&strand->reader, file, origin, data));
	if (from)
		TRY(cpu_reader_seek(&strand->reader, is_before_start,
				    &(struct start_search){ s, strand }));
	do
		TRY(advance(s, strand));
	while (strand->has_next && strand->next_ts < from);
	return NULL;
}

static struct error *add_strands(struct splitter *s)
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
				TRY(add_strand(s, i, data));
		}
	}
	return NULL;
}

static uint64_t strand_key(const struct trace *trace, const struct trace_buffer *buffer,
			   uint32_t cpu)
{
	return (uint64_t)(buffer - trace->file->buffers.items) << 32 | cpu;
}

static struct error *start_scout(struct splitter *s)
{
	struct timeline_options options = { s->options->cpus, .window = s->options->window };

	array_for_each(strand, &s->strands)
		TRY(map_put(&s->strands_by_key,
			    strand_key(s->trace, strand->reader.buffer, strand->reader.record.cpu),
			    strand));
	/* It is silent, since the strands meet the same damage. */
	TRY(trace_open(s->trace->file->path, &(struct correction_options){ 0 }, NULL, &s->scout));
	return timeline_create(&s->scout, 1, &options, &s->timeline);
}

static struct error *share_by_merging(struct splitter *s)
{
	uint64_t left = s->options->size;
	struct timeline_event event;

	array_for_each(strand, &s->strands)
		strand->events = 0;
	while (left && timeline_next(s->timeline, &event)) {
		struct strand *strand =
			map_get(&s->strands_by_key,
				strand_key(s->scout, event.lane->buffer, event.lane->cpu));

		if (strand && strand->has_next) {
			strand->events++;
			left--;
		}
	}
	/* A file that is still growing may have more for the strands than the scout saw. */
	array_for_each(strand, &s->strands)
		if (left == s->options->size)
			strand->events = UINT64_MAX;
	return timeline_check(s->timeline);
}

static bool find_earliest(const struct splitter *s, uint64_t *ts)
{
	bool found = false;

	*ts = UINT64_MAX;
	array_for_each(strand, &s->strands) {
		if (strand->has_next)
			*ts = MIN(*ts, strand->next_ts);
		found |= strand->has_next;
	}
	return found;
}

/* The first piece counts from the start time, if there is one, and others from their first event.
 */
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
	array_for_each(strand, &s->strands) {
		strand->events = options->unit == SPLIT_EVENTS ? options->size : UINT64_MAX;
		strand->until = UINT64_MAX;
		if (options->unit == SPLIT_TIME)
			strand->until =
				end_of_piece(s, options->per_cpu ? strand->next_ts : earliest);
	}
	return s->timeline ? share_by_merging(s) : NULL;
}

/* Readers shift only the top buffer, so one that becomes an instance is stored as shifted. */
static uint64_t time_to_store(const struct splitter *s, const struct strand *strand)
{
	struct correction shift_only = { .interpolate = s->trace->correction.interpolate };
	bool loses_shift = strand->buffer && !s->trace->correction.shifts_all;

	return correction_apply(&shift_only, loses_shift ? strand->shift : NULL,
				strand->reader.record.ts);
}

static struct error *copy_share(struct splitter *s, struct strand *strand, struct writer *writer,
				uint64_t *count)
{
	uint64_t pages = s->options->unit == SPLIT_PAGES ? s->options->size : UINT64_MAX;
	scoped_page_writer struct page_writer out = { 0 };

	TRY(page_writer_begin(&out, writer, &s->kept.metadata, strand->buffer,
			      strand->reader.record.cpu));
	for (; strand->has_next && strand->events && strand->next_ts <= strand->until;
	     strand->events--) {
		struct record record = strand->reader.record;

		record.ts = time_to_store(s, strand);
		if (out.pages >= pages && page_writer_would_turn(&out, &record))
			break;
		TRY(page_writer_add(&out, &record));
		TRY(advance(s, strand));
		++*count;
	}
	TRY(page_writer_end(&out, strand->last_loss));
	strand->last_loss = 0;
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
	if (names_open_file(AT_FDCWD, path.data, file->fd))
		return error_new(ERR_USAGE, "%s is the input; choose another name with -o",
				 path.data);

	struct rewrite_target target = s->options->target;

	target.path = path.data;
	target.format = trace_file_format(file);
	TRY(measure_piece(s));
	TRY(rewrite_begin(&rewrite, &target, file->fd, &s->kept.metadata, &s->parts));
	array_for_each(strand, &s->strands)
		TRY(explain_write_error(copy_share(s, strand, rewrite.writer, &events), path.data));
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
	TRY(add_strands(&s));
	if (options->unit == SPLIT_EVENTS && !options->per_cpu)
		TRY(start_scout(&s));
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
