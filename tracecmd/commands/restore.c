// SPDX-License-Identifier: MIT
/* flyrec restore: finish a recording that was killed. */
#include "session/restore.h"
#include "cli/messages.h"
#include "commands/commands.h"
#include "process/cpu-files.h"
#include "process/temp-files.h"

struct restore_args {
	struct restore_request request;
	struct file_args file;
	bool partial_only;
	struct cli_strings files;
	struct verbosity verbosity;
};

#define FIELD(name) offsetof(struct restore_args, name)

static const struct cli_option cpu_file_options[] = {
	{ 'c', NULL, &cli_flag, FIELD(partial_only), NULL,
	  "only save this machine's metadata, as trace-partial.dat" },
	{ 'i', NULL, &cli_sole_input, FIELD(request.partial), "FILE",
	  "take the metadata from FILE, which -c made" },
	{ 't', NULL, &cli_string, FIELD(request.tracing_directory), "DIRECTORY",
	  "take it from this copy of tracefs" },
	{ 'k', NULL, &cli_string, FIELD(request.kallsyms), "FILE",
	  "take the symbols from FILE, not /proc/kallsyms" },
	{ 0 },
};

static const struct cli_option output_options[] = {
	{ 'o', NULL, &cli_output_path, FIELD(file.path), "FILE",
	  "write to FILE, not to the recording itself or trace.dat" },
	{ 0, "file-version", &cli_file_version, FIELD(file.format.version), "6|7",
	  "the version of the output's format" },
	{ 0, "compression", &cli_compression, FIELD(file), "NAME", "zstd, zlib or none" },
	{ 0, "verbose", &cli_verbosity, FIELD(verbosity), "LEVEL", "how much to say on stderr" },
	{ 0 },
};

static struct error *check_request(const struct restore_args *args)
{
	const struct restore_request *request = &args->request;

	if (request->partial &&
	    (args->partial_only || request->tracing_directory || request->kallsyms))
		return error_new(ERR_USAGE,
				 "-i has all the metadata, so -c, -t and -k cannot go with it");
	if (args->partial_only && args->files.list.count)
		return error_new(ERR_USAGE, "-c takes no files; name its output with -o");
	if (!args->partial_only && !args->files.list.count)
		return error_new(ERR_USAGE,
				 "name the recording to finish, or the files of trace-cmd's CPUs");
	array_for_each(path, &args->files.list)
		if (cpu_file_is_ours(*path))
			return error_new(
				ERR_USAGE,
				"%s only showed that flyrec was recording, and can be removed; the events are in the recording's own file, so restore that",
				*path);
	return NULL;
}

static struct error *run(void *argument, char **operands, int *status)
{
	struct restore_args *args = argument;
	struct restore_request *request = &args->request;
	struct notifier notifier = stderr_notifier(&args->verbosity);
	const char *const *files = args->files.list.items;
	struct file_args settled = args->file;

	(void)operands;
	(void)status;
	TRY(check_request(args));
	if (args->partial_only && !settled.path)
		settled.path = "trace-partial.dat";
	TRY(file_args_validate(&settled));
	request->target = prepare_rewrite(&settled, &notifier);
	if (args->files.list.count != 1 || request->partial || request->tracing_directory ||
	    request->kallsyms || !restore_is_recording(files[0]))
		return restore_cpu_files(files, args->files.list.count, request);
	request->target.path = args->file.path;
	if (!args->file.format.version && !args->file.compression_chosen)
		request->target.format.version = 0;
	return restore_recording(files[0], request);
}

static struct error *add_file(const char *text, void *args)
{
	return cli_strings.parse(text, &((struct restore_args *)args)->files);
}

static void release(void *args)
{
	free((void *)((struct restore_args *)args)->files.list.items);
}

const struct cli_command cmd_restore = {
	.name = "restore",
	.summary = "finish a recording that was killed",
	.operands = "RECORDING | CPU-FILE...",
	.groups =
		(const struct cli_group[]){
			{ "For the files that trace-cmd leaves, one for each CPU",
			  cpu_file_options },
			{ "The output", output_options },
			{ 0 },
		},
	.args_size = sizeof(struct restore_args),
	.operand = add_file,
	.run = run,
	.release = release,
};
