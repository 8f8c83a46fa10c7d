/* SPDX-License-Identifier: MIT */
/*
 * Tasks as Perfetto's threads and processes. The importer takes all events of a pid for one
 * thread's until it is told that the thread has ended, so it is told that whenever a pid is reused.
 */
#pragma once

#include "output/export/perfetto/tracks.h"

/* One life of a pid. It lasts as long as the tracks. */
struct track_task {
	int32_t pid;
	bool has_events;	       /* or one of its threads has */
	char last_name[COMM_SIZE + 1]; /* at its exit, if that was recorded */
	uint64_t exited_at;	       /* or 0 */
	uint64_t since;		       /* when the task before it ended, or 0 */
	uint64_t ended_at;	       /* as Perfetto was told, or 0 */
	uint64_t thread_track, process_track;
	struct track_task *process; /* its main thread; NULL while that is not known */
	struct track_task *first_thread, *next_thread; /* the others of a process */
	struct track_task *older;
};

/* The task that has @pid has an event. *@out is NULL for the idle task. */
must_check struct error *track_task_note(struct tracks *tracks, int32_t pid,
					 struct track_task **out);
/* Fixes @task's process. If the trace has not told it by now, the task is a process of its own. */
must_check struct error *track_task_settle(struct tracks *tracks, struct track_task *task);
/* A time at which @task has its pid, or 0 if no other task has had it so far. */
uint64_t track_task_time(const struct track_task *task);

static inline bool track_task_has_ended(const struct track_task *task)
{
	return task && task->ended_at;
}

/* For a switch away from a task that has exited. */
must_check struct error *threads_note_exit(struct tracks *tracks, const struct scan_event *event);
/* Whether the task that has @pid has been seen to exit. */
bool threads_have_exit(const struct tracks *tracks, int32_t pid);
/*
 * A new task gets @pid at @ts, so the one that had it ends, with its threads. @reuse describes the
 * old one if the file lists it, and is NULL otherwise. Sets *@has_ended_any if there was one.
 */
must_check struct error *threads_note_birth(struct tracks *tracks, int32_t pid, uint64_t ts,
					    const struct pid_reuse *reuse, bool *has_ended_any);
/* Names every task that has not ended. @ts is that of the last event. */
must_check struct error *threads_finish(struct tracks *tracks, uint64_t ts);
