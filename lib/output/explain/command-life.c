// SPDX-License-Identifier: MIT
/*
 * From when to when a task or a command lasted. Without switches, its events show only a part of
 * that time, and the file's command times show the rest.
 */
#include "format/command-times.h"
#include "output/explain/findings.h"

/*
 * The stored time @ts, which is not after the recording's end, on the stream @index. With
 * --align-ts, a time before the first event becomes 0.
 */
static uint64_t time_on(const struct timeline *timeline, size_t index, uint64_t ts)
{
	const struct cpu_stream *stream = timeline_stream(timeline, index);
	const struct trace_file *file = stream->trace->file;
	const struct correction *correction = &stream->trace->correction;
	const struct cpu_shift *shift =
		correction_shift(correction, stream->buffer == file->buffers.items, stream->cpu);
	uint64_t end = timeline_recording_end(timeline, index);
	uint64_t until_end = correction_apply(correction, shift, file->recording.end) -
			     correction_apply(correction, shift, ts);

	return end - MIN(until_end, end);
}

static struct command_life life_on(const struct timeline *timeline, size_t index)
{
	const struct trace_file *file = timeline_stream(timeline, index)->trace->file;
	uint64_t start = command_time_read(file, COMMAND_STARTED);
	uint64_t end = command_time_read(file, COMMAND_ENDED) ?: UINT64_MAX;
	uint64_t interrupted = command_time_read(file, COMMAND_INTERRUPTED) ?: UINT64_MAX;
	uint64_t last = MIN(end, interrupted);

	last = MIN(last, file->recording.end);
	if (!start || start > last)
		return (struct command_life){ 0 };
	return (struct command_life){
		file,
		{ time_on(timeline, index, start), time_on(timeline, index, last) },
		.is_unfinished = last != end,
		.is_interrupted = last != end && last == interrupted,
	};
}

struct error *find_command_life(struct explanation *e, bool stops_at_interrupt)
{
	const struct timeline_options options = { .align = e->options.align, .window = ALL_TIME };
	scoped(timeline) struct timeline *timeline = NULL;
	struct time_window wanted = e->options.window;

	TRY(timeline_create(e->traces, e->trace_count, &options, &timeline));
	for (size_t i = 0; !e->command.file && i < timeline_stream_count(timeline); i++)
		if (timeline_recording_end(timeline, i))
			e->command = life_on(timeline, i);
	/* With the signal's aftermath in view, the command may have ended or not. */
	if (e->command.is_interrupted &&
	    (!stops_at_interrupt || wanted.to != UINT64_MAX || wanted.from >= e->command.window.to))
		e->command = (struct command_life){ 0 };
	return NULL;
}

static bool is_the_command(const struct explanation *e)
{
	const struct trace_file *file = subject_trace(e)->file;

	return file == e->command.file && e->thread->info.pid == file->recording.command_pid;
}

static void extend_to_command(struct explanation *e)
{
	struct time_window *window = &e->subject.window, wanted = e->options.window;

	window->from = MIN(window->from, MAX(e->command.window.from, wanted.from));
	window->to = MAX(window->to, MIN(e->command.window.to, wanted.to));
	e->subject.is_unfinished = e->command.is_unfinished;
}

void settle_task_window(struct explanation *e)
{
	struct subject *subject = &e->subject;
	struct time_window wanted = e->options.window;

	extend_to_open_calls(e);
	if (e->history->file->switches)
		subject->is_unfinished |= subject->type == SUBJECT_COMMAND && command_runs_on(e) &&
					  subject->window.to >= e->command.window.to;
	else if (is_the_command(e))
		extend_to_command(e);
	subject->may_be_longer =
		!(e->history->file->switches || (is_the_command(e) && e->command.window.from)) ||
		(wanted.from && subject->window.from == wanted.from) ||
		subject->window.to == wanted.to;
}
