// SPDX-License-Identifier: MIT
/* `start` and `set`: the setup of a recording, with no reader, and left in place. */
#include <errno.h>
#include <fcntl.h>

#include "kernel/buffer-list.h"
#include "kernel/functions.h"
#include "kernel/persistent.h"
#include "kernel/pid-filter.h"
#include "kernel/setting.h"
#include "kernel/tracer.h"
#include "sources/ftrace/internal.h"

/* `start -b 4M -B net -e net` gives the top buffer a size, and does not start it. */
static bool starts_afresh(const struct ftrace_source *ftrace, const struct ftrace_buffer *buffer)
{
	return ftrace->config->purpose == FTRACE_START &&
	       (buffer->config->name || ftrace_buffer_records(buffer->config));
}

static struct error *refuse_held(const struct tracing *tracing, const char *name)
{
	return error_new(ERR_USAGE,
			 "%s is recording in %s; wait for it to end, or use another buffer "
			 "with -B",
			 buffer_holder(tracing, name).text, buffer_title(name).text);
}

static struct error *acquire(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	const char *name = buffer->config->name ? buffer->config->name : "";
	struct instance *instance = &buffer->instance;
	bool is_held;

	if (*name && !instance_exists(&ftrace->tracing, name))
		return instance_create(instance, &ftrace->tracing, name);
	TRY(instance_open(instance, &ftrace->tracing, name));
	TRY(instance_lock(instance, &is_held));
	if (is_held)
		return refuse_held(&ftrace->tracing, name);
	if (tracing_has_unsaved_events(&ftrace->tracing, name))
		return error_new(
			ERR_USAGE,
			"%s holds the events of a killed recording; save or discard them first",
			buffer_title(name).text);
	TRY(instance_check_reusable(instance));
	instance->replaces_commands = true;
	if (starts_afresh(ftrace, buffer))
		return NULL;
	if (ftrace->config->continues)
		TRY(instance_open_switch(instance));
	TRY(instance_note_this_boot(instance));
	return setting_read(instance->dir, "current_tracer", &buffer->old_tracer);
}

static struct error *check_removals(struct ftrace_source *ftrace)
{
	array_for_each(config, &ftrace->config->instances) {
		if (!ftrace_buffer_is_removed(ftrace->config, config))
			continue;
		TRY(buffer_check_exists(&ftrace->tracing, config->name));
		if (buffer_is_held(&ftrace->tracing, config->name))
			return refuse_held(&ftrace->tracing, config->name);
	}
	return NULL;
}

static struct error *check_functions(struct ftrace_source *ftrace,
				     const struct ftrace_words *patterns, const char *flag)
{
	array_for_each(pattern, &patterns->list)
		TRY(error_wrap(functions_check_ahead(&ftrace->tracing, *pattern), "%s", flag));
	return NULL;
}

/* A latency tracer's end frees the snapshot buffer, so a new snapshot must be set after it. */
static struct error *must_end_tracer_early(const struct ftrace_source *ftrace,
					   const struct ftrace_buffer *buffer, bool *must)
{
	const char *next = buffer->config->tracer;
	auto_buf struct buf running = { 0 };

	*must = false;
	if (!ftrace_buffer_mentions(buffer->config, "snapshot"))
		return NULL;
	TRY(setting_read(buffer->instance.dir, "current_tracer", &running));
	*must = tracer_is_latency(running.data) &&
		(starts_afresh(ftrace, buffer) || (next && strcmp(next, running.data)));
	return NULL;
}

/* Taking a tracer off empties its buffer, so a slip of the pen must show before that. */
static struct error *check_names(struct ftrace_source *ftrace)
{
	bool ends_tracer = false, ends_early;

	array_for_each(buffer, &ftrace->buffers) {
		TRY(must_end_tracer_early(ftrace, buffer, &ends_early));
		ends_tracer |= ends_early;
		ends_tracer |= starts_afresh(ftrace, buffer) &&
			       !setting_is(buffer->instance.dir, "current_tracer", "nop");
	}
	if (!ends_tracer)
		return NULL;
	array_for_each(buffer, &ftrace->buffers) {
		const struct ftrace_buffer_config *config = buffer->config;
		struct trace_option_request option;

		array_for_each(word, &config->options.list)
			TRY(error_wrap(trace_option_find(&buffer->instance, *word, &option),
				       "-O %s", *word));
		/* A module may be loaded later. */
		if (config->module)
			continue;
		TRY(check_functions(ftrace, &config->functions, "-l"));
		TRY(check_functions(ftrace, &config->excluded_functions, "-n"));
	}
	return check_functions(ftrace, &ftrace->config->graph_functions, "-g");
}

