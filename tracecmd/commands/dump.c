// SPDX-License-Identifier: MIT
/* flyrec dump: print the metadata of a trace. */
#include <errno.h>

#include "cli/messages.h"
#include "commands/commands.h"
#include "options/standard-input.h"
#include "output/dump/dump.h"

struct dump_args {
	const char *input;
	struct dump_options show;
	struct verbosity verbosity;
};

static struct error *parse_input(const char *text, void *argument)
{
	struct dump_args *args = argument;

	return cli_sole_input.parse(text, (void *)&args->input);
}

static struct error *parse_all(const char *text, void *field)
{
	struct dump_options *show = field;

	(void)text;
	show->summary = show->header_page = show->header_event = show->ftrace_events = true;
	show->systems = show->events = show->kallsyms = show->printk = show->cmdlines = true;
	show->options = show->flyrecord = show->clock = show->strings = show->sections = true;
	show->modules = true;
	return NULL;
}

#define FIELD(name) offsetof(struct dump_args, name)
#define SHOW(name) &cli_flag, FIELD(show.name), NULL

static const struct cli_option what_options[] = {
	{ 0, "summary", SHOW(summary), "the format, and a line for each part (the default)" },
	{ 0, "head-page", SHOW(header_page), "the layout of a page" },
	{ 0, "head-event", SHOW(header_event), "the layout of an event's header" },
	{ 0, "ftrace-events", SHOW(ftrace_events), "the formats of ftrace's own events" },
	{ 0, "systems", SHOW(systems), "the event systems, and the number of events in each" },
	{ 0, "events", SHOW(events), "the formats of their events" },
	{ 0, "kallsyms", SHOW(kallsyms), "the kernel's symbols" },
	{ 0, "printk", SHOW(printk), "the formats of trace_printk()" },
	{ 0, "cmd-lines", SHOW(cmdlines), "the names of the tasks" },
	{ 0, "modules", SHOW(modules), "the kernel's modules, with a buffer from the last boot" },
	{ 0, "options", SHOW(options), "the file's options" },
	{ 0, "flyrecord", SHOW(flyrecord), "where each CPU's data lies" },
	{ 0, "clock", SHOW(clock), "the trace clock" },
	{ 0, "strings", SHOW(strings), "the descriptions of the sections" },
	{ 0, "sections", SHOW(sections), "a line for each section" },
	{ 'a', "all", CLI_ACTION(CLI_NO_VALUE, parse_all), FIELD(show), NULL, "all of these" },
	{ 0 },
};

static const struct cli_option other_options[] = {
	{ 'i', NULL, &cli_sole_input, FIELD(input), "FILE",
	  "read FILE (trace.dat), or - for stdin" },
	{ 'v', "validate", SHOW(validate), "read the whole file, and say if it is sound" },
	{ 0, "verbose", &cli_verbosity, FIELD(verbosity), "LEVEL", "how much to say on stderr" },
	{ 0 },
};

static struct error *run(void *argument, char **operands, int *status)
{
	struct dump_args *args = argument;
	struct notifier notifier = stderr_notifier(&args->verbosity);
	struct text_output output = text_output_to(STDOUT_FILENO);
	scoped(trace_file) struct trace_file *file = NULL;

	(void)operands;
	(void)status;
	if (!memcmp(&args->show, &(struct dump_options){ 0 }, sizeof(args->show)))
		args->show.summary = true;
	TRY(trace_file_open(args->input ?: choose_unnamed_input(&notifier), &notifier, &file));

	auto_error struct error *err = dump_file(file, &args->show, &output);

	if (err)
		return error_errno(err) == EPIPE ? NULL : take_ptr(&err);
	if (file->incomplete)
		return error_new(ERR_DAMAGED, "%s is cut short or damaged", file->path);
	return NULL;
}

const struct cli_command cmd_dump = {
	.name = "dump",
	.summary = "print the metadata of a trace",
	.operands = "[FILE]",
	.groups =
		(const struct cli_group[]){
			{ "What to print", what_options },
			{ "Other", other_options },
			{ 0 },
		},
	.args_size = sizeof(struct dump_args),
	.operand = parse_input,
	.run = run,
};
