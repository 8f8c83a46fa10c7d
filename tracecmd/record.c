/* flyrec record: its options. */
#include "record.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "commands.h"

#define MAX_PRIORITY 99

static struct error *parse_priority(const char *text, void *field)
{
	int64_t priority;

	TRY(parse_integer(text, 0, MAX_PRIORITY, &priority));
	*(uint32_t *)field = priority;
	return NULL;
}

static struct error *parse_offset(const char *text, void *field)
{
	return parse_time_offset(text, 1, field);
}

#define FIELD(f) offsetof(struct record_args, f)
#define VALUE(function) CLI_ACTION(CLI_VALUE, function)

static const struct cli_option saving_options[] = {
	{ 'm', NULL, &cli_kibibytes, FIELD(file.cpu_cap), "SIZE",
	  "keep only the newest SIZE (KiB) of each CPU's data" },
	{ 0, "splice", &cli_flag, FIELD(file.splice), NULL,
	  "splice pages to spool files, and compress only at the end" },
	{ 0, "temp", &cli_string, FIELD(file.temp_directory), "DIR", "put spool files in DIR" },
	{ 0, "ts-offset", VALUE(parse_offset), FIELD(session.ts_offset), "OFFSET",
	  "have readers add OFFSET to every timestamp" },
	{ 0 },
};

static const struct cli_option recorder_options[] = {
	{ 0, "user", &cli_string, FIELD(user), "USER", "run the command as USER" },
	{ 'r', NULL, VALUE(parse_priority), FIELD(housekeeping.priority), "PRIORITY",
	  "read the buffers at this real-time priority" },
	{ 0, "housekeeping", &cli_cpus, FIELD(housekeeping.cpus), "CPUS",
	  "run the recorder's own threads on these CPUs" },
	{ 's', NULL, &cli_microseconds, FIELD(session.readers.pause_ns), "TIME",
	  "sleep at least TIME (us) between reads (1ms)" },
	{ 0, "poll", &cli_flag, FIELD(session.readers.busy_wait), NULL,
	  "busy-wait for events, so that no wake-up is sent" },
	{ 0, "strict", &cli_flag, FIELD(strict), NULL, "fail if any event was lost" },
	{ 'q', "quiet", &cli_flag, FIELD(quiet), NULL, "print only errors, warnings and losses" },
	{ 0, "stderr", &cli_flag, FIELD(to_stderr), NULL, "print the verdict on stderr" },
	{ 0, "verbose", &cli_verbosity, FIELD(verbosity), "LEVEL",
	  "none, critical, error, warning, info, debug or all" },

	{ 'N', NULL, &cli_refused, 0, NULL, "sending to a listener over the network" },
	{ 'V', NULL, &cli_refused, 0, NULL, "sending to a listener over vsock" },
	{ 't', NULL, &cli_refused, 0, NULL, "sending to a listener over TCP" },
	{ 'A', NULL, &cli_refused, 0, NULL, "recording through an agent" },
	{ 0, "name", &cli_refused, 0, NULL, "naming an agent" },
	{ 0, "proxy", &cli_refused, 0, NULL, "reaching an agent through a proxy" },
	{ 0, "tsync-interval", &cli_refused, 0, NULL, "time synchronisation with an agent" },
	{ 0, "no-fifos", &cli_refused, 0, NULL, "choosing the transport to an agent" },
	{ 0, "notimeout", &cli_refused, 0, NULL, "waiting for a peer without limit" },
	{ 0, "profile", &cli_refused, 0, NULL, "profiling" },
	{ 0, "by-comm", &cli_refused, 0, NULL, "merging a profile by task name" },
	{ 'H', NULL, &cli_refused, 0, NULL, "event hooks for profiling" },
	{ 'G', NULL, &cli_refused, 0, NULL, "profiling interrupts by CPU" },
	{ 'S', NULL, &cli_refused, 0, NULL, "choosing the events of a profile" },
	{ 0, "daemonize", &cli_refused, 0, NULL, "running in the background" },
	{ 0, "fork", &cli_refused, 0, NULL, "leaving the command running" },
	{ 0, "debug", &cli_refused, 0, NULL, "debugging output; use --verbose=debug" },
	{ 0 },
};

static void record_init(void *arguments)
{
	struct record_args *args = arguments;

	args->session.readers.pause_ns = NSEC_PER_MSEC;
}

static struct error *record(void *arguments, char **command, int *status)
{
	struct record_args *args = arguments;

	TRY(file_args_settle(&args->output));
	if (args->user && !*command)
		return error_new(ERR_USAGE, "--user: there is no command to run as %s", args->user);
	args->file.path = args->output.path;
	args->file.format = args->output.format;
	args->file.owner = args->output.owner;
	*status = record_run(args, command);
	return NULL;
}

static void record_release(void *arguments)
{
	struct record_args *args = arguments;

	ftrace_config_release(&args->ftrace.config);
}

const struct cli_command cmd_record = {
	.name = "record",
	.summary = "record kernel events into a trace.dat file",
	.operands = "[COMMAND [ARGUMENT]...]",
	.groups =
		(const struct cli_group[]){
			FTRACE_RECORD_GROUPS(FIELD(ftrace)),
			{ "The file", file_options, FIELD(output) },
			{ "How it is written", saving_options },
			{ "The recorder", recorder_options },
			{ 0 },
		},
	.args_size = sizeof(struct record_args),
	.init = record_init,
	.run = record,
	.release = record_release,
};
