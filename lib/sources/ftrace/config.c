// SPDX-License-Identifier: MIT
/* What can be said of a request without asking the kernel. */
#include "kernel/functions.h"
#include "kernel/tracer.h"
#include "sources/ftrace/internal.h"

static void release_buffer(struct ftrace_buffer_config *buffer)
{
	array_for_each(event, &buffer->events) {
		probe_spec_free(event->probe);
		free((void *)event->filters.list.items);
		free((void *)event->triggers.list.items);
	}
	free(buffer->events.items);
	event_hooks_release(&buffer->hooks);
	free((void *)buffer->options.list.items);
	free((void *)buffer->functions.list.items);
	free((void *)buffer->excluded_functions.list.items);
	free(buffer->pids.items);
}

void ftrace_config_release(struct ftrace_config *config)
{
	release_buffer(&config->top);
	array_for_each(buffer, &config->instances)
		release_buffer(buffer);
	free(config->instances.items);
	array_for_each(trigger, &config->save_triggers)
		free(trigger->event);
	free(config->save_triggers.items);
	free(config->start_on.event);
	free(config->stop_on.event);
	free((void *)config->graph_functions.list.items);
	*config = (struct ftrace_config){ 0 };
}

bool ftrace_words_have(const struct ftrace_words *words, const char *word)
{
	array_for_each(item, &words->list)
		if (!strcmp(*item, word))
			return true;
	return false;
}

bool ftrace_config_scales_tsc(const struct ftrace_config *config)
{
	return config->tsc2nsec || (config->clock && !strcmp(config->clock, SCALED_TSC_CLOCK));
}

bool ftrace_buffer_records(const struct ftrace_buffer_config *buffer)
{
	return buffer->events.count || buffer->event_sets || buffer->tracer ||
	       buffer->is_profiled || buffer->hooks.list.count;
}

bool ftrace_buffer_chooses_events(const struct ftrace_buffer_config *buffer)
{
	array_for_each(event, &buffer->events)
		if (!event->excluded || event->probe || event->filters.list.count ||
		    event->triggers.list.count)
			return true;
	return buffer->is_profiled || buffer->hooks.list.count;
}

bool ftrace_config_awaits_events(const struct ftrace_config *config)
{
	return config->save_triggers.count || config->saves_on_halt || config->start_on.event ||
	       config->stop_on.event;
}

bool ftrace_config_can_share_clock(const struct ftrace_config *config)
{
	struct shared_clock clock;
	auto_error struct error *err = shared_clock_find(config->clock, &clock);

	return !err && !config->tsc2nsec;
}

bool ftrace_config_records(const struct ftrace_config *config)
{
	array_for_each(instance, &config->instances)
		if (ftrace_buffer_records(instance))
			return true;
	return ftrace_buffer_records(&config->top) || config->continues;
}

bool ftrace_buffer_has_settings(const struct ftrace_buffer_config *buffer)
{
	return buffer->size || buffer->subbuf_size || buffer->pids.count ||
	       buffer->options.list.count || buffer->functions.list.count ||
	       buffer->excluded_functions.list.count || buffer->module || buffer->all_cpus ||
	       cpu_set_count(&buffer->cpus);
}

bool ftrace_buffer_is_removed(const struct ftrace_config *config,
			      const struct ftrace_buffer_config *buffer)
{
	return config->purpose != FTRACE_RECORD && buffer->is_negated &&
	       !ftrace_buffer_records(buffer) && !ftrace_buffer_has_settings(buffer);
}

bool ftrace_buffer_traces_functions(const struct ftrace_buffer_config *buffer)
{
	return buffer->tracer && tracer_traces_functions(buffer->tracer);
}

bool ftrace_buffer_mentions(const struct ftrace_buffer_config *buffer, const char *word)
{
	array_for_each(event, &buffer->events)
		array_for_each(trigger, &event->triggers.list)
			if (strstr(*trigger, word))
				return true;
	array_for_each(function, &buffer->functions.list)
		if (function_is_command(*function) && strstr(strchr(*function, ':'), word))
			return true;
	return false;
}

struct error *ftrace_not_private(const char *what)
{
	return error_new(ERR_USAGE,
			 "%s exists only machine-wide, and --private changes nothing that does; "
			 "leave out one of the two",
			 what);
}

bool ftrace_buffer_limits_functions(const struct ftrace_buffer_config *buffer)
{
	bool limits = buffer->module && !buffer->excluded_functions.list.count;

	array_for_each(function, &buffer->functions.list) {
		if (!buffer->module && !(*function)[strspn(*function, "*.^$")])
			return false;
		limits |= !function_is_command(*function);
	}
	return limits;
}

