/* SPDX-License-Identifier: MIT */
/* The longest waits for a CPU, one for each task, and what ran instead. */
#pragma once

#include "output/summary/section.h"

#define MOST_COMPETITORS 4
#define MOST_SCENE_CPUS 8

/* One task's turn on a CPU. */
struct task_run {
	uint64_t from, to;
	struct task_snapshot task;
};

struct competitor {
	struct task_snapshot task;
	uint64_t time;
};

/* What one CPU ran around a wait, newest first. */
struct scene_row {
	uint32_t cpu;
	ARRAY(struct task_run) runs;
};

struct worst_case {
	struct task_snapshot task;
	struct cpu_wait wait;
	struct task_snapshot waker;
	const struct cpu_state *cpu; /* where it ran at last */
	uint64_t start, end;
	double weight; /* see importance.h */
	bool is_after_preemption;
	bool lacks_other_tasks; /* the recording followed only some */
	bool is_unfinished;	/* the trace ended first */
	uint64_t interrupt_time;

	bool is_explained;
	struct competitor
		competitors[MOST_COMPETITORS]; /* longest first; the idle task may be one */
	size_t competitor_count;
	uint64_t other_competitors, other_time;
	uint64_t unknown_time;

	/* If pictures are wanted. */
	struct time_window scene_window;
	struct scene_row scene[MOST_SCENE_CPUS];
	size_t scene_count;
};

static always_inline bool follows_preemption(const struct interval *wait)
{
	return wait->task->leave_reason == LEFT_PREEMPTED && wait->task->left.coverage;
}

/* In every table, a wait counts from its preemption, or from when its wake-up queued the task. */
static always_inline uint64_t wait_start(const struct interval *wait)
{
	return !wait->queued || unlikely(follows_preemption(wait)) ? wait->start : wait->queued;
}
