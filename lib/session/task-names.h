/* SPDX-License-Identifier: MIT */
/*
 * The task names of a session. The sources tell it what tasks are called and which of them their
 * events refer to, and the session copies those names into the metadata.
 *
 * A finished file gets only the names that its events need. A running one must also name the
 * tasks of the events that come after its last checkpoint, so it has those of all tasks that the
 * recording follows.
 */
#pragma once

#include <pthread.h>

#include "format/metadata.h"
#include "session/task-table.h"

enum names_moment {
	NAMES_AT_CHECKPOINT,
	NAMES_FOR_COPY,	  /* of a recording that goes on, so the list must be whole */
	NAMES_FOR_FINISH, /* all the events for the file have been read */
};

struct task_names {
	pthread_mutex_t lock; /* of the table */
	struct task_table table;

	/* Not the table's lock, so that a reader thread never waits while the table is printed. */
	pthread_mutex_t needs_lock;
	ARRAY(struct pid_mention) needs;

	/* These are for the session's thread alone. */
	bool follows_all;	/* any task may have events */
	bool has_unseen_events; /* some were stored without a look at their tasks */
	enum task_choice published;
	bool is_abridged; /* the lists are in the form that a checkpoint stores */
};

#define EMPTY_TASK_NAMES                                         \
	((struct task_names){ .lock = PTHREAD_MUTEX_INITIALIZER, \
			      .needs_lock = PTHREAD_MUTEX_INITIALIZER })

void task_names_release(struct task_names *names);

/* Any thread may call these four. Events refer to these tasks. */
must_check struct error *task_names_need(struct task_names *names,
					 const struct pid_mention *mentions, size_t count);
/* Events refer to this task. Its name counts unless ftrace knows the task. */
must_check struct error *task_names_add(struct task_names *names, struct task_sighting task);
/* The same, but its name counts whatever the kernel calls the task. */
must_check struct error *task_names_choose(struct task_names *names, struct task_sighting task);
/* A new task got @pid at @ts. */
must_check struct error *task_names_renew(struct task_names *names, pid_t pid, uint64_t ts);

/* Whether a task that events have referred to since the last publishing has no certain name. */
bool task_names_lack_any(struct task_names *names);
/* Sets *@changed if it changed @metadata. At a checkpoint, the cost follows what has changed. */
must_check struct error *task_names_publish(struct task_names *names, enum names_moment moment,
					    struct metadata *metadata, bool *changed);
