/* SPDX-License-Identifier: MIT */
/*
 * What sched_switch's prev_state means depends on the kernel, and the importer goes by the version
 * that it is told. For a kernel before 4.14, or a file that names none, it is told nothing, and the
 * states are translated, through their letters, to those that it then assumes.
 */
#pragma once

#include "analysis/scan.h"

/* Tells the importer the kernel's version, if that is one whose states it knows. */
bool kernel_describe(const struct trace *trace, uint32_t machine, struct buf *out);
/* For a kernel that was not described: a switch's state in the bits that the importer assumes. */
uint32_t assumed_state(const struct task_states *states, uint32_t state);

/* For one that was. Linux 4.14 marks preemption with another bit than the importer expects. */
static inline uint32_t modern_state(const struct task_states *states, uint32_t state)
{
	return task_state_is_preempted(states, state) ? 0x100 : state;
}
