// SPDX-License-Identifier: MIT
#include "output/export/perfetto/tracks.h"

#include <inttypes.h>

#include "analysis/span-values.h"
#include "output/export/perfetto/arguments.h"
#include "output/export/perfetto/threads.h"

enum {
	FLAG_STATE_CLEARED = 1,

	TRACK_UUID = 1,
	TRACK_NAME = 2,
	TRACK_PROCESS = 3,
	TRACK_THREAD = 4,
	TRACK_PARENT = 5,
	TRACK_COUNTER = 8,

	/* Of a ProcessDescriptor and a ThreadDescriptor. */
	DESCRIPTOR_PID = 1,
	DESCRIPTOR_TID = 2,

	COUNTER_UNIT = 3,
	UNIT_COUNT = 2,
	UNIT_BYTES = 3,

	EVENT_ANNOTATION = 4,
	EVENT_TYPE = 9,
	EVENT_NAME_IID = 10,
	EVENT_TRACK = 11,
	EVENT_NAME = 23,
	EVENT_INTEGER = 30,
	EVENT_LOCATION_IID = 34,
	EVENT_REAL = 44,

	ANNOTATION_BOOL = 2,
	ANNOTATION_UNSIGNED = 3,
	ANNOTATION_INTEGER = 4,
	ANNOTATION_REAL = 5,
	ANNOTATION_TEXT = 6,
	ANNOTATION_NAME = 10,

	INTERNED_NAME = 2,
	INTERNED_LOCATION = 4,
	ENTRY_IID = 1,
	ENTRY_NAME = 2,
	LOCATION_FILE = 2,
	LOCATION_FUNCTION = 3,
	LOCATION_LINE = 4,
};

struct counter_track {
	uint64_t track;
	uint64_t sum;
	const struct track_task *owner; /* or NULL */
};

void tracks_start(struct tracks *tracks, struct trace *trace, uint32_t machine,
		  uint32_t machine_count, struct buf *out)
{
	struct nested packet = packet_open(out, machine);

	*tracks = (struct tracks){ trace, machine, machine_count, .out = out };
	proto_number(out, PACKET_SEQUENCE_FLAGS, FLAG_STATE_CLEARED);
	proto_close(out, packet);
}

void tracks_release(struct tracks *tracks)
{
	map_release(&tracks->tasks);
	map_release(&tracks->counters);
	buf_release(&tracks->is_interned);
	buf_release(&tracks->text);
	arena_release(&tracks->arena);
}

/* A packet with one message in it, to which fields are being appended. */
struct open_packet {
	struct nested packet, message;
};

static void close_packet(struct tracks *tracks, struct open_packet open)
{
	proto_close(tracks->out, open.message);
	proto_close(tracks->out, open.packet);
}

/* The importer takes a descriptor for the task that has the pid at @ts; 0 is for "now". */
static struct open_packet open_track(struct tracks *tracks, uint64_t parent, uint64_t ts,
				     uint64_t *track)
{
	struct open_packet open = { packet_open(tracks->out, tracks->machine) };

	if (ts)
		proto_number(tracks->out, PACKET_TIMESTAMP, ts);
	open.message = proto_open(tracks->out, PACKET_TRACK_DESCRIPTOR);
	*track = 1 + tracks->machine + tracks->count++ * tracks->machine_count;
	proto_number(tracks->out, TRACK_UUID, *track);
	if (parent)
		proto_number(tracks->out, TRACK_PARENT, parent);
	return open;
}

/* *@track is 0 if @task is NULL. */
static struct error *find_parent(struct tracks *tracks, struct track_task *task, bool of_process,
				 uint64_t *track)
{
	*track = 0;
	if (!task)
		return NULL;
	TRY(track_task_settle(tracks, task));
	if (of_process)
		task = task->process;

	uint64_t *known = of_process ? &task->process_track : &task->thread_track;

	if (!*known) {
		struct open_packet open = open_track(tracks, 0, track_task_time(task), known);
		struct nested descriptor =
			proto_open(tracks->out, of_process ? TRACK_PROCESS : TRACK_THREAD);

		proto_number(tracks->out, DESCRIPTOR_PID,
			     of_process ? task->pid : task->process->pid);
		if (!of_process)
			proto_number(tracks->out, DESCRIPTOR_TID, task->pid);
		proto_close(tracks->out, descriptor);
		close_packet(tracks, open);
	}
	*track = *known;
	return NULL;
}

