// SPDX-License-Identifier: MIT
/*
 * A profile for pprof: its message Profile, compressed with gzip. The fields of a message may come
 * in any order and repeat, so each string, function and sample is written when it is first met.
 */
#include "base/gzip.h"
#include "output/export/chosen-stacks.h"
#include "output/export/protobuf.h"

#define FLUSH_SIZE (1 * MiB)

/* Field numbers from pprof's profile.proto, each under the name of its message. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_DURATION = 10,

	VALUE_TYPE_NAME = 1,
	VALUE_TYPE_UNIT = 2,

	SAMPLE_LOCATION_ID = 1,
	SAMPLE_VALUE = 2,
	SAMPLE_LABEL = 3,

	LABEL_KEY = 1,
	LABEL_TEXT = 2,

	MAPPING_ID = 1,
	MAPPING_HAS_FUNCTIONS = 7,

	LOCATION_ID = 1,
	LOCATION_MAPPING_ID = 2,
	LOCATION_LINE = 4,

	LINE_FUNCTION_ID = 1,

	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
};

#define ONLY_MAPPING 1

/* What has been written for one of the tree's names. */
struct written_name {
	uint32_t string; /* its index in the table of strings, or 0 */
	bool has_location;
};

struct pprof {
	const struct export_job *job;
	ARRAY(struct written_name) names; /* by their indexes */
	uint32_t string_count;
	uint32_t thread_key;
	bool has_periods; /* a stack has a second value: the sum of its samples' periods */
	struct buf plain, packed;
	struct gzip gzip;
};

/* Returns its index. */
static uint32_t put_string(struct pprof *self, const char *text)
{
	proto_string(&self->plain, PROFILE_STRING, text);
	return self->string_count++;
}

static void put_sample_type(struct pprof *self, const char *name, const char *unit)
{
	uint32_t name_string = put_string(self, name), unit_string = put_string(self, unit);
	struct nested type = proto_open(&self->plain, PROFILE_SAMPLE_TYPE);

	proto_number(&self->plain, VALUE_TYPE_NAME, name_string);
	proto_number(&self->plain, VALUE_TYPE_UNIT, unit_string);
	proto_close(&self->plain, type);
}

/* pprof shows the last type unless it is asked for another. */
static void put_sample_types(struct pprof *self, const struct chosen_stacks *chosen,
			     bool in_seconds)
{
	enum stack_source source = chosen->source;
	enum period_unit unit = stacks_period_unit(chosen->stacks);

	if (stacks_weigh_time(source))
		put_sample_type(self, source == STACKS_OFF_CPU ? "off-cpu" : "wall",
				in_seconds ? "nanoseconds" : "ticks");
	else
		put_sample_type(self, source == STACKS_OF_SAMPLES ? "samples" : "events", "count");
	self->has_periods = source == STACKS_OF_SAMPLES && unit != PERIOD_UNKNOWN;
	if (self->has_periods && unit == PERIOD_CYCLES)
		put_sample_type(self, "cycles", "count");
	else if (self->has_periods)
		put_sample_type(self, "cpu", "nanoseconds");
}

static void put_opening(struct pprof *self, const struct chosen_stacks *chosen)
{
	const struct analysis *analysis = chosen->analysis;
	bool in_seconds = self->job->scan->traces[0]->correction.in_seconds;
	struct buf *out = &self->plain;

	put_string(self, "");
	self->thread_key = put_string(self, "thread");
	put_sample_types(self, chosen, in_seconds);
	if (in_seconds && analysis->has_span)
		proto_number(out, PROFILE_DURATION, analysis->span.to - analysis->span.from);

	/* This keeps pprof from looking for a program to take names from. */
	struct nested mapping = proto_open(out, PROFILE_MAPPING);

	proto_number(out, MAPPING_ID, ONLY_MAPPING);
	proto_number(out, MAPPING_HAS_FUNCTIONS, true);
	proto_close(out, mapping);
}

static uint32_t string_of(struct pprof *self, const struct frame_name *name)
{
	struct written_name *written = &self->names.items[name->index];

	if (!written->string)
		written->string = put_string(self, name->text);
	return written->string;
}

/* Of its function and its location. */
static uint64_t id_of(const struct frame_name *name)
{
	return (uint64_t)name->index + 1;
}

/* The function has no system name, since pprof would then cut C++ arguments off its name. */
static void put_location(struct pprof *self, const struct frame_name *name)
{
	struct buf *out = &self->plain;
	uint32_t string = string_of(self, name);
	struct nested function = proto_open(out, PROFILE_FUNCTION);

	proto_number(out, FUNCTION_ID, id_of(name));
	proto_number(out, FUNCTION_NAME, string);
	proto_close(out, function);

	struct nested location = proto_open(out, PROFILE_LOCATION);

	proto_number(out, LOCATION_ID, id_of(name));
	proto_number(out, LOCATION_MAPPING_ID, ONLY_MAPPING);

	struct nested line = proto_open(out, LOCATION_LINE);

	proto_number(out, LINE_FUNCTION_ID, id_of(name));
	proto_close(out, line);
	proto_close(out, location);
	self->names.items[name->index].has_location = true;
}

/* The task is a label. It is a frame only in a stack that has no other, which pprof would drop. */
static void put_sample(struct pprof *self, const struct stack_node *leaf)
{
	const struct stack_node *task = leaf;
	struct buf *out = &self->plain;

	while (task->depth > 1)
		task = task->parent;

	const struct stack_node *end = leaf == task ? task->parent : task;
	uint32_t task_string = string_of(self, task->name);

	for (const struct stack_node *frame = leaf; frame != end; frame = frame->parent)
		if (!self->names.items[frame->name->index].has_location)
			put_location(self, frame->name);

	struct nested sample = proto_open(out, PROFILE_SAMPLE);

	for (const struct stack_node *frame = leaf; frame != end; frame = frame->parent)
		proto_number(out, SAMPLE_LOCATION_ID, id_of(frame->name));
	proto_number(out, SAMPLE_VALUE, leaf->own);
	if (self->has_periods)
		proto_number(out, SAMPLE_VALUE, leaf->periods);

	struct nested label = proto_open(out, SAMPLE_LABEL);

	proto_number(out, LABEL_KEY, self->thread_key);
	proto_number(out, LABEL_TEXT, task_string);
	proto_close(out, label);
	proto_close(out, sample);
}

static struct error *flush(struct pprof *self)
{
	TRY(buf_check(&self->plain));
	gzip_append(&self->gzip, self->plain.data, self->plain.len, &self->packed);
	self->plain.len = 0;
	return export_write(self->job, &self->packed);
}

static void release(struct pprof *self)
{
	free(self->names.items);
	buf_release(&self->plain);
	buf_release(&self->packed);
	gzip_release(&self->gzip);
}

struct error *export_pprof(const struct export_job *job)
{
	auto_chosen_stacks struct chosen_stacks chosen = { job };
	__attribute__((cleanup(release))) struct pprof self = { job };

	TRY(chosen_stacks_read(&chosen));
	put_opening(&self, &chosen);
	if (!chosen.tree)
		return flush(&self);
	TRY(array_grow_to(&self.names, chosen.tree->names.count));
	for (const struct stack_node *node = chosen.tree->root.children; node;
	     node = stack_node_next(node)) {
		if (self.plain.len >= FLUSH_SIZE)
			TRY(flush(&self));
		if (node->own)
			put_sample(&self, node);
	}
	return flush(&self);
}
