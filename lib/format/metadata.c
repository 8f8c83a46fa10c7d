// SPDX-License-Identifier: MIT
#include "format/metadata.h"

#include <limits.h>

#include "format/encode.h"

struct error *metadata_add_buffer(struct metadata *metadata, const char *name, const char *clock,
				  uint32_t page_size, uint32_t *index)
{
	array_for_each(other, &metadata->buffers)
		if (!strcmp(other->name, name))
			return error_new(ERR_USAGE, "two buffers are named '%s'", name);
	if (!*name && metadata->buffers.count)
		return error_new(ERR_USAGE, "the top buffer must be the first");
	*index = metadata->buffers.count;
	return metadata_append_buffer(metadata, name, clock, page_size);
}

struct error *metadata_append_buffer(struct metadata *metadata, const char *name, const char *clock,
				     uint32_t page_size)
{
	auto_free char *name_copy = strdup(name);
	auto_free char *clock_copy = strdup(clock);
	struct buffer_info *buffer =
		name_copy && clock_copy ? array_push(&metadata->buffers) : NULL;

	if (!buffer)
		return error_nomem();
	*buffer = (struct buffer_info){ take_ptr(&name_copy), take_ptr(&clock_copy), page_size };
	return NULL;
}

char *metadata_clock(const struct metadata *metadata)
{
	const struct trace_option *option = metadata_option(metadata, ID_TRACECLOCK);
	const char *chosen = option ? strchr(option->data, '[') : NULL;

	return chosen ? strndup(chosen + 1, MIN(strcspn(chosen + 1, "]"), NAME_MAX))
		      : strdup("local");
}

struct error *metadata_add_option(struct metadata *metadata, enum trace_id id, const void *data,
				  size_t size)
{
	if (size >= UINT32_MAX)
		return error_new(ERR_LIMIT, "option %u is over the format's limit of 4 GiB", id);

	auto_free char *copy = calloc(1, size + 1);
	struct trace_option *option = copy ? array_push(&metadata->options) : NULL;

	if (!option)
		return error_nomem();
	if (size)
		memcpy(copy, data, size);
	*option = (struct trace_option){ id, size, take_ptr(&copy) };
	return NULL;
}

struct error *metadata_add_text_option(struct metadata *metadata, enum trace_id id,
				       const char *text)
{
	return metadata_add_option(metadata, id, text, strlen(text) + 1);
}

struct error *metadata_extend_option(struct metadata *metadata, enum trace_id id,
				     const struct buf *lines)
{
	TRY(buf_check(lines));
	if (!lines->len)
		return NULL;
	array_for_each(option, &metadata->options) {
		if (option->id != id)
			continue;

		char *longer = realloc(option->data, option->size + lines->len + 1);

		if (!longer)
			return error_nomem();
		*(char *)mempcpy(longer + option->size, lines->data, lines->len) = '\0';
		option->data = longer;
		option->size += lines->len;
		return NULL;
	}
	return metadata_add_option(metadata, id, lines->data, lines->len);
}

const struct trace_option *metadata_option(const struct metadata *metadata, enum trace_id id)
{
	const struct trace_option *last = NULL;

	array_for_each(option, &metadata->options)
		if (option->id == id)
			last = option;
	return last;
}

void metadata_remove_options(struct metadata *metadata, enum trace_id id)
{
	size_t kept = 0;

	array_for_each(option, &metadata->options) {
		if (option->id == id)
			free(option->data);
		else
			metadata->options.items[kept++] = *option;
	}
	metadata->options.count = kept;
}

struct error *metadata_mark_cut(struct metadata *metadata, const char *reason)
{
	array_for_each(option, &metadata->options) {
		if (option->id != ID_CUT)
			continue;

		char *copy = strdup(reason);

		if (!copy)
			return error_nomem();
		free(option->data);
		*option = (struct trace_option){ ID_CUT, strlen(copy) + 1, copy };
	}
	return metadata_option(metadata, ID_CUT)
		       ? NULL
		       : metadata_add_text_option(metadata, ID_CUT, reason);
}

