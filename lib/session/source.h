/* SPDX-License-Identifier: MIT */
/*
 * A source of events. Every source speaks ring-buffer pages, one stream for each CPU of each of
 * its buffers. The session calls its operations from one thread, in the order they are listed;
 * only streams and collect_slowly() are used from other threads.
 */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "base/notice.h"
#include "format/metadata.h"
#include "kernel/pid-map.h"
#include "kernel/trace-clock.h"
#include "session/gaps.h"
#include "session/soft/clock.h"
#include "session/soft/string-table.h"
#include "session/task-names.h"

struct stream;

struct stream_counts {
	uint64_t events; /* handed over so far */
	uint64_t lost;
	uint64_t unread;
	uint64_t missing;	 /* of the lost, those that no larger buffer would have saved */
	unsigned int gap_causes; /* a GAP_BIT() for each */
};

/* A loss of unknown size counts as one event, so that 0 always means none. */
static inline uint64_t counts_least_lost(const struct stream_counts *counts)
{
	return counts->lost ? counts->lost : !!(counts->gap_causes & UNCOUNTED_GAPS);
}

/* One thread at a time reads a stream. No operation blocks, and an empty buffer is no error. */
struct stream_ops {
	/*
	 * Reads whole pages into @pages, at most @size bytes; *@got is 0 when there are no more.
	 * Only with @flush does it also take the page that is still being filled. After a
	 * failure, *@got counts the pages that came before it, which cannot be read again.
	 */
	struct error *(*read)(struct stream *stream, void *pages, size_t size, bool flush,
			      size_t *got);
	/*
	 * Optional. Moves full pages into the empty pipe @pipe_fd, without a copy. Fails with
	 * ERR_UNSUPPORTED where the kernel cannot, and read() then serves.
	 */
	struct error *(*splice)(struct stream *stream, int pipe_fd, size_t size, size_t *got);
	/* May be called while another thread reads. */
	struct error *(*count)(struct stream *stream, struct stream_counts *out);
	/*
	 * With splice(), which cannot look at its events. After the last read, a sink that used it
	 * shows review() all the pages that it has stored, and then calls end_review(). A shortfall
	 * is a loss, whose mark one more read() gives.
	 */
	struct error *(*review)(struct stream *stream, const void *pages, size_t size);
	void (*end_review)(struct stream *stream);
	/*
	 * Optional. Which of TIMED_GAPS may have held at some time from @from to @to. Their marks
	 * cannot tell, since each is on the next event, however much later that comes.
	 */
	unsigned int (*gaps_within)(struct stream *stream, uint64_t from, uint64_t to);
};

struct stream {
	const struct stream_ops *ops;
	uint32_t buffer; /* its place in the metadata's list */
	uint32_t cpu;
	uint32_t page_size;
	uint64_t capacity; /* bytes that it holds before it loses events */
	int poll_fd;	   /* readable when it is filling up, or -1; it is also read on a timer */
	bool is_sized_as_top; /* it has no instance to name, so the top buffer's size is its own */
	const char *advice;   /* for its losses, if that is not a larger buffer */
};

enum trigger_kind {
	TRIGGER_REQUEST, /* from a user, not from a source */
	TRIGGER_EVENT,
	TRIGGER_HALT, /* something else switched the source off; start() has it go on */
	TRIGGER_FULL, /* a buffer that keeps its oldest events has no more room */
	TRIGGER_END,  /* the source has stopped for good, as it was asked to */
};

/* Something that a source was asked to watch for. */
struct trigger {
	enum trigger_kind kind;
	const char *what; /* in words; lasts as long as the source */
	uint64_t ts;	  /* only of an event, like the next two */
	uint32_t cpu;
	pid_t pid;
	uint64_t not_before; /* of a state: when it was last not so, by clock_now_ns() */
};

struct triggers {
	ARRAY(struct trigger) list;
};

/* Any but an event is a state, which counts once however often it is seen. */
static inline must_check struct error *triggers_add(struct triggers *triggers,
						    struct trigger trigger)
{
	if (trigger.kind != TRIGGER_EVENT)
		array_for_each(other, &triggers->list)
			if (other->kind == trigger.kind)
				return NULL;
	return array_append(&triggers->list, trigger);
}

enum keeping {
	KEEP_FLOWING, /* the buffers are read as they fill */
	KEEP_NEWEST,  /* they are read only at a trigger */
	KEEP_OLDEST,  /* they are read at the end, and one that fills gives TRIGGER_FULL */
};

/* What the sources other than ftrace have in common with it, and with each other. */
struct shared_request {
	struct shared_clock clock; /* its name is NULL if ftrace is alone */
	enum keeping keeping;
	uint64_t buffer_size;	   /* for each CPU; or 0 */
	struct pid_list processes; /* those that were named */
	bool only_workload;
	bool follows_children;
	bool stores_date;
};

