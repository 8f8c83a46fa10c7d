/* SPDX-License-Identifier: MIT */
/*
 * Turns one thread's ring into a queue of events in the recorder's own memory. The application may
 * change any byte of the ring at any time, so each is read once, and nothing in it is trusted.
 */
#pragma once

#include "annotate/layout.h"
#include "session/source.h"
#include "sources/annotations/timebase.h"

/* A label, with its texts in the string table. */
struct meaning {
	uint32_t name, module, file;
	uint32_t line;
};

struct annotation {
	uint64_t ts;
	uint64_t value; /* of a counter, a span's token or id, or a count of losses */
	struct meaning meaning;
	pid_t tid;
	uint16_t cpu;
	uint8_t kind;  /* an enum unit_kind, or 0 if it was struck out */
	bool has_args; /* they are the next of its reader's */
};

/* What all the readers of a recording share. */
struct ring_reading {
	struct string_table *string_table;
	const struct notifier *notifier;
	uint32_t recording;
	uint64_t min_duration_ns; /* Python calls that are shorter are left out */
	struct pid_map *pid_map;
	struct task_names *task_names;
	struct timebase timebase;

	const struct notifier *unrecorded; /* for the Python that the hook cannot follow */
	bool has_met_python, has_met_call;
	uint32_t last_unrecorded; /* the text of the latest warning of that kind */
	bool has_told_of_displacement, has_told_of_damage, has_told_of_names, has_told_of_ids;
};

/* Fill in the first four. */
struct ring_reader {
	struct ring *ring;
	pid_t pid;
	pid_t inner_pid;     /* as it knows itself, which differs in another pid namespace */
	int64_t clock_shift; /* what its time namespace has added to its events' times */

	uint32_t tail, head;
	uint32_t lost_at_look, lost_counted;
	pid_t tid;  /* 0 until a thread has introduced itself to this recording */
	pid_t tgid; /* as events have it */
	char thread_name[COMM_SIZE];
	bool is_thread_new; /* it has had no event yet */
	uint64_t last_ts;
	uint16_t last_cpu;
	bool has_begun_async;
	int64_t async_count; /* the same as the next, for spans that any thread may end */
	int64_t open_count;  /* the thread's calls and spans that have begun, less those that have
				ended */
	ARRAY(struct meaning) meanings;

	ARRAY(struct annotation) queue;
	size_t first;	   /* of the queue: those before it have been taken */
	size_t open_call;  /* one more than the place of the innermost call that may prove short */
	struct buf args;   /* of the queue's spans, each with a NUL; see span-args.h */
	size_t first_args; /* the bytes before it have been taken */
};

/* For a ring that another recording may have written to. */
void ring_reader_skip_old(struct ring_reader *reader);
/* Notes how far the thread has got. */
void ring_reader_look(struct ring_reader *reader);
/* Queues what that look found. It stops early if the queue gets long. */
must_check struct error *ring_reader_fill(struct ring_reader *reader, struct ring_reading *reading);
/* For a process that was found at @ts to have ended. Queues an event if calls were left open. */
must_check struct error *ring_reader_end(struct ring_reader *reader, struct ring_reading *reading,
					 uint64_t ts, bool has_async_spans);
void ring_reader_release(struct ring_reader *reader);

static inline bool ring_reader_has_more(const struct ring_reader *reader)
{
	return reader->tail != reader->head;
}

/* The oldest that is queued, or NULL. */
static inline const struct annotation *ring_reader_next(const struct ring_reader *reader)
{
	return reader->first < reader->queue.count ? &reader->queue.items[reader->first] : NULL;
}
