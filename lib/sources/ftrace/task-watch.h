/* SPDX-License-Identifier: MIT */
/*
 * Follows the birth and renaming of tasks in a side instance, since the kernel's saved_cmdlines
 * is machine-wide and may hold only 128 names.
 */
#pragma once

#include <stdatomic.h>

#include "event/event-format.h"
#include "kernel/cpu-buffer.h"
#include "session/task-names.h"
#include "sources/ftrace/dropped-tasks.h"
#include "sources/ftrace/pid-fields.h"

struct task_event {
	struct event_format format;
	const struct event_field *type, *current, *pid, *name, *clone_flags;
};

/* sched_switch, which names two tasks. */
struct switch_event {
	struct event_format format;
	const struct event_field *pids[2], *names[2];
	bool is_wanted;
};

/* A birth or a renaming. */
struct task_news {
	uint64_t ts;
	uint32_t order; /* of reading, for a clock too coarse to tell */
	pid_t pid, current;
	bool is_birth, is_thread;
	char name[COMM_SIZE];
};

struct task_watch {
	struct instance instance;
	struct trace_abi abi;
	struct arena arena;
	struct task_event birth, rename;
	struct switch_event handover;
	struct pid_fields pid_fields;
	bool sees_all; /* it follows every task, and /proc showed them all at the start */

	struct task_names *names; /* its lock also guards all that follows */
	struct cpu_buffers buffers;
	ARRAY(struct task_news) news; /* being put in order */
	atomic_bool has_gaps;	      /* the side instance lost events */
	uint64_t next_pruning;
	struct dropped_tasks dropped;
};

#define TASK_WATCH_CLOSED ((struct task_watch){ .instance = INSTANCE_CLOSED })

/*
 * Starts at once, and then reads /proc. @clock is the recording's. If it @is_filtered, it watches
 * just the @followed tasks and their descendants.
 */
must_check struct error *task_watch_open(struct task_watch *watch, struct tracing *tracing,
					 struct trace_abi abi, const char *clock,
					 struct task_names *names, struct followed_tasks followed,
					 bool is_filtered);
void task_watch_close(struct task_watch *watch);

/* Brings the table up to date. The caller holds the lock. */
must_check struct error *task_watch_catch_up(struct task_watch *watch);
/* For a process that it does not watch, and whose threads have changed. */
must_check struct error *task_watch_learn_process(struct task_watch *watch, pid_t pid);
/* The names of these tasks and their descendants are stored before their events need them. */
must_check struct error *task_watch_follow(struct task_watch *watch, const struct pid_list *pids);
/* From any thread: notes the tasks that recorded @pages refer to, and the names that they give. */
must_check struct error *task_watch_scan(struct task_watch *watch, const void *pages, size_t size,
					 uint32_t page_size);
/* Takes the names of the tasks that it does not watch from the kernel's saved_cmdlines. */
must_check struct error *task_watch_read_saved(struct task_watch *watch);
/*
 * Brings the table up to date. saved_cmdlines is long, so it is read only if a task lacks a name,
 * or may do so because the recording @has_unseen_events, whose tasks are not known yet.
 */
must_check struct error *task_watch_update(struct task_watch *watch, bool has_unseen_events);
/* Keeps up with the side instance alone, and forgets the tasks that ended before the window, if
 * there is one. */
must_check struct error *task_watch_idle_tick(struct task_watch *watch, uint64_t window_ns);
/*
 * Sets *@pid to a followed task that the kernel has dropped from its filters, or to 0. Only the
 * first is told of. One may take two calls to show.
 */
must_check struct error *task_watch_find_dropped(struct task_watch *watch, pid_t *pid);
/* task_watch_update() for the last time. */
must_check struct error *task_watch_finish(struct task_watch *watch);
