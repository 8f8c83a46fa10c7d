// SPDX-License-Identifier: MIT
/* The sections of a summary, in the order in which they are shown. */
#include "output/summary/section.h"

extern const struct summary_section timers_section, interrupts_section, syscalls_section,
	block_section, functions_section, spans_section, python_section, off_cpu_section,
	counters_section;

/* clang-format off */
const struct summary_section *const summary_sections[] = {
	&triggers_section,
	&coverage_section,
	&timers_section,
	&worst_section,
	&spans_section,
	&python_section,
	&functions_section,
	&hot_functions_section,
	&cpus_section,
	&states_section,
	&cpu_time_section,
	&waits_section,
	&wakeups_section,
	&off_cpu_section,
	&syscalls_section,
	&block_section,
	&interrupts_section,
	&counters_section,
	&events_section,
	NULL,
};
/* clang-format on */
