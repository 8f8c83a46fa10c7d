// SPDX-License-Identifier: MIT
/* The metadata of a recording: which parts the ftrace source stores, and when. */
#include "kernel/collect.h"

#include "base/io.h"
#include "format/recording-info.h"
#include "kernel/enum-names.h"
#include "kernel/function-arguments.h"
#include "kernel/kallsyms.h"
#include "kernel/setting.h"
#include "sources/ftrace/internal.h"

struct error *ftrace_collect_kernel(struct ftrace_source *ftrace)
{
	struct metadata *metadata = ftrace->context.metadata;

	metadata->cpu_count = MAX(metadata->cpu_count, ftrace->tracing.cpu_count);
	return collect_headers(ftrace->buffers.items[0].instance.dir, metadata);
}

/* The source's list of events lacks the probes that an earlier `record -k` has left in place. */
static struct error *collect_earlier_probes(struct ftrace_source *ftrace)
{
	__attribute__((cleanup(event_list_release))) struct event_list all = { 0 };
	struct short_text own = event_own_system(&ftrace->tracing);
	auto_buf struct buf text = { 0 };

	TRY(read_file(ftrace->tracing.dir, "available_events", &text));
	TRY(event_list_parse(&all, &text));
	array_for_each(event, &all.events)
		if (strcmp(event_shown_system(event), event->system) != 0 &&
		    strcmp(event->system, own.text) != 0)
			/* Those of a running flyrec may be gone by now. */
			error_free(collect_format(ftrace->tracing.dir, event,
						  ftrace->context.metadata));
	return NULL;
}

struct error *ftrace_collect_events(struct ftrace_source *ftrace)
{
	struct metadata *metadata = ftrace->context.metadata;

	for (size_t i = 0; i < ftrace->events.events.count; i++) {
		const struct event_name *event = &ftrace->events.events.items[i];

		if (!ftrace->needs_format[i] && !ftrace->config->all_formats &&
		    strcmp(event->system, BUILT_IN_SYSTEM))
			continue;

		struct error *err = ftrace_collect_format(ftrace, event);

		if (err && (ftrace->needs_format[i] || error_kind(err) == ERR_NOMEM))
			return err;
		error_free(err);
	}
	if (ftrace->config->continues)
		TRY(collect_earlier_probes(ftrace));
	TRY(ftrace_collect_hooks(ftrace));
	return enum_names_resolve(metadata, ftrace->context.notifier);
}

void ftrace_collect_block_devices(struct ftrace_source *ftrace)
{
	/* A trace that is continued may hold any event. */
	bool has_block_events = ftrace->config->continues;

	for (size_t i = 0; i < ftrace->events.events.count; i++)
		has_block_events |= ftrace->needs_format[i] &&
				    !strcmp(ftrace->events.events.items[i].system, "block");
	/* Without sysfs, readers show the numbers. */
	if (has_block_events)
		error_free(collect_block_devices(&ftrace->block_devices, ftrace->context.metadata));
}

static struct error *describe_scaled_clock(struct ftrace_source *ftrace)
{
	struct metadata *metadata = ftrace->context.metadata;
	const struct {
		uint32_t mult, shift;
		uint64_t offset;
	} scale = { ftrace->scale.mult, ftrace->scale.shift };

	/* By this name, readers know to print seconds. */
	TRY(metadata_add_text_option(metadata, ID_TRACECLOCK, "[" SCALED_TSC_CLOCK "]"));
	return metadata_add_option(metadata, ID_TSC2NSEC, &scale, sizeof(scale));
}

struct error *ftrace_collect_time(struct ftrace_source *ftrace)
{
	const struct instance *first = &ftrace->buffers.items[0].instance;
	struct metadata *metadata = ftrace->context.metadata;

	TRY(ftrace->scale.mult ? describe_scaled_clock(ftrace)
			       : collect_clock(first->dir, metadata));
	if (!ftrace->config->date)
		return NULL;
	return error_wrap(collect_date(first, ftrace->scale, metadata), "--date");
}

struct error *ftrace_open_symbols(struct ftrace_source *ftrace)
{
	return kallsyms_open_or_warn(&ftrace->tracing, ftrace->config->show_symbols,
				     &ftrace->kallsyms_fd);
}

struct error *ftrace_collect_symbols(struct ftrace_source *ftrace, struct metadata *late)
{
	bool are_hidden;

	TRY(collect_symbols(ftrace->tracing.dir, ftrace->kallsyms_fd, late, &are_hidden));
	if (are_hidden)
		kallsyms_warn_hidden(&ftrace->tracing, ftrace->config->show_symbols,
				     ftrace->config->is_private);
	return NULL;
}

struct error *ftrace_collect_arguments(struct ftrace_source *ftrace)
{
	array_for_each(buffer, &ftrace->buffers)
		if (instance_records_arguments(&buffer->instance))
			return collect_btf(ftrace->context.metadata);
	return NULL;
}

struct error *ftrace_collect_counts(struct ftrace_source *ftrace,
				    const struct ftrace_buffer *buffer)
{
	const char *name = buffer->config->name;

	TRY(buffer_scope_store(ftrace->context.metadata, name ?: "",
			       &(struct buffer_scope){ .was_switched_off = buffer->was_stopped }));
	return collect_cpu_stats(&buffer->instance, name ?: "", ftrace->context.metadata);
}
