// SPDX-License-Identifier: MIT
/* Ends the runs, sleeps and waits that no switch ends: at a gap, and at the end of the trace. */
#include "analysis/losses.h"
#include "analysis/sched.h"

/* A recording of only some tasks may have fewer that happen to follow on from each other. */
#define CONVINCING_SWITCHES 100

static struct error *cut_run(struct stream_state *stream, uint64_t ts, uint32_t flags)
{
	struct cpu_state *cpu = stream->cpu;

	if (cpu->switch_stream != stream || !cpu->current)
		return NULL;

	struct task *task = take_ptr(&cpu->current);
	bool is_still_there =
		stream->last_pid == task->info.pid || stream->last_ts == cpu->since.ts;

	return is_still_there ? emit_run(stream, task, &cpu->since, ts, flags) : NULL;
}

struct error *sched_cut_run(struct stream_state *stream)
{
	return cut_run(stream, stream->last_ts, INTERVAL_NO_END);
}

static bool has_its_end(const struct trace_file *file)
{
	return !file->incomplete && !trace_file_cut_reason(file) && !count_unmarked_losses(file);
}

/* Whether a CPU with no more switches can be trusted to have had none, until the trace's end. */
static bool has_last_switches(const struct file_state *file)
{
	return file->switches >= CONVINCING_SWITCHES && !traces_only_some_tasks(file) &&
	       has_its_end(file->trace->file);
}

/* If not, a task may have moved to a CPU that was not recorded, and run there. */
static bool has_every_cpu(const struct file_state *file)
{
	for (uint32_t i = 0; i < file->trace->file->cpu_count; i++)
		if (i >= file->cpu_count || !file->cpus[i] || !file->cpus[i]->switch_stream)
			return false;
	return true;
}

static struct interval until_the_end(enum interval_kind kind, const struct interval_start *start,
				     const struct stream_state *switches)
{
	struct interval state = interval_cut_short(kind, INTERVAL_UNFINISHED, start,
						   switches->buffer->end_ts, switches);

	if (!is_whole_since(&switches->buffer->coverage, start->ts))
		state.flags |= INTERVAL_CROSSES_GAP;
	return state;
}

/* A sleep that no switch has ended lasts until its wake-up, or else to the end of the trace. */
static struct error *finish_sleep(const struct stream_state *switches, struct task *task)
{
	struct interval sleep = until_the_end(sleep_kind(task), &task->left, switches);

	if (task->wait.start.coverage) {
		sleep.flags &= ~INTERVAL_UNFINISHED;
		sleep.end = runnable_since(task);
		sleep.duration = sleep.end - sleep.start;
	}
	if (lacks_cpus(switches))
		sleep.flags |= INTERVAL_UNCERTAIN;
	return sleep.duration ? emit_state(switches->file, task, &sleep, sleep.start) : NULL;
}

/* A task that starves until the end has no switch to end its wait. */
static struct error *finish_wait(const struct file_state *file, struct task *task)
{
	const struct cpu_state *cpu = task->wait.queued_on;

	if (task->wait.arrived)
		cpu = task->wait.moved_to == UNKNOWN_CPU ? NULL : file->cpus[task->wait.moved_to];
	if (!task->wait.start.coverage || !cpu || !cpu->current || cpu->current == task)
		return NULL;

	struct interval wait =
		until_the_end(INTERVAL_RUNNABLE, &task->wait.start, cpu->switch_stream);

	extend_wait(&wait, task);
	return wait.duration ? emit_state(file, task, &wait, task->wait.start.ts) : NULL;
}

static struct error *finish_states(const struct file_state *file)
{
	bool finishes_waits = has_last_switches(file) && has_every_cpu(file);
	const struct stream_state *switches = NULL;

	for (uint32_t i = 0; !switches && i < file->cpu_count; i++)
		switches = file->cpus[i] ? file->cpus[i]->switch_stream : NULL;
	if (!switches || !has_its_end(file->trace->file))
		return NULL;
	array_for_each(slot, &file->tasks) {
		struct task *task = *slot;

		if (!task->info.pid || task->is_replaced || is_recorder(task))
			continue;
		if (is_asleep(task))
			TRY(finish_sleep(switches, task));
		if (finishes_waits)
			TRY(finish_wait(file, task));
	}
	return NULL;
}

/* One task kept a CPU throughout, though switches were being recorded. */
static struct error *finish_unbroken_run(const struct stream_state *stream)
{
	struct task *task;

	if (stream->cpu->switch_stream || stream->cpu->has_runs || !stream->resumed.coverage ||
	    !stream->buffer->has_switches || stream->resumed_pid != stream->last_pid)
		return NULL;
	TRY(task_of(stream, stream->last_pid, &task));
	return emit_run(stream, task, &stream->resumed, stream->last_ts,
			INTERVAL_NO_BEGIN | INTERVAL_UNFINISHED);
}

struct error *sched_finish(struct file_state *file)
{
	const struct analysis *analysis = file->analysis;
	bool runs_to_end = has_last_switches(file);

	TRY(finish_states(file));
	for (uint32_t i = 0; i < file->cpu_count; i++) {
		struct stream_state *stream = file->cpus[i] ? file->cpus[i]->switch_stream : NULL;

		if (!stream)
			continue;
		stream->buffer->has_switches = true;
		TRY(cut_run(stream, runs_to_end ? stream->buffer->end_ts : stream->last_ts,
			    INTERVAL_UNFINISHED));
	}
	for (size_t i = 0; i < analysis->stream_count; i++)
		if (analysis->streams[i].file == file)
			TRY(finish_unbroken_run(&analysis->streams[i]));
	return NULL;
}
