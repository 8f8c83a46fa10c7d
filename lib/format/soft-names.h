/* SPDX-License-Identifier: MIT */
/* Texts that flyrec's sources write into a file, and that its readers look for. */
#pragma once

/* In the system "flyrec": it tells of a loss where a page could not. */
#define LOSS_EVENT "flyrec_lost"
/* The task that whole CPUs' perf counters are shown under. */
#define COUNTERS_THREAD "flyrec-counters"
/* Between a sample's frames, innermost first. */
#define FRAME_JOINT " < "
/* The outermost frame of a stack whose further callers are missing. */
#define CUT_FRAME "[cut]"

/* The field "state" of flyrec:task_switch: what its task does from then on. */
enum task_switch_state {
	TASK_SWITCH_RUNNING,
	TASK_SWITCH_PREEMPTED,
	TASK_SWITCH_SLEEPING,
	TASK_SWITCH_ENDED,
};

/* An entry probe and a return probe that make a span both have this field: the stack pointer. */
#define PROBE_STACK_FIELD "__probe_sp"
/* In its place, in the entry, if a filter drops some of the returns. */
#define PROBE_FILTERED_STACK_FIELD "__probe_sp_filtered"
#define PROBE_RETURN_SUFFIX "__return"
