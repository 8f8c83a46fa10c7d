// SPDX-License-Identifier: MIT
/* thread_state. The sum of a state's durations is the one that the summary gives. */
#include "analysis/tables/rows.h"

#define IN_INTERRUPT (TRACE_FLAG_HARDIRQ | TRACE_FLAG_SOFTIRQ | TRACE_FLAG_NMI)

struct state_row {
	struct row_head head;
	int64_t dur;
	const char *state, *waker_irq, *cut;
	int32_t tgid, priority, waker_pid;
	char comm[COMM_SIZE + 1], waker_comm[COMM_SIZE + 1];
};

struct state_sink {
	struct table_sink base;
	bool has_priorities; /* a recording without root has switches, but none that tell them */
};

static const char *const state_names[STATE_COUNT] = {
	[INTERVAL_RUNNING] = "running",
	[INTERVAL_RUNNABLE] = "runnable",
	[INTERVAL_SLEEPING] = "sleeping",
	[INTERVAL_BLOCKED] = "blocked",
};

static const struct column columns[] = {
	TS_COLUMN(),
	COLUMN(struct state_row, dur, FROM_INT64, NULLABLE),
	CPU_COLUMN(NULLABLE),
	PID_COLUMN(),
	COLUMN(struct state_row, tgid, FROM_INT32, NULLABLE),
	COLUMN(struct state_row, comm, FROM_COMM),
	COLUMN(struct state_row, state, FROM_STRING, ONE_OF(state_names),
	       .condition = CONDITION_KIND),
	COLUMN(struct state_row, priority, FROM_INT32, NULLABLE),
	COLUMN(struct state_row, waker_pid, FROM_INT32, NULLABLE),
	COLUMN(struct state_row, waker_comm, FROM_COMM, NULLABLE),
	COLUMN(struct state_row, waker_irq, FROM_STRING, NULLABLE),
	COLUMN(struct state_row, cut, FROM_STRING, NULLABLE, ONE_OF(cut_words)),
};

/* The task that an interrupt happened to interrupt woke nobody, so it is left out. */
static void set_waker(struct state_row *row, const struct interval *state)
{
	const struct cpu_wait *wait = &state->task->wait;
	const struct waker *waker = &wait->waker;

	row->waker_pid = NULL_INT32;
	row->waker_comm[0] = '\0';
	row->waker_irq = NULL;
	if (state->kind == INTERVAL_RUNNING || !wait->start.coverage || !wait->is_woken)
		return;
	if (waker->flags & IN_INTERRUPT) {
		row->waker_irq = waker->handler ? waker->handler->text
				 : (waker->flags & IN_INTERRUPT) == TRACE_FLAG_SOFTIRQ ? "softirq"
										       : "irq";
		return;
	}

	struct task_snapshot task = task_identify(state->stream->file, waker->pid);

	row->waker_pid = waker->pid;
	memcpy(row->waker_comm, task.name, sizeof(row->waker_comm));
}

static int32_t priority_of(const struct state_sink *self, const struct interval *state)
{
	if (!self->has_priorities)
		return NULL_INT32;
	if (state->task->has_run)
		return state->task->info.priority;
	return state->kind == INTERVAL_RUNNABLE ? state->task->wait.priority : NULL_INT32;
}

static struct error *add_state(struct interval_sink *sink, const struct interval *state)
{
	const struct state_sink *self = TABLE_SINK_STATE(sink, struct state_sink);
	const struct task *task = state->task;
	bool has_cpu = state->kind == INTERVAL_RUNNING || state->kind == INTERVAL_RUNNABLE;
	struct state_row *row;

	if (!task->info.pid)
		return NULL;
	TRY(row_add(&self->base,
		    (struct row_head){ (int64_t)state->start, state->stream->source,
				       has_cpu ? (int32_t)state->stream->cpu->number : NULL_INT32,
				       task->info.pid },
		    sizeof(*row), (void **)&row));
	if (!row)
		return NULL;
	row->dur = state->flags & (INTERVAL_CROSSES_GAP | INTERVAL_UNCERTAIN)
			   ? NULL_INT64
			   : (int64_t)state->duration;
	row->state = state_names[state->kind];
	row->cut = cut_word(state->flags);
	row->tgid = tgid_or_null(task->info.pid, task_tgid(state->stream->file, task));
	row->priority = priority_of(self, state);
	memcpy(row->comm, task->info.name, sizeof(row->comm));
	set_waker(row, state);
	return NULL;
}

static void start(struct table_sink *self, const struct table_conditions *conditions)
{
	((struct state_sink *)self)->has_priorities =
		catalog_format_by_name(self->file->trace->catalog, "sched", "sched_switch");
	for (int kind = 0; conditions->kind && kind < STATE_COUNT; kind++)
		if (strcmp(conditions->kind, state_names[kind]))
			self->sink.kinds &= ~KIND_BIT(kind);
}

const struct derived_table thread_state_table = {
	"thread_state",
	"a time in which a thread was running, runnable, sleeping or blocked",
	COLUMNS(columns),
	.source = "sched_switch",
	.row_size = sizeof(struct state_row),
	.state_size = sizeof(struct state_sink),
	.sink = { STATE_KINDS, INTERVAL_ANY_FLAGS & ~INTERVAL_HIDDEN, add_state },
	.start = start,
};
