// SPDX-License-Identifier: MIT
/*
 * Which tasks a recording with -F or -P followed. The kernel records a switch or a wake-up if
 * either of its tasks is followed, so other tasks show up now and then, and their states mean
 * nothing.
 *
 * flyrec's files list the processes that were followed, and their children are known by their
 * births. In other files there is only the evidence of switches that do not follow on.
 */
#include "analysis/trackers.h"

static bool is_known_followed(const struct file_state *file, const struct task *task)
{
	return task && task->info.pid &&
	       (task->is_followed_child ||
		map_get(&file->followed_pids, (uint32_t)task->info.pid) ||
		map_get(&file->followed_pids, (uint32_t)task_tgid(file, task)));
}

struct error *followed_note_buffer(const struct stream_state *stream)
{
	const struct buffer_scope *scope = &stream->source->buffer->scope;
	struct file_state *file = stream->file;

	/* One buffer's list says nothing of the switches in another. */
	if (file->switches && file->followed != scope)
		file->followed = NULL;
	if (file->switches || !scope->pids.count)
		return NULL;
	file->followed = scope;
	array_for_each(pid, &scope->pids)
		if (*pid)
			TRY(map_put(&file->followed_pids, (uint32_t)*pid, file));
	return NULL;
}

void followed_note_switch(const struct file_state *file, int32_t prev_pid, struct task *next)
{
	struct task *prev = map_get(&file->tasks_by_pid, (uint32_t)prev_pid);

	next->has_met_others |= !is_known_followed(file, prev);
	if (prev)
		prev->has_met_others |= !is_known_followed(file, next);
}

void followed_note_birth(const struct stream_state *stream, struct task *child)
{
	const struct buffer_scope *scope = &stream->source->buffer->scope;

	child->is_followed_child |= scope->pids.count && scope->has_children;
}

bool traces_only_some_tasks(const struct file_state *file)
{
	/* A few switches go missing in any trace, as when tracing is paused. */
	return file->followed || file->broken_switches * 100 > file->switches;
}

/* Whether is_known_followed() would know @task if it had been followed, unless events were lost. */
static bool would_be_known(const struct file_state *file, const struct task *task)
{
	struct catalog *catalog = file->trace->catalog;

	if (!file->followed)
		return false;
	if (!file->followed->has_children)
		return task_tgid(file, task);
	return catalog_format_by_name(catalog, "sched", "sched_process_fork") ||
	       catalog_format_by_name(catalog, "sched", "sched_wakeup_new");
}

bool task_is_partly_traced(const struct file_state *file, const struct task *task)
{
	if (!traces_only_some_tasks(file) || (file->followed && is_known_followed(file, task)))
		return false;
	if (!task->has_met_others &&
	    (would_be_known(file, task) || is_kernel_thread(task->info.name)))
		return true;
	return (uint64_t)task->contradictions * 10 > task->runs;
}
