/* flyrec record: a recording that goes to a file. */
#include "record.h"

#include "commands.h"
#include "file-options.h"
#include "session/file-sink.h"

struct file_recording {
	struct record_args record;
	struct file_args output;
	struct file_sink_config file;
	struct destination destination;
};

#define FIELD(f) offsetof(struct file_recording, f)

static const struct cli_option saving_options[] = {
	{ 'm', NULL, &cli_kibibytes, FIELD(file.cpu_cap), "SIZE",
	  "keep only the newest SIZE (KiB) of each CPU's data" },
	{ 0, "splice", &cli_flag, FIELD(file.splice), NULL,
	  "splice pages to spool files, and compress only at the end" },
	{ 0, "temp", &cli_string, FIELD(file.temp_directory), "DIR", "put spool files in DIR" },
	{ 0, "stderr", &cli_flag, FIELD(record.to_stderr), NULL, "print the verdict on stderr" },
	{ 0 },
};

static struct error *open_file(struct destination *destination, const struct notifier *notifier,
			       struct sink **out)
{
	struct file_recording *args = container_of(destination, struct file_recording, destination);

	return file_sink_create(&args->file, notifier, out);
}

static struct error *record(void *arguments, char **command, int *status)
{
	struct file_recording *args = arguments;

	TRY(file_args_settle(&args->output));
	args->file.path = args->output.path;
	args->file.format = args->output.format;
	args->file.owner = args->output.owner;
	args->destination = (struct destination){ open_file, .name = args->file.path };
	*status = record_run(&args->record, &args->destination, command);
	return NULL;
}

static void record_init(void *arguments)
{
	record_args_init(&((struct file_recording *)arguments)->record);
}

static void record_release(void *arguments)
{
	record_args_release(&((struct file_recording *)arguments)->record);
}

const struct cli_command cmd_record = {
	.name = "record",
	.summary = "record kernel events into a trace.dat file",
	.operands = "[COMMAND [ARGUMENT]...]",
	.groups =
		(const struct cli_group[]){
			FTRACE_RECORD_GROUPS(FIELD(record.ftrace)),
			{ "The file", file_options, FIELD(output) },
			{ "How it is written", saving_options },
			{ "The recorder", recorder_options, FIELD(record) },
			{ 0 },
		},
	.args_size = sizeof(struct file_recording),
	.init = record_init,
	.run = record,
	.release = record_release,
};
