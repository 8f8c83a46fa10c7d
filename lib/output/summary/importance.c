// SPDX-License-Identifier: MIT
#include "output/summary/importance.h"

#include "analysis/task-option.h"

/* The kernel's own threads mostly do work that can wait, whatever their priority. */
#define KERNEL_THREAD_FACTOR 0.1

double time_importance(const struct task_snapshot *task, uint64_t time)
{
	return (double)time * (is_kernel_thread(task->name) ? KERNEL_THREAD_FACTOR : 1);
}

double wait_importance(const struct task_snapshot *task, int priority, uint64_t length)
{
	if (priority < FIRST_NORMAL_PRIORITY && !is_kernel_thread(task->name))
		return (double)length * REAL_TIME_FACTOR;
	return time_importance(task, length);
}

bool is_recorders_thread(const struct file_state *file, const struct task_snapshot *task)
{
	int32_t command = file->trace->file->recording.command_pid;

	return has_recorders_name(task) && (!command || task->pid != command);
}

static bool name_matches(const struct summary *summary, const char *name)
{
	return !summary->task_pid && task_option_fits_name(summary->options.task, name);
}

/* By the file's list of names, which also has those of tasks that no switch has named. */
static bool id_matches(const struct summary *summary, const struct file_state *file, int32_t id)
{
	const struct tasks *tasks = &file->trace->tasks;

	return id &&
	       (id == summary->task_pid ||
		(tasks_know(tasks, id) && name_matches(summary, tasks_name(tasks, id)->text)));
}

bool task_matches(const struct summary *summary, const struct file_state *file,
		  const struct task *task)
{
	if (!task || !task->info.pid)
		return false;
	if (task->info.pid == summary->task_pid || name_matches(summary, task->info.name))
		return true;

	int32_t tgid = task_tgid(file, task);

	/* The list has the name of the later task. */
	if (task->is_replaced)
		return tgid != task->info.pid && id_matches(summary, file, tgid);
	return id_matches(summary, file, task->info.pid) || id_matches(summary, file, tgid);
}

bool pid_matches(const struct summary *summary, const struct file_state *file, int32_t pid)
{
	const struct task *task = map_get(&file->tasks_by_pid, (uint32_t)pid);

	if (task)
		return task_matches(summary, file, task);
	return id_matches(summary, file, pid) ||
	       id_matches(summary, file, tasks_process(&file->trace->tasks, pid));
}
