/* SPDX-License-Identifier: MIT */
/* The sets of kernel events that presets are made of. What a kernel lacks is left out silently. */
#pragma once

#include "base/buf.h"

enum event_set {
	EVENTS_SCHEDULING = 1 << 0,
	EVENTS_INTERRUPTS = 1 << 1,
	EVENTS_TIMERS = 1 << 2,
	EVENTS_PREEMPTION = 1 << 3,
	EVENTS_POWER = 1 << 4,
	EVENTS_BLOCK = 1 << 5,
	EVENTS_FILE_SYSTEMS = 1 << 6,
	EVENTS_WAIT_STACKS = 1 << 7, /* a trigger on sched_switch, and no event of its own */
	EVENTS_WAITING_CALLS = 1 << 8,
	EVENTS_OWN_SYSCALLS = 1 << 9,
	EVENTS_ALL_SYSCALLS = 1 << 10,
	EVENTS_NOISE = 1 << 11,	  /* comes with timerlat and osnoise */
	EVENTS_PROFILE = 1 << 12, /* those of trace-cmd's --profile */
};

/* These are recorded only for the command, or for the processes of -P. */
#define EVENTS_OF_PROGRAM (EVENTS_WAITING_CALLS | EVENTS_OWN_SYSCALLS)

/* Appends what @sets record in words, each with ", " after it. */
void event_sets_describe(unsigned int sets, struct buf *out);
/* Appends their patterns for -e, each with a space after it. */
void event_sets_list(unsigned int sets, struct buf *out);
