// SPDX-License-Identifier: MIT
#include "sources/annotations/ring-reader.h"

#include "kernel/process.h"
#include "sources/annotations/span-args.h"

/* The first stays in the CPU's cache. The second holds what comes during a minimum duration. */
#define USUAL_QUEUE 2048
#define LONGEST_QUEUE (256 * 1024)
#define MOST_QUEUED_ARGS (4 * MiB)
#define TOO_MANY_NAMES "(too many names)"

static const int8_t open_changes[UNIT_KIND_COUNT] = {
	[UNIT_SPAN_BEGIN] = 1, [UNIT_SPAN_END] = -1,  [UNIT_PY_CALL] = 1,
	[UNIT_PY_TASK] = 1,    [UNIT_PY_RETURN] = -1,
};

void ring_reader_skip_old(struct ring_reader *reader)
{
	ring_reader_look(reader);
	reader->lost_counted = reader->lost_at_look;
	reader->ring->tail = reader->tail = reader->head;
}

void ring_reader_look(struct ring_reader *reader)
{
	/* In this order, the events before these losses are before this head. */
	reader->lost_at_look = atomic_load_explicit(&reader->ring->lost, memory_order_acquire);
	reader->head = atomic_load_explicit(&reader->ring->head, memory_order_acquire);
}

static always_inline struct unit unit_at(const struct ring_reader *reader, uint32_t position)
{
	struct unit unit = reader->ring->units[position % RING_UNITS];

	/* Or the compiler might read a field again after it has been checked. */
	__asm__ volatile("" ::: "memory");
	return unit;
}

/* @text gets three NULs after it, for three strings. */
static void copy_tail(const struct ring_reader *reader, struct unit unit,
		      char text[LONGEST_TAIL + 3])
{
	for (uint32_t i = 1; i <= unit.tail_units; i++) {
		struct unit part = unit_at(reader, reader->tail + i);

		text = mempcpy(text, &part, sizeof(part));
	}
	memset(text, 0, 3);
}

static always_inline struct error *enqueue(struct ring_reader *reader, struct annotation annotation)
{
	if (likely(reader->queue.count < reader->queue.capacity))
		reader->queue.count++;
	else if (!array_push(&reader->queue))
		return error_nomem();
	reader->queue.items[reader->queue.count - 1] = annotation;
	return NULL;
}

static struct error *lose(struct ring_reader *reader, uint32_t count)
{
	reader->open_call = 0;
	return enqueue(reader, (struct annotation){ reader->last_ts, count, .cpu = reader->last_cpu,
						    .kind = UNIT_LOSS });
}

static struct error *count_losses(struct ring_reader *reader, uint32_t total)
{
	uint32_t more = total - reader->lost_counted;

	if (!more || more > INT32_MAX)
		return NULL;
	reader->lost_counted = total;
	return lose(reader, more);
}

static struct error *note_damage(struct ring_reader *reader, struct ring_reading *reading)
{
	if (!reading->has_told_of_damage)
		notify(reading->notifier, NOTICE_WARNING,
		       "process %d has overwritten its annotations, or has a newer library; what "
		       "cannot be read counts as lost",
		       reader->pid);
	reading->has_told_of_damage = true;
	return lose(reader, 1);
}

/* A program that makes up names without end must not end the recording. */
static struct error *find_string(struct ring_reading *reading, const char *text, uint32_t *out)
{
	uint64_t address = 0;
	struct error *err = string_table_untrusted_string(reading->string_table, text, &address);

	if (err && error_kind(err) == ERR_LIMIT) {
		if (!reading->has_told_of_names)
			notify(reading->notifier, NOTICE_WARNING,
			       "%s; later ones are shown as '%s'", error_message(err),
			       TOO_MANY_NAMES);
		reading->has_told_of_names = true;
		error_free(err);
		err = string_table_string(reading->string_table, TOO_MANY_NAMES, &address);
	}
	*out = address;
	return err;
}

