// SPDX-License-Identifier: MIT
/*
 * Whether a task is a 32-bit one on a 64-bit kernel, whose system calls have other numbers. No
 * event says so, so it is worked out from these, and holds until the task's next exec:
 *
 *	64-bit	an argument that is wider than 32 bits, or a `syscalls` event
 *	32-bit	two addresses at the top of 32-bit memory before any wider argument, or no
 *		`syscalls` event for a call that has them
 *	either	the recorder's survey, the parent, the process's first thread, and the number with
 *		which a fork returns in the child or, on x86, an exec returns
 *
 * Until then a call is shown by its number, unless both ABIs give that the same name.
 */
#include "analysis/trackers.h"

/* A 32-bit task's stack and libraries are here. Above it are small negative numbers. */
#define LOWEST_TOP_ADDRESS 0xf0000000
#define HIGHEST_TOP_ADDRESS 0xffffe000

static void learn_from_start(const struct stream_state *stream, struct task *task)
{
	struct file_state *file = stream->file;
	bool is_listed = task_survey_take(&file->survey, task->info.pid, SURVEYED_32_BIT);
	const struct task *leader = map_get(&file->tasks_by_pid, (uint32_t)task_tgid(file, task));

	if (is_listed)
		task->calling.width = WIDTH_32;
	else if (leader && (leader->calling.width == WIDTH_32 || leader->calling.width == WIDTH_64))
		task->calling.width = leader->calling.width;
	else if (file->survey.lists_all_32_bit && !file->has_unsure_fork)
		task->calling.width = WIDTH_SURVEYED_64;
	else
		task->calling.width = WIDTH_UNKNOWN;
}

static void learn_from_arguments(const struct scan_event *event, struct task *task)
{
	/* The kernel always records arguments, so a file without them is another tool's. */
	if (!event_has(event, SYSCALL_ARGUMENTS) && task->calling.width != WIDTH_32)
		task->calling.width = WIDTH_64;

	bool swap = event->type->swap;
	struct field_bytes bytes =
		field_bytes(&event->type->fields[SYSCALL_ARGUMENTS], &event->record, swap);
	int addresses = task->calling.width == WIDTH_HINTED_32;

	for (size_t at = 0; at + sizeof(uint64_t) <= bytes.len; at += sizeof(uint64_t)) {
		uint64_t argument = load_u64(bytes.data + at, swap);

		if (argument > UINT32_MAX) {
			task->calling.width = WIDTH_64;
			return;
		}
		addresses += argument >= LOWEST_TOP_ADDRESS && argument < HIGHEST_TOP_ADDRESS;
	}
	if (addresses && task->calling.width != WIDTH_32)
		task->calling.width = addresses > 1 ? WIDTH_32 : WIDTH_HINTED_32;
}

void abi_learn_from_entry(const struct stream_state *stream, const struct scan_event *event,
			  struct task *task)
{
	uint64_t since = task->syscall->start.ts;

	if (task->calling.width == WIDTH_NOT_ASKED)
		learn_from_start(stream, task);
	/* An exec may be among the events that are missing. */
	if (!is_whole_since(&stream->buffer->coverage, since) ||
	    call_may_lack_events(stream, task, since))
		task->calling.width = WIDTH_UNKNOWN;
	if (event->type->role == ROLE_NAMED_SYSCALL_ENTRY)
		task->calling.width = WIDTH_64;
	else if (task->calling.width != WIDTH_64)
		learn_from_arguments(event, task);
}

static void learn_from_effect(struct task *task, const struct syscall_meaning *meaning,
			      enum syscall_effect effect)
{
	bool is_native = meaning->effects[ABI_NATIVE] & effect;

	if (is_native != !!(meaning->effects[ABI_COMPAT] & effect))
		task->calling.width = is_native ? WIDTH_64 : WIDTH_32;
}

void abi_learn_from_exec(const struct file_state *file, struct task *task,
			 const struct syscall_meaning *of_exit)
{
	task->calling.has_execed = true;
	task->calling.width = WIDTH_UNKNOWN;
	if (of_exit && file->syscall_names.exec_returns_abi)
		learn_from_effect(task, of_exit, SYSCALL_EXECS);
}

void abi_learn_from_first_exit(const struct file_state *file, struct task *task,
			       const struct syscall_meaning *meaning)
{
	if (meaning == file->latest_fork[ABI_NATIVE] || meaning == file->latest_fork[ABI_COMPAT])
		learn_from_effect(task, meaning, SYSCALL_FORKS);
}
