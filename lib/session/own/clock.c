#include "session/own/clock.h"

#include <string.h>

struct error *shared_clock_find(const char *name, const struct shared_clock **out)
{
	static const struct shared_clock clocks[] = {
		{ "mono", CLOCK_MONOTONIC },
		{ "mono_raw", CLOCK_MONOTONIC_RAW },
		{ "boot", CLOCK_BOOTTIME },
		{ "tai", CLOCK_TAI },
	};

	for (*out = clocks; *out < clocks + ARRAY_SIZE(clocks); ++*out)
		if (!name || !strcmp(name, (*out)->name))
			return NULL;
	return error_new(ERR_USAGE,
			 "only ftrace can read the clock %s, and all sources share one; use mono, "
			 "mono_raw, boot or tai",
			 name);
}
