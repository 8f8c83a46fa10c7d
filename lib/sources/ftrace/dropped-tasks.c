// SPDX-License-Identifier: MIT
#include "sources/ftrace/dropped-tasks.h"

#include <sched.h>

#include "base/io.h"
#include "base/lines.h"
#include "kernel/events.h"
#include "kernel/pid-map.h"
#include "kernel/setting.h"

/* Twice the kernel's default, since each task now has about twice the events. */
#define BUFFER_SIZE (2816 * KiB)

struct living_task {
	bool is_root; /* it was there before the events, so it may have exited unseen */
	bool is_freed;
	bool is_listed;
	/*
	 * It looked dropped at the last check. That may pass: its exit may not have been read yet,
	 * and a thread that runs a program gives up its pid before the event that tells of it.
	 */
	bool is_suspect;
};

static const struct {
	const char *system, *name, *other;
} step_events[LIFE_STEP_COUNT] = {
	[LIFE_BIRTH] = { "task", "task_newtask", "common_pid" },
	[LIFE_EXEC] = { "sched", "sched_process_exec", "old_pid" },
	[LIFE_EXIT] = { "sched", "sched_process_exit", "pid" },
	[LIFE_FREE] = { "sched", "sched_process_free", "pid" },
};

static struct error *load_step(struct dropped_tasks *self, struct trace_abi abi,
			       enum life_step step)
{
	struct event_format *format = &self->steps[step].format;

	TRY(event_load_format(self->instance->tracing, abi, &self->arena, step_events[step].system,
			      step_events[step].name, format));
	self->steps[step].pid = event_format_field(format, "pid");
	self->steps[step].other = event_format_field(format, step_events[step].other);
	if (step == LIFE_BIRTH) {
		self->type = event_format_field(format, "common_type");
		self->clone_flags = event_format_field(format, "clone_flags");
	}
	if (!self->steps[step].pid || !self->steps[step].other || !self->type || !self->clone_flags)
		return error_new(ERR_UNSUPPORTED, "this kernel's %s lacks a field",
				 step_events[step].name);
	return NULL;
}

static void forget(struct dropped_tasks *self, pid_t pid)
{
	free(map_get(&self->living, pid));
	map_remove(&self->living, pid);
}

static struct error *remember(struct dropped_tasks *self, pid_t pid, bool is_root)
{
	auto_free struct living_task *task = calloc(1, sizeof(*task));

	if (!task)
		return error_nomem();
	task->is_root = is_root;
	forget(self, pid);
	TRY(map_put(&self->living, pid, task));
	task = NULL;
	return NULL;
}

static struct error *remember_roots(struct dropped_tasks *self, const struct pid_list *roots)
{
	auto_pid_list struct pid_list tids = { 0 };
	pid_t id;

	array_for_each(pid, &roots->list) {
		TRY(pid_list_add(&tids, *pid));
		if (process_is_leader(*pid))
			TRY(process_list_threads(*pid, &tids));
	}
	array_for_each(tid, &tids.list) {
		TRY(pid_map_find(self->instance->tracing->pid_map, *tid, &id));
		if (id)
			TRY(remember(self, id, true));
	}
	return NULL;
}

struct error *dropped_tasks_open(struct dropped_tasks *self, struct instance *instance,
				 struct trace_abi abi, struct followed_tasks followed,
				 bool is_filtered)
{
	if (!followed.roots->list.count)
		return NULL;
	*self = (struct dropped_tasks){ instance, is_filtered, followed.has_children };
	for (enum life_step step = 0; step < LIFE_STEP_COUNT; step++)
		TRY(load_step(self, abi, step));
	TRY(remember_roots(self, followed.roots));
	TRY(instance_resize(instance, BUFFER_SIZE));
	TRY(setting_append(instance->dir, "set_event",
			   "sched:sched_process_exit sched:sched_process_exec"));
	/* It comes from an RCU callback, in any task, so a filter would seldom let it through. */
	return is_filtered ? NULL
			   : setting_append(instance->dir, "set_event", "sched:sched_process_free");
}

