// SPDX-License-Identifier: MIT
/* The options of a recording that do not depend on where it goes. */
#include "options/record.h"
#include "base/clock.h"
#include "base/quantity.h"
#include "kernel/tracer.h"
#include "session/control/protocol.h"

#define MAX_PRIORITY 99

static struct error *parse_priority(const char *text, void *field)
{
	int64_t priority;

	TRY(parse_integer(text, 0, MAX_PRIORITY, &priority));
	*(uint32_t *)field = priority;
	return NULL;
}

static struct error *replace_cpus(const char *text, void *field)
{
	*(struct cpu_set *)field = (struct cpu_set){ 0 };
	return cli_cpus.parse(text, field);
}

static struct error *parse_name(const char *text, void *field)
{
	struct record_args *args = field;

	args->name = args->sources.ftrace.session = text;
	if (args->sources.ftrace.top_use == FTRACE_TOP_IF_FREE)
		args->sources.ftrace.top_use = FTRACE_TOP_NEVER;
	return control_check_name(text);
}

static struct error *insist_on_top(const char *text, void *field)
{
	(void)text;
	*(enum ftrace_top_use *)field = FTRACE_TOP_ALWAYS;
	return NULL;
}

#define FIELD(f) offsetof(struct record_args, f)
#define VALUE(function) CLI_ACTION(CLI_VALUE, function)

const struct cli_option recorder_options[] = {
	{ 0, "user", &cli_string, FIELD(recording.command.user), "USER", "run the command as USER",
	  REMOTE_TRUSTED | REMOTE_NEEDS_COMMAND | REMOTE_USEFUL_LOCALLY },
	{ 'r', NULL, VALUE(parse_priority), FIELD(recording.housekeeping.priority), "PRIORITY",
	  "read the buffers at this real-time priority", REMOTE_SAFE | REMOTE_USEFUL_LOCALLY },
	{ 0, "housekeeping", VALUE(replace_cpus), FIELD(recording.housekeeping.cpus), "CPUS",
	  "run the recorder's own threads on these CPUs", REMOTE_SAFE | REMOTE_USEFUL_LOCALLY },
	{ 's', NULL, &cli_microseconds, FIELD(recording.session.readers.pause_ns), "TIME",
	  "sleep at least TIME (us) between reads (1ms)", REMOTE_SAFE },
	{ 0, "poll", &cli_flag, FIELD(recording.session.readers.busy_wait), NULL,
	  "busy-wait for events, so that no wake-up is sent", REMOTE_SAFE | TRACE_CMD_HAS },
	{ 0, "duration", &cli_duration, FIELD(recording.duration_ns), "TIME",
	  "end the recording, and the command, after TIME", REMOTE_SAFE | REMOTE_NEVER_SENT },
	{ 0, "strict", &cli_flag, FIELD(recording.is_strict), NULL, "fail if any event was lost",
	  REMOTE_SAFE | REMOTE_ALL_HOSTS | TRACE_CMD_IGNORES },
	{ 'q', "quiet", &cli_flag, FIELD(quiet), NULL, "print only errors, warnings and losses",
	  REMOTE_SAFE | REMOTE_ALL_HOSTS | TRACE_CMD_IGNORES },
	{ 0, "ts-offset", &cli_offset, FIELD(recording.session.ts_offset), "OFFSET",
	  "add OFFSET to every timestamp", REMOTE_SAFE | TRACE_CMD_HAS },
	{ 0, "verbose", &cli_verbosity, FIELD(verbosity), "LEVEL",
	  "none, critical, error, warning, info, debug or all",
	  REMOTE_SAFE | REMOTE_ALL_HOSTS | TRACE_CMD_IGNORES },
	{ 0, "debug", &cli_debug, FIELD(verbosity),
	  .remote = REMOTE_SAFE | REMOTE_ALL_HOSTS | TRACE_CMD_IGNORES },

	{ 0, "proxy", &cli_refused, 0, NULL, "reaching an agent through a proxy" },
	{ 0, "fork", &cli_refused, 0, NULL, "leaving the command running" },
	{ 0 },
};

const struct cli_option fileless_options[] = {
	{ 0, "nosplice", &cli_ignored_flag },
	{ 0, "nofifos", &cli_ignored_flag },
	{ 0, "notimeout", &cli_ignored_flag },

	{ 0, "file-version", &cli_refused, 0, NULL,
	  "a file's version; this command writes no trace" },
	{ 0, "compression", &cli_refused, 0, NULL,
	  "a file's compression; this command writes no trace" },
	{ 'm', NULL, &cli_refused, 0, NULL, "a file's size; this command writes no trace" },
	{ 0, "temp", &cli_refused, 0, NULL, "a place for spool files; this command needs none" },
	{ 'N', NULL, &cli_refused, 0, NULL, "a listener; use record" },
	{ 'V', NULL, &cli_refused, 0, NULL, "a listener; use record" },
	{ 't', NULL, &cli_refused, 0, NULL, "a listener; use record" },
	{ 'A', NULL, &cli_refused, 0, NULL, "an agent; use record" },
	{ 0, "name", &cli_refused, 0, NULL, "an agent's name; use record" },
	{ 0, "tsync-interval", &cli_refused, 0, NULL, "an agent's clock; use record" },
	{ 0, "daemonize", &cli_refused, 0, NULL, "a daemon, which has no output; use record" },
	{ 0 },
};

const struct cli_option session_options[] = {
	{ 0, "config", &cli_config, 0, "FILE", "read options from FILE, one on each line" },
	{ 0, "session", VALUE(parse_name), 0, "NAME",
	  "take requests from 'flyrec session' as NAME" },
	{ 0, "armed", &cli_flag, FIELD(recording.session.is_armed), NULL,
	  "set all up, and wait for 'flyrec session start'" },
	{ 0, "daemonize", &cli_flag, FIELD(recording.command.is_detached), NULL,
	  "go to the background once ready" },
	{ 0, "top", CLI_ACTION(CLI_NO_VALUE, insist_on_top), FIELD(sources.ftrace.top_use), NULL,
	  "record in the top buffer, or fail" },
	{ 0 },
};

void record_args_init(struct record_args *args)
{
	args->recording.session.readers.pause_ns = NSEC_PER_MSEC;
}

static struct error *check_tracer(const char *tracer)
{
	if (!tracer || !tracer_is_latency(tracer))
		return NULL;
	return error_new(ERR_USAGE,
			 "-p %s: a latency tracer keeps one worst case, not a stream of events; "
			 "use 'flyrec record -p %s'",
			 tracer, tracer);
}

struct error *record_args_refuse_latency_tracers(const struct record_args *args)
{
	array_for_each(instance, &args->sources.ftrace.instances)
		TRY(check_tracer(instance->tracer));
	return check_tracer(args->sources.ftrace.top.tracer);
}

void record_args_release(struct record_args *args)
{
	sources_release(&args->sources);
	pid_list_release(&args->recording.session.shared.processes);
}
