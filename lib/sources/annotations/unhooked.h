/* SPDX-License-Identifier: MIT */
/* Finds the interpreters among a command's processes that run without the Python hook. */
#pragma once

#include "base/notice.h"
#include "kernel/process.h"

struct seen_process {
	pid_t pid;
	char name[COMM_SIZE]; /* by which an exec is noticed */
	int sightings; /* of it as a Python with no hook, in a row; it may still be starting */
};

/* All zeroes has seen none. */
struct unhooked_search {
	ARRAY(struct seen_process) seen; /* at the last look, and the unhooked of earlier ones */
};

/* Looks at @command and its descendants. */
must_check struct error *unhooked_look(struct unhooked_search *search, pid_t command);
/* The process @pid has joined the recording. */
void unhooked_acquit(struct unhooked_search *search, pid_t pid);
void unhooked_warn(const struct unhooked_search *search, const struct notifier *notifier);
