// SPDX-License-Identifier: MIT
#include "analysis/trackers.h"
#include "format/soft-names.h"

#define SCHED STATE_KINDS
#define WAITS (STATE_KINDS & ~KIND_BIT(INTERVAL_RUNNING))
/* A wait says which interrupt woke the task, and how much of it went to interrupts. */
#define IRQS (KIND_BIT(INTERVAL_IRQ) | WAITS)
#define SOFTIRQS KIND_BIT(INTERVAL_SOFTIRQ)
#define SYSCALLS KIND_BIT(INTERVAL_SYSCALL)
#define REQUESTS KIND_BIT(INTERVAL_BLOCK_IO)

/* A tracker runs if a sink wants one of its kinds. */
static const struct tracker_rule {
	event_tracker *track;
	uint32_t kinds;
} tracker_rules[ROLE_COUNT] = {
	[ROLE_SWITCH] = { track_switch, SCHED },
	[ROLE_OWN_SWITCH] = { track_own_switch, SCHED },
	[ROLE_FORK] = { track_birth, SCHED | SYSCALLS },
	[ROLE_EXEC] = { track_exec, SYSCALLS },
	[ROLE_WAKING] = { track_waking, WAITS },
	[ROLE_WAKEUP] = { track_wakeup, WAITS },
	[ROLE_WAKEUP_NEW] = { track_first_wakeup, WAITS },
	[ROLE_MIGRATE] = { track_migration, WAITS },
	[ROLE_IRQ_ENTRY] = { track_irq_entry, IRQS },
	[ROLE_IRQ_EXIT] = { track_irq_exit, IRQS },
	[ROLE_VECTOR_ENTRY] = { track_vector_entry, IRQS },
	[ROLE_VECTOR_EXIT] = { track_vector_exit, IRQS },
	[ROLE_SOFTIRQ_ENTRY] = { track_softirq_entry, SOFTIRQS },
	[ROLE_SOFTIRQ_EXIT] = { track_softirq_exit, SOFTIRQS },
	[ROLE_SYSCALL_ENTRY] = { track_syscall_entry, SYSCALLS },
	[ROLE_NAMED_SYSCALL_ENTRY] = { track_named_syscall_entry, SYSCALLS },
	[ROLE_SYSCALL_EXIT] = { track_syscall_exit, SYSCALLS },
	[ROLE_BLOCK_ISSUE] = { track_block_issue, REQUESTS },
	[ROLE_BLOCK_REQUEUE] = { track_block_requeue, REQUESTS },
	[ROLE_BLOCK_COMPLETE] = { track_block_completion, REQUESTS },
	[ROLE_BEGIN] = { track_mark, CALL_KINDS },
	[ROLE_END] = { track_mark, CALL_KINDS },
	[ROLE_MARKER] = { track_mark, CALL_KINDS },
	[ROLE_THREAD_END] = { track_mark, CALL_KINDS },
	[ROLE_DISPLACED] = { track_mark, CALL_KINDS },
	[ROLE_TASK] = { track_mark, CALL_KINDS },
	[ROLE_SUSPEND] = { track_mark, CALL_KINDS },
	[ROLE_RESUME] = { track_mark, CALL_KINDS },
	[ROLE_INSTANT] = { track_mark },
	[ROLE_COUNTER] = { track_mark },
};

static struct error *start_file(struct analysis *analysis, size_t index)
{
	struct trace *trace = analysis->scan->traces[index];
	struct file_state *file = &analysis->files[index];
	size_t buffer_count = trace->file->buffers.count;
	const struct event_format *loss =
		catalog_format_by_name(trace->catalog, "flyrec", LOSS_EVENT);
	const struct event_type *loss_type = NULL;

	TRY(trace_load_processes(trace));
	if (loss && loss->id < NO_EVENT_ID)
		TRY(scan_type(analysis->scan, index, loss->id, &loss_type));
	*file = (struct file_state){
		.analysis = analysis,
		.trace = trace,
		.buffers = arena_alloc(&analysis->arena, buffer_count * sizeof(*file->buffers)),
		.loss_id = loss_type && loss_type->role == ROLE_LOSS ? loss->id : NO_EVENT_ID,
		.task_size = sizeof(struct task),
		.task_limit = FIRST_TASK_LIMIT,
		.drops_duplicates = buffer_count > 1 && !analysis->options.reads_every_instance,
	};
	array_for_each(buffer, &trace->file->buffers)
		array_for_each(data, &buffer->cpus)
			file->cpu_count = MAX(file->cpu_count, data->cpu + 1);
	file->cpus = (struct cpu_state **)arena_alloc(&analysis->arena,
						      (file->cpu_count + 1) * sizeof(void *));
	return file->buffers && file->cpus ? task_survey_read(trace->file, &file->survey)
					   : error_nomem();
}

static struct cpu_state *make_cpu(struct analysis *analysis, uint32_t number)
{
	struct cpu_state *cpu = arena_alloc(&analysis->arena, sizeof(*cpu));
	const struct cpu_set *chosen = analysis->options.cpus;
	const struct selection *selection = analysis->scan->selection;

