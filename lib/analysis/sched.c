// SPDX-License-Identifier: MIT
/*
 * A task's states: running, runnable, sleeping and blocked.
 *
 * Each CPU has a current task, or none if that is not known: at the start, and after a gap. A
 * switch ends the current task's run if it names that task as the one leaving. If it names another,
 * then switches are missing, nothing is known of the time since the last one, and both tasks get a
 * contradiction; many of those mean that the recording followed only some tasks.
 *
 * A task that leaves its CPU is runnable at once, or sleeps until its latest wake-up. sched_waking
 * comes in the waker's own context, so it names the waker and ends the sleep; the sched_wakeup that
 * follows names the CPU. Either serves if only one was recorded. The sleep and the wait are told
 * when a switch brings the task in, since only then is it known which wake-up was the last.
 *
 * Where some CPUs were not recorded, a task may run on them while it seems to sleep or wait. Each
 * sign of that is noted in the task, and makes the intervals around it uncertain.
 */
#include "analysis/sched.h"

#include "base/clock.h"
#include "format/soft-names.h"

/* A zombie may yet sleep on a lock, and so seem to end twice, but not this far apart. */
#define LONGEST_ZOMBIE_SLEEP (100 * NSEC_PER_MSEC)

static always_inline void update_task(struct task *task, const struct scan_event *event, int comm,
				      int priority)
{
	uint32_t end = event->type->ends[comm].comm;

	task->info.priority = (int16_t)event_int(event, priority);
	task->has_run = true;
	if (!task->info.pid)
		return;
	if (likely(end <= event->record.size)) {
		memcpy(task->info.name, event->record.data + end - COMM_SIZE, COMM_SIZE);
		return;
	}

	struct field_bytes name = event_text(event, comm);

	*(char *)mempcpy(task->info.name, name.data, MIN(name.len, COMM_SIZE)) = '\0';
}

/* The task that a pid stands for now, even if the birth of a new one was not recorded. */
static always_inline struct error *living_task(const struct stream_state *stream, int32_t pid,
					       struct task **task)
{
	TRY(task_of(stream, pid, task));
	if (likely(!(*task)->ended))
		return NULL;
	if (stream->last_ts - (*task)->ended > LONGEST_ZOMBIE_SLEEP)
		return task_replace(stream, task);
	(*task)->ended = 0;
	return NULL;
}

/* The CPU's latest switch, if it has had one, did not bring in @prev. */
static struct error *end_unexpected_run(const struct stream_state *stream, struct task *prev)
{
	const struct cpu_state *cpu = stream->cpu;

	if (!cpu->current) {
		if (stream->resumed_pid != prev->info.pid || cpu->since.ts > stream->resumed.ts)
			return NULL;
		return emit_run(stream, prev, &stream->resumed, stream->last_ts, INTERVAL_NO_BEGIN);
	}
	cpu->current->contradictions++;
	prev->contradictions++;
	if (is_recorder(cpu->current) && is_recorder(prev)) {
		stream->file->last_hidden_switch = stream->last_ts;
		return emit_run(stream, prev, &cpu->since, stream->last_ts, INTERVAL_NO_BEGIN);
	}
	stream->file->broken_switches++;
	return NULL;
}

/* @field of @event names a CPU that @task is on. Returns it, or NULL if it was not recorded. */
static always_inline const struct cpu_state *place_task(const struct stream_state *stream,
							const struct scan_event *event, int field,
							struct task *task)
{
	uint32_t number = event_int(event, field);

	if (unlikely(!event_has(event, field)))
		return NULL;
	if (likely(number < stream->file->cpu_count && stream->buffer->has_cpu[number]))
		return stream->file->cpus[number];
	stream->buffer->lacks_cpus = true;
	task->unseen_at = stream->last_ts;
	return NULL;
}

/* With CPUs missing: whether @task, which now comes in, is known to have stayed on this one. */
static bool has_stayed(const struct stream_state *stream, const struct task *task)
{
	const struct cpu_wait *wait = &task->wait;

	return wait->start.coverage && (wait->queued_on == stream->cpu || wait->arrived) &&
	       stream->cpu->last_idle <= MAX(wait->start.ts, wait->arrived);
}

