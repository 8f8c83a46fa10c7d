/*
 * A sink that hands the events to one other thread as a timeline, while they are recorded. It
 * holds each back until no CPU can have an older one and its task has a name. What it holds is
 * bounded: past that, pages stay with their source, which counts and marks what it then loses.
 */
#pragma once

#include "session/sink.h"
#include "timeline/timeline.h"

/* The pages of all streams together; each may hold RELAY_STREAM_ROOM whatever the others do. */
#define RELAY_ROOM (64 * MiB)
#define RELAY_STREAM_ROOM (1 * MiB)

struct relay;

/* The next stretch of the recording. The trace and the timeline are the same each time. */
struct relay_leg {
	struct trace *trace;
	struct timeline *timeline;
	/* If the trace has a new catalog, the one before; free it after all that was made of it. */
	struct catalog *old_catalog;
	bool is_last;
};

must_check struct error *relay_create(struct relay **out);
/* The relay outlives the session: destroying this sink does nothing. */
struct sink *relay_sink(struct relay *relay);
void relay_free(struct relay *relay);

/* Readable when there is a next leg, which is about ten times a second. */
int relay_fd(const struct relay *relay);
/* Once that is so, and the timeline has run out. @leg is filled in even after a failure. */
must_check struct error *relay_next_leg(struct relay *relay, struct relay_leg *leg);

/* Whether pages ever had to wait for room. */
bool relay_was_full(struct relay *relay);