struct error *tracks_add(struct tracks *tracks, struct track_task *task, const char *name,
			 uint64_t *track)
{
	uint64_t parent;

	TRY(find_parent(tracks, task, false, &parent));

	struct open_packet open =
		open_track(tracks, parent, task ? track_task_time(task) : 0, track);

	proto_string(tracks->out, TRACK_NAME, name);
	close_packet(tracks, open);
	return NULL;
}

static void put_location(struct tracks *tracks, const struct interned_name *name)
{
	struct buf *out = tracks->out;
	struct nested entry = proto_open(out, INTERNED_LOCATION);

	tracks->text.len = 0;
	buf_printf(&tracks->text, "%s.%s", name->module, name->text);
	proto_number(out, ENTRY_IID, name->index + 1);
	proto_string(out, LOCATION_FILE, name->file);
	proto_string(out, LOCATION_FUNCTION, buf_string(&tracks->text));
	proto_number(out, LOCATION_LINE, name->line);
	proto_close(out, entry);
}

static void intern(struct tracks *tracks, const struct interned_name *name)
{
	struct buf *out = tracks->out, *is_interned = &tracks->is_interned;

	if (name->index >= is_interned->len)
		buf_fill(is_interned, false, name->index + 1 - is_interned->len);
	out->failed |= is_interned->failed;
	if (!is_interned->failed)
		is_interned->data[name->index] = true;

	struct open_packet open = { packet_open(out, tracks->machine) };

	open.message = proto_open(out, PACKET_INTERNED_DATA);

	struct nested entry = proto_open(out, INTERNED_NAME);

	proto_number(out, ENTRY_IID, name->index + 1);
	proto_text(out, ENTRY_NAME, name->text, name->len);
	proto_close(out, entry);
	if (name->origin == ORIGIN_PYTHON)
		put_location(tracks, name);
	close_packet(tracks, open);
}

static bool is_interned(const struct tracks *tracks, const struct interned_name *name)
{
	return name->index < tracks->is_interned.len && tracks->is_interned.data[name->index];
}

/* A trace may have millions of these, so they take the short way. */
void tracks_put_slice(struct tracks *tracks, uint64_t track, uint64_t ts,
		      enum track_event_type type, const struct interned_name *name)
{
	if (name && unlikely(!is_interned(tracks, name)))
		intern(tracks, name);

	char *at = buf_reserve(tracks->out, 9 * NUMBER_ROOM);

	if (!at)
		return;

	char *packet = put_open(at, TRACE_PACKET, SHORT_LENGTH);

	at = put_machine(put_number(packet, PACKET_TIMESTAMP, ts), tracks->machine);

	char *event = put_open(at, PACKET_TRACK_EVENT, SHORT_LENGTH);

	at = put_number(put_number(event, EVENT_TYPE, type), EVENT_TRACK, track);
	if (name)
		at = put_number(at, EVENT_NAME_IID, name->index + 1);
	if (name && name->origin == ORIGIN_PYTHON)
		at = put_number(at, EVENT_LOCATION_IID, name->index + 1);
	put_close(event, at, SHORT_LENGTH);
	put_close(packet, at, SHORT_LENGTH);
	buf_commit(tracks->out, at);
}

static struct open_packet open_event(struct tracks *tracks, uint64_t track, uint64_t ts,
				     enum track_event_type type)
{
	struct open_packet open = { packet_open(tracks->out, tracks->machine) };

	proto_number(tracks->out, PACKET_TIMESTAMP, ts);
	open.message = proto_open(tracks->out, PACKET_TRACK_EVENT);
	proto_number(tracks->out, EVENT_TYPE, type);
	proto_number(tracks->out, EVENT_TRACK, track);
	return open;
}

