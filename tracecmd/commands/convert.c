// SPDX-License-Identifier: MIT
/* flyrec convert: write a trace in another version or compression. */
#include <errno.h>

#include "cli/messages.h"
#include "commands/commands.h"
#include "format/rewrite.h"
#include "options/standard-input.h"
#include "process/temp-files.h"

struct convert_args {
	struct file_args file;
	const char *input;
	struct verbosity verbosity;
};

static struct error *parse_output(const char *text, void *argument)
{
	struct convert_args *args = argument;

	if (args->file.path)
		return error_new(ERR_USAGE,
				 "both %s and %s are named as the output; name the input with -i",
				 args->file.path, text);
	return cli_output_path.parse(text, (void *)&args->file.path);
}

#define FIELD(name) offsetof(struct convert_args, name)

static const struct cli_option options[] = {
	{ 'i', NULL, &cli_sole_input, FIELD(input), "FILE",
	  "read FILE (trace.dat), or - for stdin" },
	{ 'o', NULL, CLI_ACTION(CLI_VALUE, parse_output), 0, "FILE",
	  "write to FILE, which may be the input" },
	{ 0, "file-version", &cli_file_version, FIELD(file.format.version), "6|7",
	  "the version of the output's format (7)" },
	{ 0, "compression", &cli_compression, FIELD(file), "NAME",
	  "zstd (the default), zlib or none" },
	{ 0, "verbose", &cli_verbosity, FIELD(verbosity), "LEVEL", "how much to say on stderr" },
	{ 0 },
};

static struct error *run(void *argument, char **operands, int *status)
{
	struct convert_args *args = argument;
	struct notifier notifier = stderr_notifier(&args->verbosity);
	scoped(trace_file) struct trace_file *input = NULL;

	(void)operands;
	(void)status;
	if (!args->file.path)
		return error_new(ERR_USAGE, "name the output, with -o FILE");
	TRY(file_args_validate(&args->file));

	struct error *err =
		trace_file_open(args->input ?: choose_unnamed_input(&notifier), &notifier, &input);

	if (err && !args->input && error_errno(err) == ENOENT)
		return error_advise(err, "%s would be the output; name the input with -i",
				    args->file.path);
	TRY(err);

	struct rewrite_target target = prepare_rewrite(&args->file, &notifier);

	return trace_file_convert(input, &target);
}

const struct cli_command cmd_convert = {
	.name = "convert",
	.summary = "write a trace in another version or compression",
	.operands = "[OUTPUT]",
	.groups = (const struct cli_group[]){ { "Options", options }, { 0 } },
	.args_size = sizeof(struct convert_args),
	.operand = parse_output,
	.run = run,
};