static struct error *end_tracer(struct instance *instance)
{
	return setting_is(instance->dir, "current_tracer", "nop") ? NULL
								  : tracer_set(instance, "nop");
}

/* A filter is empty for a moment when it is replaced, and every function would get a stack. */
struct error *ftrace_replace_functions(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	const struct ftrace_buffer_config *config = buffer->config;
	struct instance *instance = &buffer->instance;

	if (ftrace_needs_defaults(ftrace) || !(config->functions.list.count || config->module) ||
	    !setting_is(instance->dir, FUNCTION_STACKS, "1"))
		return ftrace_set_functions(ftrace, buffer);
	TRY(instance_set(instance, FUNCTION_STACKS, "0"));
	TRY(ftrace_set_functions(ftrace, buffer));
	if (ftrace_buffer_limits_functions(config))
		return instance_set(instance, FUNCTION_STACKS, "1");
	notify(ftrace->context.notifier, NOTICE_WARNING,
	       "func_stack_trace is now off, since a stack trace of every function would lock the "
	       "machine up");
	return NULL;
}

/* The tracer may be chosen later, but a hardened kernel refuses this even where there is none. */
static void try_to_follow_functions(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	error_free(pid_filter_follow(&buffer->instance, PID_FILTER_FUNCTIONS, &buffer->followed,
				     ftrace->config->follow_children));
}

/* As with trace-cmd, `start` keeps the events' list of tasks and drops the functions'. */
static struct error *review_old_tasks(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	struct instance *instance = &buffer->instance;
	auto_buf struct buf pids = { 0 };

	try_to_follow_functions(ftrace, buffer);
	TRY(setting_read(instance->dir, "set_event_pid", &pids));
	/* A list whose tasks have all ended looks empty, yet lets nothing through. */
	if (!pids.len)
		return instance_set(instance, "set_event_pid", "");
	notify(ftrace->context.notifier, NOTICE_WARNING,
	       "%s still takes events only from the tasks in set_event_pid; 'flyrec reset' clears it",
	       buffer_title(instance->name).text);
	return NULL;
}

static struct error *choose_tasks(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	struct instance *instance = &buffer->instance;

	if (buffer->followed.list.count) {
		TRY(ftrace_follow_tasks(ftrace, buffer));
		if (!ftrace_buffer_traces_functions(buffer->config))
			try_to_follow_functions(ftrace, buffer);
		return NULL;
	}
	if (starts_afresh(ftrace, buffer))
		return review_old_tasks(ftrace, buffer);
	if (!ftrace->config->follow_children || ftrace->config->purpose != FTRACE_SET)
		return NULL;
	TRY(pid_filter_inherit(instance, PID_FILTER_EVENTS, true));
	return pid_filter_inherit(instance, PID_FILTER_FUNCTIONS, true);
}

/* Only the differences, so that the journal can take back exactly those. */
struct error *ftrace_switch_events(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	const struct event_list *list = &ftrace->events;
	struct instance *instance = &buffer->instance;
	bool afresh = starts_afresh(ftrace, buffer);
	auto_free bool *unwanted = calloc(list->events.count + 1, sizeof(*unwanted));

	if (!unwanted)
		return error_nomem();
	if (!afresh && !buffer->config->events.count && !buffer->config->event_sets)
		return NULL;
	TRY(events_find_enabled(instance, list, unwanted));
	for (size_t i = 0; i < list->events.count; i++) {
		bool was_enabled = unwanted[i];

		unwanted[i] = was_enabled && !buffer->enabled[i] && (afresh || buffer->named[i]);
		buffer->enabled[i] &= !was_enabled;
		if (unwanted[i] && afresh && !buffer->filtered[i])
			TRY(event_set_filter(instance, &list->events.items[i], NULL));
	}
	TRY(events_disable(instance, list, unwanted));
	return events_enable(instance, list, buffer->enabled);
}

