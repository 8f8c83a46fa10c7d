// SPDX-License-Identifier: MIT
/*
 * Calls in a buffer that lacks some CPUs, as with -M. A task may return from a call on such a CPU,
 * make the same call again there and come back, so that an entry meets another call's exit. A call
 * is certain only if the scheduler's events show that its task stayed, or the task was pinned.
 */
#include "analysis/trackers.h"

static bool is_command(const struct file_state *file, const struct task *task)
{
	int32_t command = file->trace->file->recording.command_pid;

	return command && task->info.pid == command;
}

bool task_is_pinned(struct file_state *file, struct task *task)
{
	if (task->calling.pin != PIN_NOT_ASKED)
		return task->calling.pin == PIN_HOLDS;

	int32_t tgid = task_tgid(file, task);
	const struct task *leader = map_get(&file->tasks_by_pid, (uint32_t)tgid);
	bool is_commands_thread = leader && is_command(file, leader);
	bool is_pinned = task_survey_take(&file->survey, task->info.pid, SURVEYED_PINNED) ||
			 file->survey.all_were_pinned ||
			 (is_commands_thread && leader->calling.pin == PIN_HOLDS);

	task->calling.pin = is_pinned ? PIN_HOLDS : PIN_NONE;
	return is_pinned;
}

void pin_note_new_affinity(struct file_state *file, struct task *task)
{
	task->calling.pin = is_command(file, task) ? PIN_SET_BY_COMMAND : PIN_NONE;
	file->survey.all_were_pinned = false;
}

/*
 * taskset and its like set an affinity and then exec. The recorder has noted which it was, unless
 * the program changes it again, which the trace then shows.
 */
void pin_note_exec(const struct stream_state *stream, struct task *task)
{
	const struct buffer_scope *scope = &stream->source->buffer->scope;
	struct task_survey *survey = &stream->file->survey;

	if (task->calling.pin != PIN_SET_BY_COMMAND || !survey->command_cpus || !scope->cpus ||
	    !cpu_set_is_within(survey->command_cpus, scope->cpus))
		return;
	task->calling.pin = PIN_HOLDS;
	survey->all_were_pinned = scope->pids.count == 1 && scope->pids.items[0] == task->info.pid;
}

bool may_have_missed_events(const struct stream_state *stream, struct task *task, uint64_t since)
{
	struct file_state *file = stream->file;

	if (!task->info.pid || task_is_pinned(file, task))
		return false;
	if (!file->switches && (stream->source->buffer->scope.cpus || task->calling.roams))
		return true;
	return task_may_have_run_unseen(task, since);
}

bool may_have_unstated_mask(const struct stream_state *stream)
{
	const struct file_state *file = stream->file;
	const struct trace_file *trace = file->trace->file;
	uint32_t with_events = 0;

	if (file->switches || trace->recording.recorder_pid)
		return false;
	array_for_each(data, &stream->source->buffer->cpus)
		with_events += !!data->extent.size;
	return with_events < trace->cpu_count;
}

void doubt_call(struct interval *call)
{
	call->stream->file->doubted_calls += !call->flags;
	call->flags |= INTERVAL_UNCERTAIN;
}
