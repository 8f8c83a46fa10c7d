/* The names of tasks that a file's own list lacks, learnt from scheduler events as they pass. */
#pragma once

#include "timeline/trace.h"

/* The tasks that one kind of event names. All zeroes is none. */
struct named_tasks {
	uint32_t count;
	struct {
		const struct event_field *pid, *comm;
	} tasks[2];
};

/* sched_switch, sched_wakeup and sched_wakeup_new have some, as in trace-cmd's report. */
struct named_tasks named_tasks_of(const struct event_format *format);

/* Adds them to trace->tasks, for tasks_name(). A task keeps the first name that it gets. */
static inline must_check struct error *
names_learn(struct trace *trace, const struct named_tasks *named, const struct record *record)
{
	for (uint32_t i = 0; i < named->count; i++) {
		int32_t pid = field_value(named->tasks[i].pid, record, trace->swap);

		if (likely(tasks_know(&trace->tasks, pid)))
			continue;

		struct field_bytes name = field_text(named->tasks[i].comm, record, trace->swap);

		TRY(tasks_set(&trace->tasks, pid, (const char *)name.data, name.len));
	}
	return NULL;
}