static struct error *learn_label(struct ring_reader *reader, struct ring_reading *reading,
				 struct unit unit)
{
	char text[LONGEST_TAIL + 3 + sizeof(CUT_ENDING)];

	if (unit.label > reader->meanings.count || unit.label >= MAX_LABELS)
		return note_damage(reader, reading);
	if (unit.label == reader->meanings.count && !array_push(&reader->meanings))
		return error_nomem();
	copy_tail(reader, unit, text);
	/* It has no module or file, so the two strings after it are empty. */
	if (unit.time == LINE_OF_CUT_NAME)
		memcpy(text + strlen(text), CUT_ENDING "\0\0", sizeof(CUT_ENDING) + 2);

	struct meaning *meaning = &reader->meanings.items[unit.label];
	const char *module = text + strlen(text) + 1;

	meaning->line = unit.time;
	TRY(find_string(reading, text, &meaning->name));
	TRY(find_string(reading, module, &meaning->module));
	return find_string(reading, module + strlen(module) + 1, &meaning->file);
}

/* 0 if the thread has ended: only /proc can translate its id. */
static pid_t find_outer_id(const struct ring_reader *reader, struct ring_reading *reading,
			   pid_t inner_tid)
{
	pid_t tid = inner_tid == reader->inner_pid ? reader->pid
						   : process_find_thread(reader->pid, inner_tid);

	if (!tid && !reading->has_told_of_ids)
		notify(reading->notifier, NOTICE_WARNING,
		       "a thread of process %d, in another pid namespace, ended before its id was "
		       "known; the annotations of such threads have their process's id",
		       reader->pid);
	reading->has_told_of_ids |= !tid;
	return tid;
}

static struct error *meet_thread(struct ring_reader *reader, struct ring_reading *reading,
				 struct unit unit)
{
	char name[LONGEST_TAIL + 3];
	pid_t tid = (pid_t)unit.time;

	reader->meanings.count = 0;
	reader->open_call = 0;
	reader->open_count = 0;
	reader->tid = 0;
	if (unit.label != reading->recording)
		return NULL;
	if (reader->inner_pid != reader->pid)
		tid = find_outer_id(reader, reading, tid);
	if (tid <= 0 || tid > PID_LIMIT)
		tid = reader->pid;
	reader->tid = pid_map_event_id(reading->pid_map, tid);
	reader->tgid = pid_map_event_id(reading->pid_map, reader->pid);
	copy_tail(reader, unit, name);
	/* It may have been renamed since its first call, unless it has ended. */
	process_read_thread_name(reader->pid, tid, name);
	memcpy(reader->thread_name, name, COMM_SIZE);
	reader->is_thread_new = true;
	return NULL;
}

static struct task_sighting sight_thread(const struct ring_reader *reader,
					 const struct ring_reading *reading, const char *name)
{
	return (struct task_sighting){ reader->tid, pid_map_event_id(reading->pid_map, reader->pid),
				       reader->last_ts, name };
}

/* This waits for the thread's first event, whose time tells it from others that had its id. */
static never_inline struct error *name_thread(struct ring_reader *reader,
					      const struct ring_reading *reading)
{
	reader->is_thread_new = false;
	return task_names_add(reading->task_names,
			      sight_thread(reader, reading, reader->thread_name));
}

/* Returns whether @event is the end of a call that is too short, and has struck that call out. */
static bool filter_call(struct ring_reader *reader, const struct ring_reading *reading,
			struct annotation *event)
{
	if (event->kind != UNIT_PY_RETURN) {
		event->value = reader->queue.count + 1 - reader->open_call;
		reader->open_call = reader->queue.count + 1;
		return false;
	}

	struct annotation *call = reader->open_call > reader->first
					  ? &reader->queue.items[reader->open_call - 1]
					  : NULL;

	/* The calls around a long one are long too. */
	if (!call || event->ts - call->ts >= reading->min_duration_ns) {
		reader->open_call = 0;
		return false;
	}
	reader->open_call -= MIN(call->value, reader->open_call);
	call->kind = 0;
	while (ring_reader_next(reader) && !reader->queue.items[reader->queue.count - 1].kind)
		reader->queue.count--;
	return true;
}

