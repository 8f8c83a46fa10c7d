/* SPDX-License-Identifier: MIT */
/* Which tasks the reader of a summary cares about, and how much. */
#pragma once

#include "output/summary/section.h"

/* A real-time task's deadlines are about so many times shorter than a normal task's. */
#define REAL_TIME_FACTOR 100

/* The weight, for sorting, of @time that @task has spent. */
double time_importance(const struct task_snapshot *task, uint64_t time);
/* The same for a wait at @priority. Only a real-time task's is above @length. */
double wait_importance(const struct task_snapshot *task, int priority, uint64_t length);

bool is_recorders_thread(const struct file_state *file, const struct task_snapshot *task);

/* Whether --task, which was given, names the task that has @pid now, or its process. */
bool pid_matches(const struct summary *summary, const struct file_state *file, int32_t pid);
bool task_matches(const struct summary *summary, const struct file_state *file,
		  const struct task *task);

static inline bool is_wanted_task(const struct section *section, const struct task *task)
{
	return likely(!section->summary->options.task) ||
	       task_matches(section->summary, section->file, task);
}

static inline bool is_wanted_pid(const struct section *section, int32_t pid)
{
	return likely(!section->summary->options.task) ||
	       pid_matches(section->summary, section->file, pid);
}
