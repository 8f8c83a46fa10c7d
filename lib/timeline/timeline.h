/* SPDX-License-Identifier: MIT */
/*
 * The events of several CPUs, instances and files, merged by corrected time. A CPU's own order is
 * never changed. Ties go to the files' top buffers in turn, then to their instances, and within
 * each to the lower CPU.
 */
#pragma once

#include "base/cpu-set.h"
#include "format/read-ahead.h"
#include "timeline/trace.h"

/* Both ends are included. */
struct time_window {
	uint64_t from;
	uint64_t to;
};

#define ALL_TIME ((struct time_window){ 0, UINT64_MAX })

/* Told now and then, on the thread that calls timeline_next(), how far from 0 to 1 it has come. */
struct progress {
	void (*show)(void *context, double fraction);
	void *context;
};

struct timeline_options {
	const struct cpu_set *cpus; /* NULL for all */
	bool align;		    /* count time from the first event of all */
	struct time_window window;  /* of corrected and aligned times */
	struct progress progress;   /* optional */
};

/* One CPU of one buffer. */
struct cpu_stream {
	struct trace *trace;
	const struct trace_buffer *buffer;
	uint32_t cpu;
	uint32_t trace_index; /* in the order given */
	uint32_t index;	      /* below timeline_stream_count(), for state kept by stream */
};

struct page_supply;
struct record_place;
struct timeline;

/* @traces must outlive the timeline. The start of the window is found by seeking. */
must_check struct error *timeline_create(struct trace *const *traces, size_t count,
					 const struct timeline_options *options,
					 struct timeline **out);
void timeline_free(struct timeline *timeline);
DEFINE_SCOPED(timeline, timeline_free);

/*
 * For a trace that is being recorded. @supplies has one for each CPU of each of its buffers, in
 * order; they are borrowed. It has no events until it is extended.
 */
must_check struct error *timeline_create_live(struct trace *trace,
					      struct page_supply *const *supplies,
					      struct timeline **out);
/*
 * Once it has run out, lets it go on to the time @until, with the pages that have come since. An
 * event that comes after its time has been passed is handed out next.
 */
void timeline_extend(struct timeline *timeline, uint64_t until);

bool timeline_has_window(const struct timeline *timeline);
/*
 * When the stream's recording ended, or the window if that is earlier; 0 if the file does not say.
 */
uint64_t timeline_recording_end(const struct timeline *timeline, size_t index);
size_t timeline_stream_count(const struct timeline *timeline);
const struct cpu_stream *timeline_stream(const struct timeline *timeline, size_t index);
/*
 * Where the stream keeps the event that it will hand out next, or is handing out. The time there is
 * not corrected. Once it has no more, all is zero but the count of events lost after its last.
 */
const struct record *timeline_stream_record(const struct timeline *timeline, size_t index);
/* Where that event lies. Call it only while the stream is handing one out. */
void timeline_stream_place(const struct timeline *timeline, size_t index, struct record_place *out);
/* At the end: what the stream lost after the last event of its file, counted as in a record. */
int64_t timeline_final_loss(const struct timeline *timeline, size_t index);

/*
 * Fills in @record, whose data lasts until any further call, and returns its stream. NULL at the
 * end; then ask timeline_check(). To make sense of the events, use a scan (analysis/scan.h).
 */
must_check const struct cpu_stream *timeline_next(struct timeline *timeline, struct record *record);
/* The same for the event that follows that one within its own buffer, whatever the window. */
must_check const struct cpu_stream *timeline_peek(struct timeline *timeline, struct record *record);
/* Passes over the event that timeline_peek() has just shown. */
void timeline_skip_peeked(struct timeline *timeline);

/* The one call that any thread may make, at any time. False if there was nothing to do. */
bool timeline_read_ahead(const struct timeline *timeline, struct read_ahead_tools *tools);

/* Ends it early, with @err for timeline_check(). */
void timeline_fail(struct timeline *timeline, struct error *err);
/* Why the timeline ended early, if it did. Damage is no reason: it is reported and stepped over. */
must_check struct error *timeline_check(struct timeline *timeline);

/* The times of a stream's first and last events, which it reads apart from the merge. */
must_check struct error *timeline_stream_span(const struct timeline *timeline, size_t index,
					      bool *has_events, struct time_window *span);
