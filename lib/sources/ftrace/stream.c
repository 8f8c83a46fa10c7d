// SPDX-License-Identifier: MIT
#include "sources/ftrace/stream.h"

#include <errno.h>

#include "kernel/setting.h"

/* The most that is read, for each byte asked for, while the filter leaves nothing to hand over. */
#define MOST_FILTERED 64

static struct error *filter_pages(struct ftrace_stream *stream, void *pages, size_t *size)
{
	uint64_t dropped = 0;

	if (!stream->filter || !*size)
		return NULL;
	TRY(child_filter_apply(stream->filter, pages, size, stream->pages.page_size,
			       &stream->stack_owner, &dropped));
	stream->filtered_out += dropped;
	return NULL;
}

/* Adds to *@got. A short read means "no more" to the session, so it goes on until that is so. */
static struct error *take_full_pages(struct ftrace_stream *stream, char *pages, size_t size,
				     size_t *got)
{
	struct cpu_buffer *buffer = &stream->pages;
	size_t len;

	do {
		struct error *err = cpu_buffer_read_full(buffer, pages + *got, size - *got, &len);

		*got += len;
		TRY(err);
	} while (len && !buffer->cannot_splice && size - *got >= buffer->page_size);
	return NULL;
}

static struct error *take_pages(struct ftrace_stream *stream, char *pages, size_t size, bool flush,
				size_t *got)
{
	struct cpu_buffer *buffer = &stream->pages;
	size_t len;

	TRY(take_full_pages(stream, pages, size, got));
	/* A buffer that someone has mapped may answer every splice with EAGAIN, however full. */
	if (!flush && (*got || !account_has_full_pages(&stream->account)))
		return NULL;
	/* Older kernels splice nothing until the rest of a page that was begun has been read. */
	for (int round = 0; round < 2 || stream->account.has_stopped; round++) {
		struct error *err =
			cpu_buffer_read_until_caught_up(buffer, pages + *got, size - *got, &len);

		*got += len;
		TRY(err);
		if (!len || size - *got < buffer->page_size)
			break;
		TRY(take_full_pages(stream, pages, size, got));
	}
	return NULL;
}

static uint64_t count_events(const struct ftrace_stream *stream, const char *pages, size_t size)
{
	size_t page_size = stream->pages.page_size;
	uint64_t events = 0;

	for (size_t at = 0; at < size; at += page_size)
		events += page_count_events(pages + at, page_size, stream->account.marker.abi);
	return events;
}

static struct error *fetch_pages(struct account *account, void *pages, size_t size, bool flush,
				 size_t *got, uint64_t *events)
{
	struct ftrace_stream *stream = container_of(account, struct ftrace_stream, account);
	struct error *err = take_pages(stream, pages, size, flush, got);

	*events += count_events(stream, pages, *got);
	return err;
}

/* Notes the tasks and the user addresses whose names the file needs. */
static struct error *scan_pages(struct ftrace_stream *stream, const void *pages, size_t size)
{
	if (stream->user_stacks)
		TRY(user_stacks_scan(stream->user_stacks, pages, size, stream->stream.page_size));
	return task_watch_scan(stream->watch, pages, size, stream->stream.page_size);
}

static struct error *stream_read(struct stream *base, void *pages, size_t size, bool flush,
				 size_t *got)
{
	struct ftrace_stream *stream = ftrace_stream_of(base);
	bool has_more = true;

	*got = 0;
	for (uint64_t taken = 0; has_more && size - *got >= base->page_size;) {
		size_t room = size - *got, len;
		char *at = (char *)pages + *got;
		struct error *err = account_read(&stream->account, at, room, flush, &len);

		taken += len;
		has_more = room - len < base->page_size &&
			   (flush || taken < (uint64_t)size * MOST_FILTERED);
		err = error_first(err, filter_pages(stream, at, &len));
		*got += len;
		TRY(error_first(err, scan_pages(stream, at, len)));
	}
	return NULL;
}

static struct error *stream_splice(struct stream *base, int pipe_fd, size_t size, size_t *got)
{
	struct ftrace_stream *stream = ftrace_stream_of(base);

	if (stream->filter)
		return error_new(ERR_UNSUPPORTED, "without -c, the pages must be read to leave out "
						  "the events of child processes");
	if (stream->user_stacks)
		return error_new(ERR_UNSUPPORTED, "the pages must be read to name user stacks");
	TRY(account_splice(&stream->account, &stream->pages, pipe_fd, size, got));
	if (*got)
		stream->awaits_review = true;
	return NULL;
}

