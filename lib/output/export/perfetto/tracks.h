/* SPDX-License-Identifier: MIT */
/* The tasks, tracks and names of one file, each described to Perfetto before its first use. */
#pragma once

#include "analysis/marks.h"
#include "output/export/perfetto/proto.h"

/* TrackEvent.Type */
enum track_event_type {
	SLICE_BEGIN = 1,
	SLICE_END,
	INSTANT,
	COUNTER_VALUE,
};

/* All zeroes, then tracks_start(). */
struct tracks {
	struct trace *trace;
	uint32_t machine;
	uint32_t machine_count;
	uint64_t count;
	struct buf *out; /* where packets go; the owner may point it elsewhere between calls */

	struct map tasks; /* by pid; see threads.h */
	struct track_task *newest_task;
	struct map counters;
	struct buf is_interned; /* a byte for each name */
	uint64_t losses;	/* the track, or 0 */
	struct arena arena;
	struct buf text;
};

void tracks_start(struct tracks *tracks, struct trace *trace, uint32_t machine,
		  uint32_t machine_count, struct buf *out);
void tracks_release(struct tracks *tracks);

/* A new track for slices and instants, under that of @task unless that is NULL. */
must_check struct error *tracks_add(struct tracks *tracks, struct track_task *task,
				    const char *name, uint64_t *track);

/* @name is NULL for an end. */
void tracks_put_slice(struct tracks *tracks, uint64_t track, uint64_t ts,
		      enum track_event_type type, const struct interned_name *name);
/* The begin of a kernel function's slice, with its arguments. */
void tracks_put_call(struct tracks *tracks, uint64_t track, uint64_t ts,
		     const struct interned_name *name, struct arguments arguments);
/* The begin of a span's slice. @values is as in analysis/span-values.h, or NULL. */
void tracks_put_span(struct tracks *tracks, uint64_t track, uint64_t ts,
		     const struct interned_name *name, const char *values);
/* An end that was not recorded. */
void tracks_put_cut(struct tracks *tracks, uint64_t track, uint64_t ts);
void tracks_put_note(struct tracks *tracks, uint64_t track, uint64_t ts, const char *text,
		     size_t len);
must_check struct error *tracks_put_counter(struct tracks *tracks, const struct decoded_mark *mark,
					    const struct record *record);
/* The time in which @stream's events are missing. *@track is the stream's own, and 0 at first. */
must_check struct error *tracks_put_gap(struct tracks *tracks, const struct cpu_stream *stream,
					struct time_window gap, uint64_t *track);
/* An instant at the recording's end, up to which the viewer then draws the open slices. */
must_check struct error *tracks_put_end(struct tracks *tracks, uint64_t ts);
/* @count may be LOST_UNCOUNTED. */
must_check struct error *tracks_put_loss(struct tracks *tracks, const struct cpu_stream *stream,
					 uint64_t ts, int64_t count);