static struct event_system *find_system(const struct metadata *metadata, const char *name)
{
	array_for_each(system, &metadata->systems)
		if (!strcmp(system->name, name))
			return system;
	return NULL;
}

struct event_system *metadata_system(struct metadata *metadata, const char *name)
{
	struct event_system *system = find_system(metadata, name);

	if (system)
		return system;

	auto_free char *copy = strdup(name);

	system = copy ? array_push(&metadata->systems) : NULL;
	if (system)
		system->name = take_ptr(&copy);
	return system;
}

struct error *metadata_add_format_to(const struct metadata *metadata, struct event_system *system,
				     const char *text, size_t len)
{
	/* All or nothing, since what is there may still be saved after a failure. */
	if (!buf_reserve(&system->formats, sizeof(uint64_t) + len)) {
		system->formats.failed = false;
		return error_nomem();
	}
	encode_u64(&system->formats, len, metadata->abi.swap);
	buf_append(&system->formats, text, len);
	system->count++;
	return NULL;
}

struct error *metadata_add_format(struct metadata *metadata, const char *system, const char *text,
				  size_t len)
{
	struct event_system *home = metadata_system(metadata, system);

	return home ? metadata_add_format_to(metadata, home, text, len) : error_nomem();
}

bool metadata_next_format(const struct metadata *metadata, const struct event_system *system,
			  struct format_text *format)
{
	const char *at = format->text ? format->text + format->len : system->formats.data;

	if (!system->formats.len || at == system->formats.data + system->formats.len)
		return false;
	*format = (struct format_text){ at + sizeof(uint64_t), load_u64(at, metadata->abi.swap) };
	return true;
}

/* @width is that of the size, which comes first. */
static struct error *encode_text(struct buf *out, const struct buf *text, size_t width, bool swap)
{
	TRY(buf_check(text));
	if (width == sizeof(uint64_t))
		encode_u64(out, text->len, swap);
	else if (text->len < UINT32_MAX)
		encode_u32(out, text->len, swap);
	else
		return error_new(ERR_LIMIT, "a table is over the format's limit of 4 GiB");
	buf_append(out, text->data, text->len);
	return buf_check(out);
}

static void encode_formats(struct buf *out, const struct event_system *system, bool swap)
{
	encode_u32(out, system ? system->count : 0, swap);
	if (system)
		buf_append(out, system->formats.data, system->formats.len);
}

void metadata_join_strings(const struct metadata *metadata, struct buf *out)
{
	buf_append(out, metadata->printk_formats.data, metadata->printk_formats.len);
	buf_append(out, metadata->soft_strings.data, metadata->soft_strings.len);
	out->failed |= metadata->printk_formats.failed || metadata->soft_strings.failed;
}

static struct error *encode_strings(const struct metadata *metadata, struct buf *out)
{
	auto_buf struct buf all = { 0 };

	metadata_join_strings(metadata, &all);
	return encode_text(out, &all, 4, metadata->abi.swap);
}

static struct error *copy_bytes(const struct buf *from, struct buf *to)
{
	buf_append(to, from->data, from->len);
	return error_first(buf_check(from), buf_check(to));
}

const struct buf *metadata_optional_part(const struct metadata *metadata, enum trace_part part)
{
	return part == PART_BTF ? &metadata->btf : &metadata->modules;
}

struct error *metadata_encode(const struct metadata *metadata, enum trace_part part,
			      struct buf *out)
{
	const struct event_system *ftrace = find_system(metadata, FTRACE_SYSTEM);
	bool swap = metadata->abi.swap;

