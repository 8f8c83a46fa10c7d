/* SPDX-License-Identifier: MIT */
/*
 * report's --pid and --comm. As in trace-cmd, an event is a task's if the task was running, or if
 * the event has its pid in a field named `pid` or `next_pid`.
 */
#pragma once

#include "timeline/trace.h"

struct task_request {
	char name[COMM_SIZE]; /* cut as the kernel cuts it; empty to go by the pid */
	int32_t pid;
	int trace_index; /* the file that it is for, or EVERY_TRACE */
};

struct scan_event;

struct wanted_name {
	const char *text;
	bool was_met;
};

/* The wanted tasks of one trace. All zeroes is none. */
struct task_filter {
	struct map pids;
	ARRAY(struct wanted_name) names;
	struct map pid_fields, next_pid_fields; /* by event id */
};

/* Borrows @request and @catalog. */
must_check struct error *task_filter_add(struct task_filter *filter, const struct catalog *catalog,
					 const struct task_request *request);
void task_filter_release(struct task_filter *filter);

static inline bool task_filter_is_empty(const struct task_filter *filter)
{
	return !filter->pids.count && !filter->names.count;
}

/* A name is the one that the task has at @event, so a reused pid is told apart. */
bool task_filter_wants(struct task_filter *filter, const struct scan_event *event);
/* Whether an event was wanted for a task called @name. */
bool task_filter_has_met(const struct task_filter *filter, const char *name);
