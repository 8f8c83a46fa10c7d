/* SPDX-License-Identifier: MIT */
/*
 * The event flyrec:task_switch, made from perf's records of a task's own context switches. It
 * needs no privilege, and so names neither the task on the other side nor a waker.
 */
#pragma once

#include "sources/perf/rings.h"

/* All zeroes to begin with. */
struct switch_events {
	uint16_t id;
	bool has_seen_command;
};

must_check struct error *switch_events_describe(struct switch_events *switches,
						struct metadata *metadata);
/* Takes any record, in the order of time, and adds the event that it stands for, if any. */
must_check struct error *switch_events_take(struct switch_events *switches,
					    struct perf_rings *rings,
					    const struct perf_record *record);
