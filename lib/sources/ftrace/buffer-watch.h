/* SPDX-License-Identifier: MIT */
/*
 * Notices what others do to a buffer that is being recorded: switching it off, emptying it, or
 * disabling or filtering its events. The kernel counts none of this. inotify tells of writes to its
 * files at once, and polling finds what triggers do.
 *
 * The session's thread looks when inotify wakes it, and on a timer. A reader looks before it hands
 * pages over, so no event passes before the gap that precedes it is known.
 */
#pragma once

#include "base/clock.h"

#include "kernel/events.h"
#include "session/gaps.h"

#define BUFFER_WATCH_PERIOD (100 * NSEC_PER_MSEC)

/* Events are missing on every CPU at some time from @from to @to, by the buffer's clock. */
struct gap {
	uint64_t from, to;
	enum gap_cause cause;
	bool may_be_end; /* if no event follows, the recording has ended as it was asked to */
	uint64_t until;	 /* its cause was over by then; UINT64_MAX if it may not be */
};

struct buffer_watch_config {
	const struct instance *instance;
	const struct event_list *events;
	const bool *enabled; /* for each of them */
	bool traces_functions;
	bool has_kprobes;
	bool expects_disabling; /* the recording's own triggers enable or disable events */
	bool expects_trigger;	/* the recording has asked the kernel to switch tracing off */
	bool expects_writer;	/* it waits for a program to do that */
	bool is_polled;		/* every BUFFER_WATCH_PERIOD */
};

struct buffer_watch;

must_check struct error *buffer_watch_create(const struct buffer_watch_config *config,
					     struct buffer_watch **out);
void buffer_watch_free(struct buffer_watch *watch);
/* Readable when a look is due; or -1. */
int buffer_watch_fd(const struct buffer_watch *watch);

/* Just after the recording's start. Looks do nothing before it, or after the stop. */
void buffer_watch_start(struct buffer_watch *watch, bool is_on);
/* Just before the recorder switches tracing off. */
void buffer_watch_stop(struct buffer_watch *watch);
/* From any thread; it is quick, and never waits for the kernel. */
void buffer_watch_look(struct buffer_watch *watch);
/* From the session's: it also reads set_event, if a write calls for that or if it @is_thorough. */
void buffer_watch_dispatch(struct buffer_watch *watch, bool is_thorough);
/*
 * From the session's, before a save. It reads a file for each event, so it is not done on a timer.
 */
void buffer_watch_look_for_triggers(struct buffer_watch *watch);

/* From now on, the pid filter is known to lack a task that should be recorded. */
void buffer_watch_note_dropped_task(struct buffer_watch *watch);

/* Gaps are numbered from 0. Only the latest are kept: an older number gives the oldest of those. */
uint64_t buffer_watch_gap_count(const struct buffer_watch *watch);
struct gap buffer_watch_gap(struct buffer_watch *watch, uint64_t number);
/* A GAP_BIT() for the cause of each gap that may overlap the time from @from to @to. */
unsigned int buffer_watch_gaps_within(struct buffer_watch *watch, uint64_t from, uint64_t to);
/* How often the buffer of @cpu has been emptied through its files. */
uint64_t buffer_watch_times_emptied(struct buffer_watch *watch, uint32_t cpu);
/* How often its file "snapshot" has been written to, which may have swapped it for the spare. */
uint64_t buffer_watch_times_swapped(struct buffer_watch *watch, uint32_t cpu);
