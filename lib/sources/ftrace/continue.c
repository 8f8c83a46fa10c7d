// SPDX-License-Identifier: MIT
/* -K: goes on with a trace that someone else set up, and keeps the events that it holds. */
#include "kernel/buffer-list.h"
#include "kernel/other-readers.h"
#include "kernel/persistent.h"
#include "kernel/setting.h"
#include "kernel/tracer.h"
#include "sources/ftrace/internal.h"

static enum instance_use find_rival(const struct instance *instance, bool is_held)
{
	if (is_held)
		return INSTANCE_HELD;
	if (tracing_has_unsaved_events(instance->tracing, instance->name))
		return INSTANCE_HAS_UNSAVED;
	return instance_has_reader(instance) ? INSTANCE_HAS_READER : INSTANCE_FREE;
}

struct error *ftrace_take_over(struct ftrace_source *ftrace, struct ftrace_buffer *buffer,
			       const char *name)
{
	struct instance *instance = &buffer->instance;
	bool is_held;

	TRY(instance_open(instance, &ftrace->tracing, name));
	TRY(instance_lock(instance, &is_held));

	enum instance_use use = find_rival(instance, is_held);

	if (use != INSTANCE_FREE)
		return error_new(ERR_USAGE,
				 "-K: %s is busy, because %s; without -K, flyrec records elsewhere",
				 buffer_title(name).text, ftrace_explain_use(instance, use).text);
	TRY(instance_check_reusable(instance));
	TRY(setting_read(instance->dir, "current_tracer", &buffer->old_tracer));
	if (tracer_is_latency(ftrace_tracer_of(buffer)))
		return error_new(ERR_USAGE,
				 "-K: %s keeps one worst case, not a stream of events; use 'flyrec "
				 "start' and 'flyrec extract'",
				 ftrace_tracer_of(buffer));
	TRY(instance_expand(instance));
	TRY(instance_note_this_boot(instance));
	instance->replaces_commands = true;
	return instance_open_switch(instance);
}

/* Sets *@setting to one that would change, and for which the kernel empties the buffer. */
static struct error *find_emptying_change(struct ftrace_source *ftrace,
					  const struct ftrace_buffer *buffer, const char **setting)
{
	const struct ftrace_buffer_config *config = buffer->config;
	int dir = buffer->instance.dir;
	uint32_t page_size;

	TRY(instance_page_size(&buffer->instance, &page_size));
	*setting = NULL;
	if (config->tracer && !setting_is(dir, "current_tracer", config->tracer))
		*setting = "tracer";
	if (ftrace->clock.len && !setting_is(dir, "trace_clock", buf_string(&ftrace->clock)))
		*setting = "clock";
	/* The kernel sets the clock for such a histogram, even if that is no change. */
	if (ftrace_buffer_mentions(config, "common_timestamp"))
		*setting = "clock for a histogram with timestamps";
	if (config->subbuf_size && config->subbuf_size != page_size)
		*setting = "page size";
	return NULL;
}

struct error *ftrace_check_continuity(struct ftrace_source *ftrace)
{
	if (!ftrace->config->continues)
		return NULL;
	array_for_each(buffer, &ftrace->buffers) {
		struct cpu_stats total;
		const char *setting;

		TRY(find_emptying_change(ftrace, buffer, &setting));
		TRY(instance_sum_stats(&buffer->instance, &total));
		if (setting && total.unread)
			return error_new(
				ERR_USAGE,
				"-K keeps the events in %s, and the kernel would discard "
				"them to change its %s; keep that as it is, or leave out -K",
				buffer_title(buffer->instance.name).text, setting);
	}
	return NULL;
}

struct error *ftrace_continue_events(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	enum instance_use use;

	TRY(ftrace_switch_events(ftrace, buffer));
	TRY(events_find_enabled(&buffer->instance, &ftrace->events, buffer->enabled));
	TRY(instance_find_use(&buffer->instance, &use));
	if (use == INSTANCE_FREE && !buffer->config->tracer)
		notify(ftrace->context.notifier, NOTICE_WARNING, "no event is enabled in %s",
		       buffer_title(buffer->instance.name).text);
	return NULL;
}
