// SPDX-License-Identifier: MIT
#include "format/recording-info.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/lines.h"
#include "base/quantity.h"
#include "format/file-access.h"

/* Each may name a buffer, which is then searched for. */
#define MAX_LINES (8 * MAX_BUFFERS)

/* A name must not end its line. */
static void put_name(struct buf *text, const char *key, const char *name)
{
	buf_printf(text, "%s ", key);
	for (; *name; name++)
		buf_putc(text, *name == '\n' ? '?' : *name);
	buf_putc(text, '\n');
}

static struct error *store(struct metadata *metadata, struct buf *text)
{
	const char *string = buf_string(text);

	TRY(buf_check(text));
	return metadata_add_text_option(metadata, ID_RECORDING, string);
}

struct error *recording_info_store(struct metadata *metadata, int32_t recorder_pid,
				   int32_t command_pid, const char *command)
{
	auto_buf struct buf text = { 0 };

	if (recorder_pid)
		buf_printf(&text, "recorder-pid %d\n", recorder_pid);
	if (command_pid)
		buf_printf(&text, "command-pid %d\n", command_pid);
	if (command)
		put_name(&text, "command", basename(command));
	return text.len || text.failed ? store(metadata, &text) : NULL;
}

struct error *sample_rate_store(struct metadata *metadata, uint32_t hz)
{
	auto_buf struct buf text = { 0 };

	buf_printf(&text, "sample-hz %u\n", hz);
	return hz ? store(metadata, &text) : NULL;
}

struct error *recording_end_store(struct metadata *metadata, uint64_t ts)
{
	char text[24];

	metadata_remove_options(metadata, ID_RECORDING_END);
	snprintf(text, sizeof(text), "%" PRIu64, ts);
	return ts ? metadata_add_text_option(metadata, ID_RECORDING_END, text) : NULL;
}

static void put_cpus(struct buf *text, const struct cpu_set *cpus)
{
	buf_puts(text, "cpus");
	for (uint32_t cpu = 0; cpu < MAX_CPUS; cpu++)
		if (cpu_set_has(cpus, cpu))
			buf_printf(text, " %u", cpu);
	buf_putc(text, '\n');
}

struct error *buffer_scope_store(struct metadata *metadata, const char *name,
				 const struct buffer_scope *scope)
{
	auto_buf struct buf text = { 0 };

	if (!scope->cpus && !scope->pids.count && !scope->was_switched_off)
		return NULL;
	put_name(&text, "buffer", name);
	if (scope->cpus)
		put_cpus(&text, scope->cpus);
	if (scope->pids.count) {
		buf_puts(&text, "pids");
		array_for_each(pid, &scope->pids)
			buf_printf(&text, " %d", *pid);
		buf_printf(&text, "\nchildren %d\n", scope->has_children);
	}
	if (scope->was_switched_off)
		buf_puts(&text, "switched-off 1\n");
	return store(metadata, &text);
}

void buffer_scope_release(struct buffer_scope *scope)
{
	free(scope->cpus);
	free(scope->pids.items);
	*scope = (struct buffer_scope){ 0 };
}

static struct error *parse_pid(const char *text, int32_t *pid)
{
	int64_t number;

	TRY(parse_integer(text, 1, INT32_MAX, &number));
	*pid = (int32_t)number;
	return NULL;
}

static struct error *parse_rate(const char *text, uint32_t *hz)
{
	int64_t number;

	TRY(parse_integer(text, 1, UINT32_MAX, &number));
	*hz = (uint32_t)number;
	return NULL;
}

static struct error *parse_cpus(struct buffer_scope *scope, char *list)
{
	struct cpu_set cpus = { 0 };
	int64_t cpu;

	for (const char *word; (word = strtok_r(NULL, " ", &list));) {
		TRY(parse_integer(word, 0, MAX_CPUS - 1, &cpu));
		cpu_set_add(&cpus, cpu);
	}
	if (!scope->cpus && !(scope->cpus = malloc(sizeof(cpus))))
		return error_nomem();
	*scope->cpus = cpus;
	return NULL;
}

