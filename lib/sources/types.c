// SPDX-License-Identifier: MIT
#include "sources/types.h"

#include "kernel/tracer.h"

#define SOURCE_TYPE(context, member, tag, type, options, title) &(type),

static const struct source_type *const types[] = { SOURCE_TABLE(SOURCE_TYPE, ) };

bool sources_want_soft(const struct source_configs *configs)
{
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (types[i]->is_wanted(configs))
			return true;
	return false;
}

bool sources_are_wanted(const struct source_configs *configs)
{
	return configs->presets.chosen || ftrace_config_records(&configs->ftrace) ||
	       sources_want_soft(configs);
}

static const char *buffer_beyond_trace_cmd(const struct ftrace_buffer_config *buffer)
{
	array_for_each(event, &buffer->events)
		if (path_is_scriptlet(event->pattern))
			return "a scriptlet";
	return buffer->tracer && tracer_is_latency(buffer->tracer) ? "a latency tracer" : NULL;
}

const char *sources_beyond_trace_cmd(const struct source_configs *configs)
{
	const struct ftrace_config *ftrace = &configs->ftrace;

	if (ftrace->keeping != KEEP_FLOWING)
		return "a flight recorder or --one-shot";
	if (presets_are_wanted(configs))
		return "a preset, which is the default without -e or -p";
	if (sources_want_soft(configs))
		return "counters, samples, annotations or Python calls";
	array_for_each(instance, &ftrace->instances)
		if (buffer_beyond_trace_cmd(instance))
			return buffer_beyond_trace_cmd(instance);
	return buffer_beyond_trace_cmd(&ftrace->top);
}

static struct error *share_clock(struct ftrace_config *ftrace, struct shared_request *shared)
{
	TRY(shared_clock_find(ftrace->tsc2nsec ? "tsc2nsec" : ftrace->clock, &shared->clock));
	ftrace->clock = shared->clock.name;
	/* A trigger needs ftrace, even with no event to record. */
	if (!ftrace_config_records(ftrace) && ftrace_config_awaits_events(ftrace))
		ftrace->top.tracer = "nop";
	return NULL;
}

/* Every -P, whichever buffer it is for. */
static struct error *list_processes(const struct ftrace_config *ftrace,
				    struct shared_request *shared)
{
	array_for_each(pid, &ftrace->top.pids)
		TRY(pid_list_add(&shared->processes, *pid));
	array_for_each(instance, &ftrace->instances)
		array_for_each(pid, &instance->pids)
			if (!pid_list_has(&shared->processes, *pid))
				TRY(pid_list_add(&shared->processes, *pid));
	array_for_each(pid, &shared->processes.list)
		if (process_has_ended(*pid))
			return error_new(ERR_USAGE, "-P: there is no process %d", *pid);
	return NULL;
}

struct error *sources_validate(struct source_configs *configs, const char *program,
			       struct shared_request *shared)
{
	struct ftrace_config *ftrace = &configs->ftrace;

	TRY(presets_apply(configs, program));
	TRY(ftrace_config_expand_profile(ftrace));
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (types[i]->validate)
			TRY(types[i]->validate(configs, program));
	shared->keeping = ftrace->keeping;
	if (!sources_want_soft(configs))
		return NULL;
	shared->only_workload = ftrace->only_workload;
	shared->follows_children = ftrace->follow_children;
	shared->buffer_size = ftrace->top.size;
	shared->stores_date = ftrace->date;
	TRY(share_clock(ftrace, shared));
	TRY(list_processes(ftrace, shared));
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (types[i]->prepare && types[i]->is_wanted(configs))
			TRY(types[i]->prepare(configs, shared));
	return NULL;
}

struct error *sources_add(const struct source_configs *configs, struct session *session)
{
	struct source *ftrace;

	/* With no source at all, ftrace is the one to say what is missing. */
	if (ftrace_config_records(&configs->ftrace) || !sources_want_soft(configs)) {
		TRY(ftrace_source_create(&configs->ftrace, &ftrace));
		TRY(session_add_source(session, ftrace));
	}
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (types[i]->is_wanted(configs))
			TRY(types[i]->add(configs, session));
	return NULL;
}

void sources_release(struct source_configs *configs)
{
	ftrace_config_release(&configs->ftrace);
	preset_choice_release(&configs->presets);
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (types[i]->release)
			types[i]->release(configs);
}
