// SPDX-License-Identifier: MIT
/* flyrec export: write a trace for Perfetto, a database, a spreadsheet or a flame graph. */
#include <sys/stat.h>

#include "analysis/losses.h"
#include "base/words.h"
#include "cli/messages.h"
#include "cli/progress.h"
#include "commands/commands.h"
#include "format/file-input.h"
#include "output/export/export.h"
#include "output/export/parquet/parquet.h"
#include "process/result-file.h"
#include "process/temp-files.h"

struct export_format {
	const char *name;
	struct error *(*write)(const struct export_job *job); /* NULL for Parquet */
	bool is_binary;
	bool has_stacks;    /* of the one kind that --stacks chooses */
	const char *suffix; /* of the compression that it has itself; or NULL */
};

static const struct export_format formats[] = {
	{ "perfetto", export_perfetto, .is_binary = true },
	{ "jsonl", export_jsonl },
	{ "csv", export_csv },
	{ "parquet" },
	{ "folded", export_folded, .has_stacks = true },
	{ "pprof", export_pprof, .is_binary = true, .has_stacks = true, .suffix = ".gz" },
};

struct export_args {
	struct input_args input;
	const struct export_format *format;
	const struct stack_kind *stacks;
	const char *output;
	const char *partition;
	const char *host;
	struct verbosity verbosity;
};

static struct error *list_formats(struct error *err)
{
	auto_buf struct buf names = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		buf_printf(&names, "%s%s", i ? ", " : "", formats[i].name);
	return error_advise(err, "the formats are %s", buf_string(&names));
}

static struct error *parse_format(const char *text, void *field)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (!strcasecmp(text, formats[i].name)) {
			*(const struct export_format **)field = &formats[i];
			return NULL;
		}
	return list_formats(error_new(ERR_USAGE, "'%s' is not known", text));
}

static struct error *parse_stacks(const char *text, void *field)
{
	return stack_kind_find(text, (const struct stack_kind **)field);
}

static bool exports_stacks(const struct export_args *args)
{
	return args->format && args->format->has_stacks;
}

static bool exports_parquet(const struct export_args *args)
{
	return args->format && !args->format->write;
}

#define FIELD(name) offsetof(struct export_args, name)

static const struct cli_option options[] = {
	{ 0, "format", CLI_ACTION(CLI_VALUE, parse_format), FIELD(format), "NAME",
	  "perfetto, jsonl, csv, parquet, folded or pprof" },
	{ 0, "stacks", CLI_ACTION(CLI_VALUE, parse_stacks), FIELD(stacks), "KIND",
	  "samples, events, python, functions, spans or off-cpu" },
	{ 'o', NULL, &cli_string, FIELD(output), "FILE",
	  "write to FILE; a folder for parquet, and for csv but NAME.csv" },
	{ 0, "partition", &cli_string, FIELD(partition), "DIR",
	  "add jsonl or parquet to DIR/host=HOST/event=EVENT/" },
	{ 0, "host", &cli_string, FIELD(host), "NAME",
	  "with --partition, the HOST (the one that was recorded)" },
	{ 0, "verbose", &cli_verbosity, FIELD(verbosity), "LEVEL", "how much to say on stderr" },
	{ 0 },
};

static struct error *check_args(const struct export_args *args)
{
	if (!args->partition && args->host)
		return error_new(ERR_USAGE, "--host names a folder of --partition DIR; add that");
	if (!args->partition && !args->format)
		return list_formats(error_new(ERR_USAGE, "choose a format, with --format NAME"));
	if (args->stacks && !exports_stacks(args))
		return error_new(ERR_USAGE, "--stacks is only for --format folded and pprof");
	if (args->partition && args->output)
		return error_new(ERR_USAGE, "--partition names the output; leave out -o");
	if (args->partition && args->format && args->format->write != export_jsonl &&
	    !exports_parquet(args))
		return error_new(ERR_USAGE, "--partition writes jsonl or parquet, and not %s",
				 args->format->name);
	if (exports_parquet(args) && !args->partition && !strcmp(args->output ?: "-", "-"))
		return error_new(ERR_USAGE,
				 "parquet is a file for each table; name a folder with -o DIR");
	if (exports_parquet(args))
		return NULL;

