// SPDX-License-Identifier: MIT
#include "kernel/status.h"

#include "base/io.h"
#include "base/lines.h"
#include "base/words.h"
#include "kernel/event-directories.h"
#include "kernel/events.h"
#include "kernel/inventory.h"
#include "kernel/persistent.h"
#include "kernel/setting.h"
#include "kernel/stack-tracer.h"

#define INDENT "   "

static void add_section(struct buf *out, const char *title, struct buf *body)
{
	if (body->len)
		buf_printf(out, "%s\n%s", title, buf_string(body));
	out->failed |= body->failed;
}

/* The lines of a file that say something, under a title. */
struct status_listing {
	const char *file;
	const char *title;
	const char *indent;
	const char *prefix; /* unless NULL, only the lines that start with it */
};

static struct error *add_listing(const struct instance *instance,
				 const struct status_listing *listing, struct buf *out)
{
	auto_buf struct buf text = { 0 };
	auto_buf struct buf body = { 0 };

	TRY(setting_read_optional(instance->dir, listing->file, &text));

	struct lines lines = lines_of(&text);

	for (const char *line; (line = lines_next(&lines));) {
		if (*line == '#' || !strcmp(line, "no pid"))
			continue;
		if (!listing->prefix || has_prefix(line, listing->prefix))
			buf_printf(&body, "%s%s\n", listing->indent, line);
	}
	add_section(out, listing->title, &body);
	return NULL;
}

static struct error *add_listings(const struct instance *instance,
				  const struct status_listing *listings, struct buf *out)
{
	for (const struct status_listing *listing = listings; listing->file; listing++)
		TRY(add_listing(instance, listing, out));
	return NULL;
}

static const struct status_listing function_filters[] = {
	{ "set_ftrace_filter", "\nFunction Filter:", INDENT },
	{ "set_ftrace_notrace", "\nFunction No Trace:", INDENT },
	{ "set_graph_function", "\nFunction Graph Filter:", INDENT },
	{ "set_graph_notrace", "\nFunction Graph No Trace:", INDENT },
	{ 0 },
};

static const struct status_listing probes_and_pids[] = {
	{ "kprobe_events", "\nKprobe events:", INDENT },
	{ "uprobe_events", "\nUprobe events:", INDENT },
	{ "synthetic_events", "\nSynthetic events:", INDENT },
	{ "dynamic_events", "\nEprobe events:", INDENT, "e:" },
	{ "dynamic_events", "\nFprobe events:", INDENT, "f" },
	{ "dynamic_events", "\nTprobe events:", INDENT, "t:" },
	{ "set_event_pid", "\nFiltered event PIDs:", "" },
	{ "set_event_notrace_pid", "\nFiltered notrace event PIDs:", "" },
	{ "set_ftrace_pid", "\nFiltered function tracer PIDs:", "" },
	{ "set_ftrace_notrace_pid", "\nFiltered function tracer notrace PIDs:", "" },
	{ 0 },
};

/* "TITLE: VALUE", unless the value is @usual. */
static struct error *add_value(const struct instance *instance, const char *file, const char *title,
			       const char *usual, struct buf *out)
{
	auto_buf struct buf text = { 0 };
	auto_buf struct buf value = { 0 };

	TRY(setting_read_optional(instance->dir, file, &text));
	setting_parse(file, &text, &value);
	if (value.len && strcmp(buf_string(&value), usual))
		buf_printf(out, "\n%s: %s\n", title, buf_string(&value));
	return buf_check(&value);
}

/* Several sections, which one walk of events/ fills. */
struct event_sections {
	struct buf active; /* "\n" and set_event */
	struct buf systems;
	struct buf events;
	struct buf filters;
	struct buf triggers;
	bool has_disabled;
};

static void event_sections_release(struct event_sections *sections)
{
	buf_release(&sections->active);
	buf_release(&sections->systems);
	buf_release(&sections->events);
	buf_release(&sections->filters);
	buf_release(&sections->triggers);
}

/* An event's filter or its triggers, if it has any. */
static struct error *add_quoted(int dir, const struct event_name *event, const char *file,
				struct buf *out)
{
	auto_buf struct buf text = { 0 };

	TRY(setting_read_optional(dir, event_file(event, file).text, &text));
	if (!text.len || *text.data == '#' || !strcmp(text.data, "none\n"))
		return NULL;
	while (text.len && text.data[text.len - 1] == '\n')
		text.len--;
	buf_printf(out, "  %s:%s \"%s\"\n", event->system, event->name, buf_string(&text));
	return NULL;
}

static struct error *add_system(const struct instance *instance, const char *system,
				struct event_sections *sections)
{
	auto_string_list struct string_list events = { 0 };
	auto_buf struct buf enabled = { 0 };
	auto_buf struct buf state = { 0 };
	int dir = instance->dir;
	size_t count = 0;

	TRY(event_directories_list_events(instance->tracing, instance->name, system, &events));
	array_for_each(name, &events.names) {
		struct event_name event = { system, *name };

		TRY(add_quoted(dir, &event, "filter", &sections->filters));
		if (!strstr(buf_string(&sections->active), strf("\n%s:%s\n", system, *name).text))
			continue;
		TRY(add_quoted(dir, &event, "trigger", &sections->triggers));
		/*
		 * "0*" if it only has triggers, which the enable files above it count as enabled.
		 */
		TRY(setting_read_optional(dir, event_file(&event, "enable").text, &state));
		if (*state.data == '1') {
			buf_printf(&enabled, "        %s\n", *name);
			count++;
		}
	}
	if (count && count == events.names.count) {
		buf_printf(&sections->systems, INDENT "%s\n", system);
		return NULL;
	}
	sections->has_disabled |= events.names.count && strcmp(system, BUILT_IN_SYSTEM);
	add_section(&sections->events, strf("    %s", system).text, &enabled);
	return NULL;
}