/* The flag is the machine's, so one buffer's wish counts for all. */
bool ftrace_config_wants_function_stacks(const struct ftrace_config *config)
{
	array_for_each(instance, &config->instances)
		if (ftrace_words_have(&instance->options, "func_stack_trace"))
			return true;
	return config->function_stacks ||
	       ftrace_words_have(&config->top.options, "func_stack_trace");
}

static struct error *check_tracer(const struct ftrace_config *config,
				  const struct ftrace_buffer_config *buffer)
{
	const char *tracer = buffer->tracer;
	bool has_stacks = ftrace_config_wants_function_stacks(config);

	/* These start kernel threads, or take CPUs offline. */
	if (config->is_private && (tracer_measures_noise(tracer) || !strcmp(tracer, "mmiotrace")))
		return ftrace_not_private(strf("the tracer %s", tracer).text);
	if (has_stacks && !strcmp(tracer, "function") && !ftrace_buffer_limits_functions(buffer))
		return error_new(ERR_USAGE,
				 "a stack trace of every function would lock the machine "
				 "up; with --func-stack, choose functions with -l in each buffer");
	return NULL;
}

static struct error *check_probe(const struct ftrace_config *config, struct probe_kind kind)
{
	if (config->is_private)
		return ftrace_not_private(strf("the event of %s", probe_kind_flag(kind)).text);
	if (config->disable_ftrace && !kind.is_user)
		return error_new(ERR_USAGE, "-D silences the kernel's probes; use -d");
	return NULL;
}

static struct error *check_private(const struct ftrace_config *config)
{
	const struct {
		bool is_asked;
		const char *flag;
	} machine_wide[] = {
		{ config->top_use == FTRACE_TOP_ALWAYS, "the buffer of --top" },
		{ config->continues, "the trace that -K continues" },
		{ config->graph_functions.list.count, "the list of -g" },
		{ config->max_graph_depth.value, "--max-graph-depth" },
		{ config->timings[TIMING_THRESHOLD].is_given, "--threshold" },
		{ config->function_stacks, "--func-stack" },
		{ config->disable_ftrace, "the switch of -D" },
		{ config->cmdlines_size, "--cmdlines-size" },
		{ config->show_symbols, "the setting of --lift-kptr-restrict" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(machine_wide); i++)
		if (machine_wide[i].is_asked)
			return ftrace_not_private(machine_wide[i].flag);
	return NULL;
}

struct error *ftrace_config_check(const struct ftrace_config *config)
{
	bool follows = config->only_workload;
	size_t latency_tracers = 0;

	if (config->is_private)
		TRY(check_private(config));
	for (size_t i = 0; i <= config->instances.count; i++) {
		const struct ftrace_buffer_config *buffer =
			i ? &config->instances.items[i - 1] : &config->top;

		if (i)
			TRY(instance_check_name(buffer->name));
		array_for_each(event, &buffer->events)
			if (event->probe)
				TRY(check_probe(config, event->probe->kind));
		if (buffer->tracer)
			TRY(check_tracer(config, buffer));
		latency_tracers += buffer->tracer && tracer_is_latency(buffer->tracer);
		follows |= buffer->pids.count != 0;
	}
	if (config->purpose == FTRACE_SET)
		return NULL;
	if (!ftrace_config_records(config))
		return error_new(ERR_USAGE, "nothing to record; choose events with -e, as in "
					    "'-e sched', or a tracer with -p");
	if (latency_tracers > 1 && config->purpose == FTRACE_RECORD)
		return error_new(ERR_USAGE, "a file holds the worst case of one latency tracer; "
					    "run a second flyrec for the other");
	if (config->continues && config->keeping != KEEP_FLOWING)
		return error_new(
			ERR_USAGE,
			"-K saves what the buffers hold already, and a flight recorder or "
			"--one-shot only what follows its start; leave out one of the two");
	if (config->continues && config->start_on.event)
		return error_new(ERR_USAGE,
				 "-K goes on with a trace that has begun, and --start-on "
				 "waits to begin one; leave out one of the two");
	if (config->follow_children && !follows)
		return error_new(ERR_USAGE, "-c follows the children of -F or -P; add one of them");
	if (config->tsc2nsec && config->clock && strcmp(config->clock, "x86-tsc") &&
	    strcmp(config->clock, SCALED_TSC_CLOCK))
		return error_new(ERR_USAGE,
				 "--tsc2nsec converts the clock x86-tsc, and would garble %s; "
				 "leave out -C",
				 config->clock);
	return NULL;
}
