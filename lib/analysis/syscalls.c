// SPDX-License-Identifier: MIT
/*
 * System calls. A task has one open at most. With both raw_syscalls and syscalls recorded, each
 * entry and each exit has a twin. They are paired by number, so the call is told once, and it is
 * selected if either twin is. One that the filters hide may not be told at all.
 *
 * An exec that succeeds may return with another number, and in a process's second thread it returns
 * with the pid of the first.
 */
#include "analysis/trackers.h"

/* sigreturn restores the registers, the one with its own number among them. */
#define AFTER_SIGRETURN (-1)

static always_inline enum syscall_abi abi_of(const struct file_state *file, const struct task *task)
{
	if (likely(task->calling.width >= WIDTH_SURVEYED_64) || !file->syscall_names.has_compat)
		return ABI_NATIVE;
	return task->calling.width == WIDTH_32 ? ABI_COMPAT : ABI_EITHER;
}

static always_inline struct error *meaning_of(struct file_state *file, int32_t number,
					      struct syscall_meaning **out)
{
	return syscall_names_get(&file->syscall_names, file->trace, number, out);
}

/* sched_setaffinity's first argument is the task that it is for, or 0 for the caller. */
static struct error *note_new_affinity(struct stream_state *stream, const struct scan_event *event,
				       struct task *task)
{
	struct event_field first = event->type->fields[SYSCALL_ARGUMENTS];

	first.size = MIN(first.size, stream->file->trace->file->abi.long_size);

	int32_t pid = field_bits(&first, &event->record, event->type->swap);

	if (pid > 0 && stream->buffer->lacks_cpus)
		TRY(task_of(stream, pid, &task));
	pin_note_new_affinity(stream->file, task);
	return NULL;
}

static never_inline struct error *note_effects(struct stream_state *stream,
					       const struct scan_event *event, struct task *task,
					       const struct syscall_meaning *meaning)
{
	struct file_state *file = stream->file;
	enum syscall_abi abi = abi_of(file, task);
	uint8_t effects = meaning->effects[abi];

	if (effects & SYSCALL_EXECS)
		file->latest_execs[file->exec_count++ % MOST_OPEN_EXECS] = task->info.pid;
	if (effects & SYSCALL_FORKS) {
		file->latest_fork[abi] = meaning;
		file->has_unsure_fork |= abi != ABI_NATIVE;
	}
	/* The next call with this pid is another task's. */
	if (effects & SYSCALL_EXITS && abi != ABI_EITHER)
		task->calling.width = WIDTH_UNKNOWN;
	return effects & SYSCALL_SETS_AFFINITY ? note_new_affinity(stream, event, task) : NULL;
}

static always_inline struct error *
enter(struct stream_state *stream, const struct scan_event *event, struct syscall_meaning *meaning)
{
	struct file_state *file = stream->file;
	uint32_t number = event_int(event, SYSCALL_NUMBER);
	struct task *task;

	TRY(task_of_event(stream, &task));
	TRY(open_interval_prepare(&task->syscall));

	struct open_interval *call = task->syscall;
	bool is_twin =
		task->syscall_entry && task->syscall_entry != event->type && call->key == number;
	bool twin_is_selected = is_twin && call->start.is_selected;

	if (unlikely(task->calling.width != WIDTH_64 || stream->buffer->lacks_cpus ||
		     !is_whole_since(&stream->buffer->coverage, call->start.ts)))
		abi_learn_from_entry(stream, event, task);
	if (unlikely(is_twin) && event->type->role != ROLE_NAMED_SYSCALL_ENTRY)
		task->calling.width = WIDTH_64;

	enum syscall_abi abi = abi_of(file, task);

	call->name = meaning->names[abi];
	call->key = number;
	call->start = start_anywhere(stream);
	call->start.is_selected |= twin_is_selected;
	task->calling.effects = meaning->effects[abi];
	task->calling.has_syscalls = true;
	task->calling.has_execed = false;
	task->syscall_entry = event->type;
	call->stream = stream;
	task->has_run = true;
	return unlikely(meaning->effects[abi]) ? note_effects(stream, event, task, meaning) : NULL;
}

struct error *track_syscall_entry(struct stream_state *stream, const struct scan_event *event)
{
	struct syscall_meaning *meaning;

	TRY(meaning_of(stream->file, event_int(event, SYSCALL_NUMBER), &meaning));
	return enter(stream, event, meaning);
}

