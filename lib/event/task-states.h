/* SPDX-License-Identifier: MIT */
/* What the bits of sched_switch's prev_state mean. They have changed between kernels. */
#pragma once

#include "event/event-format.h"

struct task_states {
	uint32_t named;	  /* the bits that have a letter */
	uint32_t ended;	  /* those that say that the task has exited */
	uint32_t blocked; /* an uninterruptible wait, unless one of the next is set too */
	uint32_t idle;	  /* a kernel thread that waits for work */
	uint32_t stopped; /* by a signal or a debugger */
	uint32_t parked;  /* a kernel thread whose CPU is offline */
	bool is_index;	  /* the field holds a bit's number from 1, and not the bit */
	char letters[32]; /* by bit */
};

/* From the { 0x10, "X" } pairs of the print format. With none, those of Linux 4.14 and later. */
struct task_states task_states_of(const struct event_format *sched_switch);

#define LONGEST_TASK_STATE 64

/* Writes @state as a report shows it, such as "R" or "D|K", with no NUL. Returns the end. */
static always_inline char *put_task_state(char *at, const struct task_states *states,
					  uint32_t state)
{
	state &= states->named;
	*at = 'R';
	if (!state)
		return at + 1;
	for (; state; state &= state - 1) {
		*at++ = states->letters[__builtin_ctz(state)];
		*at++ = '|';
	}
	return at - 1;
}

/* The bits that the kernel meant by the value of prev_state. */
static always_inline uint32_t task_state_bits(const struct task_states *states, uint32_t value)
{
	return unlikely(states->is_index) && value && value <= 8 ? UINT32_C(1) << (value - 1)
								 : value;
}

/* In every kernel, the bit that marks a preempted task is above the lowest eight. */
static inline bool task_state_is_asleep(const struct task_states *states, uint32_t state)
{
	return state & (0xff | states->parked);
}

static inline bool task_state_is_blocked(const struct task_states *states, uint32_t state)
{
	return state & states->blocked && !(state & states->idle);
}

/* The mark of preemption, which the kernel prints as "+", is the bit above all the letters. */
static inline bool task_state_is_preempted(const struct task_states *states, uint32_t state)
{
	return !(state & states->named) && state > states->named;
}