/*
 * A start that the kernel decides is learnt of late. So the other sources run meanwhile, hand
 * nothing over while this is shut, and forget what is older than the last look that found it so.
 */
struct start_gate {
	atomic_bool is_shut;
	_Atomic uint64_t last_seen_shut; /* by the shared clock */
};

/* What a source is told in setup. All of it outlives the source's last operation but destroy(). */
struct source_context {
	struct metadata *metadata;
	const struct notifier *notifier;
	pid_t workload;	 /* the command, forked but held before exec; 0 if there is none */
	bool is_watched; /* what events need must be known by the next checkpoint, not the end */
	const struct shared_request *shared;
	struct string_table *string_table;
	struct task_names *task_names;
	struct buf *summary; /* finish() may append whole lines, which the user is shown at exit */
	struct start_gate *gate;
	/* A task's id passes through this on its way into an event or the task names. */
	struct pid_map *pid_map;
};

struct source;

struct source_ops {
	/*
	 * All the slow work, with tracing off: checks the request, changes the kernel's settings,
	 * adds buffers, formats and options to the metadata, and fills in its streams.
	 */
	struct error *(*setup)(struct source *source, const struct source_context *context);
	/* Optional. The recorder's own threads now exist, and should not be recorded. */
	struct error *(*exclude_threads)(struct source *source, const pid_t *tids, size_t count);
	/* As close to one write as can be. */
	struct error *(*start)(struct source *source);
	/*
	 * Optional. Just after the start, reads what is slow to read into the kallsyms and
	 * printk_formats of @late, which the session then appends to the metadata's. So that it
	 * delays no stop, it runs on a thread of its own, beside checkpoint() and stop(); it has
	 * returned before finish(). A failure costs no data. If the sink is watched, it is called
	 * before the start instead.
	 */
	struct error *(*collect_slowly)(struct source *source, struct metadata *late);
	/*
	 * Optional. At least twice a second, brings the metadata that grows (task names, options)
	 * up to date, for a file that a kill may leave. Sets *@changed if it did change any.
	 * A failure is only a warning.
	 */
	struct error *(*checkpoint)(struct source *source, bool *changed);
	/*
	 * Optional. In the place of checkpoint(), every few seconds, while no events are being
	 * read: the least that it must do to keep up. This may go on for weeks.
	 */
	struct error *(*idle_tick)(struct source *source);
	/*
	 * Optional. A save that ends at @ts, by the shared clock, is about to read the streams.
	 * Puts into them what it has yet to fetch, and what it would else store only at the stop.
	 * With no shared clock, @ts means nothing.
	 */
	struct error *(*catch_up)(struct source *source, uint64_t ts);
	/* Optional. When one of its trigger_fds @is_readable, and once every trigger_period_ns. */
	struct error *(*poll_triggers)(struct source *source, bool is_readable,
				       struct triggers *triggers);
	/* Optional. The time that an event would get now. Fails unless that is in nanoseconds. */
	struct error *(*read_clock)(struct source *source, uint64_t *ns);
	/* Optional. The same in any unit, beside the time by an @other clock. */
	struct error *(*relate_clock)(struct source *source, clockid_t other,
				      struct clock_relation *out);
	/* Optional, and asked only of the first. Whether all that it was to follow has ended. */
	bool (*has_ended)(struct source *source);
	/* No event is recorded once this returns. The streams are then drained. */
	struct error *(*stop)(struct source *source);
	/*
	 * Optional. Before a save takes the metadata, even after the stop, and at the end: stores
	 * the names of the user addresses in the events so far. A failure is only a warning.
	 */
	struct error *(*name_addresses)(struct source *source);
	/* Optional. After the last drain, completes the metadata. */
	struct error *(*finish)(struct source *source);
	/* Closes the streams, restores the machine and frees the source; at any stage. */
	struct error *(*destroy)(struct source *source);
};

/* Whether a source's events have the kernel ids of tasks, which all others must then use too. */
enum kernel_ids {
	KERNEL_IDS_UNUSED,
	KERNEL_IDS_WANTED, /* it also works without a pid map */
	KERNEL_IDS_NEEDED,
};

/* Each kind of source embeds one. */
struct source {
	const struct source_ops *ops;
	enum kernel_ids kernel_ids;
	ARRAY(struct stream *) streams;
	ARRAY(int) trigger_fds;
	uint64_t trigger_period_ns; /* or 0 */
	uint64_t missed; /* events that were lost before they reached any stream; known at the stop
			  */
	pid_t tid;	 /* a thread that works for it, to be left out of the trace; or 0 */
	pid_t other_tids[2];
};
