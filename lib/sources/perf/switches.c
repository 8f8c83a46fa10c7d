// SPDX-License-Identifier: MIT
#include "sources/perf/switches.h"

#include "format/soft-names.h"
#include "session/soft/events.h"

struct switch_event {
	char header[SOFT_HEADER_SIZE];
	uint32_t state; /* enum task_switch_state */
};

struct error *switch_events_describe(struct switch_events *switches, struct metadata *metadata)
{
	static const struct soft_field fields[] = {
		{ "u32", "state", offsetof(struct switch_event, state), sizeof(uint32_t) },
		{ 0 },
	};
	struct short_text print =
		strf("\"%%s\", __print_symbolic(REC->state, { %d, \"running\" }, "
		     "{ %d, \"preempted\" }, { %d, \"sleeping\" }, { %d, \"ended\" })",
		     TASK_SWITCH_RUNNING, TASK_SWITCH_PREEMPTED, TASK_SWITCH_SLEEPING,
		     TASK_SWITCH_ENDED);

	return soft_format_add(metadata,
			       &(struct soft_format){ "flyrec", "task_switch", fields, print.text },
			       &switches->id);
}

static uint32_t state_after_switch(const struct perf_record *record)
{
	if (!(record->header.misc & PERF_RECORD_MISC_SWITCH_OUT))
		return TASK_SWITCH_RUNNING;
	return record->header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? TASK_SWITCH_PREEMPTED
									 : TASK_SWITCH_SLEEPING;
}

struct error *switch_events_take(struct switch_events *switches, struct perf_rings *rings,
				 const struct perf_record *record)
{
	struct switch_event event;
	pid_t id;

	if (record->header.type == PERF_RECORD_SWITCH) {
		event.state = state_after_switch(record);
	} else if (record->header.type == PERF_RECORD_EXIT) {
		event.state = TASK_SWITCH_ENDED;
	} else if (record->header.type == PERF_RECORD_COMM &&
		   record->tid == rings->context->workload && !switches->has_seen_command) {
		/* The command is watched from its exec, when it is on a CPU already. */
		event.state = TASK_SWITCH_RUNNING;
	} else {
		return NULL;
	}
	switches->has_seen_command |= record->tid == rings->context->workload;
	TRY(perf_rings_identify(rings, record, (struct perf_thread){ record->pid, record->tid },
				&id));
	soft_event_begin(&event, switches->id, id);
	soft_buffer_add(rings->buffer, record->cpu, record->ts, &event, sizeof(event));
	return NULL;
}