/* The sleep of @task ends at its wake-up, or with none, at the latest event of @stream. */
static always_inline struct error *end_sleep(const struct stream_state *stream, struct task *task)
{
	enum interval_kind kind = sleep_kind(task);
	struct interval sleep;

	if (!stream->file->end_sinks[kind])
		return NULL;
	interval_end(&sleep, kind, &task->left, stream);
	if (likely(task->wait.start.coverage)) {
		sleep.end = runnable_since(task);
		sleep.duration = sleep.end - sleep.start;
		sleep.flags &= ~INTERVAL_HIDDEN;
		if (unlikely(is_hidden(stream->cpu, task->left.is_selected,
				       task->wait.start.is_selected)))
			sleep.flags |= INTERVAL_HIDDEN;
	}
	return emit_state(stream->file, task, &sleep, sleep.start);
}

static always_inline struct error *end_wait(const struct stream_state *stream, struct task *task)
{
	struct interval_start *start = &task->wait.start;
	struct interval wait;

	/* The wake-up and the switch may come from different instances. */
	if (is_whole_since(start->coverage, start->ts))
		start->coverage = &stream->buffer->coverage;
	interval_end(&wait, INTERVAL_RUNNABLE, start, stream);
	extend_wait(&wait, task);
	return emit_state(stream->file, task, &wait, start->ts);
}

static always_inline struct error *switch_in(const struct stream_state *stream, struct task *task)
{
	struct cpu_wait *wait = &task->wait;

	if (lacks_cpus(stream) && !has_stayed(stream, task))
		task->unseen_at = stream->last_ts;
	if (is_asleep(task)) {
		/* Only sched_waking was recorded, and it came before the task had left. */
		if (unlikely(!wait->start.coverage) && wait->has_waker && !stream->file->wakeups) {
			wait->start = task->left;
			wait->is_woken = false;
		}
		task->contradictions += !wait->start.coverage && stream->file->wakeups;
		TRY(end_sleep(stream, task));
	}
	if (wait->start.coverage)
		TRY(end_wait(stream, task));
	task->left.coverage = wait->start.coverage = NULL;
	wait->has_waker = false;
	return NULL;
}

static always_inline void start_wait(const struct stream_state *stream, struct cpu_wait *wait,
				     int32_t priority, const struct cpu_state *queued_on)
{
	wait->start = start_anywhere(stream);
	wait->priority = (int16_t)priority;
	wait->queued_on = queued_on;
	wait->interrupt_time = queued_on ? queued_on->interrupt_time : 0;
	wait->arrived = 0;
}

static always_inline enum leave_reason leave_reason_of(const struct task_states *states,
						       uint32_t state)
{
	if (!task_state_is_asleep(states, state))
		return LEFT_PREEMPTED;
	if (likely(!(state & (states->blocked | states->idle | states->stopped))))
		return LEFT_TO_SLEEP;
	if (task_state_is_blocked(states, state))
		return LEFT_BLOCKED;
	return state & states->idle ? LEFT_IDLE : LEFT_STOPPED;
}

static always_inline void leave_alive(const struct stream_state *stream, struct task *task,
				      enum leave_reason reason, int32_t next_pid)
{
	task->left = start_anywhere(stream);
	task->leave_reason = reason;
	if (task->leave_reason != LEFT_PREEMPTED)
		return;
	start_wait(stream, &task->wait, task->info.priority, stream->cpu);
	task->wait.waker = (struct waker){ stream->last_ts, next_pid, stream->cpu->number };
	task->wait.is_woken = task->wait.has_waker = false;
}

/* That thread moves the task that it replaces. With -F or -P, its own events are left out. */
static bool makes_way_for_migration(const struct scan_event *event)
{
	struct field_bytes next = event_text(event, SWITCH_NEXT_COMM);

	return next.len > strlen("migration/") &&
	       !memcmp(next.data, "migration/", strlen("migration/"));
}

