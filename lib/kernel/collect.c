// SPDX-License-Identifier: MIT
#include "kernel/collect.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/directory.h"
#include "base/io.h"
#include "base/strf.h"
#include "base/version.h"
#include "kernel/cpu-buffer.h"
#include "kernel/kallsyms.h"
#include "kernel/setting.h"

/* The page header's commit field is a long of the kernel's, which may be wider than ours. */
static void find_long_size(struct metadata *metadata)
{
	const char *commit = strstr(buf_string(&metadata->header_page), " commit;");
	const char *size = commit ? strstr(commit, "size:") : NULL;

	if (size)
		metadata->abi.long_size = size[strlen("size:")] == '4' ? 4 : 8;
}

struct error *collect_headers(int dir, struct metadata *metadata)
{
	metadata->header_page.len = metadata->header_event.len = 0;
	TRY(read_file(dir, "events/header_page", &metadata->header_page));
	TRY(read_file(dir, "events/header_event", &metadata->header_event));
	find_long_size(metadata);
	return NULL;
}

struct error *collect_format(int dir, const struct event_name *event, struct metadata *metadata)
{
	auto_buf struct buf text = { 0 };

	TRY(read_file(dir, event_file(event, "format").text, &text));
	return metadata_add_format(metadata, event->system, text.data, text.len);
}

/* Files such as "enable" lie among the directories, and a module takes its events with it. */
static struct error *unless_absent(struct error *err)
{
	int errnum = err ? error_errno(err) : 0;

	if (errnum != ENOTDIR && errnum != ENOENT && errnum != ENODEV)
		return err;
	error_free(err);
	return NULL;
}

static bool has_format(const struct metadata *metadata, const struct event_name *event)
{
	struct short_text start = strf("name: %s\n", event->name);
	size_t len = strlen(start.text);

	array_for_each(system, &metadata->systems) {
		if (strcmp(system->name, event->system))
			continue;
		for (struct format_text format = { 0 };
		     metadata_next_format(metadata, system, &format);)
			if (format.len >= len && !memcmp(format.text, start.text, len))
				return true;
	}
	return false;
}

static struct error *describe_if_new(int dir, const struct event_name *event,
				     struct metadata *metadata)
{
	return has_format(metadata, event) ? NULL
					   : unless_absent(collect_format(dir, event, metadata));
}

static struct error *describe_system(int dir, const char *system, struct metadata *metadata)
{
	auto_string_list struct string_list events = { 0 };

	TRY(directory_list(dir, strf("events/%s", system).text, "*", &events));
	array_for_each(name, &events.names)
		TRY(describe_if_new(dir, &(struct event_name){ system, *name }, metadata));
	return NULL;
}

struct error *collect_enabled_formats(const struct instance *instance, struct metadata *metadata)
{
	__attribute__((cleanup(event_list_release))) struct event_list enabled = { 0 };
	auto_buf struct buf text = { 0 };
	int dir = instance->tracing->dir;

	TRY(setting_read_optional(instance->dir, "set_event", &text));
	TRY(event_list_parse(&enabled, &text));
	array_for_each(event, &enabled.events)
		TRY(describe_if_new(dir, event, metadata));
	return unless_absent(describe_system(dir, FTRACE_SYSTEM, metadata));
}

struct error *collect_all_formats(int dir, struct metadata *metadata)
{
	auto_string_list struct string_list systems = { 0 };

	TRY(directory_list(dir, "events", "*", &systems));
	array_for_each(system, &systems.names)
		TRY(unless_absent(describe_system(dir, *system, metadata)));
	return NULL;
}

struct error *collect_recorder(struct metadata *metadata)
{
	struct utsname system;

	if (uname(&system))
		return error_os(errno, "uname");
	TRY(metadata_add_text_option(
		metadata, ID_UNAME,
		strf("%s %s %s %s", system.sysname, system.nodename, system.release, system.machine)
			.text));
	return metadata_add_text_option(metadata, ID_VERSION, "flyrec " FLYREC_VERSION);
}

struct error *collect_clock(int dir, struct metadata *metadata)
{
	auto_buf struct buf text = { 0 };

	TRY(read_file(dir, "trace_clock", &text));
	return metadata_add_text_option(metadata, ID_TRACECLOCK, buf_string(&text));
}

struct error *collect_date(const struct instance *instance, struct tick_scale scale,
			   struct metadata *metadata)
{
	int64_t offset;

	TRY(trace_clock_wall_offset(instance, scale, &offset));
	return metadata_add_text_option(metadata, ID_DATE,
					strf("%" PRId64, offset / (int64_t)NSEC_PER_USEC).text);
}

struct error *collect_printk_formats(int dir, struct metadata *metadata)
{
	if (!setting_exists(dir, "printk_formats"))
		return NULL;
	return read_file(dir, "printk_formats", &metadata->printk_formats);
}

struct error *collect_symbols(int dir, int kallsyms_fd, struct metadata *metadata, bool *are_hidden)
{
	struct buf *symbols = &metadata->kallsyms;

	*are_hidden = false;
	TRY(collect_printk_formats(dir, metadata));
	if (kallsyms_fd < 0)
		return NULL;
	TRY(error_wrap(read_rest(kallsyms_fd, symbols), "read the kernel's symbols"));
	*are_hidden = symbols->len && kallsyms_are_hidden(symbols->data, symbols->len);
	if (*are_hidden)
		symbols->len = 0;
	return NULL;
}

struct error *collect_cpu_stats(const struct instance *instance, const char *name,
				struct metadata *metadata)
{
	const struct tracing *tracing = instance->tracing;
	auto_buf struct buf text = { 0 };

	if (*name)
		TRY(metadata_add_text_option(metadata, ID_CPUSTAT,
					     strf("\nBuffer: %s\n\n", name).text));
	for (uint32_t cpu = 0; cpu < tracing->cpu_count; cpu++) {
		if (!cpu_set_has(&tracing->cpus, cpu))
			continue;
		text.len = 0;
		buf_printf(&text, "CPU: %u\n", cpu);
		TRY(cpu_stats_text(instance, cpu, &text));
		TRY(metadata_add_text_option(metadata, ID_CPUSTAT, buf_string(&text)));
	}
	return NULL;
}

/* A disk that has gone, or that is only a path to another, has no number to read. */
static struct error *add_block_device(const char *name, struct block_devices *devices)
{
	auto_buf struct buf text = { 0 };
	auto_error struct error *err =
		read_file(AT_FDCWD, strf("/sys/block/%s/dev", name).text, &text);

	if (err)
		return NULL;

	const char *number = buf_string(&text);

	return block_devices_add(devices,
				 strf("%.*s=%s", (int)strcspn(number, "\n"), number, name).text);
}

struct error *collect_block_devices(struct block_devices *known, struct metadata *metadata)
{
	__attribute__((cleanup(block_devices_release))) struct block_devices all = { 0 };
	__attribute__((cleanup(block_devices_release))) struct block_devices added = { 0 };
	auto_string_list struct string_list names = { 0 };

	TRY(directory_list(AT_FDCWD, "/sys/block", "*", &names));
	array_for_each(name, &names.names)
		TRY(add_block_device(*name, &all));
	array_for_each(device, &all.list)
		if (!block_devices_name(known, device->number))
			TRY(array_append(&added.list, *device));
	array_for_each(device, &added.list)
		TRY(array_append(&known->list, *device));
	block_devices_sort(known);
	return block_devices_store(&added, metadata);
}
