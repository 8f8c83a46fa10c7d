/* SPDX-License-Identifier: MIT */
/*
 * The one way to read a timeline's events. For each event, in this order, a scan finds its type,
 * gives reused pids to their new tasks, learns about the tasks that the event mentions, and asks
 * the filters. Hidden events are handed
 * out too, since they carry losses and end intervals.
 *
 * A scan is for one thread at a time. It changes nothing but itself, its timeline and its traces'
 * task names, so scans over separately opened traces can run side by side.
 */
#pragma once

#include "analysis/event-types.h"
#include "analysis/selection.h"
#include "base/index-map.h"
#include "event/values.h"

struct scan_event {
	struct record record; /* its data lasts until the next event */
	const struct cpu_stream *stream;
	const struct event_type *type;
	const struct task_name *task_before; /* NULL unless the event may have taught a name */
	int32_t pid;
	uint8_t flags;	  /* TRACE_FLAG_* */
	bool is_selected; /* by the filters */
};

struct scan_file {
	const struct event_type *types[EVENT_ID_COUNT]; /* by id; NULL until one is met */
	int32_t named_pids[1024]; /* by their low bits: some whose names are known, and final */
};

/* All zeroes, then scan_start(). */
struct scan {
	struct trace *const *traces;
	size_t trace_count;
	struct timeline *timeline;
	struct selection *selection; /* NULL if every event is selected */
	bool has_events;	     /* even if none was selected */

	/* Optional. Asked once of each type that names tasks, whether to learn from it. */
	struct error *(*learns_names_from)(void *context, const struct event_format *format,
					   bool *learns);
	void *context;

	/* Optional. Told of each reuse that the file lists, once the pid has its new name. */
	struct error *(*on_reuse)(void *context, size_t trace_index, const struct pid_reuse *reuse);
	void *reuse_context;
	uint64_t next_reuse; /* the time of the next in any file */

	ARRAY(struct scan_file *) files;
	ARRAY(const struct event_type *) types; /* by index: those met so far */
	struct index_map typed_fields;		/* by type, once they are asked for */
	struct arena arena;
};

/*
 * @timeline was made of @traces; both are borrowed. @filters may be NULL. A scan may be started
 * again on a new timeline, with the same traces or more, and keeps its types.
 */
must_check struct error *scan_start(struct scan *scan, struct trace *const *traces, size_t count,
				    struct timeline *timeline,
				    const struct selection_options *filters);
void scan_release(struct scan *scan);

/* The type that a file's events of @id have, whether or not one has been met. */
must_check struct error *scan_type(struct scan *scan, size_t trace_index, uint32_t id,
				   const struct event_type **out);

/* All the fields of a type that has a format. The first call may load the file's symbols. */
must_check struct error *scan_typed_fields(struct scan *scan, const struct event_type *type,
					   const struct typed_fields **out);

/* For scan_next(). A failure ends the timeline. */
const struct event_type *scan_meet_type(struct scan *scan, size_t trace_index, uint32_t id);
bool scan_pass_reuses(struct scan *scan, struct scan_event *event);
bool scan_learn_names(struct scan *scan, struct scan_event *event);

static always_inline bool may_teach_names(struct scan_file *file, const struct scan_event *event)
{
	const struct event_type *type = event->type;
	const struct trace *trace = event->stream->trace;

	for (uint32_t i = 0; i < type->named_count; i++) {
		int32_t pid = type_int(type, type->named[i].pid, &event->record);
		int32_t *named = &file->named_pids[(uint32_t)pid % ARRAY_SIZE(file->named_pids)];

		if (likely(*named == pid))
			continue;
		if (trace->renames_left || !tasks_know(&trace->tasks, pid))
			return true;
		*named = pid;
	}
	return type->role == ROLE_NEW_TASK || type->role == ROLE_WAKEUP_NEW;
}

/* False at the end, or after a failure; then ask scan_check(). */
static always_inline must_check bool scan_next(struct scan *scan, struct scan_event *event)
{
	const struct cpu_stream *stream = timeline_next(scan->timeline, &event->record);

	if (unlikely(!stream))
		return false;

	struct common_fields common = trace_common_fields(stream->trace, &event->record);
	struct scan_file *file = scan->files.items[stream->trace_index];
	const struct event_type *type = file->types[common.id];

	if (unlikely(!type) && !(type = scan_meet_type(scan, stream->trace_index, common.id)))
		return false;
	scan->has_events = true;
	event->stream = stream;
	event->type = type;
	event->task_before = NULL;
	event->pid = common.pid;
	event->flags = trace_true_flags(common);
	if (unlikely(event->record.ts >= scan->next_reuse) && !scan_pass_reuses(scan, event))
		return false;
	if (may_teach_names(file, event) && !scan_learn_names(scan, event))
		return false;
	event->is_selected = !scan->selection || selection_wants(scan->selection, event);
	return true;
}

/* Why the scan ended early, if it did. */
static inline must_check struct error *scan_check(struct scan *scan)
{
	return timeline_check(scan->timeline);
}

/*
 * For scan_run(). Each thread has a batch, which starts as zeroes, and takes it through these
 * stages again and again. A thread that has to wait decompresses for the others.
 */
struct scan_ops {
	size_t batch_size;
	/* One thread at a time: calls scan_next() some thousand times. Sets *@last at the end. */
	struct error *(*fill)(void *self, void *batch, bool *last);
	/* Optional, as are the rest. In parallel; until *@done, it goes on after each write(). */
	void (*format)(void *self, void *batch, bool *done);
	/* One thread at a time, in the order of filling. */
	struct error *(*write)(void *self, void *batch);
	void (*release)(void *batch);
};

must_check struct error *scan_run(struct scan *scan, const struct scan_ops *ops, void *self);

/* An event's fields, by their places in its role. One that is absent is 0 or empty. */
static always_inline int64_t event_number(const struct scan_event *event, int field)
{
	return type_number(event->type, field, &event->record);
}

/* Not sign-extended. */
static always_inline uint64_t event_bits(const struct scan_event *event, int field)
{
	if (likely(event->type->ends[field].native_64 <= event->record.size))
		return event_number(event, field);
	return field_bits(&event->type->fields[field], &event->record, event->type->swap);
}

static always_inline int32_t event_int(const struct scan_event *event, int field)
{
	return type_int(event->type, field, &event->record);
}

static inline struct field_bytes event_text(const struct scan_event *event, int field)
{
	return field_text(&event->type->fields[field], &event->record, event->type->swap);
}

static always_inline bool event_has(const struct scan_event *event, int field)
{
	return field_is_present(&event->type->fields[field]);
}

/* Of a switch, in the bits of its type's states. */
static always_inline uint32_t event_prev_state(const struct scan_event *event)
{
	return task_state_bits(&event->type->states, event_number(event, SWITCH_PREV_STATE));
}

/* The name of the event's task. */
static always_inline const struct task_name *event_task(const struct scan_event *event)
{
	return tasks_name(&event->stream->trace->tasks, event->pid);
}

/* The same before the event's own names were learnt, which is what trace-cmd prints. */
static always_inline const struct task_name *event_task_before(const struct scan_event *event)
{
	return unlikely(event->task_before) ? event->task_before : event_task(event);
}