struct error *track_named_syscall_entry(struct stream_state *stream, const struct scan_event *event)
{
	const char *text = event->type->format->name + strlen("sys_enter_");
	struct syscall_meaning *meaning;

	TRY(meaning_of(stream->file, event_int(event, SYSCALL_NUMBER), &meaning));
	if (unlikely(meaning->names[ABI_NATIVE]->text != text))
		TRY(syscall_names_learn(&stream->file->syscall_names, meaning, text));
	meaning->named_in = stream->source->buffer;
	return enter(stream, event, meaning);
}

static bool is_in_exec(const struct task *task)
{
	return task && task->syscall && task->syscall->start.coverage &&
	       task->calling.effects & SYSCALL_EXECS;
}

/* @thread has got the pid of @leader, whose own call never returns. */
static void take_over_call(struct task *leader, struct task *thread)
{
	*leader->syscall = *thread->syscall;
	leader->syscall_entry = take_ptr(&thread->syscall_entry);
	leader->calling = thread->calling;
	leader->unseen_at = MAX(leader->unseen_at, thread->unseen_at);
	thread->syscall->start.coverage = NULL;
}

struct error *track_exec(struct stream_state *stream, const struct scan_event *event)
{
	struct task *thread =
		map_get(&stream->file->tasks_by_pid, (uint32_t)event_int(event, TASK_OLD_PID));
	struct task *task;

	TRY(task_of_event(stream, &task));
	if (thread != task && is_in_exec(thread)) {
		if (task->ended)
			TRY(task_replace(stream, &task));
		TRY(open_interval_prepare(&task->syscall));
		take_over_call(task, thread);
	}
	abi_learn_from_exec(stream->file, task, NULL);
	return NULL;
}

/* With no sched_process_exec: the thread whose exec has returned as @leader; or NULL. */
static struct task *find_execing_thread(const struct stream_state *stream,
					const struct task *leader)
{
	const struct file_state *file = stream->file;
	/* A task's first event may end an exec that began before the trace. */
	bool is_sure = leader->calling.has_syscalls && !stream->buffer->lacks_cpus;
	struct task *found = NULL;

	for (size_t i = 0; i < MIN(file->exec_count, MOST_OPEN_EXECS); i++) {
		struct task *task = map_get(&file->tasks_by_pid, (uint32_t)file->latest_execs[i]);

		if (!is_in_exec(task) || task == found)
			continue;

		int32_t tgid = task_tgid(file, task);

		if (tgid == leader->info.pid)
			return task;
		is_sure &= tgid || !found;
		found = tgid ? found : task;
	}
	return is_sure ? found : NULL;
}

/* Whether an exit with @meaning and a result of 0 is the return of an exec. */
static bool ends_exec(const struct file_state *file, const struct task *task,
		      const struct syscall_meaning *meaning)
{
	/* The exec returned on a CPU that was not recorded, and this call has brought the task
	 * back. */
	if (meaning->effects[abi_of(file, task)] & SYSCALL_SETS_AFFINITY)
		return false;
	if (task->calling.has_execed || meaning->effects[ABI_NATIVE] & SYSCALL_EXECS)
		return true;
	/* i386's execve has the number of x86-64's munmap. */
	return is_in_exec(task) && (abi_of(file, task) != ABI_EITHER ||
				    meaning->names[ABI_EITHER] != task->syscall->name);
}

/* For an exit that is not plainly that of the open call. Sets *@is_exec if it is an exec's. */
static never_inline struct error *note_odd_exit(struct stream_state *stream, struct task *task,
						const struct scan_event *event, bool *is_exec)
{
	struct file_state *file = stream->file;
	struct open_interval *call = task->syscall;
	int32_t number = event_int(event, SYSCALL_NUMBER);
	bool fits = call->start.coverage && call->key == (uint32_t)number;
	struct syscall_meaning *meaning;

	TRY(meaning_of(file, number, &meaning));
	if (!event_number(event, SYSCALL_RESULT)) {
		bool is_unexplained = !fits && !task->calling.has_execed && !is_in_exec(task);
		struct task *thread = is_unexplained && meaning->effects[ABI_EITHER] & SYSCALL_EXECS
					      ? find_execing_thread(stream, task)
					      : NULL;

		if (thread)
			take_over_call(task, thread);
		*is_exec = ends_exec(file, task, meaning);
		if (!task->calling.has_syscalls || task->calling.effects & SYSCALL_EXITS)
			abi_learn_from_first_exit(file, task, meaning);
	}
	if (*is_exec || fits)
		return NULL;
	if (meaning->effects[abi_of(file, task)] & SYSCALL_SETS_AFFINITY)
		pin_note_new_affinity(file, task);
	if (awaits_syscall(task) && is_whole_since(call->start.coverage, call->start.ts))
		task->calling.roams |= may_have_unstated_mask(stream);
	return NULL;
}

