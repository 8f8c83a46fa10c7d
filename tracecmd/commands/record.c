// SPDX-License-Identifier: MIT
/* flyrec record: a recording that goes to a file or to a listener. */
#include "cli/dialect.h"
#include "commands/commands.h"
#include "options/agents.h"
#include "options/file.h"
#include "options/listener.h"
#include "options/profile.h"
#include "process/recorder.h"
#include "recording/to-file.h"

struct file_recording {
	struct record_args record;
	struct file_args output;
	struct file_sink_config file;
	struct flight_args flight;
	struct file_destination destination;
	struct peer_args peer;
	struct listener_args listener;
	struct agent_choices agents;
};

static struct error *forgo_splice(const char *text, void *splice)
{
	(void)text;
	*(bool *)splice = false;
	return NULL;
}

#define FIELD(f) offsetof(struct file_recording, f)

static const struct cli_option saving_options[] = {
	{ 'm', NULL, &cli_kibibytes, FIELD(file.cpu_cap), "SIZE",
	  "keep only the newest SIZE (KiB) of each CPU's data" },
	{ 0, "splice", &cli_flag, FIELD(file.splice), NULL,
	  "splice pages to spool files, and compress only at the end" },
	{ 0, "nosplice", CLI_ACTION(CLI_NO_VALUE, forgo_splice), FIELD(file.splice), NULL,
	  "read and write pages, as by default" },
	{ 0, "temp", &cli_string, FIELD(file.temp_directory), "DIR", "put spool files in DIR" },
	{ 0, "stderr", &cli_flag, FIELD(record.to_stderr), NULL,
	  "print the closing line on stderr" },
	{ 0 },
};

static struct error *validate_flight(struct file_recording *args, struct flight_config **out)
{
	args->flight.is_also_elsewhere = args->agents.agents.machines.has_flight_recorder;
	TRY(flight_args_validate(&args->flight, &args->record.sources.ftrace, out));
	if (*out && (args->file.cpu_cap || args->file.splice))
		return error_new(
			ERR_USAGE,
			"%s is for events that are written as they come, and %s leaves them "
			"in the kernel's buffers, which -b sizes",
			args->file.splice ? "--splice" : "-m",
			(*out)->is_one_shot ? "--one-shot" : "a flight recorder");
	return NULL;
}

static struct error *validate_peers(struct file_recording *args, char ***command)
{
	bool has_peer = args->agents.list.count || args->listener.address;
	struct notifier notifier = stderr_notifier(&args->record.verbosity);

	if (!has_peer && (args->peer.key_path || args->peer.max_size))
		return error_new(ERR_USAGE, "--key and --max-size are for another machine; add -A "
					    "or -N");
	if (!args->agents.list.count && args->peer.max_size)
		return error_new(ERR_USAGE, "--max-size is for the side that stores; give it to "
					    "the listener");
	TRY(peer_args_validate(&args->peer, &notifier));
	args->record.timeout = &args->peer.timeout;
	return agent_choices_validate(&args->agents, &args->peer, &args->file, &args->record,
				      command);
}

static struct error *record(void *arguments, char **command, int *status)
{
	struct file_recording *args = arguments;
	const struct session_config *session = &args->record.recording.session;
	struct destination *destination = &args->destination.destination;
	struct flight_config *flight = NULL;
	struct recorder recorder;
	bool names_output = args->output.path;

	args->record.sources.presets.has_default = true;
	TRY(file_args_validate(&args->output));
	args->file.path = args->output.path;
	args->file.format = args->output.format;
	args->file.owner = args->output.owner;
	TRY(validate_peers(args, &command));
	if (session->may_be_empty) {
		file_destination_init_empty(&args->destination,
					    args->agents.list.items->config.file.path);
	} else {
		TRY(validate_flight(args, &flight));
		file_destination_init(&args->destination, &args->file, flight);
		if (dialect()->has_cpu_files && !args->listener.address)
			args->record.cpu_files =
				(struct cpu_files){ args->file.path, args->file.temp_directory };
	}
	if (session->is_armed && !args->record.name)
		return error_new(ERR_USAGE,
				 "--armed waits for 'flyrec session start NAME'; give the "
				 "name with --session");
	if (args->listener.address) {
		if (names_output && !args->agents.list.count && !flight)
			print_message("-o has no effect: the listener names the file");
		if ((args->file.splice || args->file.temp_directory) && !args->agents.list.count)
			print_message("--splice and --temp have no effect: nothing is stored here");
		TRY(listener_args_validate(&args->listener, &args->peer, &args->file, &args->record,
					   flight, command[0]));
		destination = &args->listener.destination.destination;
	}
	*status = recorder_run(&recorder, &args->record, destination, command);
	return NULL;
}

static struct error *record_intercept(void *arguments, const struct cli_option *option,
				      const char *text, bool *is_taken)
{
	return forward_option(&((struct file_recording *)arguments)->agents, option, text,
			      is_taken);
}

static void record_init(void *arguments)
{
	record_args_init(&((struct file_recording *)arguments)->record);
}

static void record_end_config(void *arguments)
{
	struct ftrace_config *ftrace = &((struct file_recording *)arguments)->record.sources.ftrace;

	ftrace->current_buffer = 0;
	ftrace->is_excluding = false;
	((struct file_recording *)arguments)->agents.takes_options = false;
}

static void record_release(void *arguments)
{
	struct file_recording *args = arguments;

	listener_destination_release(&args->listener.destination);
	agent_choices_release(&args->agents);
	record_args_release(&args->record);
}

const struct cli_command cmd_record = {
	.name = "record",
	.summary = "record kernel events into a trace.dat file",
	.operands = "[COMMAND [ARGUMENT]...]",
	.groups =
		(const struct cli_group[]){
			SOURCE_GROUPS(FIELD(record.sources)),
			{ "Accepted for trace-cmd's sake", unused_layout_options },
			{ "The file", file_options, FIELD(output) },
			{ "How it is written", saving_options },
			{ "Sessions", session_options, FIELD(record) },
			{ "Leaving events in the kernel until they are wanted", flight_options,
			  FIELD(flight) },
			{ "When a flight recorder saves", trigger_options,
			  FIELD(record.sources.ftrace) },
			{ "Sending it to a listener", listener_options, FIELD(listener) },
			{ "Recording other machines", agent_options, FIELD(agents) },
			{ "Listeners and agents", peer_options, FIELD(peer) },
			{ "The recorder", recorder_options, FIELD(record) },
			{ 0 },
		},
	.args_size = sizeof(struct file_recording),
	.init = record_init,
	.end_config = record_end_config,
	.intercept = record_intercept,
	.run = record,
	.release = record_release,
};