	if (!cpu)
		return NULL;
	cpu->number = number;
	cpu->is_chosen = !chosen || cpu_set_has(chosen, number);
	/* A filter that picks events picks an interval by either end, and one that hides, hides. */
	cpu->selected_ends_needed = !cpu->is_chosen				   ? 3
				    : selection && selection_only_hides(selection) ? 2
										   : 1;
	return cpu;
}

static struct error *note_recorded_cpu(const struct stream_state *stream)
{
	const struct buffer_scope *scope = &stream->source->buffer->scope;
	const struct file_state *file = stream->file;
	struct buffer_state *buffer = stream->buffer;

	if (!buffer->has_cpu) {
		buffer->has_cpu = arena_alloc(&file->analysis->arena, file->cpu_count);
		for (uint32_t i = 0; scope->cpus && i < file->trace->file->cpu_count; i++)
			buffer->lacks_cpus |= !buffer_scope_has_cpu(scope, i);
	}
	if (!buffer->has_cpu)
		return error_nomem();
	buffer->has_cpu[stream->cpu->number] = buffer_scope_has_cpu(scope, stream->cpu->number);
	return NULL;
}

static struct error *start_stream(struct analysis *analysis, size_t index)
{
	const struct timeline *timeline = analysis->scan->timeline;
	const struct cpu_stream *source = timeline_stream(timeline, index);
	struct file_state *file = &analysis->files[source->trace_index];
	struct stream_state *stream = &analysis->streams[index];
	struct cpu_state **cpu = &file->cpus[source->cpu];

	if (!*cpu && !(*cpu = make_cpu(analysis, source->cpu)))
		return error_nomem();
	*stream = (struct stream_state){
		.source = source,
		.file = file,
		.buffer = &file->buffers[source->buffer - file->trace->file->buffers.items],
		.cpu = *cpu,
		.upcoming = timeline_stream_record(timeline, index),
	};
	TRY(note_recorded_cpu(stream));
	return gap_follows(stream) && !gap_begin(stream) ? scan_check(analysis->scan) : NULL;
}

struct error *analysis_create(struct scan *scan, const struct analysis_options *options,
			      struct analysis **out)
{
	scoped(analysis) struct analysis *analysis = calloc(1, sizeof(*analysis));

	if (!analysis)
		return error_nomem();
	analysis->scan = scan;
	analysis->options = *options;
	analysis->stream_count = timeline_stream_count(scan->timeline);
	analysis->files = calloc(scan->trace_count, sizeof(*analysis->files));
	analysis->streams = calloc(analysis->stream_count + 1, sizeof(*analysis->streams));
	if (!analysis->files || !analysis->streams)
		return error_nomem();
	TRY(marks_create(&analysis->marks));
	scan->on_reuse = tasks_note_reuse;
	scan->reuse_context = analysis;
	for (size_t i = 0; i < scan->trace_count; i++)
		TRY(start_file(analysis, i));
	for (size_t i = 0; i < analysis->stream_count; i++)
		TRY(start_stream(analysis, i));
	*out = take_ptr(&analysis);
	return NULL;
}

void analysis_free(struct analysis *analysis)
{
	if (!analysis)
		return;
	for (size_t i = 0; analysis->files && i < analysis->scan->trace_count; i++) {
		struct file_state *file = &analysis->files[i];

		async_spans_free(file);
		tasks_free(file);
		map_release(&file->suspended_calls);
		interned_names_release(&file->interrupt_names);
		syscall_names_release(&file->syscall_names);
		task_survey_release(&file->survey);
		interned_names_release(&file->request_names);
		free(file->requests);
	}
	marks_free(analysis->marks);
	index_map_release(&analysis->suppliers);
	arena_release(&analysis->arena);
	free(analysis->streams);
	free(analysis->files);
	free(analysis);
}

/* Appends @sink to each of @lists whose bit is in @which. */
static struct error *subscribe(struct file_state *file, struct interval_sink *sink,
			       struct sink_list **lists, uint64_t which)
{
	for (; which; which &= which - 1) {
		struct sink_list **last = &lists[__builtin_ctzll(which)];

		while (*last)
			last = &(*last)->next;
		*last = arena_alloc(&file->analysis->arena, sizeof(**last));
		if (!*last)
			return error_nomem();
		(*last)->sink = sink;
	}
	return NULL;
}

struct error *analysis_add_sink(struct file_state *file, struct interval_sink *sink)
{
	uint32_t kinds = sink->kinds;

