/* The name of every task that a recording may mention, and the process it belongs to. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/buf.h"
#include "base/map.h"
#include "kernel/process.h"

struct known_task {
	pid_t pid;
	pid_t creator;	   /* for a thread, an older thread of its process; else 0 */
	uint64_t named_at; /* news arrives CPU by CPU, so out of order */
	bool is_hearsay;   /* only task_table_hear() has named it */
	bool had_ended;	   /* at the last pruning */
	char name[TASK_NAME_SIZE];
};

/* All zeroes is empty. */
struct task_table {
	struct map by_pid;
	ARRAY(struct known_task *) tasks;
	struct arena arena;
	bool names_changed;
	size_t pruned_count; /* of the tasks that the last pruning found alive */
};

void task_table_release(struct task_table *table);

/* The latest name wins. @name need not end in NUL. */
must_check struct error *task_table_name(struct task_table *table, pid_t pid, uint64_t ts,
					 const char *name, size_t len);
/* @pid is a new thread of @creator's process, or with 0 a new process. */
must_check struct error *task_table_born(struct task_table *table, pid_t pid, pid_t creator);
/* Names a task only if task_table_name() has not. */
must_check struct error *task_table_hear(struct task_table *table, pid_t pid, const char *name,
					 size_t len);
/* The same for each line of the kernel's saved_cmdlines, which it overwrites. */
must_check struct error *task_table_fill_gaps(struct task_table *table, struct buf *cmdlines);

/* Forgets the tasks that had ended at the last call too. Does nothing while the table is steady. */
must_check struct error *task_table_prune(struct task_table *table, bool (*has_ended)(pid_t tid));

/* Whether @pid is one of @roots, or a thread of one. */
bool task_table_is_within(const struct task_table *table, pid_t pid, const struct pid_list *roots);
/* Appends the lines "PID NAME" of a trace.dat. */
void task_table_print(const struct task_table *table, struct buf *out);