/* What the kernel may refuse comes before what empties a buffer. */
static struct error *configure(struct ftrace_source *ftrace)
{
	TRY(check_names(ftrace));
	array_for_each(buffer, &ftrace->buffers) {
		TRY(ftrace_set_filters(ftrace, buffer));
		/* Or the setup would use up a trigger's count. A new instance is paused already. */
		if (starts_afresh(ftrace, buffer) && !buffer->instance.is_ours)
			TRY(instance_pause(&buffer->instance));
		/* A trigger is live at once, even in a paused buffer. */
		TRY(choose_tasks(ftrace, buffer));
	}
	array_for_each(buffer, &ftrace->buffers) {
		bool ends_early;

		TRY(must_end_tracer_early(ftrace, buffer, &ends_early));
		if (ends_early)
			TRY(end_tracer(&buffer->instance));
	}
	array_for_each(buffer, &ftrace->buffers)
		TRY(ftrace_set_triggers(ftrace, buffer));
	array_for_each(buffer, &ftrace->buffers)
		if (starts_afresh(ftrace, buffer))
			TRY(end_tracer(&buffer->instance));
	TRY(ftrace_set_machine_wide(ftrace));
	array_for_each(buffer, &ftrace->buffers) {
		TRY(ftrace_replace_functions(ftrace, buffer));
		TRY(ftrace_set_options(ftrace, buffer));
	}
	array_for_each(buffer, &ftrace->buffers) {
		TRY(ftrace_shape_buffer(ftrace, buffer));
		if (ftrace->config->clock)
			TRY(ftrace_set_clock(ftrace, buffer));
		TRY(ftrace_switch_events(ftrace, buffer));
	}
	array_for_each(buffer, &ftrace->buffers) {
		if (starts_afresh(ftrace, buffer))
			TRY(instance_empty(&buffer->instance));
		TRY(ftrace_start_tracer(ftrace, buffer));
	}
	return ftrace_set_late_timings(ftrace);
}

static struct error *remove_instances(struct ftrace_source *ftrace)
{
	array_for_each(config, &ftrace->config->instances)
		if (ftrace_buffer_is_removed(ftrace->config, config) &&
		    unlinkat(ftrace->tracing.dir, strf("instances/%s", config->name).text,
			     AT_REMOVEDIR))
			return error_advise(error_os(errno, "remove the instance %s", config->name),
					    "'flyrec reset -B %s -d' takes its triggers off first",
					    config->name);
	return NULL;
}

static void warn_of_hooks(const struct ftrace_source *ftrace)
{
	array_for_each(buffer, &ftrace->buffers)
		array_for_each(hook, &buffer->config->hooks.list)
			notify(ftrace->context.notifier, NOTICE_WARNING,
			       "-H has only enabled its events; to time them, use 'flyrec report --profile -H %s'",
			       hook->text);
}

static struct error *apply(struct ftrace_source *ftrace)
{
	TRY(ftrace_resolve_request(ftrace));
	TRY(check_removals(ftrace));
	array_for_each(buffer, &ftrace->buffers)
		TRY(acquire(ftrace, buffer));
	TRY(ftrace_check_tracers(ftrace));
	if (ftrace->config->clock)
		TRY(ftrace_choose_clock(ftrace));
	TRY(ftrace_check_continuity(ftrace));
	TRY(configure(ftrace));
	TRY(remove_instances(ftrace));
	/* Those that were paused or are continued, and new instances, which the kernel makes on. */
	array_for_each(buffer, &ftrace->buffers)
		if (buffer->instance.switch_fd >= 0)
			TRY(instance_switch(&buffer->instance, true));
	array_for_each(buffer, &ftrace->buffers)
		instance_unpin(&buffer->instance);
	journal_forget(ftrace->tracing.journal, 0, journal_mark(ftrace->tracing.journal));
	warn_of_hooks(ftrace);
	return NULL;
}

static bool names_tasks(const struct ftrace_config *config)
{
	array_for_each(instance, &config->instances)
		if (instance->pids.count)
			return true;
	return config->only_workload || config->top.pids.count;
}

struct error *ftrace_apply(const struct ftrace_config *config, pid_t workload,
			   const struct notifier *notifier)
{
	struct source_context context = { .notifier = notifier, .workload = workload };
	struct source *source;

	TRY(ftrace_source_create(config, &source));

	struct error *err = names_tasks(config) ? pid_map_open(notifier, &context.pid_map) : NULL;

	ftrace_of(source)->context = context;
	if (!err)
		err = apply(ftrace_of(source));
	err = error_first(err, source->ops->destroy(source));
	return error_first(err, pid_map_close(context.pid_map));
}
