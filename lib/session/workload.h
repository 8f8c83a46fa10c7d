/* SPDX-License-Identifier: MIT */
/* The command that a recording is made of: forked early, and held until tracing is on. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/cpu-set.h"
#include "session/descendants.h"

/* A shell's status for a process that a signal ended is this plus the signal's number. */
#define STATUS_SIGNALLED 128

struct workload {
	_Atomic pid_t pid; /* 0 if there is none, or once it has ended */
	int channel;	   /* to the held child; -1 after the release */
	const char *name;
	bool failed_to_run;
	bool was_ended;
	int status;	     /* once it has ended or failed to run: what a shell would give */
	struct cpu_set cpus; /* its affinity at the latest workload_has_ended() */
	struct descendants descendants;
};

struct workload_request {
	char **argv;
	const char *user;   /* or NULL */
	char **environment; /* NAME=VALUE to add, ended by NULL; or NULL */
	bool is_detached;   /* of its standard descriptors, all but files become /dev/null */
	const int *stdio;   /* three descriptors for it, in the place of ours; or NULL */
};

/*
 * Forks, and checks that the command can be run. It gets the descriptors, signal state, limits and
 * scheduling that the caller has now, so call this before changing any, and before starting a
 * thread. It stops the caller from ignoring SIGCHLD.
 */
must_check struct error *workload_hold(struct workload *workload,
				       const struct workload_request *request);
/* While it is held. Without this, workload_end() finds none of the processes that it starts. */
must_check struct error *workload_adopt_orphans(struct workload *workload);
/* Returns once the command runs. */
must_check struct error *workload_release(struct workload *workload);
/* Whether it has ended, or there is none. Does not wait. */
bool workload_has_ended(struct workload *workload);
void workload_wait(struct workload *workload);
/*
 * If it still runs, ends it and all that it has started: with SIGTERM, and after a grace with
 * SIGKILL. Its status is then 0. A process that the caller has forked may call this too.
 */
void workload_end(struct workload *workload);
/* Ends it if it is still held, and otherwise does nothing. */
void workload_cancel(struct workload *workload);
void workload_close(struct workload *workload);
