// SPDX-License-Identifier: MIT
/* What --profile and -H record: their events, stacks and tracer, and the hooks in the file. */
#include <errno.h>
#include <tracefs.h>

#include "sources/ftrace/internal.h"
#include "timeline/live-trace.h"

#define GRAPH_TRACER "function_graph"

/*
 * The depth is the machine's, and most kernels run the tracer only in the top buffer. A new tracer
 * would discard the events that -K keeps.
 */
static bool may_graph_calls(const struct ftrace_config *config)
{
	struct tracing tracing;

	if (config->is_private || config->top_use == FTRACE_TOP_NEVER || config->disable_ftrace ||
	    config->continues)
		return false;

	/* The setup meets the same failure, and tells of it. */
	auto_error struct error *err = tracing_open_as_is(&tracing, NULL, W_OK);
	bool has_tracer = !err && tracefs_tracer_available(tracing.path, GRAPH_TRACER);

	error_free(tracing_close(&tracing));
	return has_tracer;
}

static struct error *expand_buffer(const struct ftrace_config *config,
				   struct ftrace_buffer_config *buffer)
{
	if (buffer->is_profiled && !config->profiles_only_named)
		buffer->event_sets |= EVENTS_PROFILE;
	buffer->is_profiled = false;
	array_for_each(hook, &buffer->hooks.list) {
		TRY(array_append(&buffer->events,
				 (struct ftrace_event_config){ hook->start.pattern }));
		TRY(array_append(&buffer->events,
				 (struct ftrace_event_config){ hook->end.pattern }));
	}
	return NULL;
}

struct error *ftrace_config_expand_profile(struct ftrace_config *config)
{
	TRY(expand_buffer(config, &config->top));
	array_for_each(instance, &config->instances)
		TRY(expand_buffer(config, instance));
	if (!(config->top.event_sets & EVENTS_PROFILE) || config->top.tracer ||
	    !may_graph_calls(config))
		return NULL;
	config->top.tracer = GRAPH_TRACER;
	config->has_profile_tracer = true;
	if (!config->max_graph_depth.is_given)
		config->max_graph_depth = (struct ftrace_number){ true, 1 };
	return NULL;
}

void ftrace_drop_profile_tracer(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	if (!ftrace->config->has_profile_tracer)
		return;
	ftrace->untraced_top = *buffer->config;
	ftrace->untraced_top.tracer = NULL;
	buffer->config = &ftrace->untraced_top;
	notify(ftrace->context.notifier, NOTICE_WARNING,
	       "the profile will time no kernel functions, since that needs the top buffer");
}

static bool wants_stack(const struct ftrace_buffer_config *config, const struct event_name *event)
{
	array_for_each(hook, &config->hooks.list)
		if (hook->wants_stack && !strcmp(hook->start.event, event->name) &&
		    (!hook->start.system || !strcmp(hook->start.system, event->system)))
			return true;
	return config->event_sets & EVENTS_PROFILE &&
	       (!strcmp(event->name, "sched_switch") || !strcmp(event->name, "sched_wakeup"));
}

struct error *ftrace_set_profile_stacks(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	if (ftrace_words_have(&buffer->config->options, "stacktrace"))
		return NULL;
	for (size_t i = 0; i < ftrace->events.events.count; i++) {
		const struct event_name *event = &ftrace->events.events.items[i];

		if (!buffer->enabled[i] || !wants_stack(buffer->config, event))
			continue;

		/* A trigger ignores its event's filter, and would leave stacks with no event. */
		auto_error struct error *err =
			buffer->filtered[i]
				? error_new(ERR_USAGE, "-f filters it; -T takes them all the same")
				: event_add_trigger(&buffer->instance, event, "stacktrace");

		/* With EEXIST, -R has asked for stacks in its own way. */
		if (err && error_errno(err) != EEXIST)
			warn_if_failed(
				ftrace->context.notifier,
				error_wrap(take_ptr(&err), "%s gets no stacks", event->name));
	}
	return NULL;
}

/* A field that is misspelt would otherwise come to light only after the recording. */
static struct error *store_hook(struct ftrace_source *ftrace, const struct catalog *catalog,
				const struct event_hook *hook)
{
	struct bound_hook bound;
	struct error *err = error_wrap(event_hook_bind(hook, catalog, &bound), "-H %s", hook->text);

	if (!err)
		return metadata_add_text_option(ftrace->context.metadata, ID_HOOK, hook->text);
	if (!ftrace->config->ignore_missing_events)
		return err;
	warn_if_failed(ftrace->context.notifier, err);
	return NULL;
}

struct error *ftrace_collect_hooks(struct ftrace_source *ftrace)
{
	scoped(catalog) struct catalog *catalog = NULL;

	array_for_each(buffer, &ftrace->buffers) {
		array_for_each(hook, &buffer->config->hooks.list) {
			if (!catalog)
				TRY(live_catalog_create(ftrace->context.metadata, &catalog));
			TRY(store_hook(ftrace, catalog, hook));
		}
	}
	return NULL;
}
