// SPDX-License-Identifier: MIT
/*
 * A file's tasks. One is made when an event first needs it, and replaced when its pid goes to a new
 * task. So that memory does not grow with them, those that have ended are forgotten whenever the
 * count has doubled; the sinks hear of each one first.
 */
#include "analysis/trackers.h"
#include "base/words.h"

static struct task_snapshot listed_task(const struct file_state *file, int32_t pid)
{
	const struct task_name *name = tasks_name(&file->trace->tasks, pid);
	struct task_snapshot info = { pid, NORMAL_PRIORITY };

	memcpy(info.name, name->text, MIN(name->len, COMM_SIZE));
	return info;
}

struct task_snapshot task_identify(const struct file_state *file, int32_t pid)
{
	const struct task *task = map_get(&file->tasks_by_pid, (uint32_t)pid);

	return task ? task->info : listed_task(file, pid);
}

int32_t task_tgid(const struct file_state *file, const struct task *task)
{
	if (task->tgid || task->is_replaced)
		return task->tgid;
	return tasks_process(&file->trace->tasks, task->info.pid);
}

struct error *task_create(const struct stream_state *stream, int32_t pid, struct task **out)
{
	struct file_state *file = stream->file;
	auto_free struct task *task = calloc(1, file->task_size);
	struct task **slot = task ? array_push(&file->tasks) : NULL;

	if (!slot)
		return error_nomem();
	task->info = listed_task(file, pid);
	task->tgid = tasks_process(&file->trace->tasks, pid);
	*out = *slot = take_ptr(&task);
	if (pid)
		return map_put(&file->tasks_by_pid, (uint32_t)pid, *out);
	stream->cpu->idle = *out;
	return NULL;
}

struct error *task_replace(const struct stream_state *stream, struct task **task)
{
	(*task)->is_replaced = true;
	return task_create(stream, (*task)->info.pid, task);
}

bool has_recorders_name(const struct task_snapshot *task)
{
	return has_prefix(task->name, "flyrec") || has_prefix(task->name, "trace-cmd");
}

/* No event tells a kernel thread from another task, so they are known by how their names start. */
bool is_kernel_thread(const char *name)
{
	static const char *const prefixes[] = {
		"btrfs-",    "cpuhp/",	   "ext4",	 "hwlatd",	"idle_inject/",
		"irq/",	     "irq_work/",  "jbd2/",	 "kauditd",	"kcompactd",
		"kdevtmpfs", "khugepaged", "khungtaskd", "ksmd",	"ksoftirqd/",
		"kswapd",    "kthreadd",   "ktimer",	 "kworker/",	"migration/",
		"napi/",     "oom_reaper", "osnoise/",	 "posixcputmr", "pr/",
		"psimon",    "rcu_",	   "rcub/",	 "rcuc/",	"rcuo",
		"scsi_eh_",  "sugov:",	   "timerlat/",	 "watchdog/",	"watchdogd",
		"xfsaild/",
	};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (*name == *prefixes[i] && has_prefix(name, prefixes[i]))
			return true;
	return false;
}

struct error *tasks_note_reuse(void *context, size_t trace_index, const struct pid_reuse *reuse)
{
	const struct analysis *analysis = context;
	const struct file_state *file = &analysis->files[trace_index];
	const struct stream_state *stream = analysis->streams;
	struct task *task = map_get(&file->tasks_by_pid, (uint32_t)reuse->pid);

	for (const struct sink_list *at = file->sinks; at; at = at->next)
		if (at->sink->pid_reused)
			TRY(at->sink->pid_reused(at->sink, reuse));
	if (!task)
		return NULL;
	/* A file that has a task has a stream, and any of them will do. */
	while (stream->file != file)
		stream++;
	return task_replace(stream, &task);
}

/* The innermost first, so that a sink finds the calls around a system call still open. */
static struct error *abandon_task(struct task *task, uint32_t flags)
{
	if (task->softirq)
		TRY(abandon_interval(INTERVAL_SOFTIRQ, flags, task->softirq, task,
				     task->softirq->stream));
	/* A system call stays open after a hidden exit, in case the exit's twin is selected. */
	if (task->syscall_entry)
		TRY(abandon_interval(INTERVAL_SYSCALL, flags, task->syscall, task,
				     task->syscall->stream));
	return calls_abandon(task, flags);
}

static void free_task(struct task *task)
{
	calls_free(task);
	free(task->syscall);
	free(task->softirq);
	free(task);
}

/* Without switches no task is seen to end, but one with nothing under way can be forgotten. */
static bool is_worth_keeping(const struct file_state *file, const struct task *task)
{
	if (task->has_async_spans)
		return true;
	if (!task->info.pid || task->is_replaced)
		return !task->is_replaced;
	if (file->switches)
		return !task->ended;
	return has_open_calls(task) || (task->softirq && task->softirq->start.coverage) ||
	       awaits_syscall(task);
}

static struct error *announce_gone(const struct file_state *file, struct task *task)
{
	TRY(abandon_task(task, INTERVAL_UNFINISHED | INTERVAL_NO_END));
	for (const struct sink_list *at = file->sinks; at; at = at->next)
		if (at->sink->task_gone)
			TRY(at->sink->task_gone(at->sink, task));
	return NULL;
}

struct error *tasks_forget_ended(struct file_state *file)
{
	struct error *err = NULL;
	size_t kept = 0;

	async_spans_mark_tasks(file);
	/* After a loss, a CPU may still point at a task that has since ended elsewhere. */
	for (uint32_t i = 0; i < file->cpu_count; i++) {
		struct cpu_state *cpu = file->cpus[i];

		if (cpu && cpu->current && !is_worth_keeping(file, cpu->current))
			cpu->current = NULL;
	}
	for (size_t i = 0; i < file->analysis->stream_count; i++)
		file->analysis->streams[i].last_task = NULL;
	map_release(&file->tasks_by_pid);
	array_for_each(slot, &file->tasks) {
		struct task *task = *slot;

		if (!err && !is_worth_keeping(file, task) && !(err = announce_gone(file, task))) {
			free_task(task);
			continue;
		}
		file->tasks.items[kept++] = task;
		if (!err && task->info.pid && !task->is_replaced)
			err = map_put(&file->tasks_by_pid, (uint32_t)task->info.pid, task);
	}
	file->tasks.count = kept;
	file->task_limit = MAX(2 * kept, FIRST_TASK_LIMIT);
	return err;
}

struct error *tasks_finish(struct file_state *file)
{
	array_for_each(task, &file->tasks)
		TRY(abandon_task(*task, INTERVAL_UNFINISHED |
						((*task)->is_replaced ? INTERVAL_NO_END : 0)));
	return NULL;
}

void tasks_drop_index(struct file_state *file)
{
	map_release(&file->tasks_by_pid);
}

void tasks_free(struct file_state *file)
{
	array_for_each(task, &file->tasks)
		free_task(*task);
	free((void *)file->tasks.items);
	map_release(&file->followed_pids);
	map_release(&file->tasks_by_pid);
}