/* Its value is @text, or @number if that is NULL. */
static void annotate(struct buf *out, const char *name, const char *text, int64_t number)
{
	struct nested annotation = proto_open(out, EVENT_ANNOTATION);

	proto_string(out, ANNOTATION_NAME, name);
	if (text)
		proto_string(out, ANNOTATION_TEXT, text);
	else
		proto_number(out, ANNOTATION_INTEGER, number);
	proto_close(out, annotation);
}

void tracks_put_call(struct tracks *tracks, uint64_t track, uint64_t ts,
		     const struct interned_name *name, struct arguments arguments)
{
	static const struct argument_fields numbers = { EVENT_ANNOTATION, ANNOTATION_NAME,
							ANNOTATION_TEXT, ANNOTATION_INTEGER,
							ANNOTATION_UNSIGNED };

	if (!is_interned(tracks, name))
		intern(tracks, name);

	struct open_packet open = open_event(tracks, track, ts, SLICE_BEGIN);

	proto_number(tracks->out, EVENT_NAME_IID, name->index + 1);
	proto_arguments(tracks->out, &numbers, "", arguments);
	close_packet(tracks, open);
}

static void annotate_with_values(struct buf *out, const char *text)
{
	struct span_values values = { text };

	for (struct span_value value; span_values_next(&values, &value);) {
		struct nested annotation = proto_open(out, EVENT_ANNOTATION);

		proto_string(out, ANNOTATION_NAME, *value.key ? value.key : "_");
		if (value.type == SPAN_VALUE_TEXT)
			proto_string(out, ANNOTATION_TEXT, value.text);
		else if (value.type == SPAN_VALUE_REAL)
			proto_double(out, ANNOTATION_REAL, value.real);
		else
			proto_number(out,
				     value.type == SPAN_VALUE_BOOL ? ANNOTATION_BOOL
								   : ANNOTATION_INTEGER,
				     value.integer);
		proto_close(out, annotation);
	}
}

void tracks_put_span(struct tracks *tracks, uint64_t track, uint64_t ts,
		     const struct interned_name *name, const char *values)
{
	if (!values) {
		tracks_put_slice(tracks, track, ts, SLICE_BEGIN, name);
		return;
	}
	if (!is_interned(tracks, name))
		intern(tracks, name);

	struct open_packet open = open_event(tracks, track, ts, SLICE_BEGIN);

	proto_number(tracks->out, EVENT_NAME_IID, name->index + 1);
	annotate_with_values(tracks->out, values);
	close_packet(tracks, open);
}

void tracks_put_cut(struct tracks *tracks, uint64_t track, uint64_t ts)
{
	struct open_packet open = open_event(tracks, track, ts, SLICE_END);

	annotate(tracks->out, "cut", "its end is not in the trace, or lies past lost events", 0);
	close_packet(tracks, open);
}

void tracks_put_note(struct tracks *tracks, uint64_t track, uint64_t ts, const char *text,
		     size_t len)
{
	struct open_packet open = open_event(tracks, track, ts, INSTANT);

	proto_text(tracks->out, EVENT_NAME, text, len);
	close_packet(tracks, open);
}

struct error *tracks_put_end(struct tracks *tracks, uint64_t ts)
{
	static const char text[] = "recording ended";
	uint64_t track;

	TRY(tracks_add(tracks, NULL, "Recording", &track));
	tracks_put_note(tracks, track, ts, text, strlen(text));
	return NULL;
}

struct error *tracks_put_loss(struct tracks *tracks, const struct cpu_stream *stream, uint64_t ts,
			      int64_t count)
{
	if (!tracks->losses)
		TRY(tracks_add(tracks, NULL, "Lost events", &tracks->losses));

	struct open_packet open = open_event(tracks, tracks->losses, ts, INSTANT);

	proto_string(tracks->out, EVENT_NAME, "events lost");
	annotate(tracks->out, "cpu", NULL, stream->cpu);
	if (count != LOST_UNCOUNTED)
		annotate(tracks->out, "count", NULL, count);
	if (*stream->buffer->info.name)
		annotate(tracks->out, "instance", stream->buffer->info.name, 0);
	close_packet(tracks, open);
	return NULL;
}