static void warn_of_displacement(const struct ring_reader *reader, struct ring_reading *reading)
{
	if (!reading->has_told_of_displacement)
		notify(reading->notifier, NOTICE_WARNING,
		       "the program displaced the Python hook in thread %d, so calls are missing; "
		       "the event py_displaced tells when and how. If it runs a profiler, use "
		       "--python-hook trace",
		       reader->tid);
	reading->has_told_of_displacement = true;
}

static never_inline struct error *enqueue_with_args(struct ring_reader *reader,
						    struct ring_reading *reading, struct unit unit,
						    struct annotation begin)
{
	char tail[LONGEST_TAIL + 3];

	copy_tail(reader, unit, tail);
	begin.has_args = span_args_append(&reader->args, tail + sizeof(unit),
					  (unit.tail_units - 1) * sizeof(unit));
	TRY(buf_check(&reader->args));
	if (!begin.has_args)
		TRY(note_damage(reader, reading));
	return enqueue(reader, begin);
}

static never_inline struct error *warn_of_unrecorded(struct ring_reader *reader,
						     struct ring_reading *reading, struct unit unit)
{
	if (unit.label >= reader->meanings.count)
		return note_damage(reader, reading);

	uint32_t text = reader->meanings.items[unit.label].name;

	if (text != reading->last_unrecorded)
		notify(reading->unrecorded ?: reading->notifier, NOTICE_WARNING,
		       "some Python calls are not recorded: process %d started %s", reader->pid,
		       string_table_text(reading->string_table, text));
	reading->last_unrecorded = text;
	return NULL;
}

static always_inline struct error *read_event(struct ring_reader *reader,
					      struct ring_reading *reading, struct unit unit)
{
	if (unlikely(unit.label >= reader->meanings.count))
		return note_damage(reader, reading);
	reader->last_ts = MAX(timebase_convert(&reading->timebase, unit.time - reader->clock_shift),
			      reader->last_ts);
	reader->last_cpu = unit.cpu;
	if (unlikely(reader->is_thread_new))
		TRY(name_thread(reader, reading));

	struct annotation event = { reader->last_ts,
				    unit.tail_units ? unit_at(reader, reader->tail + 1).time : 0,
				    reader->meanings.items[unit.label],
				    reader->tid,
				    unit.cpu,
				    unit.kind };

	reader->open_count += open_changes[unit.kind];
	if (unit.kind == UNIT_PY_CALL || unit.kind == UNIT_PY_RETURN || unit.kind == UNIT_PY_TASK) {
		reading->has_met_call = true;
		if (reading->min_duration_ns && filter_call(reader, reading, &event))
			return NULL;
	} else if (unit.kind == UNIT_SPAN_BEGIN || unit.kind == UNIT_ASYNC_BEGIN) {
		if (unit.tail_units > 1)
			return enqueue_with_args(reader, reading, unit, event);
	} else if (unit.kind == UNIT_PY_SUSPEND || unit.kind == UNIT_PY_RESUME) {
		/* Calls no longer nest in the queue, so those that are under way are kept. */
		reader->open_call = 0;
	} else if (unit.kind == UNIT_PY_DISPLACED) {
		warn_of_displacement(reader, reading);
	} else if (unit.kind == UNIT_THREAD_NAME) {
		TRY(task_names_choose(reading->task_names,
				      sight_thread(reader, reading,
						   string_table_text(reading->string_table,
								     event.meaning.name))));
	}
	return enqueue(reader, event);
}