static always_inline void leave_cpu(const struct stream_state *stream,
				    const struct scan_event *event, struct task *task)
{
	uint32_t state = event_prev_state(event);

	/* A task that is woken before it has left its CPU does not wait. */
	task->left.coverage = task->wait.start.coverage = NULL;
	if (unlikely(state & event->type->states.ended)) {
		task->ended = MAX(stream->last_ts, 1);
		return;
	}
	if (lacks_cpus(stream) && makes_way_for_migration(event))
		task->unseen_at = stream->last_ts;
	leave_alive(stream, task, leave_reason_of(&event->type->states, state),
		    event_int(event, SWITCH_NEXT_PID));
}

static always_inline struct error *switch_out(const struct stream_state *stream,
					      const struct scan_event *event, int32_t pid)
{
	struct cpu_state *cpu = stream->cpu;
	struct task *prev = cpu->current;

	if (unlikely(!prev || prev->info.pid != pid))
		TRY(living_task(stream, pid, &prev));
	update_task(prev, event, SWITCH_PREV_COMM, SWITCH_PREV_PRIO);
	if (pid)
		leave_cpu(stream, event, prev);
	if (unlikely(cpu->current != prev))
		return end_unexpected_run(stream, prev);
	return emit_run(stream, prev, &cpu->since, stream->last_ts, 0);
}

struct error *track_switch(struct stream_state *stream, const struct scan_event *event)
{
	struct cpu_state *cpu = stream->cpu;
	int32_t prev_pid = event_int(event, SWITCH_PREV_PID);
	int32_t next_pid = event_int(event, SWITCH_NEXT_PID);
	struct task *next;

	if (unlikely(cpu->switch_stream != stream)) {
		TRY(followed_note_buffer(stream));
		/* Two instances have recorded the same switch. */
		if (cpu->switch_stream && cpu->prev_pid == prev_pid && cpu->next_pid == next_pid)
			return NULL;
	}
	/* No handler is under way at a switch, so the exits of these were not recorded. */
	if (unlikely(cpu->interrupt_depth))
		TRY(irq_abandon(stream, 0, INTERVAL_NO_END));
	TRY(switch_out(stream, event, prev_pid));
	TRY(living_task(stream, next_pid, &next));
	update_task(next, event, SWITCH_NEXT_COMM, SWITCH_NEXT_PRIO);
	if (unlikely(stream->file->followed))
		followed_note_switch(stream->file, prev_pid, next);
	else
		next->has_met_others |= !prev_pid;
	if (next_pid)
		TRY(switch_in(stream, next));
	else
		cpu->last_idle = stream->last_ts;
	cpu->current = next;
	cpu->since = start_on_cpu(stream);
	cpu->switch_stream = stream;
	cpu->prev_pid = prev_pid;
	cpu->next_pid = next_pid;
	cpu->switches++;
	stream->file->switches++;
	EMIT_BEGIN(stream, INTERVAL_RUNNING, .task = next);
	return NULL;
}

/* Without root, only a task's own switches are known, and not who had the CPU between them. */
struct error *track_own_switch(struct stream_state *stream, const struct scan_event *event)
{
	uint32_t state = event_number(event, OWN_SWITCH_STATE);
	struct cpu_state *cpu = stream->cpu;
	const struct task *previous = take_ptr(&cpu->current);
	struct task *task;

	TRY(living_task(stream, event->pid, &task));
	task->has_run = task->has_met_others = true;
	cpu->switch_stream = stream;
	if (state == TASK_SWITCH_RUNNING) {
		TRY(switch_in(stream, task));
		cpu->current = task;
		cpu->since = start_on_cpu(stream);
		cpu->switches++;
		stream->file->switches++;
		stream->file->broken_switches++;
		EMIT_BEGIN(stream, INTERVAL_RUNNING, .task = task);
		return NULL;
	}
	task->left.coverage = task->wait.start.coverage = NULL;
	if (state == TASK_SWITCH_ENDED)
		task->ended = MAX(stream->last_ts, 1);
	else
		leave_alive(stream, task,
			    state == TASK_SWITCH_PREEMPTED ? LEFT_PREEMPTED : LEFT_TO_SLEEP, -1);
	return previous == task ? emit_run(stream, task, &cpu->since, stream->last_ts, 0) : NULL;
}

