/* The clocks that both ftrace and user space can read, of which several sources must share one. */
#pragma once

#include <time.h>

#include "base/error.h"

struct shared_clock {
	const char *name; /* as trace_clock has it */
	clockid_t id;
};

/* With no @name, it is mono. */
must_check struct error *shared_clock_find(const char *name, const struct shared_clock **out);