void dropped_tasks_close(struct dropped_tasks *self)
{
	for (size_t i = 0; i < self->living.capacity; i++)
		free(self->living.slots[i].value);
	map_release(&self->living);
	free(self->pending.items);
	arena_release(&self->arena);
	*self = (struct dropped_tasks){ 0 };
}

struct error *dropped_tasks_add(struct dropped_tasks *self, const struct record *record)
{
	if (!self->instance)
		return NULL;

	uint64_t id = field_bits(self->type, record, false);
	enum life_step step = 0;

	while (step < LIFE_STEP_COUNT && self->steps[step].format.id != id)
		step++;
	if (step == LIFE_STEP_COUNT)
		return NULL;

	struct life_event event = { record->ts, step,
				    field_value(self->steps[step].pid, record, false),
				    field_value(self->steps[step].other, record, false) };

	if (step == LIFE_BIRTH && !self->has_children &&
	    !(field_bits(self->clone_flags, record, false) & CLONE_THREAD))
		event.other = 0;
	self->latest_ts = MAX(self->latest_ts, record->ts);
	return array_append(&self->pending, event);
}

static struct error *apply(struct dropped_tasks *self, const struct life_event *event)
{
	struct living_task *task = map_get(&self->living, event->pid);
	bool is_followed = map_get(&self->living, event->other);

	if (event->step == LIFE_FREE) {
		if (task)
			task->is_freed = true;
		return NULL;
	}
	if (event->step == LIFE_EXEC && event->other == event->pid)
		return NULL;
	/* It has outlived its pid's place in the filter, or has ended with no event. */
	if (task && !task->is_root && (task->is_freed || event->step == LIFE_BIRTH))
		self->found = event->pid;
	forget(self, event->step == LIFE_EXEC ? event->other : event->pid);
	return is_followed && event->step != LIFE_EXIT ? remember(self, event->pid, false) : NULL;
}

static int compare_events(const void *left, const void *right)
{
	const struct life_event *a = left, *b = right;

	if (a->ts != b->ts)
		return a->ts < b->ts ? -1 : 1;
	return (int)a->step - (int)b->step;
}

static struct error *apply_until(struct dropped_tasks *self, uint64_t ts)
{
	struct life_event *events = self->pending.items;
	size_t done = 0;

	if (!self->pending.count)
		return NULL;
	qsort(events, self->pending.count, sizeof(*events), compare_events);
	for (; done < self->pending.count && events[done].ts <= ts; done++)
		TRY(apply(self, &events[done]));
	self->pending.count -= done;
	memmove(events, events + done, self->pending.count * sizeof(*events));
	return NULL;
}

static struct error *note_listed(struct dropped_tasks *self)
{
	auto_buf struct buf text = { 0 };

	TRY(read_file(self->instance->dir, "set_event_pid", &text));

	struct lines lines = lines_of(&text);

	for (const char *line; (line = lines_next(&lines));) {
		struct living_task *task = map_get(&self->living, strtoul(line, NULL, 10));

		if (task)
			task->is_listed = true;
	}
	return buf_check(&text);
}

struct error *dropped_tasks_check(struct dropped_tasks *self, uint64_t ts)
{
	TRY(apply_until(self, ts));
	if (self->is_filtered)
		TRY(note_listed(self));
	for (size_t i = 0; i < self->living.capacity; i++) {
		struct living_task *task = self->living.slots[i].value;

		if (!task || task->is_root)
			continue;

		bool looks_dropped = task->is_freed || (self->is_filtered && !task->is_listed);

		if (looks_dropped && task->is_suspect)
			self->found = (pid_t)self->living.slots[i].key;
		task->is_suspect = looks_dropped;
		task->is_listed = false;
	}
	return NULL;
}