	const char *suffix = args->output ? strrchr(args->output, '.') : NULL;

	if (suffix && args->format->suffix && !strcmp(suffix, args->format->suffix))
		return NULL;
	if (suffix && words_have(".gz .zst .xz .bz2", suffix))
		return error_new(
			ERR_USAGE,
			"%s would not be compressed; leave out -o, and pipe the output to a compressor",
			args->output);
	return NULL;
}

static bool wants_csv_directory(const struct export_args *args)
{
	const char *path = args->output;
	struct stat status;

	if (args->format->write != export_csv || !path || !strcmp(path, "-"))
		return false;
	if (!stat(path, &status))
		return S_ISDIR(status.st_mode);
	return strcasecmp(strrchr(path, '.') ?: "", ".csv");
}

/* A reader of a partitioned directory takes all its files to be of one format. */
static struct error *check_partition_format(const struct export_args *args,
					    const struct table_directory *directory)
{
	bool is_parquet = exports_parquet(args);

	if (!partitions_have_suffix(directory,
				    is_parquet ? JSONL_PARTITION_SUFFIX : PARQUET_SUFFIX))
		return NULL;
	return error_new(
		ERR_USAGE,
		"%s holds %s, and readers fail on a mix; use --format %s, or another folder",
		args->partition, is_parquet ? "JSON Lines" : "Parquet",
		is_parquet ? "jsonl" : "parquet");
}

static struct error *write_parquet(const struct input_args *input, const struct inputs *inputs,
				   struct parquet_job job)
{
	scoped(tables) struct tables *tables = NULL;

	TRY(inputs_make_tables(inputs, input, &tables));
	job.tables = tables;
	job.progress = inputs->progress;
	TRY(export_parquet(&job));
	progress_meter_end();
	if (!job.has_events && (input->from || input->to) && !input->selection.filters.count &&
	    !cpu_set_count(&input->cpus))
		notify_of_empty_window(job.notifier);
	return tables_check_whole(tables, &job.losses, job.notifier);
}

static struct error *fill_directory(const struct export_args *args, const struct input_args *input,
				    const struct inputs *inputs, const struct export_job *job,
				    struct table_directory *directory)
{
	__attribute__((cleanup(partition_release))) struct partition partition = { 0 };

	if (args->partition) {
		TRY(check_partition_format(args, directory));
		TRY(partition_init(&partition, inputs->traces.items[0]->file, args->host,
				   job->notifier));
	}
	if (exports_parquet(args))
		return write_parquet(input, inputs,
				     (struct parquet_job){ NULL, directory,
							   args->partition ? &partition : NULL,
							   job->notifier });
	TRY(args->partition ? export_partition(job, &partition, directory)
			    : export_csv_tables(job, directory));
	TRY(table_directory_publish(directory));
	if (!args->partition)
		table_directory_warn_of_others(directory, "*.csv", job->notifier);
	return NULL;
}

static struct error *write_directory(const struct export_args *args, const struct input_args *input,
				     const struct inputs *inputs, const struct export_job *job)
{
	struct file_args file = { args->partition ?: args->output };
	mode_t mode = traces_are_public(inputs->traces.items, inputs->traces.count) ? DEFFILEMODE
										    : PRIVATE_MODE;
	scoped(table_directory) struct table_directory *directory = NULL;

	TRY(file_args_validate(&file));
	prepare_rewrite(&file, job->notifier);
	TRY(table_directory_open(file.path, file.owner, mode, &directory));
	watch_table_temp_files(directory);

	struct error *err = fill_directory(args, input, inputs, job, directory);

	watch_table_temp_files(NULL);
	return err;
}

