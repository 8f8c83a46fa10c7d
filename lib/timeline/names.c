#include "timeline/names.h"

struct named_tasks named_tasks_of(const struct event_format *format)
{
	static const struct {
		const char *event, *pid, *comm;
	} known[] = {
		{ "sched_switch", "prev_pid", "prev_comm" },
		{ "sched_switch", "next_pid", "next_comm" },
		{ "sched_wakeup", "pid", "comm" },
		{ "sched_wakeup_new", "pid", "comm" },
	};
	struct named_tasks named = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (strcmp(format->name, known[i].event) || strcmp(format->system, "sched"))
			continue;
		named.tasks[named.count].pid = event_format_field(format, known[i].pid);
		named.tasks[named.count].comm = event_format_field(format, known[i].comm);
		named.count += named.tasks[named.count].pid && named.tasks[named.count].comm;
	}
	return named;
}
