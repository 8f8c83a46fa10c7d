/* SPDX-License-Identifier: MIT */
/*
 * The name of every task that a recording may mention, and the process it belongs to. A pid that is
 * reused has a chain of tasks, and a time tells which of them is meant. Times are the trace's.
 */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/buf.h"
#include "base/map.h"
#include "kernel/process.h"

/* As a time: the task that has the pid at present. */
#define TASK_NOW UINT64_MAX
/* Of all pids together. Past this, a new task takes the place of the one that had its pid. */
#define MOST_EARLIER_TASKS 1000000

/* Where a name came from. It gives way only to a name of the same origin or a later one. */
enum name_origin {
	NAME_NONE,
	NAME_FROM_SOURCE, /* a source other than ftrace looked it up, perhaps long ago */
	NAME_HEARD,	  /* the kernel had it at some time, as in saved_cmdlines */
	NAME_WATCHED,	  /* every change to it is seen */
	NAME_CHOSEN,	  /* an annotated thread named itself */
};

/* Recorded events refer to a pid at these two times, and perhaps between them. */
struct pid_mention {
	pid_t pid;
	uint64_t first, last;
};

struct known_task {
	pid_t pid;
	pid_t tgid;	  /* 0 if it is not known, or follows from the creator's */
	pid_t creator;	  /* for a thread, an older thread of its process; else 0 */
	pid_t parent;	  /* the task that started it, if that was seen; else 0 */
	uint8_t origin;	  /* an enum name_origin */
	bool is_needed;	  /* a recorded event refers to it */
	bool is_followed; /* it is a task of -F or -P, or was found to descend from one */
	bool has_changed; /* it is in the table's list of changes */
	bool had_ended;	  /* at the last pruning */
	bool is_printed;  /* as an earlier task */
	uint64_t first_needed, last_needed;
	uint64_t named_at;	    /* news arrives CPU by CPU, so out of order */
	uint64_t born_at;	    /* or 0 */
	uint64_t until;		    /* when its pid went to another, if it has */
	struct known_task *earlier; /* that had its pid */
	char name[COMM_SIZE];
	char former_name[COMM_SIZE]; /* in case this one turns out to be a newer task's */
};

/* What a source other than ftrace knows of the task of one of its events. */
struct task_sighting {
	pid_t pid;
	pid_t tgid; /* or 0 */
	uint64_t ts;
	const char *name;		  /* of up to COMM_SIZE bytes */
	pid_t (*find_process)(pid_t pid); /* optional; asked once, if the tgid is not known */
};

/* What a file says of tasks. Each is a text of lines. */
struct task_lists {
	struct buf names;     /* "PID NAME" */
	struct buf processes; /* for ID_TASK_PROCESSES */
	struct buf earlier;   /* for ID_EARLIER_TASKS */
	bool omits_leaders;   /* from the processes, which then has only threads and reused pids */
};

void task_lists_release(struct task_lists *lists);
#define auto_task_lists __attribute__((cleanup(task_lists_release)))

/* Which tasks are printed. */
enum task_choice {
	TASKS_NEEDED,
	TASKS_FOLLOWED, /* and the needed ones */
	TASKS_ALL,
};

/* All zeroes is empty. */
struct task_table {
	struct map by_pid;
	ARRAY(struct known_task *) tasks;
	ARRAY(struct known_task *) changes; /* since the last printing */
	struct arena arena;
	size_t earlier_count;
	size_t pruned_count; /* of the tasks that the last pruning left */
	bool is_list_stale;  /* only task_table_print() can bring an earlier list up to date */
};

void task_table_release(struct task_table *table);

/* With NAME_WATCHED; the latest by @ts wins. @name need not end in NUL, here and below. */
must_check struct error *task_table_name(struct task_table *table, pid_t pid, uint64_t ts,
					 const char *name, size_t len);
/* With NAME_HEARD; the last call wins. */
must_check struct error *task_table_offer_name(struct task_table *table, pid_t pid, uint64_t ts,
					       const char *name, size_t len);
/* Offers each line of the kernel's saved_cmdlines, which it overwrites. */
must_check struct error *task_table_fill_gaps(struct task_table *table, struct buf *cmdlines);
/* The task is needed. @origin is NAME_FROM_SOURCE or NAME_CHOSEN. */
must_check struct error *task_table_sight(struct task_table *table, enum name_origin origin,
					  const struct task_sighting *sighting);
/* A new task got @pid at @ts. Call it before that task is named or placed. */
must_check struct error *task_table_renew(struct task_table *table, pid_t pid, uint64_t ts);
/* @parent started @pid, as a thread of its own process or as a new process. */
must_check struct error *task_table_born(struct task_table *table, pid_t pid, pid_t parent,
					 bool is_thread);
/* For a task that was found in /proc. */
must_check struct error *task_table_place(struct task_table *table, pid_t pid, pid_t tgid);
must_check struct error *task_table_need(struct task_table *table, struct pid_mention mention);
must_check struct error *task_table_follow(struct task_table *table, pid_t pid);

/* Forgets the tasks that had ended at the last call too. Does nothing until over @slack tasks have
 * been added since then. */
must_check struct error *task_table_prune(struct task_table *table, size_t slack,
					  bool (*has_ended)(pid_t tid));

/* Whether @pid is one of @roots, or a thread of one. */
bool task_table_is_within(const struct task_table *table, pid_t pid, const struct pid_list *roots);

/* The names and processes are those of the last chosen task of each pid. */
void task_table_print(struct task_table *table, enum task_choice choice, struct task_lists *out);
/* The same, for the tasks that have changed since either of the two was last called. */
void task_table_print_changes(struct task_table *table, enum task_choice choice,
			      struct task_lists *out);