	/* The scheduler's events tell whether a task stayed on the recorded CPUs during a call. */
	array_for_each(buffer, &file->trace->file->buffers)
		if (buffer->scope.cpus && kinds & (SYSCALLS | CALL_KINDS))
			kinds |= SCHED;
	sink->task_data_offset = file->task_size;
	file->task_size += roundup(sink->task_data_size, sizeof(uint64_t));
	file->roles |= sink->roles;
	for (enum event_role role = 0; role < ROLE_COUNT; role++) {
		const struct tracker_rule *rule = &tracker_rules[role];

		if (rule->kinds & kinds || (rule->track == track_mark && sink->mark_types)) {
			file->trackers[role] = rule->track;
			file->roles |= ROLE_BIT(role);
		}
	}
	TRY(subscribe(file, sink, &file->sinks, 1));
	TRY(subscribe(file, sink, file->begin_sinks, sink->begin ? sink->kinds : 0));
	TRY(subscribe(file, sink, file->end_sinks, sink->end ? sink->kinds : 0));
	TRY(subscribe(file, sink, file->event_sinks, sink->roles));
	return subscribe(file, sink, file->mark_sinks, sink->mark_types);
}

struct error *analysis_subscribe(struct file_state *file, struct interval_sink *sink,
				 uint32_t kinds, uint64_t roles)
{
	file->roles |= roles;
	TRY(subscribe(file, sink, file->end_sinks, kinds));
	return subscribe(file, sink, file->event_sinks, roles);
}

static struct error *find_duplicate(struct stream_state *stream, const struct event_type *type,
				    bool *is_duplicate)
{
	struct analysis *analysis = stream->file->analysis;
	const struct buffer_state **by_cpu =
		(const struct buffer_state **)index_map_get(&analysis->suppliers, type->index);

	if (!by_cpu) {
		/* Each instance has its own trace_marker, its own stacks and its own sources. */
		if (type->role == ROLE_MARKER || type->role == ROLE_KERNEL_STACK ||
		    type->role == ROLE_USER_STACK || !type->format ||
		    !strcmp(type->format->system, "flyrec"))
			return NULL;
		by_cpu = (const struct buffer_state **)arena_alloc(
			&analysis->arena, stream->file->cpu_count * sizeof(void *));
		if (!by_cpu)
			return error_nomem();
		TRY(index_map_put(&analysis->suppliers, type->index, (void *)by_cpu));
	}
	if (!by_cpu[stream->cpu->number])
		by_cpu[stream->cpu->number] = stream->buffer;
	*is_duplicate = by_cpu[stream->cpu->number] != stream->buffer;
	analysis->duplicates += *is_duplicate;
	return NULL;
}

struct error *analysis_prepare_feed(struct stream_state *stream, const struct scan_event *event,
				    bool *is_duplicate)
{
	struct file_state *file = stream->file;

	if (file->drops_duplicates)
		TRY(find_duplicate(stream, event->type, is_duplicate));
	return file->tasks.count >= file->task_limit ? tasks_forget_ended(file) : NULL;
}

struct interval interval_cut_short(enum interval_kind kind, uint32_t flags,
				   const struct interval_start *start, uint64_t until,
				   const struct stream_state *stream)
{
	until = MAX(until, start->ts);
	if (is_hidden(stream->cpu, start->is_selected, start->is_selected))
		flags |= INTERVAL_HIDDEN;
	if (!is_whole_since(start->coverage, start->ts))
		flags |= INTERVAL_CROSSES_GAP;
	return (struct interval){ kind, flags, start->ts, until, until - start->ts, stream };
}

struct error *abandon_interval(enum interval_kind kind, uint32_t flags, struct open_interval *open,
			       struct task *task, const struct stream_state *stream)
{
	if (!open->start.coverage)
		return NULL;

	struct interval interval =
		interval_cut_short(kind, flags, &open->start,
				   flags & INTERVAL_NO_END ? 0 : stream->buffer->end_ts, stream);

	interval.task = task;
	interval.name = open->name;
	interval.id = open->id;
	open->start.coverage = NULL;
	return emit_end(stream->file, &interval);
}

static struct error *finish_stream(struct stream_state *stream)
{
	TRY(gap_finish(stream));
	TRY(irq_abandon(stream, 0, INTERVAL_UNFINISHED));
	return abandon_interval(INTERVAL_SOFTIRQ, INTERVAL_UNFINISHED, &stream->cpu->softirq, NULL,
				stream);
}

struct error *analysis_finish(struct analysis *analysis)
{
	struct stream_state *streams = analysis->streams, *end = streams + analysis->stream_count;

	TRY(scan_check(analysis->scan));
	analysis->span.to = analysis->span.from;
	for (const struct stream_state *stream = streams; stream < end; stream++) {
		analysis->span.to = MAX(analysis->span.to, stream->last_ts);
		stream->buffer->last_ts = MAX(stream->buffer->last_ts, stream->last_ts);
		stream->buffer->end_ts =
			MAX(stream->buffer->last_ts,
			    timeline_recording_end(analysis->scan->timeline, stream - streams));
		stream->file->last_ts = MAX(stream->file->last_ts, stream->last_ts);
	}
	for (struct stream_state *stream = streams; stream < end; stream++)
		TRY(finish_stream(stream));
	for (size_t i = 0; i < analysis->scan->trace_count; i++) {
		TRY(sched_finish(&analysis->files[i]));
		TRY(async_spans_finish(&analysis->files[i]));
		TRY(tasks_finish(&analysis->files[i]));
	}
	return NULL;
}