static struct error *stream_count(struct stream *base, struct stream_counts *out)
{
	struct ftrace_stream *stream = ftrace_stream_of(base);
	uint64_t filtered_out = stream->filtered_out;

	TRY(account_count(&stream->account, out));
	out->events -= filtered_out;
	return NULL;
}

static struct error *stream_review(struct stream *base, const void *pages, size_t size)
{
	struct ftrace_stream *stream = ftrace_stream_of(base);

	stream->reviewed_events += count_events(stream, pages, size);
	return scan_pages(stream, pages, size);
}

static void stream_end_review(struct stream *base)
{
	struct ftrace_stream *stream = ftrace_stream_of(base);

	account_recount(&stream->account, stream->reviewed_events);
	stream->reviewed_events = 0;
	stream->awaits_review = false;
}

static unsigned int stream_gaps_within(struct stream *base, uint64_t from, uint64_t to)
{
	struct buffer_watch *watch = ftrace_stream_of(base)->account.marker.watch;

	return watch ? buffer_watch_gaps_within(watch, from, to) : 0;
}

static const struct stream_ops stream_ops = {
	stream_read,   stream_splice,	  stream_count,
	stream_review, stream_end_review, stream_gaps_within
};

static struct error *open_stream(struct ftrace_stream *stream, bool is_online)
{
	struct stream *base = &stream->stream;
	uint64_t kb;

	TRY(cpu_buffer_open(&stream->pages, stream->instance, base->cpu, base->page_size));
	/*
	 * Until a CPU has been online it has no buffer, and poll() returns at once with an error.
	 */
	base->poll_fd = is_online ? stream->pages.fd : -1;
	TRY(setting_read_number(stream->instance->dir,
				strf("per_cpu/cpu%u/buffer_size_kb", base->cpu).text, &kb));
	base->capacity = MAX(kb * KiB, base->page_size);
	return account_open(&stream->account);
}

struct error *ftrace_streams_open(struct source *source, const struct ftrace_stream_config *config)
{
	const struct instance *instance = config->instance;
	const struct tracing *tracing = instance->tracing;
	const struct gap_marker marker = { config->tasks->abi, config->page_size, config->watch,
					   config->is_read_at_saves };
	size_t first = source->streams.count;
	struct cpu_set online = { 0 };

	TRY(tracing_read_online_cpus(tracing, &online));
	for (uint32_t cpu = 0; cpu < tracing->cpu_count; cpu++) {
		if (!cpu_set_has(&tracing->cpus, cpu))
			continue;

		struct ftrace_stream *stream = calloc(1, sizeof(*stream));
		struct stream **last = stream ? array_push(&source->streams) : NULL;

		if (!last) {
			free(stream);
			return error_nomem();
		}
		*last = &stream->stream;
		stream->stream =
			(struct stream){ &stream_ops, config->buffer, cpu, config->page_size };
		stream->instance = instance;
		stream->watch = config->tasks;
		stream->filter = config->filter;
		stream->user_stacks = config->user_stacks;
		stream->account = (struct account){
			.instance = instance,
			.cpu = cpu,
			.fetch = fetch_pages,
			.reports_for_buffer = source->streams.count == first + 1,
			.is_read_at_saves = config->is_read_at_saves,
			.marker = marker,
			.stats_fd = -1,
		};
		TRY(open_stream(stream, cpu_set_has(&online, cpu)));
	}
	return NULL;
}

struct error *ftrace_streams_note_stop(struct source *source)
{
	array_for_each(base, &source->streams)
		TRY(account_note_stop(&ftrace_stream_of(*base)->account));
	return NULL;
}

struct error *ftrace_streams_check_drained(struct source *source)
{
	array_for_each(base, &source->streams)
		if (ftrace_stream_of(*base)->pages.was_busy)
			return error_os(EBUSY, "read the last events of CPU %u", (*base)->cpu);
	return NULL;
}

void ftrace_streams_close(struct source *source)
{
	array_for_each(base, &source->streams) {
		struct ftrace_stream *stream = ftrace_stream_of(*base);

		cpu_buffer_close(&stream->pages);
		account_close(&stream->account);
		free(stream);
	}
	free((void *)source->streams.items);
	source->streams = (typeof(source->streams)){ 0 };
}
