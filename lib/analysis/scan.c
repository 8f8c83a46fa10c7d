// SPDX-License-Identifier: MIT
#include "analysis/scan.h"

#include <stdalign.h>

#include "base/pipeline.h"

/* Linux's, which need not be this machine's. */
#define TRACED_CLONE_THREAD 0x10000
#define CACHE_LINE_SIZE 64
/* Where there is nothing to format, more threads would find nothing to decompress. */
#define MOST_THREADS_THAT_ONLY_FILL 3

struct error *scan_start(struct scan *scan, struct trace *const *traces, size_t count,
			 struct timeline *timeline, const struct selection_options *filters)
{
	selection_free(take_ptr(&scan->selection));
	scan->traces = traces;
	scan->trace_count = count;
	scan->timeline = timeline;
	scan->has_events = false;
	scan->on_reuse = NULL;
	scan->next_reuse = 0;
	for (size_t i = 0; i < count; i++)
		TRY(tasks_rewind(&traces[i]->tasks));
	while (scan->files.count < count) {
		auto_free struct scan_file *file = calloc(1, sizeof(*file));
		struct scan_file **slot = file ? array_push(&scan->files) : NULL;

		if (!slot)
			return error_nomem();
		*slot = take_ptr(&file);
	}
	return filters ? selection_create(traces, count, timeline, filters, &scan->selection)
		       : NULL;
}

void scan_release(struct scan *scan)
{
	selection_free(scan->selection);
	array_for_each(file, &scan->files)
		free(*file);
	free((void *)scan->files.items);
	free((void *)scan->types.items);
	array_for_each(fields, &scan->typed_fields.values)
		typed_fields_free(*fields);
	index_map_release(&scan->typed_fields);
	arena_release(&scan->arena);
}

struct error *scan_type(struct scan *scan, size_t trace_index, uint32_t id,
			const struct event_type **out)
{
	const struct trace *trace = scan->traces[trace_index];
	bool learns_names = true;

	*out = scan->files.items[trace_index]->types[id];
	if (*out)
		return NULL;

	struct event_type *type = arena_alloc(&scan->arena, sizeof(*type));

	if (!type)
		return error_nomem();
	*type = (struct event_type){ .index = scan->types.count,
				     .swap = trace->swap,
				     .format = catalog_format_by_id(trace->catalog, id),
				     .id = id,
				     .trace_index = trace_index };
	event_type_classify(type);
	if (type->named_count && scan->learns_names_from)
		TRY(scan->learns_names_from(scan->context, type->format, &learns_names));
	if (!learns_names)
		type->named_count = 0;
	TRY(array_append(&scan->types, type));
	*out = scan->files.items[trace_index]->types[id] = type;
	return NULL;
}

struct error *scan_typed_fields(struct scan *scan, const struct event_type *type,
				const struct typed_fields **out)
{
	scoped(typed_fields) struct typed_fields *fields = NULL;

	*out = index_map_get(&scan->typed_fields, type->index);
	if (*out)
		return NULL;
	TRY(typed_fields_create(scan->traces[type->trace_index]->catalog, type->format, &fields));
	TRY(index_map_put(&scan->typed_fields, type->index, fields));
	*out = take_ptr(&fields);
	return NULL;
}

const struct event_type *scan_meet_type(struct scan *scan, size_t trace_index, uint32_t id)
{
	const struct event_type *type = NULL;
	struct error *err = scan_type(scan, trace_index, id, &type);

	if (err)
		timeline_fail(scan->timeline, err);
	return type;
}

static struct error *pass_reuses_of(struct scan *scan, size_t trace_index, uint64_t until)
{
	struct trace *trace = scan->traces[trace_index];

	for (const struct pid_reuse *reuse; (reuse = tasks_next_reuse(&trace->tasks));) {
		uint64_t ts = trace_reuse_time(trace, reuse);

		if (ts > until) {
			scan->next_reuse = MIN(scan->next_reuse, ts);
			break;
		}
		TRY(tasks_pass_reuse(&trace->tasks));
		if (scan->on_reuse)
			TRY(scan->on_reuse(scan->reuse_context, trace_index, reuse));
	}
	return NULL;
}

bool scan_pass_reuses(struct scan *scan, struct scan_event *event)
{
	struct error *err = NULL;

	scan->next_reuse = UINT64_MAX;
	for (size_t i = 0; !err && i < scan->trace_count; i++)
		err = pass_reuses_of(scan, i, event->record.ts);
	event->task_before = event_task(event);
	if (err)
		timeline_fail(scan->timeline, err);
	return !err;
}

