/* SPDX-License-Identifier: MIT */
/*
 * Finds the tasks that the kernel drops from its pid filters while they run. It takes a pid out
 * when it frees the task that had it, which is some milliseconds after the pid can be used again.
 * If a followed task has got that pid meanwhile, its events stop, and the kernel counts no loss.
 *
 * This keeps the set of living, followed tasks, from the events of the task watch's instance.
 * If that instance sees all tasks, a dropped one shows as a pid that is freed while it is in the
 * set. Otherwise the instance's own filter drops the task too, and it shows by its absence there.
 */
#pragma once

#include "event/event-format.h"
#include "kernel/instance.h"
#include "kernel/process.h"

/* In the order in which they happen to one task. */
enum life_step {
	LIFE_BIRTH,
	LIFE_EXEC,
	LIFE_EXIT,
	LIFE_FREE,
	LIFE_STEP_COUNT
};

struct life_event {
	uint64_t ts;
	enum life_step step;
	pid_t pid;
	pid_t other; /* the parent if its child is followed, or the pid before the exec */
};

struct followed_tasks {
	const struct pid_list *roots; /* none if every buffer records all tasks */
	bool has_children;
};

/* All zeroes is one that watches nothing. */
struct dropped_tasks {
	const struct instance *instance; /* or NULL */
	bool is_filtered, has_children;
	struct {
		struct event_format format;
		const struct event_field *pid, *other;
	} steps[LIFE_STEP_COUNT];
	const struct event_field *type, *clone_flags;
	struct arena arena;

	ARRAY(struct life_event) pending;
	uint64_t latest_ts;
	struct map living; /* struct living_task, by the kernel's pid */
	pid_t found;	   /* one that was dropped, or 0 */
};

/* Call before @instance records births. It enables the other events that are needed. */
must_check struct error *dropped_tasks_open(struct dropped_tasks *self, struct instance *instance,
					    struct trace_abi abi, struct followed_tasks followed,
					    bool is_filtered);
/* Afterwards it watches nothing. */
void dropped_tasks_close(struct dropped_tasks *self);

/* Takes any event of the instance. */
must_check struct error *dropped_tasks_add(struct dropped_tasks *self, const struct record *record);
/*
 * Applies the events up to @ts. CPUs are read one by one, so all of them must have been read again
 * since @ts was the latest_ts. A task is found at the second call that it looks dropped in.
 */
must_check struct error *dropped_tasks_check(struct dropped_tasks *self, uint64_t ts);
