// SPDX-License-Identifier: MIT
#include "timeline/split-metadata.h"

#include "base/nearest.h"
#include "base/words.h"
#include "format/command-times.h"
#include "format/file-metadata.h"

/* An instance's statistics begin with this, its name and an empty line. */
#define STATS_HEADING "\nBuffer: "

static struct error *add_origin(struct split_metadata *out, const struct trace_buffer *buffer)
{
	return array_append(&out->origins, buffer);
}

static struct error *copy_stats(const struct trace_file *file, const struct split_buffer *wanted,
				struct metadata *metadata)
{
	auto_buf struct buf heading = { 0 };
	bool is_wanted = !*wanted->name;

	buf_printf(&heading, STATS_HEADING "%s\n\n", wanted->new_name);
	if (*wanted->new_name)
		TRY(metadata_add_text_option(metadata, ID_CPUSTAT, buf_string(&heading)));
	array_for_each(option, &file->options) {
		const char *text = option->data;

		if (option->id != ID_CPUSTAT)
			continue;
		if (has_prefix(text, STATS_HEADING)) {
			text += strlen(STATS_HEADING);

			size_t len = strcspn(text, "\n");

			is_wanted = len == strlen(wanted->name) && !memcmp(text, wanted->name, len);
			text += len + strspn(text + len, "\n");
		}
		if (is_wanted && *text)
			TRY(metadata_add_text_option(metadata, ID_CPUSTAT, text));
	}
	return buf_check(&heading);
}

/* The option begins with the name of its buffer, and so follows that buffer's new name. */
static struct error *copy_last_boot(const struct trace_file *file,
				    const struct split_buffer *wanted, struct metadata *metadata)
{
	size_t len = strlen(wanted->name);

	array_for_each(option, &file->options) {
		auto_buf struct buf text = { 0 };

		if (option->id != ID_LAST_BOOT_INFO || strncmp(option->data, wanted->name, len) ||
		    option->data[len] != ':')
			continue;
		buf_printf(&text, "%s%s", wanted->new_name, option->data + len);
		TRY(metadata_add_text_option(metadata, ID_LAST_BOOT_INFO, buf_string(&text)));
		TRY(buf_check(&text));
	}
	return NULL;
}

/* @all has the buffers of @file. */
static struct error *keep_buffer(struct split_metadata *out, const struct trace_file *file,
				 const struct metadata *all, const struct split_buffer *wanted)
{
	struct nearest nearest = { .typed = wanted->name };
	size_t before = out->origins.count;
	uint32_t index;

	for (size_t i = 0; i < all->buffers.count; i++) {
		const struct buffer_info *info = &all->buffers.items[i];

		if (*info->name)
			nearest_offer(&nearest, info->name);
		if (strcmp(info->name, wanted->name))
			continue;
		TRY(metadata_add_buffer(&out->metadata, wanted->new_name, info->clock,
					info->page_size, &index));
		TRY(add_origin(out, &file->buffers.items[i]));
		TRY(buffer_scope_store(&out->metadata, wanted->new_name,
				       &file->buffers.items[i].scope));
	}
	if (out->origins.count > before) {
		TRY(copy_last_boot(file, wanted, &out->metadata));
		return copy_stats(file, wanted, &out->metadata);
	}

	struct error *err = error_new(ERR_USAGE, "%s has no buffer '%s'", file->path, wanted->name);

	return nearest.count ? nearest_advise(&nearest, err)
			     : error_advise(err, "'flyrec dump' lists its buffers");
}

static struct error *choose_buffers(struct split_metadata *out, const struct trace_file *file,
				    const struct split_options *options)
{
	struct metadata *metadata = &out->metadata;
	auto_metadata struct metadata all = { .buffers = metadata->buffers };
	const struct buffer_info *top = all.buffers.items;
	const struct recording_info *info = &file->recording;
	bool keeps_top = false;

	memset(&metadata->buffers, 0, sizeof(metadata->buffers));
	metadata_remove_options(metadata, ID_CPUSTAT);
	metadata_remove_options(metadata, ID_LAST_BOOT_INFO);
	/* A buffer's scope follows its new name. */
	metadata_remove_options(metadata, ID_RECORDING);
	TRY(block_devices_store(&info->block_devices, metadata));
	TRY(sample_rate_store(metadata, info->sample_hz));
	TRY(recording_info_store(metadata, info->recorder_pid, info->command_pid,
				 *info->command ? info->command : NULL));
	for (enum command_time which = 0; which < COMMAND_TIME_COUNT; which++)
		TRY(command_time_store(metadata, which, command_time_read(file, which)));
	array_for_each(wanted, &options->buffers) {
		keeps_top |= !*wanted->name;
		if (!*wanted->new_name)
			TRY(keep_buffer(out, file, &all, wanted));
	}
	if (!out->origins.count) {
		TRY(metadata_append_buffer(metadata, "", top->clock, top->page_size));
		TRY(add_origin(out, NULL));
	}
	array_for_each(wanted, &options->buffers)
		if (*wanted->new_name)
			TRY(keep_buffer(out, file, &all, wanted));
	/* Readers shift whichever buffer is the top one. */
	if (out->origins.items[0] != file->buffers.items)
		metadata_remove_options(metadata, ID_TIME_SHIFT);
	if (!keeps_top)
		buf_release(&metadata->latency);
	return NULL;
}

struct error *split_metadata_read(struct split_metadata *out, struct trace_file *file,
				  const struct split_options *options)
{
	TRY(trace_file_read_metadata(file, &out->metadata));
	/* What seems open at the end of a piece may have ended in the part that is left out. */
	if (options->window.to != UINT64_MAX || options->unit || options->cpus)
		metadata_remove_options(&out->metadata, ID_RECORDING_END);
	if (options->buffers.count)
		return choose_buffers(out, file, options);
	array_for_each(buffer, &file->buffers)
		TRY(add_origin(out, buffer));
	return NULL;
}

void split_metadata_release(struct split_metadata *out)
{
	metadata_release(&out->metadata);
	free((void *)out->origins.items);
}
