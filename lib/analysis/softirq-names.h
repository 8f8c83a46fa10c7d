/* SPDX-License-Identifier: MIT */
/* The kernel's names for its softirqs. */
#pragma once

#include "base/buf.h"

/* Appends "TIMER", or the number if it has no name. */
static inline void put_softirq_name(uint32_t number, struct buf *out)
{
	static const char *const names[] = { "HI",	 "TIMER",   "NET_TX", "NET_RX",	 "BLOCK",
					     "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU" };

	if (number < ARRAY_SIZE(names))
		buf_puts(out, names[number]);
	else
		buf_printf(out, "%u", number);
}