struct error *tracks_put_gap(struct tracks *tracks, const struct cpu_stream *stream,
			     struct time_window gap, uint64_t *track)
{
	const char *instance = stream->buffer->info.name;
	auto_buf struct buf name = { 0 };

	if (gap.from >= gap.to)
		return NULL;
	if (!*track) {
		buf_printf(&name, "Gaps (%s%sCPU %u)", instance, *instance ? ": " : "",
			   stream->cpu);
		TRY(buf_check(&name));
		TRY(tracks_add(tracks, NULL, buf_string(&name), track));
	}

	struct open_packet open = open_event(tracks, *track, gap.from, SLICE_BEGIN);

	proto_string(tracks->out, EVENT_NAME, "not recorded");
	close_packet(tracks, open);
	tracks_put_slice(tracks, *track, gap.to, SLICE_END, NULL);
	return NULL;
}

static struct error *describe_counter(struct tracks *tracks, const struct decoded_mark *mark,
				      uint32_t cpu, struct counter_track *counter)
{
	const char *unit = mark->name->unit;
	unsigned int known_unit = !strcmp(unit, "bytes")   ? UNIT_BYTES
				  : !strcmp(unit, "count") ? UNIT_COUNT
							   : 0;
	bool is_of_switches = mark->origin == ORIGIN_PERF_SWITCH;
	struct buf *name = &tracks->text;
	struct track_task *task;
	uint64_t parent;

	TRY(track_task_note(tracks, mark->is_per_task ? mark->pid : 0, &task));
	TRY(find_parent(tracks, task, !is_of_switches, &parent));
	*counter = (struct counter_track){ .owner = task };
	name->len = 0;
	buf_puts(name, mark->name->text);
	if (mark->is_per_cpu)
		buf_printf(name, " (CPU %" PRIu32 ")", cpu);
	if (is_of_switches)
		buf_puts(name, mark->pid ? " (at switches)" : " (at switches, idle)");
	if (*unit && !known_unit)
		buf_printf(name, " (%s)", unit);

	struct open_packet open =
		open_track(tracks, parent, task ? track_task_time(task) : 0, &counter->track);

	proto_string(tracks->out, TRACK_NAME, buf_string(name));

	struct nested descriptor = proto_open(tracks->out, TRACK_COUNTER);

	if (known_unit)
		proto_number(tracks->out, COUNTER_UNIT, known_unit);
	proto_close(tracks->out, descriptor);
	close_packet(tracks, open);
	return buf_check(name);
}

struct error *tracks_put_counter(struct tracks *tracks, const struct decoded_mark *mark,
				 const struct record *record)
{
	uint32_t series = mark->is_per_task  ? (uint32_t)mark->pid
			  : mark->is_per_cpu ? record->cpu
					     : 0;
	uint64_t key =
		(uint64_t)mark->name->index << 33 | (uint64_t)mark->is_per_cpu << 32 | series;
	struct counter_track *counter = map_get(&tracks->counters, key);

	if (!counter) {
		counter = arena_alloc(&tracks->arena, sizeof(*counter));
		TRY(counter ? map_put(&tracks->counters, key, counter) : error_nomem());
	}
	if (!counter->track || track_task_has_ended(counter->owner))
		TRY(describe_counter(tracks, mark, record->cpu, counter));

	struct open_packet open = open_event(tracks, counter->track, record->ts, COUNTER_VALUE);

	/* At a switch, only the delta is the task's own. */
	counter->sum += mark->delta;
	if (mark->is_real)
		proto_double(tracks->out, EVENT_REAL, mark->real);
	else
		proto_number(tracks->out, EVENT_INTEGER,
			     mark->origin == ORIGIN_PERF_SWITCH ? counter->sum
								: (uint64_t)mark->value);
	close_packet(tracks, open);
	return NULL;
}