/*
 * A task keeps the first name that it gets, as in trace-cmd. But in a trace with no list of names,
 * such as a previous boot's, that would give every new program its parent's name, so there the
 * latest counts, and so does the program that a task executes. A new task never keeps the name that
 * was learnt for the one before it.
 */
static struct error *learn_name(struct trace *trace, int32_t pid, struct field_bytes name,
				enum event_role role)
{
	const char *text = (const char *)name.data, *end = text + name.len;
	bool is_path = role == ROLE_EXEC;

	if (is_path && !trace->renames_left)
		return NULL;
	if (is_path && name.len) {
		const char *slash = memrchr(text, '/', name.len);

		text = slash ? slash + 1 : text;
		end = text + MIN(end - text, COMM_SIZE - 1);
	}

	const struct task_name *old = tasks_name(&trace->tasks, pid);
	size_t len = MIN(end - text, TASK_NAME_MAX);

	if (tasks_know(&trace->tasks, pid)) {
		if (!pid || !len || (old->len == len && !memcmp(old->text, text, len)))
			return NULL;
		if (trace->renames_left)
			trace->renames_left--;
		else if (role != ROLE_WAKEUP_NEW || old->is_listed)
			return NULL;
	}
	return tasks_set(&trace->tasks, pid, text, len);
}

/* A parent whose own process is not known is taken for the main thread. */
static struct error *learn_process(const struct scan_event *event)
{
	struct tasks *tasks = &event->stream->trace->tasks;
	int32_t child = event_int(event, TASK_PID), parent = event->pid;

	/* The recorder knew which of the tasks that were there before it are threads. */
	if (tasks->lists_processes && tasks_process(tasks, child))
		return NULL;
	if (!(event_bits(event, TASK_CLONE_FLAGS) & TRACED_CLONE_THREAD))
		return tasks_set_process(tasks, child, child);
	if (!tasks_process(tasks, parent))
		TRY(tasks_set_process(tasks, parent, parent));
	return tasks_set_process(tasks, child, tasks_process(tasks, parent));
}

bool scan_learn_names(struct scan *scan, struct scan_event *event)
{
	const struct event_type *type = event->type;
	struct error *err = type->role == ROLE_NEW_TASK ? learn_process(event) : NULL;

	event->task_before = event_task(event);
	for (uint32_t i = 0; !err && i < type->named_count; i++)
		err = learn_name(event->stream->trace, event_int(event, type->named[i].pid),
				 event_text(event, type->named[i].name), type->role);
	if (err)
		timeline_fail(scan->timeline, err);
	return !err;
}

struct scan_job {
	struct scan *scan;
	const struct scan_ops *ops;
	void *self;
};

struct scan_thread {
	struct read_ahead_tools tools;
	alignas(max_align_t) char batch[];
};

static struct error *fill(void *context, void *thread, bool *last)
{
	const struct scan_job *job = context;

	return job->ops->fill(job->self, ((struct scan_thread *)thread)->batch, last);
}

static void format(void *context, void *thread, bool *done)
{
	const struct scan_job *job = context;

	if (job->ops->format)
		job->ops->format(job->self, ((struct scan_thread *)thread)->batch, done);
	else
		*done = true;
}

static struct error *write_batch(void *context, void *thread)
{
	const struct scan_job *job = context;

	return job->ops->write ? job->ops->write(job->self, ((struct scan_thread *)thread)->batch)
			       : NULL;
}

static bool read_ahead(void *context, void *thread)
{
	const struct scan_job *job = context;

	return timeline_read_ahead(job->scan->timeline, &((struct scan_thread *)thread)->tools);
}

struct error *scan_run(struct scan *scan, const struct scan_ops *ops, void *self)
{
	static const struct pipeline_ops stages = { fill, format, write_batch, read_ahead };
	size_t count = ops->format ? pipeline_threads()
				   : MIN(pipeline_threads(), MOST_THREADS_THAT_ONLY_FILL);
	/* The spare line keeps two threads from writing to the same one. */
	size_t size = roundup(sizeof(struct scan_thread) + ops->batch_size, CACHE_LINE_SIZE) +
		      CACHE_LINE_SIZE;
	auto_free char *threads = calloc(count, size);

	if (!threads)
		return error_nomem();

	struct error *err =
		pipeline_run(&stages, &(struct scan_job){ scan, ops, self }, threads, size, count);

	for (size_t i = 0; i < count; i++) {
		struct scan_thread *thread = (void *)(threads + i * size);

		read_ahead_tools_release(&thread->tools);
		if (ops->release)
			ops->release(thread->batch);
	}
	return err;
}