struct stream_export {
	const struct export_format *format;
	struct export_job job;
};

static struct error *write_stream(void *context, int fd, const char *name)
{
	struct stream_export *export = context;

	if (export->format->is_binary && isatty(fd))
		return error_new(ERR_USAGE,
				 "%s is a binary format, and not for a terminal; use -o FILE",
				 export->format->name);
	export->job.fd = fd;
	export->job.output_name = name;
	return export->format->write(&export->job);
}

static struct error *export_inputs(const struct export_args *args, struct input_args *input,
				   const struct notifier *notifier)
{
	__attribute__((cleanup(
		inputs_close))) struct inputs inputs = { .reads_every_cpu = exports_stacks(args) };
	struct progress_meter meter;

	TRY(inputs_open(&inputs, input, notifier));
	TRY(inputs_need_events(&inputs, notifier));
	if (args->partition || !result_goes_to_terminal(args->output))
		inputs.progress = progress_meter_start(&meter, "export");
	if (exports_parquet(args))
		return write_directory(args, input, &inputs,
				       &(struct export_job){ .notifier = notifier });
	TRY(inputs_merge(&inputs, input, false));

	struct stream_export export = { args->format,
					{ &inputs.scan, notifier, .stacks = args->stacks,
					  .cpus = cpu_set_count(&input->cpus) ? &input->cpus
									      : NULL } };

	if (args->partition || wants_csv_directory(args))
		TRY(write_directory(args, input, &inputs, &export.job));
	else
		TRY(write_result(args->output, &inputs, notifier,
				 (struct result_writer){ write_stream, &export }));
	progress_meter_end();
	array_for_each(trace, &inputs.traces)
		if (!trace_repeats_file(*trace))
			warn_of_unmarked_losses((*trace)->file, notifier);
	return inputs_check_whole(&inputs);
}

/* One bad file of a fleet's does not hold the others back. */
static struct error *partition_each(const struct export_args *args, const struct notifier *notifier)
{
	size_t count = args->input.files.count, failures = 0;

	for (size_t i = 0; i < count; i++) {
		struct input_args one;
		auto_error struct error *err = input_args_pick(&args->input, i, &one);

		if (!err)
			err = export_inputs(args, &one, notifier);
		input_args_release(&one);
		if (!err)
			continue;

		const char *path = trace_name_of_path(args->input.files.items[i].path);
		const char *message = error_message(err);
		bool is_named = strstr(message, path);

		notify(notifier, NOTICE_ERROR, "%s%s%s", is_named ? "" : path, is_named ? "" : ": ",
		       message);
		failures++;
	}
	return failures ? error_new(ERR_DAMAGED, "%zu of %zu files were not exported in full",
				    failures, count)
			: NULL;
}

static struct error *run(void *argument, char **operands, int *status)
{
	struct export_args *args = argument;
	struct notifier notifier = stderr_notifier(&args->verbosity);

	(void)operands;
	(void)status;
	TRY(check_args(args));
	TRY(occupy_standard_descriptors());
	if (args->partition && args->input.files.count > 1)
		return partition_each(args, &notifier);
	return export_inputs(args, &args->input, &notifier);
}

static struct error *add_operand(const char *text, void *args)
{
	return input_args_add_file(&((struct export_args *)args)->input, text);
}

static void release(void *args)
{
	input_args_release(&((struct export_args *)args)->input);
}

const struct cli_command cmd_export = {
	.name = "export",
	.summary = "write a trace for Perfetto, a database, a spreadsheet or a flame graph",
	.operands = "[FILE]...",
	.groups =
		(const struct cli_group[]){
			{ "What to write", options },
			{ "What to read", input_options, FIELD(input) },
			{ "Time", input_time_options, FIELD(input) },
			{ 0 },
		},
	.args_size = sizeof(struct export_args),
	.operand = add_operand,
	.run = run,
	.release = release,
};