	switch (part) {
	case PART_HEADER_INFO:
		encode_string(out, "header_page");
		TRY(encode_text(out, &metadata->header_page, 8, swap));
		encode_string(out, "header_event");
		return encode_text(out, &metadata->header_event, 8, swap);
	case PART_FTRACE_EVENTS:
		encode_formats(out, ftrace, swap);
		return buf_check(out);
	case PART_EVENT_FORMATS:
		encode_u32(out, metadata->systems.count - !!ftrace, swap);
		array_for_each(system, &metadata->systems) {
			if (system == ftrace)
				continue;
			encode_string(out, system->name);
			encode_formats(out, system, swap);
		}
		return buf_check(out);
	case PART_KALLSYMS:
		return encode_text(out, &metadata->kallsyms, 4, swap);
	case PART_PRINTK:
		return encode_strings(metadata, out);
	case PART_CMDLINES:
		return encode_text(out, &metadata->cmdlines, 8, swap);
	default:
		return copy_bytes(metadata_optional_part(metadata, part), out);
	}
}

uint64_t metadata_part_size(const struct metadata *metadata, enum trace_part part)
{
	const struct event_system *ftrace = find_system(metadata, FTRACE_SYSTEM);
	uint64_t size = 0;

	switch (part) {
	case PART_HEADER_INFO:
		return metadata->header_page.len + metadata->header_event.len;
	case PART_FTRACE_EVENTS:
		return ftrace ? ftrace->formats.len : 0;
	case PART_EVENT_FORMATS:
		array_for_each(system, &metadata->systems)
			size += system == ftrace ? 0 : system->formats.len;
		return size;
	case PART_KALLSYMS:
		return metadata->kallsyms.len;
	case PART_PRINTK:
		return metadata->printk_formats.len + metadata->soft_strings.len;
	case PART_CMDLINES:
		return metadata->cmdlines.len;
	default:
		return metadata_optional_part(metadata, part)->len;
	}
}

struct error *metadata_copy(const struct metadata *metadata, struct metadata *copy)
{
	copy->abi = metadata->abi;
	copy->cpu_count = metadata->cpu_count;
	copy->names_edition = metadata->names_edition;
	array_for_each(buffer, &metadata->buffers)
		TRY(metadata_append_buffer(copy, buffer->name, buffer->clock, buffer->page_size));
	array_for_each(option, &metadata->options)
		TRY(metadata_add_option(copy, option->id, option->data, option->size));
	array_for_each(system, &metadata->systems) {
		struct event_system *twin = metadata_system(copy, system->name);

		if (!twin)
			return error_nomem();
		twin->count = system->count;
		TRY(copy_bytes(&system->formats, &twin->formats));
	}
	TRY(copy_bytes(&metadata->header_page, &copy->header_page));
	TRY(copy_bytes(&metadata->header_event, &copy->header_event));
	TRY(copy_bytes(&metadata->kallsyms, &copy->kallsyms));
	TRY(copy_bytes(&metadata->printk_formats, &copy->printk_formats));
	TRY(copy_bytes(&metadata->soft_strings, &copy->soft_strings));
	TRY(copy_bytes(&metadata->cmdlines, &copy->cmdlines));
	TRY(copy_bytes(&metadata->btf, &copy->btf));
	TRY(copy_bytes(&metadata->modules, &copy->modules));
	return copy_bytes(&metadata->latency, &copy->latency);
}

void metadata_release(struct metadata *metadata)
{
	array_for_each(buffer, &metadata->buffers) {
		free(buffer->name);
		free(buffer->clock);
	}
	array_for_each(option, &metadata->options)
		free(option->data);
	array_for_each(system, &metadata->systems) {
		free(system->name);
		buf_release(&system->formats);
	}
	free(metadata->buffers.items);
	free(metadata->options.items);
	free(metadata->systems.items);
	buf_release(&metadata->header_page);
	buf_release(&metadata->header_event);
	buf_release(&metadata->kallsyms);
	buf_release(&metadata->printk_formats);
	buf_release(&metadata->soft_strings);
	buf_release(&metadata->cmdlines);
	buf_release(&metadata->btf);
	buf_release(&metadata->modules);
	buf_release(&metadata->latency);
	*metadata = (struct metadata){ 0 };
}
