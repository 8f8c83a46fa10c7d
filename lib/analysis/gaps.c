// SPDX-License-Identifier: MIT
/*
 * Gaps: the times in which a stream has lost events. A loss is marked on the event after it, but
 * other CPUs' intervals may end before that event is due. So a gap begins as soon as the event
 * before it has been read, by a look at the stream's next record, and ends at the marked event.
 */
#include "analysis/trackers.h"

static bool succeeds(const struct stream_state *stream, struct error *err)
{
	if (err)
		timeline_fail(stream->file->analysis->scan->timeline, err);
	return !err;
}

static int64_t count_upcoming_loss(const struct stream_state *stream)
{
	const struct scan *scan = stream->file->analysis->scan;

	if (stream->upcoming->lost)
		return stream->upcoming->lost;

	const struct event_type *type =
		scan->files.items[stream->source->trace_index]->types[stream->file->loss_id];

	return type_number(type, LOSS_COUNT, stream->upcoming);
}

/* Tracing is switched off on all CPUs at once, so a quiet one has lost nothing until then. */
static bool is_switched_off(const struct stream_state *stream, int64_t lost)
{
	return lost == LOST_UNCOUNTED && !stream->upcoming->data &&
	       stream->source->buffer->scope.was_switched_off;
}

bool gap_begin(struct stream_state *stream)
{
	int64_t lost = count_upcoming_loss(stream);

	stream->lost_in_gap = lost;
	stream->gaps++;
	stream->lost += MAX(lost, 0);
	stream->has_uncounted_loss |= lost <= 0;
	stream->ends_switched_off = is_switched_off(stream, lost);
	if (stream->ends_switched_off)
		return true;
	/* Where every instance is read, another may yet supply the switch that ends the run. */
	if (!stream->file->analysis->options.reads_every_instance &&
	    !succeeds(stream, sched_cut_run(stream)))
		return false;
	stream->resumed.coverage = NULL;
	stream->coverage.open_gaps++;
	stream->buffer->coverage.open_gaps++;
	return true;
}

/* A gap before a stream's first event starts with the trace. */
static struct error *emit_gap(struct stream_state *stream, uint64_t end, uint32_t flags)
{
	uint64_t start = stream->events ? stream->last_ts : stream->file->analysis->span.from;
	struct interval gap = { INTERVAL_GAP,
				flags,
				start,
				end,
				end - MIN(start, end),
				stream,
				.lost = stream->lost_in_gap };

	TRY(sched_cut_run(stream));
	return emit_end(stream->file, &gap);
}

static struct error *end_gap(struct stream_state *stream, uint64_t ts)
{
	struct coverage *buffer = &stream->buffer->coverage;

	if (!stream->coverage.open_gaps)
		return NULL;
	stream->coverage = (struct coverage){ 0, ts };
	buffer->open_gaps--;
	buffer->whole_since = MAX(buffer->whole_since, ts);
	return emit_gap(stream, ts, 0);
}

/* @event is the stream's first, or its first after a gap. */
bool stream_resume(struct stream_state *stream, const struct scan_event *event)
{
	struct analysis *analysis = stream->file->analysis;
	uint64_t ts = event->record.ts;

	if (!analysis->has_span)
		analysis->span.from = ts;
	analysis->has_span = true;
	if (!stream->events)
		stream->first_ts = ts;
	stream->resumed = (struct interval_start){ ts, &stream->coverage, event->is_selected };
	stream->resumed_pid = event->pid;
	return succeeds(stream, end_gap(stream, ts));
}

struct error *gap_finish(struct stream_state *stream)
{
	uint64_t off = stream->buffer->last_ts, end = stream->file->analysis->span.to;

	if (stream->ends_switched_off)
		return emit_end(stream->file, &(struct interval){ INTERVAL_GAP, INTERVAL_UNFINISHED,
								  off, end, end - MIN(off, end),
								  stream, .lost = LOST_UNCOUNTED });
	if (!stream->coverage.open_gaps)
		return NULL;
	return emit_gap(stream, end, INTERVAL_UNFINISHED);
}

bool lacks_only_its_end(const struct analysis *analysis)
{
	bool has_such = false;

	for (size_t i = 0; i < analysis->stream_count; i++) {
		if (analysis->streams[i].gaps > analysis->streams[i].ends_switched_off)
			return false;
		has_such |= analysis->streams[i].ends_switched_off;
	}
	return has_such;
}