static always_inline struct error *read_unit(struct ring_reader *reader,
					     struct ring_reading *reading, struct unit unit)
{
	if (unit.kind == UNIT_THREAD)
		return meet_thread(reader, reading, unit);
	/* It was under way when an earlier recording ended. */
	if (!reader->tid)
		return NULL;
	if (likely(unit.kind >= UNIT_SPAN_BEGIN && unit.kind <= UNIT_PY_DISPLACED))
		return read_event(reader, reading, unit);
	if (unit.kind == UNIT_ASYNC_BEGIN || unit.kind == UNIT_ASYNC_END) {
		reader->async_count += unit.kind == UNIT_ASYNC_BEGIN ? 1 : -1;
		reader->has_begun_async |= unit.kind == UNIT_ASYNC_BEGIN;
		return read_event(reader, reading, unit);
	}
	if (unit.kind >= UNIT_PY_TASK && unit.kind <= UNIT_PY_RESUME)
		return read_event(reader, reading, unit);
	if (unit.kind == UNIT_LABEL)
		return learn_label(reader, reading, unit);
	if (unit.kind == UNIT_LOSS)
		return count_losses(reader, unit.label);
	if (unit.kind == UNIT_USES_VALUES)
		return NULL;
	if (unit.kind == UNIT_PY_UNRECORDED)
		return warn_of_unrecorded(reader, reading, unit);
	if (unit.kind != UNIT_PY_HOOKED)
		return note_damage(reader, reading);
	reading->has_met_python = true;
	return NULL;
}

/* Moving no more than was taken keeps the cost linear. */
static void drop_taken(struct ring_reader *reader)
{
	size_t left = reader->queue.count - reader->first;

	if (!reader->first || left > reader->first)
		return;
	memmove(reader->queue.items, reader->queue.items + reader->first,
		left * sizeof(struct annotation));
	reader->queue.count = left;
	reader->open_call -= MIN(reader->first, reader->open_call);
	reader->first = 0;
}

static void drop_taken_args(struct ring_reader *reader)
{
	size_t left = reader->args.len - reader->first_args;

	if (!reader->first_args || left > reader->first_args)
		return;
	memmove(reader->args.data, reader->args.data + reader->first_args, left);
	reader->args.len = left;
	reader->first_args = 0;
}

struct error *ring_reader_fill(struct ring_reader *reader, struct ring_reading *reading)
{
	size_t most = reading->min_duration_ns ? LONGEST_QUEUE : USUAL_QUEUE;
	uint32_t began = reader->tail;

	drop_taken(reader);
	drop_taken_args(reader);
	reader->last_ts = MAX(reader->last_ts, reading->timebase.floor_ns);
	while (ring_reader_has_more(reader) && reader->queue.count - reader->first < most &&
	       reader->args.len - reader->first_args < MOST_QUEUED_ARGS) {
		struct unit unit = unit_at(reader, reader->tail);
		uint32_t left = reader->head - reader->tail;

		if (unlikely(left > RING_UNITS || left <= unit.tail_units)) {
			reader->tail = reader->head;
			TRY(note_damage(reader, reading));
			break;
		}
		TRY(read_unit(reader, reading, unit));
		reader->tail += 1 + unit.tail_units;
	}
	/* A release: the units have been read before the thread may write over them. */
	if (reader->tail != began)
		atomic_store_explicit(&reader->ring->tail, reader->tail, memory_order_release);
	return ring_reader_has_more(reader) ? NULL : count_losses(reader, reader->lost_at_look);
}

struct error *ring_reader_end(struct ring_reader *reader, struct ring_reading *reading, uint64_t ts,
			      bool has_async_spans)
{
	struct annotation end = { MAX(ts, reader->last_ts), .tid = reader->tid,
				  .cpu = reader->last_cpu, .kind = UNIT_THREAD_END };

	bool has_open = reader->open_count > 0 || (has_async_spans && reader->has_begun_async);

	if (!has_open || ring_reader_has_more(reader))
		return NULL;
	reader->open_count = 0;
	reader->has_begun_async = false;
	TRY(find_string(reading, "its process has ended", &end.meaning.name));
	return enqueue(reader, end);
}

void ring_reader_release(struct ring_reader *reader)
{
	free(reader->meanings.items);
	free(reader->queue.items);
	buf_release(&reader->args);
}
