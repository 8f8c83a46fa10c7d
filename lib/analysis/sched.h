/* SPDX-License-Identifier: MIT */
/* What sched.c and sched-unfinished.c share: how the states of a task are told to the sinks. */
#pragma once

#include "analysis/trackers.h"

/* @task has run on the CPU of @stream from @start until @end. */
static always_inline struct error *emit_run(const struct stream_state *stream, struct task *task,
					    const struct interval_start *start, uint64_t end,
					    uint32_t flags)
{
	struct cpu_state *cpu = stream->cpu;
	uint64_t duration = end - MIN(start->ts, end);

	if (unlikely(is_hidden(cpu, start->is_selected, stream->last_is_selected)))
		flags |= INTERVAL_HIDDEN;
	if (likely(duration)) {
		cpu->has_runs = true;
		task->runs += !(flags & INTERVAL_HIDDEN);
	}
	return emit_end(stream->file, &(struct interval){ INTERVAL_RUNNING, flags, start->ts, end,
							  duration, stream, task });
}

/* A recorder leaves its own threads out, so a switch from one of them to another is not seen. */
static inline bool is_recorder(const struct task *task)
{
	return has_recorders_name(&task->info);
}

static inline bool lacks_cpus(const struct stream_state *stream)
{
	/* Where only some tasks are followed, a CPU has no events if none of them ran on it. */
	return unlikely(stream->buffer->lacks_cpus) &&
	       (stream->source->buffer->scope.cpus || !traces_only_some_tasks(stream->file));
}

static always_inline bool is_asleep(const struct task *task)
{
	return task->left.coverage && task->leave_reason != LEFT_PREEMPTED;
}

/* When @task, which is waiting, became runnable. */
static always_inline uint64_t runnable_since(const struct task *task)
{
	if (!task->left.coverage)
		return task->wait.waker.ts;
	if (task->leave_reason == LEFT_PREEMPTED)
		return task->left.ts;
	/* A task may be woken while it is still on its way off the CPU. */
	return MAX(task->wait.waker.ts, task->left.ts);
}

static always_inline enum interval_kind sleep_kind(const struct task *task)
{
	return task->leave_reason == LEFT_BLOCKED ? INTERVAL_BLOCKED : INTERVAL_SLEEPING;
}

/* Tells of @state, which is @task's own, and whose flags say nothing yet of unseen runs. */
static always_inline struct error *emit_state(const struct file_state *file, struct task *task,
					      struct interval *state, uint64_t certain_since)
{
	/* An unseen switch between the recorder's threads may have ended such a thread's wait. */
	if (unlikely(certain_since < file->last_hidden_switch) && is_recorder(task))
		return NULL;
	if (task_may_have_run_unseen(task, certain_since))
		state->flags |= INTERVAL_UNCERTAIN;
	state->task = task;
	return emit_end(file, state);
}

/* Moves the start of @wait back from its last event to the time when @task became runnable. */
static always_inline void extend_wait(struct interval *wait, const struct task *task)
{
	wait->queued = task->wait.is_woken ? wait->start : 0;
	wait->start = MIN(runnable_since(task), wait->start);
	wait->duration = wait->end - MIN(wait->start, wait->end);
}
