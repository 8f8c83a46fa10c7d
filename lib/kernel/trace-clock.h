/* How a buffer's timestamps relate to nanoseconds and to the time of day. */
#pragma once

#include "kernel/instance.h"

/* ns = ticks * mult >> shift. All zeroes is no conversion. */
struct tick_scale {
	uint32_t mult;
	uint32_t shift; /* below 32 */
};

uint64_t ticks_to_ns(struct tick_scale scale, uint64_t ticks);
/* Asks perf how the kernel itself converts the CPU's time-stamp counter. */
must_check struct error *tick_scale_read(struct tick_scale *scale);

/* What to add to the buffer's time, scaled, to get the time since 1970. Writes no event. */
must_check struct error *trace_clock_wall_offset(const struct instance *instance,
						 struct tick_scale scale, int64_t *ns);