static always_inline void note_waker(const struct stream_state *stream,
				     const struct scan_event *event, struct task *task)
{
	const struct cpu_state *cpu = stream->cpu;
	const struct open_interval *handler =
		cpu->interrupt_depth ? &cpu->interrupts[cpu->interrupt_depth - 1] : NULL;

	if (handler && !is_whole_since(handler->start.coverage, handler->start.ts))
		handler = NULL;
	task->contradictions += task->wait.start.coverage && task->wait.is_woken;
	/* A task that was preempted on its way to sleep is woken while it waits. Or it ran unseen.
	 */
	if (unlikely(task->leave_reason == LEFT_PREEMPTED) &&
	    (lacks_cpus(stream) || traces_only_some_tasks(stream->file) ||
	     !is_whole_since(task->left.coverage, task->left.ts)))
		task->left.coverage = NULL;
	task->wait.is_woken = true;
	task->wait.waker = (struct waker){ stream->last_ts, event->pid, cpu->number, event->flags,
					   handler ? handler->name : NULL };
}

struct error *track_waking(struct stream_state *stream, const struct scan_event *event)
{
	struct task *task;

	TRY(living_task(stream, event_int(event, WAKEUP_PID), &task));
	note_waker(stream, event, task);
	stream->file->wakings++;
	task->wait.has_waker = true;
	/* The event's CPU is the one that the task last ran on. */
	place_task(stream, event, WAKEUP_TARGET_CPU, task);
	start_wait(stream, &task->wait, event_int(event, WAKEUP_PRIO), NULL);
	return NULL;
}

struct error *track_wakeup(struct stream_state *stream, const struct scan_event *event)
{
	struct file_state *file = stream->file;
	struct task *task;

	if (unlikely(event_has(event, WAKEUP_SUCCESS)) && !event_int(event, WAKEUP_SUCCESS))
		return NULL;
	TRY(living_task(stream, event_int(event, WAKEUP_PID), &task));
	file->wakeups++;
	if (!task->wait.has_waker ||
	    !is_whole_since(&stream->buffer->coverage, task->wait.waker.ts))
		note_waker(stream, event, task);
	task->wait.has_waker = false;
	start_wait(stream, &task->wait, event_int(event, WAKEUP_PRIO),
		   place_task(stream, event, WAKEUP_TARGET_CPU, task));
	return NULL;
}

static struct error *note_birth(const struct stream_state *stream, int32_t pid)
{
	struct task *task;

	TRY(task_of(stream, pid, &task));
	if (pid && task->has_run)
		TRY(task_replace(stream, &task));
	followed_note_birth(stream, task);
	return NULL;
}

struct error *track_birth(struct stream_state *stream, const struct scan_event *event)
{
	TRY(note_birth(stream, event_int(event, TASK_PID)));
	return syscalls_note_birth(stream, event_int(event, TASK_PID));
}

struct error *track_first_wakeup(struct stream_state *stream, const struct scan_event *event)
{
	TRY(note_birth(stream, event_int(event, WAKEUP_PID)));
	return track_wakeup(stream, event);
}

struct error *track_migration(struct stream_state *stream, const struct scan_event *event)
{
	struct task *task =
		map_get(&stream->file->tasks_by_pid, (uint32_t)event_int(event, TASK_PID));

	if (!task)
		return NULL;
	place_task(stream, event, TASK_FROM_CPU, task);

	const struct cpu_state *to = place_task(stream, event, TASK_TO_CPU, task);

	if (task->wait.queued_on) {
		task->wait.arrived = stream->last_ts;
		task->wait.moved_to = to ? to->number : UNKNOWN_CPU;
	}
	return NULL;
}
