/* flyrec record: its options. */
#include "record.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "commands.h"

#define MAX_PRIORITY 99

static struct error *parse_output(const char *text, void *field)
{
	if (!strcmp(text, "-"))
		return error_new(ERR_USAGE,
				 "a trace cannot be written to standard output; name a file");
	return cli_string.parse(text, field);
}

static struct error *parse_version(const char *text, void *field)
{
	int64_t version;

	TRY(parse_integer(text, 6, 7, &version));
	*(int *)field = (int)version;
	return NULL;
}

static struct error *parse_compression(const char *text, void *field)
{
	struct record_args *args = field;

	args->compression_chosen = strcasecmp(text, "any") != 0;
	if (args->compression_chosen && !compression_by_name(text, &args->file.format.compression))
		return error_new(ERR_USAGE, "'%s' is not known; use zstd, zlib, none or any", text);
	return NULL;
}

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

static const struct cli_option file_options[] = {
	{ 'o', NULL, VALUE(parse_output), FIELD(file.path), "FILE",
	  "write to FILE, not trace.dat; an older one is kept as FILE.old" },
	{ 0, "file-version", VALUE(parse_version), FIELD(file.format.version), "6|7",
	  "the version of the file's format (7)" },
	{ 0, "compression", VALUE(parse_compression), 0, "NAME",
	  "zstd (the default), zlib or none" },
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

	args->file.path = "trace.dat";
	args->file.format.version = 7;
	args->session.readers.pause_ns = NSEC_PER_MSEC;
}

static bool read_id(const char *variable, int64_t *id)
{
	const char *text = getenv(variable);

	if (!text)
		return false;

	auto_error struct error *err = parse_integer(text, 0, UINT32_MAX - 1, id);

	return !err;
}

/* Under sudo and a strict umask, a file of root's would be of no use to whoever asked for it. */
static struct file_owner invoking_user(void)
{
	int64_t uid, gid;

	if (geteuid() || !read_id("SUDO_UID", &uid))
		return (struct file_owner){ 0 };
	return (struct file_owner){ true, uid, read_id("SUDO_GID", &gid) ? gid : (gid_t)-1 };
}

static struct error *record(void *arguments, char **command, int *status)
{
	struct record_args *args = arguments;
	struct file_format *format = &args->file.format;

	if (!args->compression_chosen)
		format->compression = format->version == 6 ? COMPRESSION_NONE : COMPRESSION_ZSTD;
	if (format->version == 6 && format->compression != COMPRESSION_NONE)
		return error_new(
			ERR_USAGE,
			"--compression: file version 6 cannot be compressed; use --file-version 7");
	if (args->user && !*command)
		return error_new(ERR_USAGE, "--user: there is no command to run as %s", args->user);
	args->file.owner = invoking_user();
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
			{ "The file", file_options },
			{ "The recorder", recorder_options },
			{ 0 },
		},
	.args_size = sizeof(struct record_args),
	.init = record_init,
	.run = record,
	.release = record_release,
};