/* The call has ended with no `syscalls` event, which a 64-bit task's would have had. */
static never_inline struct error *check_for_twin(struct stream_state *stream, struct task *task)
{
	struct syscall_meaning *meaning;

	TRY(meaning_of(stream->file, (int32_t)task->syscall->key, &meaning));
	if (meaning->named_in == stream->source->buffer &&
	    is_whole_since(task->syscall->start.coverage, task->syscall->start.ts)) {
		task->calling.width = WIDTH_32;
		task->syscall->name = meaning->names[ABI_COMPAT];
	}
	return NULL;
}

static never_inline struct error *finish_exec(struct stream_state *stream, struct task *task,
					      int32_t number)
{
	struct syscall_meaning *meaning;

	TRY(meaning_of(stream->file, number, &meaning));
	abi_learn_from_exec(stream->file, task, meaning);
	pin_note_exec(stream, task);
	if (!task->syscall->start.coverage)
		task->syscall->start.ts = stream->last_ts;
	return NULL;
}

static always_inline struct error *end_call(struct stream_state *stream, struct task *task,
					    int64_t result)
{
	struct interval interval;

	if (unlikely(abi_of(stream->file, task) == ABI_EITHER) && !task->calling.effects)
		TRY(check_for_twin(stream, task));
	interval_end(&interval, INTERVAL_SYSCALL, &task->syscall->start, stream);
	interval.task = task;
	interval.name = task->syscall->name;
	interval.result = result;
	/* One that moves its task away looks just like one that brings it back. */
	if (call_may_lack_events(stream, task, interval.start) ||
	    (unlikely(task->calling.effects & SYSCALL_SETS_AFFINITY) &&
	     may_have_unstated_mask(stream)))
		doubt_call(&interval);
	return emit_end(stream->file, &interval);
}

struct error *track_syscall_exit(struct stream_state *stream, const struct scan_event *event)
{
	int32_t number = event_int(event, SYSCALL_NUMBER);
	int64_t result = event_number(event, SYSCALL_RESULT);
	struct task *task;

	TRY(task_of_event(stream, &task));
	TRY(open_interval_prepare(&task->syscall));

	struct open_interval *call = task->syscall;
	bool fits = call->start.coverage &&
		    (call->key == (uint32_t)number || number == AFTER_SIGRETURN);
	bool is_exec = false;

	if (unlikely(task->calling.effects & SYSCALL_EXECS ||
		     (!fits && (call->key != (uint32_t)number || !task->calling.has_syscalls)))) {
		TRY(note_odd_exit(stream, task, event, &is_exec));
		fits |= is_exec && is_in_exec(task);
	}
	task->calling.has_syscalls = true;
	/* The exit's twin may be the one that is selected, so the call stays open for it. */
	if (!take_ptr(&task->syscall_entry) ||
	    !is_hidden(stream->cpu, call->start.is_selected, event->is_selected)) {
		if (fits)
			TRY(end_call(stream, task, result));
		call->start.coverage = NULL;
	}
	return unlikely(is_exec) ? finish_exec(stream, task, number) : NULL;
}

struct error *syscalls_note_birth(struct stream_state *stream, int32_t pid)
{
	struct task *parent, *child;

	TRY(task_of_event(stream, &parent));
	TRY(task_of(stream, pid, &child));
	if (child == parent || child->calling.has_syscalls)
		return NULL;
	child->calling.width = parent->calling.width;
	child->calling.pin = task_is_pinned(stream->file, parent) ? PIN_HOLDS : PIN_NONE;
	/* With no call from the parent, none is likely from the child. */
	if (!parent->syscall)
		return NULL;
	TRY(open_interval_prepare(&child->syscall));
	child->syscall->start.ts = stream->last_ts;
	return NULL;
}

bool awaits_syscall(const struct task *task)
{
	return task->syscall && task->syscall->start.coverage &&
	       !(task->calling.effects & SYSCALL_EXITS);
}
