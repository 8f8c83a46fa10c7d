// SPDX-License-Identifier: MIT
#include "output/export/perfetto/callstacks.h"

#include "analysis/samples.h"
#include "output/export/perfetto/threads.h"

enum {
	INTERNED_FUNCTION_NAME = 5,
	INTERNED_FRAME = 6,
	INTERNED_CALLSTACK = 7,
	INTERNED_BUILD_ID = 16,
	INTERNED_MAPPING_PATH = 17,
	INTERNED_MAPPING = 19,

	ENTRY_IID = 1,
	STRING_TEXT = 2,
	MAPPING_BUILD_ID = 2,
	MAPPING_PATH = 7,
	FRAME_FUNCTION_NAME = 2,
	FRAME_MAPPING = 3,
	CALLSTACK_FRAME = 2,

	PERF_SAMPLE_CPU = 1,
	PERF_SAMPLE_PID = 2,
	PERF_SAMPLE_TID = 3,
	PERF_SAMPLE_CALLSTACK = 4,
	PERF_SAMPLE_MODE = 5,
};

/* A sample's CpuMode. A frame needs a mapping, and samples name none, so each mode has one. */
enum cpu_mode {
	MODE_KERNEL = 1,
	MODE_USER,
};

#define EMPTY_BUILD_ID 1

static void put_string(struct buf *out, uint32_t field, uint64_t iid, const char *text, size_t len)
{
	struct nested entry = proto_open(out, field);

	proto_number(out, ENTRY_IID, iid);
	proto_text(out, STRING_TEXT, text, len);
	proto_close(out, entry);
}

static void put_mapping(struct buf *out, enum cpu_mode mode, const char *path)
{
	put_string(out, INTERNED_MAPPING_PATH, mode, path, strlen(path));

	struct nested entry = proto_open(out, INTERNED_MAPPING);

	proto_number(out, ENTRY_IID, mode);
	proto_number(out, MAPPING_BUILD_ID, EMPTY_BUILD_ID);
	proto_number(out, MAPPING_PATH, mode);
	proto_close(out, entry);
}

static void put_mappings(struct buf *out)
{
	struct nested interned = proto_open(out, PACKET_INTERNED_DATA);

	put_string(out, INTERNED_BUILD_ID, EMPTY_BUILD_ID, "", 0);
	put_mapping(out, MODE_KERNEL, "kernel");
	put_mapping(out, MODE_USER, "user");
	proto_close(out, interned);
}

static uint64_t frame_iid(const struct frame_name *name)
{
	return (uint64_t)name->index + 1;
}

static uint64_t callstack_iid(const struct stack_node *node)
{
	return (uint64_t)node->index + 1;
}

static void put_frame(struct tracks *tracks, uint64_t iid, struct sample_frame frame)
{
	struct buf *out = tracks->out;
	struct nested packet = packet_open(out, tracks->machine);
	struct nested interned = proto_open(out, PACKET_INTERNED_DATA);

	put_string(out, INTERNED_FUNCTION_NAME, iid, frame.name, frame.len);

	struct nested entry = proto_open(out, INTERNED_FRAME);

	proto_number(out, ENTRY_IID, iid);
	proto_number(out, FRAME_FUNCTION_NAME, iid);
	proto_number(out, FRAME_MAPPING, frame.is_kernel ? MODE_KERNEL : MODE_USER);
	proto_close(out, entry);
	proto_close(out, interned);
	proto_close(out, packet);
}

/* The tree's names start with a letter for the mode, since a function of each may have one name. */
static struct error *enter_frame(struct callstacks *self, struct tracks *tracks,
				 struct sample_frame frame, struct stack_node **node)
{
	size_t known = self->tree.names.count;
	struct frame_name *name;

	self->key.len = 0;
	buf_putc(&self->key, frame.is_kernel ? 'k' : 'u');
	buf_append(&self->key, frame.name, frame.len);
	TRY(buf_check(&self->key));
	TRY(stack_tree_intern(&self->tree, self->key.data, self->key.len, &name));
	if (self->tree.names.count > known)
		put_frame(tracks, frame_iid(name), frame);
	return stack_tree_step(&self->tree, node, name);
}

/* The outermost comes first. */
static void put_frame_iids(struct buf *out, const struct stack_node *node)
{
	if (!node->name)
		return;
	put_frame_iids(out, node->parent);
	proto_number(out, CALLSTACK_FRAME, frame_iid(node->name));
}

static void put_callstack(struct buf *out, const struct stack_node *node)
{
	struct nested interned = proto_open(out, PACKET_INTERNED_DATA);
	struct nested entry = proto_open(out, INTERNED_CALLSTACK);

	proto_number(out, ENTRY_IID, callstack_iid(node));
	put_frame_iids(out, node);
	proto_close(out, entry);
	proto_close(out, interned);
}

static struct error *find_callstack(struct callstacks *self, struct tracks *tracks,
				    const struct scan_event *sample, struct stack_node **node)
{
	struct sample_frames frames = sample_frames_of(sample);

	if (!self->has_mappings) {
		struct nested packet = packet_open(tracks->out, tracks->machine);

		put_mappings(tracks->out);
		proto_close(tracks->out, packet);
		self->has_mappings = true;
	}
	*node = &self->tree.root;
	for (struct sample_frame frame; sample_frames_next(&frames, &frame);)
		TRY(enter_frame(self, tracks, frame, node));
	return (*node)->name ? NULL : enter_frame(self, tracks, UNKNOWN_FRAME, node);
}

struct error *callstacks_put_sample(struct callstacks *self, struct tracks *tracks,
				    const struct scan_event *sample)
{
	struct buf *out = tracks->out;
	struct track_task *task;
	struct stack_node *node;

	TRY(track_task_note(tracks, sample->pid, &task));
	if (task)
		TRY(track_task_settle(tracks, task));
	TRY(find_callstack(self, tracks, sample, &node));

	struct nested packet = packet_open(out, tracks->machine);

	proto_number(out, PACKET_TIMESTAMP, sample->record.ts);
	if (!node->own++)
		put_callstack(out, node);

	struct nested message = proto_open(out, PACKET_PERF_SAMPLE);

	proto_number(out, PERF_SAMPLE_CPU, sample->record.cpu);
	proto_number(out, PERF_SAMPLE_PID, task ? task->process->pid : 0);
	proto_number(out, PERF_SAMPLE_TID, task ? task->pid : 0);
	proto_number(out, PERF_SAMPLE_CALLSTACK, callstack_iid(node));
	proto_number(out, PERF_SAMPLE_MODE,
		     sample_frames_of(sample).kernel.len ? MODE_KERNEL : MODE_USER);
	proto_close(out, message);
	proto_close(out, packet);
	return NULL;
}

void callstacks_release(struct callstacks *self)
{
	stack_tree_release(&self->tree);
	buf_release(&self->key);
}
