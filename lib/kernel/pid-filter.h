/* Which tasks a buffer records. */
#pragma once

#include "kernel/instance.h"
#include "kernel/process.h"

/* Events and the function tracers each have a filter of their own. */
enum pid_filter {
	PID_FILTER_EVENTS,
	PID_FILTER_FUNCTIONS,
};

/*
 * Records only @pids, their threads, and every task that those create from now on: the kernel
 * cannot tell a new thread from a child. With no @pids, takes the filter off.
 */
must_check struct error *pid_filter_follow(struct instance *instance, enum pid_filter filter,
					   const struct pid_list *pids);
/* Does not record @tids. Does nothing before Linux 5.7. */
must_check struct error *pid_filter_exclude(struct instance *instance, enum pid_filter filter,
					    const struct pid_list *tids);
