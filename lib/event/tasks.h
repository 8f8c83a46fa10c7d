/* SPDX-License-Identifier: MIT */
/*
 * The name and the process of the task that has each pid. Where a file says that a pid was reused,
 * these are as of one moment, which a scan moves along. All zeroes knows no task.
 */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/buf.h"
#include "base/map.h"

/* The kernel's TASK_COMM_LEN, which includes the NUL. A file may hold longer names. */
#define COMM_SIZE 16
#define TASK_NAME_MAX 255
/* So many bytes can be copied from any name's text, whatever its length. */
#define TASK_NAME_PADDED 16

/* Never moves or changes. */
struct task_name {
	const char *text; /* NUL-terminated */
	uint32_t len;
	bool is_listed; /* it is from the file's list, and was not learnt from an event */
};

extern const struct task_name idle_task_name, unknown_task_name;

static inline const char *task_name_or_empty(const struct task_name *name)
{
	return name == &unknown_task_name ? "" : name->text;
}

/* A pid goes to a new task. */
struct pid_reuse {
	uint64_t ts; /* as the file stores times */
	int32_t pid;
	/* Of the old task once the reuse has been passed, and of the new one before that. */
	int32_t tgid;
	const struct task_name *name;
};

struct tasks {
	struct map by_pid;
	struct map processes;		/* by pid; each value is a tgid plus one, not a pointer */
	bool lists_processes;		/* the file's list of them has been read */
	ARRAY(struct pid_reuse) reuses; /* by time */
	size_t reuses_passed;
	struct arena names;
};

/* Adds the lines of `saved_cmdlines`, overwriting @text as it goes. */
must_check struct error *tasks_parse(struct tasks *tasks, struct buf *text);
/* The same, but a line replaces the name that its task has. */
must_check struct error *tasks_update(struct tasks *tasks, struct buf *text);
/* Adds the lines of option ID_TASK_PROCESSES, overwriting @text. */
must_check struct error *tasks_parse_processes(struct tasks *tasks, struct buf *text);
/* The same for ID_EARLIER_TASKS. Call it once, after those above; all its reuses have passed. */
must_check struct error *tasks_parse_earlier(struct tasks *tasks, struct buf *text);
/* Appends a line of ID_EARLIER_TASKS. @name is empty, and @tgid 0, if it is not known. */
void tasks_print_earlier(struct buf *out, int32_t pid, uint64_t until, int32_t tgid,
			 const char *name);
void tasks_release(struct tasks *tasks);

must_check struct error *tasks_set(struct tasks *tasks, int32_t pid, const char *name, size_t len);
must_check struct error *tasks_set_process(struct tasks *tasks, int32_t pid, int32_t tgid);

/* Goes back to before the first reuse. */
must_check struct error *tasks_rewind(struct tasks *tasks);
/* Gives the pid of tasks_next_reuse() to its new task. */
must_check struct error *tasks_pass_reuse(struct tasks *tasks);

/* NULL if all have been passed. */
static inline const struct pid_reuse *tasks_next_reuse(const struct tasks *tasks)
{
	return tasks->reuses_passed < tasks->reuses.count
		       ? &tasks->reuses.items[tasks->reuses_passed]
		       : NULL;
}

/* 0 if it is not known. */
static inline int32_t tasks_process(const struct tasks *tasks, int32_t pid)
{
	uintptr_t value = (uintptr_t)map_get(&tasks->processes, (uint32_t)pid);

	return value ? (int32_t)(value - 1) : 0;
}

/* "<idle>" for pid 0, and "<...>" for one that is not known. */
static inline const struct task_name *tasks_name(const struct tasks *tasks, int32_t pid)
{
	if (!pid)
		return &idle_task_name;

	const struct task_name *name = map_get(&tasks->by_pid, (uint32_t)pid);

	return name ? name : &unknown_task_name;
}

static inline bool tasks_know(const struct tasks *tasks, int32_t pid)
{
	return tasks_name(tasks, pid) != &unknown_task_name;
}
