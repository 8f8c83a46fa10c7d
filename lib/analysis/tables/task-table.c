// SPDX-License-Identifier: MIT
/*
 * task: each life of a pid that has an event, is born, is woken or is switched to. The analysis
 * keeps only the tasks that have intervals, and forgets idle ones, so this keeps its own list.
 */
#include "analysis/tables/rows.h"
#include "format/soft-names.h"

struct task_row {
	struct row_head head;
	int64_t start_ts, end_ts;
	int32_t tgid, parent_pid;
	char comm[COMM_SIZE + 1]; /* from its latest switch; or empty */
	bool has_events;
};

static const struct column columns[] = {
	PID_COLUMN(),
	COLUMN(struct task_row, tgid, FROM_INT32, NULLABLE),
	COLUMN(struct task_row, comm, FROM_COMM),
	COLUMN(struct task_row, parent_pid, FROM_INT32, NULLABLE),
	COLUMN(struct task_row, start_ts, FROM_INT64, NULLABLE),
	COLUMN(struct task_row, end_ts, FROM_INT64, NULLABLE),
};

#define RECENT_TASKS 256

struct task_list {
	struct table_sink base;
	struct map by_pid;
	struct task_row *recent[RECENT_TASKS]; /* by the low bits of the pid */
	ARRAY(struct task_row *) rows;	       /* in the order in which their pids were met */
	struct arena arena;
};

/* A row with no stream stands for a pid that no task has just now. */
static never_inline struct error *look_up_task(struct task_list *self,
					       const struct stream_state *stream, int32_t pid,
					       struct task_row **out)
{
	*out = map_get(&self->by_pid, (uint32_t)pid);
	if (unlikely(!*out)) {
		*out = arena_alloc(&self->arena, sizeof(**out));
		if (!*out)
			return error_nomem();
		TRY(array_append(&self->rows, *out));
		TRY(map_put(&self->by_pid, (uint32_t)pid, *out));
	}
	if (unlikely(!(*out)->head.stream))
		**out = (struct task_row){ { .stream = stream->source, .pid = pid },
					   NULL_INT64,
					   NULL_INT64,
					   tasks_process(&self->base.file->trace->tasks, pid),
					   NULL_INT32 };
	self->recent[(uint32_t)pid % RECENT_TASKS] = *out;
	return NULL;
}

static always_inline struct error *find_task(struct task_list *self,
					     const struct stream_state *stream, int32_t pid,
					     struct task_row **out)
{
	*out = self->recent[(uint32_t)pid % RECENT_TASKS];
	if (likely(*out && (*out)->head.pid == pid && (*out)->head.stream))
		return NULL;
	return look_up_task(self, stream, pid, out);
}

/* @name and @tgid are what the file's lists say of it. */
static struct error *hand_on(const struct task_list *self, struct task_row *task,
			     const struct task_name *name, int32_t tgid)
{
	struct task_row whole = *task, *row = NULL;

	task->head.stream = NULL;
	if (whole.head.stream && whole.head.pid)
		TRY(row_add(&self->base, whole.head, sizeof(whole), (void **)&row));
	if (!row)
		return NULL;
	*row = whole;
	row->tgid = tgid_or_null(whole.head.pid, whole.tgid ?: tgid);
	if (!*row->comm)
		*(char *)mempcpy(row->comm, name->text, MIN(name->len, COMM_SIZE)) = '\0';
	return NULL;
}

static struct error *note_reuse(struct interval_sink *sink, const struct pid_reuse *reuse)
{
	struct task_list *self = TABLE_SINK_STATE(sink, struct task_list);
	struct task_row *task = map_get(&self->by_pid, (uint32_t)reuse->pid);

	return task && task->has_events
		       ? hand_on(self, task, reuse->name ?: &unknown_task_name, reuse->tgid)
		       : NULL;
}

/* Two events tell of one birth, and both come before the task has any of its own. */
static struct error *note_birth(struct task_list *self, const struct stream_state *stream,
				const struct scan_event *event)
{
	const struct tasks *names = &self->base.file->trace->tasks;
	int32_t pid = event_int(event, TASK_PID);
	struct task_row *task;

	TRY(find_task(self, stream, pid, &task));
	if (task->has_events) {
		TRY(hand_on(self, task, tasks_name(names, pid), 0));
		TRY(find_task(self, stream, pid, &task));
	}
	if (task->start_ts == NULL_INT64)
		task->start_ts = (int64_t)event->record.ts;
	task->parent_pid = event->pid;
	task->tgid = tasks_process(names, pid);
	return NULL;
}

static struct error *note_side(struct task_list *self, const struct stream_state *stream,
			       const struct scan_event *event, bool is_leaving)
{
	struct field_bytes name =
		event_text(event, is_leaving ? SWITCH_PREV_COMM : SWITCH_NEXT_COMM);
	struct task_row *task;

	TRY(find_task(self, stream,
		      event_int(event, is_leaving ? SWITCH_PREV_PID : SWITCH_NEXT_PID), &task));
	*(char *)mempcpy(task->comm, name.data, MIN(name.len, COMM_SIZE)) = '\0';
	task->has_events = true;
	if (is_leaving && event_prev_state(event) & event->type->states.ended)
		task->end_ts = (int64_t)event->record.ts;
	return NULL;
}

static struct error *note_event(struct interval_sink *sink, const struct stream_state *stream,
				const struct scan_event *event)
{
	struct task_list *self = TABLE_SINK_STATE(sink, struct task_list);
	struct task_row *task;

	if (!is_chosen(stream))
		return NULL;
	TRY(find_task(self, stream, event->pid, &task));
	task->has_events = true;
	switch (event->type->role) {
	case ROLE_SWITCH:
		TRY(note_side(self, stream, event, true));
		return note_side(self, stream, event, false);
	case ROLE_OWN_SWITCH:
		if (event_number(event, OWN_SWITCH_STATE) == TASK_SWITCH_ENDED)
			task->end_ts = (int64_t)event->record.ts;
		return NULL;
	case ROLE_FORK:
	case ROLE_NEW_TASK:
		return note_birth(self, stream, event);
	case ROLE_WAKING:
	case ROLE_WAKEUP:
	case ROLE_WAKEUP_NEW:
		return find_task(self, stream, event_int(event, WAKEUP_PID), &task);
	default:
		return NULL;
	}
}

static struct error *finish(struct table_sink *base)
{
	const struct task_list *self = (struct task_list *)base;
	const struct tasks *names = &base->file->trace->tasks;

	array_for_each(task, &self->rows)
		TRY(hand_on(self, *task, tasks_name(names, (*task)->head.pid),
			    tasks_process(names, (*task)->head.pid)));
	return NULL;
}

static void release(struct table_sink *base)
{
	struct task_list *self = (struct task_list *)base;

	map_release(&self->by_pid);
	free((void *)self->rows.items);
	arena_release(&self->arena);
}

const struct derived_table task_table = {
	"task",
	"a thread, from its birth to its exit",
	COLUMNS(columns),
	.row_size = sizeof(struct task_row),
	.state_size = sizeof(struct task_list),
	.sink = { .roles = UINT64_MAX >> (64 - ROLE_COUNT),
		  .event = note_event,
		  .pid_reused = note_reuse },
	.finish = finish,
	.release = release,
};
