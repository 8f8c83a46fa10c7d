// SPDX-License-Identifier: MIT
#include "output/export/perfetto/threads.h"

enum {
	TREE_PROCESS = 1,
	TREE_THREAD = 2,
	PROCESS_PID = 1,
	PROCESS_CMDLINE = 3,
	THREAD_TID = 1,
	THREAD_NAME = 2,
	THREAD_TGID = 3,

	EVENT_PROCESS_FREE = 240,
	PROCESS_FREE_PID = 2,
};

/* Perfetto sorts by time. A task is named 1 ns before it ends, and ends 1 ns before the next. */
#define NAME_TO_END 1
#define END_TO_BIRTH 1

static struct error *find_task(struct tracks *tracks, int32_t pid, struct track_task **out)
{
	struct track_task *known = *out = map_get(&tracks->tasks, (uint32_t)pid);

	if (known && !known->ended_at)
		return NULL;
	*out = arena_alloc(&tracks->arena, sizeof(**out));
	if (!*out)
		return error_nomem();
	**out = (struct track_task){ pid, .since = known ? known->ended_at + END_TO_BIRTH : 0,
				     .older = tracks->newest_task };
	tracks->newest_task = *out;
	return map_put(&tracks->tasks, (uint32_t)pid, *out);
}

static struct error *join_process(struct tracks *tracks, struct track_task *task, int32_t tgid)
{
	struct track_task *leader;

	if (task->process || tgid <= 0)
		return NULL;
	TRY(find_task(tracks, tgid, &leader));
	if (!leader->process)
		leader->process = leader;
	if (leader == task)
		return NULL;
	task->process = leader = leader->process;
	task->since = MAX(task->since, leader->since);
	task->next_thread = leader->first_thread;
	leader->first_thread = task;
	leader->has_events = true;
	return NULL;
}

struct error *track_task_note(struct tracks *tracks, int32_t pid, struct track_task **out)
{
	*out = NULL;
	if (pid <= 0)
		return NULL;
	TRY(find_task(tracks, pid, out));
	if (likely((*out)->has_events))
		return NULL;
	(*out)->has_events = true;
	return join_process(tracks, *out, tasks_process(&tracks->trace->tasks, pid));
}

struct error *track_task_settle(struct tracks *tracks, struct track_task *task)
{
	return join_process(tracks, task,
			    tasks_process(&tracks->trace->tasks, task->pid) ?: task->pid);
}

uint64_t track_task_time(const struct track_task *task)
{
	return task->ended_at ? task->ended_at - NAME_TO_END : task->since;
}

/* @name is empty if it is not known. Perfetto then has that of the task's last switch. */
static void put_task(struct tracks *tracks, const struct track_task *task, const char *name,
		     uint64_t ts)
{
	struct buf *out = tracks->out;
	struct nested packet = packet_open(out, tracks->machine);

	proto_number(out, PACKET_TIMESTAMP, ts);

	struct nested tree = proto_open(out, PACKET_PROCESS_TREE);

	if (task->process == task && *name) {
		struct nested process = proto_open(out, TREE_PROCESS);

		proto_number(out, PROCESS_PID, task->pid);
		proto_string(out, PROCESS_CMDLINE, name);
		proto_close(out, process);
	}

	struct nested thread = proto_open(out, TREE_THREAD);

	proto_number(out, THREAD_TID, task->pid);
	if (*name)
		proto_string(out, THREAD_NAME, name);
	proto_number(out, THREAD_TGID, task->process->pid);
	proto_close(out, thread);
	proto_close(out, tree);
	proto_close(out, packet);
}

/* Only the event sched_process_free ends a thread. */
static void put_end(struct tracks *tracks, const struct track_task *task)
{
	struct buf *out = tracks->out;
	struct nested packet = packet_open(out, tracks->machine);
	struct nested bundle = proto_open(out, PACKET_FTRACE_EVENTS);

	proto_number(out, BUNDLE_CPU, 0);

	struct nested event = proto_open(out, BUNDLE_EVENT);

	proto_number(out, FTRACE_EVENT_TIMESTAMP, task->ended_at);
	proto_number(out, FTRACE_EVENT_PID, 0);

	struct nested payload = proto_open(out, EVENT_PROCESS_FREE);

	proto_number(out, PROCESS_FREE_PID, task->pid);
	proto_close(out, payload);
	proto_close(out, event);
	proto_close(out, bundle);
	proto_close(out, packet);
}

static const char *present_name(const struct tracks *tracks, const struct track_task *task)
{
	return task_name_or_empty(tasks_name(&tracks->trace->tasks, task->pid));
}

struct error *threads_note_exit(struct tracks *tracks, const struct scan_event *event)
{
	struct field_bytes name = event_text(event, SWITCH_PREV_COMM);
	struct track_task *task;

	TRY(track_task_note(tracks, event_int(event, SWITCH_PREV_PID), &task));
	if (task) {
		*(char *)mempcpy(task->last_name, name.data, MIN(name.len, COMM_SIZE)) = '\0';
		task->exited_at = event->record.ts;
	}
	return NULL;
}

bool threads_have_exit(const struct tracks *tracks, int32_t pid)
{
	const struct track_task *task = map_get(&tracks->tasks, (uint32_t)pid);

	return task && task->exited_at;
}

static void end_task(struct tracks *tracks, struct track_task *task, const char *name, uint64_t ts)
{
	task->ended_at = ts;
	put_task(tracks, task, name, track_task_time(task));
	put_end(tracks, task);
}

struct error *threads_note_birth(struct tracks *tracks, int32_t pid, uint64_t ts,
				 const struct pid_reuse *reuse, bool *has_ended_any)
{
	struct track_task *task = map_get(&tracks->tasks, (uint32_t)pid);

	if (!task || !task->has_events || task->ended_at || ts <= NAME_TO_END + END_TO_BIRTH)
		return NULL;
	*has_ended_any = true;
	TRY(join_process(tracks, task, pid));

	uint64_t end = ts - END_TO_BIRTH;

	/* A process outlives its main thread's exit for as long as it has other threads. */
	if (task->exited_at && !task->first_thread)
		end = MIN(end, task->exited_at + NAME_TO_END);
	/* Unless the file lists the reuse, the names that it lists may be those of later tasks. */
	for (struct track_task *thread = task->first_thread; thread; thread = thread->next_thread)
		if (!thread->ended_at)
			end_task(tracks, thread,
				 reuse ? present_name(tracks, thread) : thread->last_name, end);
	end_task(tracks, task, reuse ? task_name_or_empty(reuse->name) : task->last_name, end);
	return NULL;
}

struct error *threads_finish(struct tracks *tracks, uint64_t ts)
{
	for (struct track_task *task = tracks->newest_task; task; task = task->older)
		TRY(track_task_settle(tracks, task));
	for (const struct track_task *task = tracks->newest_task; task; task = task->older)
		if (!task->ended_at)
			put_task(tracks, task, present_name(tracks, task), ts);
	return NULL;
}