static struct error *add_events(const struct instance *instance, struct buf *out)
{
	__attribute__((cleanup(event_sections_release))) struct event_sections sections = { 0 };
	auto_string_list struct string_list systems = { 0 };

	buf_putc(&sections.active, '\n');
	TRY(read_file(instance->dir, "set_event", &sections.active));
	TRY(event_directories_list_systems(instance->tracing, instance->name, &systems));
	array_for_each(system, &systems.names)
		TRY(add_system(instance, *system, &sections));
	buf_puts(out, "\nEvents:\n");
	if (!sections.systems.len && !sections.events.len) {
		buf_puts(out, " All disabled\n");
	} else if (!sections.has_disabled) {
		buf_puts(out, " All enabled\n");
	} else {
		add_section(out, " Individual systems:", &sections.systems);
		add_section(out, " Individual events:", &sections.events);
	}
	add_section(out, "\nFilters:", &sections.filters);
	add_section(out, "\nTriggers:", &sections.triggers);
	return buf_check(&sections.active);
}

static struct error *add_sizes(const struct instance *instance, struct buf *out)
{
	static const struct status_listing sizes[] = {
		{ "buffer_size_kb", "\nBuffer size in kilobytes (per cpu):", INDENT },
		{ "buffer_total_size_kb", "\nBuffer total size in kilobytes:", INDENT },
		{ 0 },
	};
	auto_buf struct buf text = { 0 };
	uint32_t page_size;

	TRY(setting_read_optional(instance->dir, "buffer_size_kb", &text));
	if (!strstr(text.data, "expanded"))
		TRY(add_listings(instance, sizes, out));
	TRY(instance_page_size(instance, &page_size));
	if (page_size != (uint32_t)sysconf(_SC_PAGESIZE))
		buf_printf(out, "\nSub-buffer size in kilobytes:\n" INDENT "%u\n",
			   (uint32_t)(page_size / KiB));
	return NULL;
}

static struct error *add_cpu_mask(const struct instance *instance, struct buf *out)
{
	auto_buf struct buf mask = { 0 };
	uint32_t count = 0;

	TRY(setting_read(instance->dir, "tracing_cpumask", &mask));
	for (const char *at = mask.data; *at; at++)
		count += __builtin_popcountl(strtoul((char[]){ *at, '\0' }, NULL, 16));
	if (count < cpu_set_count(&instance->tracing->cpus))
		buf_printf(out, "\nCPU mask: %s\n", mask.data);
	return NULL;
}

static struct error *add_instances(struct buf *out)
{
	auto_string_list struct string_list instances = { 0 };
	auto_buf struct buf body = { 0 };

	TRY(buffer_list_instances(&instances));
	array_for_each(name, &instances.names)
		buf_printf(&body, " %s\n", *name);
	add_section(out, "\nInstances:", &body);
	return NULL;
}

static struct error *add_previous_boot(const struct instance *instance, struct buf *out)
{
	auto_buf struct buf info = { 0 };

	TRY(instance_read_previous_boot(instance, &info));
	if (instance_is_backup(instance))
		buf_puts(out, "It is a read-only backup\n\n");
	if (info.len)
		buf_puts(out, "It holds the previous boot's events\n\n");
	return NULL;
}

static struct error *add_buffer(const struct instance *instance, bool with_options, struct buf *out)
{
	static const struct status_listing error_log = { "error_log", "\nError log:", "" };
	bool is_backup = instance_is_backup(instance);

	TRY(add_value(instance, "current_tracer", "Tracer", "nop", out));
	if (!is_backup)
		TRY(add_events(instance, out));
	TRY(add_listings(instance, function_filters, out));
	TRY(add_value(instance, "max_graph_depth", "Function Graph Max Depth", "0", out));
	TRY(add_sizes(instance, out));
	TRY(add_value(instance, "trace_clock", "Clock", "local", out));
	TRY(add_cpu_mask(instance, out));
	TRY(add_value(instance, "tracing_max_latency", "Max Latency", "0", out));
	TRY(add_value(instance, "tracing_thresh", "Threshold", "0", out));
	TRY(add_value(instance, "osnoise/stop_tracing_us", "Stop Above", "0", out));
	TRY(add_value(instance, "osnoise/stop_tracing_total_us", "Stop Above Total", "0", out));
	TRY(add_value(instance, "osnoise/print_stack", "Stack Above", "0", out));
	TRY(add_listings(instance, probes_and_pids, out));
	if (with_options) {
		buf_puts(out, "\nOptions:\n");
		TRY(inventory_options(instance->dir, INDENT, out));
	}
	buf_printf(out, "\nTracing is %s\n\n",
		   is_backup || setting_is(instance->dir, "tracing_on", "0") ? "disabled"
									     : "enabled");
	TRY(add_previous_boot(instance, out));
	if (buffer_is_held(instance->tracing, instance->name))
		buf_printf(out, "%s\n", buffer_describe_holder(instance).text);
	TRY(add_listing(instance, &error_log, out));
	return *instance->name ? NULL : add_instances(out);
}

struct error *status_describe(const struct open_buffers *buffers, bool with_options,
			      struct buf *out)
{
	array_for_each(instance, &buffers->list) {
		if (instance != buffers->list.items)
			buf_puts(out, "---------------\n");
		if (*instance->name)
			buf_printf(out, "Instance: %s\n", instance->name);
		TRY(add_buffer(instance, with_options, out));
	}
	if (stack_tracer_is_on())
		buf_puts(out, "Stack tracing is enabled\n\n");
	return buf_check(out);
}
