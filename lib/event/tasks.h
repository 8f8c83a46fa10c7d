/* SPDX-License-Identifier: MIT */
/* The names of tasks, by pid. All zeroes knows none. */
#pragma once

#include "base/arena.h"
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
	size_t len;
};

extern const struct task_name idle_task_name, unknown_task_name;

struct tasks {
	struct map by_pid;
	struct map processes; /* by pid; each value is a tgid, not a pointer */
	struct arena names;
};

/* Adds the lines of `saved_cmdlines`, overwriting @text as it goes. */
must_check struct error *tasks_parse(struct tasks *tasks, struct buf *text);
/* The same, but a line replaces the name that its task has. */
must_check struct error *tasks_update(struct tasks *tasks, struct buf *text);
void tasks_release(struct tasks *tasks);

must_check struct error *tasks_set(struct tasks *tasks, int32_t pid, const char *name, size_t len);

must_check struct error *tasks_set_process(struct tasks *tasks, int32_t pid, int32_t tgid);

/* The process of the task that has @pid now, or 0 if that is not known. */
static inline int32_t tasks_process(const struct tasks *tasks, int32_t pid)
{
	return (int32_t)(uintptr_t)map_get(&tasks->processes, (uint32_t)pid);
}

static inline bool tasks_know(const struct tasks *tasks, int32_t pid)
{
	return !pid || map_get(&tasks->by_pid, (uint32_t)pid);
}

/* "<idle>" for pid 0, and "<...>" for one that is not known. */
static inline const struct task_name *tasks_name(const struct tasks *tasks, int32_t pid)
{
	if (!pid)
		return &idle_task_name;

	const struct task_name *name = map_get(&tasks->by_pid, (uint32_t)pid);

	return name ? name : &unknown_task_name;
}