static struct error *parse_pids(struct trace_file *file, struct buffer_scope *scope, char *list)
{
	int32_t pid;

	for (const char *word; (word = strtok_r(NULL, " ", &list));) {
		TRY(parse_pid(word, &pid));
		TRY(file_charge(file, 2 * sizeof(pid)));
		TRY(array_append(&scope->pids, pid));
	}
	return NULL;
}

static struct error *parse_block_devices(struct block_devices *devices, char *list)
{
	for (const char *word; (word = strtok_r(NULL, " ", &list));)
		TRY(block_devices_add(devices, word));
	return NULL;
}

static struct buffer_scope *find_scope(struct trace_file *file, const char *name)
{
	array_for_each(buffer, &file->buffers)
		if (!strcmp(buffer->info.name, name))
			return &buffer->scope;
	return NULL;
}

/* *@scope is that of the last "buffer" line. Unknown keys are for later versions. */
static struct error *parse_line(struct trace_file *file, char *value, struct buffer_scope **scope)
{
	struct recording_info *info = &file->recording;
	const char *key = strsep(&value, " ");

	if (!value)
		return NULL;
	if (!strcmp(key, "recorder-pid"))
		return parse_pid(value, &info->recorder_pid);
	if (!strcmp(key, "command-pid"))
		return parse_pid(value, &info->command_pid);
	if (!strcmp(key, "sample-hz"))
		return parse_rate(value, &info->sample_hz);
	if (!strcmp(key, BLOCK_DEVICES_KEY))
		return parse_block_devices(&info->block_devices, value);
	if (*scope && !strcmp(key, "cpus"))
		return parse_cpus(*scope, value);
	if (*scope && !strcmp(key, "pids"))
		return parse_pids(file, *scope, value);
	if (*scope && !strcmp(key, "children"))
		(*scope)->has_children = !strcmp(value, "1");
	else if (*scope && !strcmp(key, "switched-off"))
		(*scope)->was_switched_off = !strcmp(value, "1");
	else if (!strcmp(key, "command"))
		snprintf(info->command, sizeof(info->command), "%s", value);
	else if (!strcmp(key, "buffer"))
		*scope = find_scope(file, value);
	return NULL;
}

static struct error *parse_option(struct trace_file *file, const char *data, size_t *line_count)
{
	auto_buf struct buf text = { 0 };
	struct buffer_scope *scope = NULL;

	buf_puts(&text, data);

	struct lines lines = lines_of(&text);

	for (char *line; (line = lines_next(&lines));) {
		if (++*line_count > MAX_LINES)
			return error_new(ERR_LIMIT, "it has over %u lines", MAX_LINES);
		TRY(parse_line(file, line, &scope));
	}
	return buf_check(&text);
}

/* One time cannot stand for buffers that have different clocks. */
static struct error *read_end(struct trace_file *file)
{
	const struct trace_option *option = trace_file_option(file, ID_RECORDING_END);
	const char *clock = NULL;
	int64_t ts;

	if (!option)
		return NULL;
	TRY(parse_integer(option->data, 1, INT64_MAX, &ts));
	array_for_each(buffer, &file->buffers) {
		if (!buffer->cpus.count)
			continue;
		if (clock && strcmp(clock, buffer->info.clock))
			return NULL;
		clock = buffer->info.clock;
	}
	file->recording.end = ts;
	return NULL;
}

struct error *recording_info_read(struct trace_file *file)
{
	size_t line_count = 0;

	array_for_each(option, &file->options)
		if (option->id == ID_RECORDING)
			TRY(error_wrap(parse_option(file, option->data, &line_count),
				       "the description of the recording"));
	block_devices_sort(&file->recording.block_devices);
	return error_wrap(read_end(file), "the end of the recording");
}
