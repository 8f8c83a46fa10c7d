// SPDX-License-Identifier: MIT
/* The description of a recording: what is stored is read back, and damage is survived. */
#include "format/file.h"
#include "unit.h"

static void describe(struct metadata *metadata)
{
	struct cpu_set cpus = { 0 };
	const struct buffer_scope scope = { &cpus, { (int32_t[]){ 7, 9 }, 2 }, true };

	cpu_set_add(&cpus, 1);
	cpu_set_add(&cpus, MAX_CPUS - 1);
	CHECK_OK(metadata_append_buffer(metadata, "", "mono", 4096));
	CHECK_OK(metadata_append_buffer(metadata, "my calls", "mono", 4096));
	CHECK_OK(recording_info_store(metadata, 5, 7, "/home/me/an app\ncommand-pid 1"));
	CHECK_OK(buffer_scope_store(metadata, "my calls", &scope));
}

TEST(a_description_is_read_back)
{
	auto_metadata struct metadata metadata = { 0 };
	scoped(trace_file) struct trace_file *file = NULL;

	describe(&metadata);
	CHECK_OK(metadata_add_text_option(&metadata, ID_RECORDING, "later key\nbare\n"));
	CHECK_OK(trace_file_from_metadata(&metadata, "t", NULL, &file));
	CHECK_EQ(file->recording.recorder_pid, 5);
	CHECK_EQ(file->recording.command_pid, 7);
	CHECK_TEXT(file->recording.command, "an app?command-pid 1");

	const struct buffer_scope *top = &file->buffers.items[0].scope;
	const struct buffer_scope *calls = &file->buffers.items[1].scope;

	CHECK(buffer_scope_has_cpu(top, 0) && !top->pids.count);
	CHECK(!buffer_scope_has_cpu(calls, 0) && buffer_scope_has_cpu(calls, 1));
	CHECK_EQ(cpu_set_count(calls->cpus), 2);
	CHECK(calls->pids.count == 2 && calls->pids.items[1] == 9 && calls->has_children);
}

TEST(a_damaged_description_gives_sound_values_or_an_error)
{
	for (int round = 0; round < 5000; round++) {
		auto_metadata struct metadata metadata = { 0 };
		scoped(trace_file) struct trace_file *file = NULL;

		describe(&metadata);
		array_for_each(option, &metadata.options)
			unit_mutate(option->data, option->size);

		auto_error struct error *err =
			trace_file_from_metadata(&metadata, "t", NULL, &file);

		if (err)
			continue;
		CHECK(file->recording.command_pid >= 0);
		array_for_each(buffer, &file->buffers)
			array_for_each(pid, &buffer->scope.pids)
				CHECK(*pid > 0);
	}
}
