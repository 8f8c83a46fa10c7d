/* SPDX-License-Identifier: MIT */
/*
 * One recording: sources, the threads that read them, and a sink. Setup does all that is slow,
 * with tracing off, so that the start is one write for each source. One thread makes all calls,
 * in the order they are listed; after any failure it may go straight to session_close().
 */
#pragma once

#include <poll.h>

#include "format/command-times.h"
#include "session/live-save.h"
#include "session/readers.h"

struct session_config {
	struct reader_config readers;
	struct shared_request shared;
	int64_t ts_offset;   /* for readers of the file to add to every timestamp */
	pid_t workload;	     /* the held command, or 0 */
	const char *command; /* its argv[0], or NULL */
	pid_t own_tid;	     /* a thread of the caller's to leave out of the trace, or 0 */
	bool is_armed;	     /* the start may be long in coming, so leave nothing slow until then */
	bool may_be_empty;   /* its sources record other machines */
	bool is_embedded;    /* in another's program, whose limits are not ours to change */
	const struct notifier *notifier;
	struct live_save_listener listener; /* optional; session_save() needs it */
};

struct stream_stats {
	const char *buffer; /* its name, which lasts as long as the session */
	uint32_t cpu;
	uint64_t capacity;
	bool is_sized_as_top;
	const char *advice;
	uint64_t bytes; /* of its pages; known once the session has stopped */
	struct stream_counts counts;
};

/* All zeroes is empty; free(stats.streams.items) ends it. */
struct recording_stats {
	ARRAY(struct stream_stats) streams;
	struct stream_counts counts; /* of them all */
	struct sink_totals sink;
	bool has_latency;
	uint64_t worst_latency_us;
};

struct session;

/* @config is borrowed. */
must_check struct error *session_create(const struct session_config *config, struct session **out);
/* The number by which other machines' files refer to its own. */
uint64_t session_id(const struct session *session);
/* The sources fill it in as they are set up. */
const struct metadata *session_metadata(const struct session *session);
/* These take their argument, even if they fail. A source with the top buffer comes first. */
must_check struct error *session_add_source(struct session *session, struct source *source);
void session_set_sink(struct session *session, struct sink *sink);

/* Raises the process's limit on descriptors, unless embedded. No existing file is changed yet. */
must_check struct error *session_setup(struct session *session);
must_check struct error *session_start(struct session *session);
/* Soon after the start or, if armed, before; once the recording is sure to be wanted: it replaces
 * an older one. */
must_check struct error *session_publish(struct session *session);

/* Since the start; 0 before it. */
uint64_t session_elapsed(const struct session *session);

/*
 * Keeps the session going, before the start too, until one of @polls is ready or @deadline, by
 * clock_now_ns(), has come; it may return sooner. Call it in a loop, and stop the session if it
 * fails or session_has_failed().
 */
must_check struct error *session_wait(struct session *session, struct pollfd *polls, size_t count,
				      uint64_t deadline);
/* What the sources noticed during the last wait, until the next. With @is_last, all are asked. */
must_check struct error *session_take_triggers(struct session *session, bool is_last,
					       const struct triggers **triggers);
/* Nobody can use them any more, so events are no longer waited for. */
void session_ignore_triggers(struct session *session);
/* After TRIGGER_HALT. */
must_check struct error *session_resume(struct session *session);
/*
 * The first source's. For a sink that reads on demand, it stands still once the sources have
 * stopped.
 */
must_check struct error *session_read_clock(struct session *session, uint64_t *ns);
/* The first source's, whatever it counts. */
must_check struct error *session_relate_clock(struct session *session, clockid_t other,
					      struct clock_relation *out);
/* Has the sources complete their streams for a save that ends at @ts. */
must_check struct error *session_catch_up(struct session *session, uint64_t ts);
/* Brings the metadata up to date for a sink that reads on demand. */
void session_describe(struct session *session);
/* Stores the present as that time of the command's, if the clock can be read. */
void session_note_command_time(struct session *session, enum command_time which);
/* Stores the affinity that the command had in the end. */
void session_note_command_cpus(struct session *session, const struct cpu_set *cpus);
/*
 * Has all that is recorded so far saved as @path or, if that is NULL, in the sink's own file, while
 * recording goes on. Unless this fails, the listener hears by the end of session_stop().
 */
must_check struct error *session_save(struct session *session, const char *path,
				      uint64_t request_id);

/* A stream could not be read or stored. session_stop() tells why. */
bool session_has_failed(const struct session *session);
/* Only chosen processes are followed, and they have all ended. */
bool session_has_ended(const struct session *session);

/* Optional: only stops tracing, for a caller with something to do before the slow part. */
must_check struct error *session_halt(struct session *session);
/* Stops tracing and saves all that it can, whatever fails on the way. */
must_check struct error *session_stop(struct session *session);
/* At any time after the setup. Replaces the contents of @stats. */
must_check struct error *session_count(struct session *session, struct recording_stats *stats);
/* The lines, such as totals, that the sources left at the stop. */
struct buf *session_summary(struct session *session);

/*
 * Ends the sink and the sources, which restores the machine. A copy of the statistics stays good.
 */
must_check struct error *session_restore(struct session *session);
/* Does that if it is not done, and frees the session, which may be NULL. */
must_check struct error *session_close(struct session *session);
