// SPDX-License-Identifier: MIT
/* flyrec split: cut a trace into smaller files. */
#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "cli/messages.h"
#include "commands/commands.h"
#include "options/inputs.h"
#include "options/standard-input.h"
#include "output/text-output.h"
#include "process/temp-files.h"
#include "timeline/split.h"

struct split_args {
	struct split_options split;
	struct file_args file;
	const char *input;
	struct window_words window;
	struct cpu_set cpus;
	struct verbosity verbosity;
};

static struct error *set_size(struct split_options *split, enum split_unit unit, uint64_t size)
{
	if (split->unit)
		return error_new(ERR_USAGE, "only one of -s, -m, -u, -e and -p can be given");
	if (!size)
		return error_new(ERR_USAGE, "a piece cannot have a size of 0");
	split->unit = unit;
	split->size = size;
	return NULL;
}

static struct error *set_duration(const char *text, uint64_t bare_unit, struct split_options *split)
{
	uint64_t ns;

	TRY(parse_time(text, bare_unit, &ns));
	return set_size(split, SPLIT_TIME, ns);
}

static struct error *set_count(const char *text, enum split_unit unit, struct split_options *split)
{
	int64_t count;

	TRY(parse_integer(text, 1, INT64_MAX, &count));
	return set_size(split, unit, count);
}

static struct error *parse_seconds(const char *text, void *split)
{
	return set_duration(text, NSEC_PER_SEC, split);
}

static struct error *parse_milliseconds(const char *text, void *split)
{
	return set_duration(text, NSEC_PER_MSEC, split);
}

static struct error *parse_microseconds(const char *text, void *split)
{
	return set_duration(text, NSEC_PER_USEC, split);
}

static struct error *parse_events(const char *text, void *split)
{
	return set_count(text, SPLIT_EVENTS, split);
}

static struct error *parse_pages(const char *text, void *split)
{
	return set_count(text, SPLIT_PAGES, split);
}

static struct error *keep_buffer(struct split_options *split, const char *name)
{
	array_for_each(other, &split->buffers)
		if (!strcmp(other->name, name))
			return error_new(ERR_USAGE, "this buffer is named twice");
	return array_append(&split->buffers, (struct split_buffer){ name, name });
}

static struct error *parse_top(const char *text, void *split)
{
	(void)text;
	return keep_buffer(split, "");
}

static struct error *parse_buffer(const char *text, void *split)
{
	TRY(cli_string.parse(text, (void *)&text));
	return keep_buffer(split, text);
}

static struct split_buffer *last_buffer(const struct split_options *split)
{
	return split->buffers.count ? &split->buffers.items[split->buffers.count - 1] : NULL;
}

static struct error *parse_promotion(const char *text, void *split)
{
	struct split_buffer *buffer = last_buffer(split);

	(void)text;
	if (!buffer || !*buffer->name)
		return error_new(ERR_USAGE, "it must follow -B NAME");
	buffer->new_name = "";
	return NULL;
}

static struct error *parse_new_name(const char *text, void *split)
{
	struct split_buffer *buffer = last_buffer(split);

	if (!buffer || *buffer->name)
		return error_new(ERR_USAGE, "it must follow --top");
	if (strlen(text) > NAME_MAX)
		return error_new(ERR_USAGE, "a name has at most %u bytes", NAME_MAX);
	return cli_string.parse(text, (void *)&buffer->new_name);
}

static struct error *add_time(const char *text, void *argument)
{
	struct window_words *window = &((struct split_args *)argument)->window;

	if (text[strspn(text, " 0123456789.:nums")] &&
	    (!access(text, F_OK) || path_is_descriptor(text)))
		return error_new(ERR_USAGE, "'%s' is no time; name the input with -i", text);
	if (window->to)
		return error_new(ERR_USAGE, "'%s' follows both a start and an end time", text);
	return cli_string.parse(text, (void *)(window->from ? &window->to : &window->from));
}

#define FIELD(name) offsetof(struct split_args, name)
#define ACTION(arity, function) CLI_ACTION(arity, function), FIELD(split)

static const struct cli_option size_options[] = {
	{ 's', NULL, ACTION(CLI_VALUE, parse_seconds), "SECONDS", "end a piece after this long" },
	{ 'm', NULL, ACTION(CLI_VALUE, parse_milliseconds), "MS", "the same, in milliseconds" },
	{ 'u', NULL, ACTION(CLI_VALUE, parse_microseconds), "US", "the same, in microseconds" },
	{ 'e', NULL, ACTION(CLI_VALUE, parse_events), "EVENTS",
	  "end a piece after so many events" },
	{ 'p', NULL, ACTION(CLI_VALUE, parse_pages), "PAGES", "after so many pages of each CPU" },
	{ 'c', NULL, &cli_flag, FIELD(split.per_cpu), NULL, "the size holds for each CPU" },
	{ 'r', NULL, &cli_flag, FIELD(split.repeat), NULL, "write further pieces, up to the end" },
	{ 0 },
};

static const struct cli_option keep_options[] = {
	{ 'C', NULL, &cli_cpus, FIELD(cpus), "LIST", "only these CPUs, such as 0,2-4" },
	{ 'B', NULL, ACTION(CLI_VALUE, parse_buffer), "NAME",
	  "only this instance; repeat for more" },
	{ 't', NULL, ACTION(CLI_NO_VALUE, parse_promotion), NULL,
	  "make the last -B the top buffer" },
	{ 0, "top", ACTION(CLI_NO_VALUE, parse_top), NULL, "only the top buffer, and those of -B" },
	{ 'b', NULL, ACTION(CLI_VALUE, parse_new_name), "NAME",
	  "after --top: make it an instance of this name" },
	{ 0 },
};

static const struct cli_option other_options[] = {
	{ 'i', NULL, &cli_sole_input, FIELD(input), "FILE",
	  "read FILE (trace.dat), or - for stdin" },
	{ 'o', NULL, &cli_output_path, FIELD(file.path), "BASE",
	  "write BASE.1, or with -r BASE.0001 and so on (the input's name)" },
	{ 0, "verbose", &cli_verbosity, FIELD(verbosity), "LEVEL", "how much to say on stderr" },
	{ 0 },
};

static struct error *check_one_top(const struct split_options *split)
{
	size_t tops = 0;

	array_for_each(buffer, &split->buffers)
		tops += !*buffer->new_name;
	if (tops > 1)
		return error_new(
			ERR_USAGE,
			"a file has one top buffer; give -t once, and follow --top with -b NAME");
	return NULL;
}

/* A suffix would make hidden files of "folder/", and a file in /dev of "/dev/null". */
static struct error *check_base(const char *base)
{
	struct stat status;

	if (!base)
		return NULL;
	if (!*basename(base) || !strcmp(basename(base), ".") || !strcmp(basename(base), ".."))
		return error_new(
			ERR_USAGE,
			"-o %s: this names a directory; add the start of the pieces' names", base);
	if (!stat(base, &status) && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
		return error_new(
			ERR_USAGE,
			"-o %s: pieces cannot be written to a pipe or a device; give the start of their names",
			base);
	return NULL;
}

/* The pieces are not packed, so those of a.dat.gz are a.dat.1 and so on. */
static struct error *base_of_input(const char *input, char **base)
{
	const char *dot = strrchr(basename(input), '.');
	bool has_suffix = dot && dot != basename(input) &&
			  (!strcmp(dot, ".gz") || !strcmp(dot, ".xz") || !strcmp(dot, ".zst"));

	if (path_is_descriptor(input))
		return error_new(
			ERR_USAGE,
			"the input has no name for the pieces to take; give one with -o BASE");
	*base = strndup(input, has_suffix ? (size_t)(dot - input) : strlen(input));
	return *base ? NULL : error_nomem();
}

static void warn_of_piece(const char *path, uint64_t events, bool has_latency)
{
	struct text_output output = text_output_to(STDERR_FILENO);
	auto_buf struct buf line = { 0 };

	buf_printf(&line, "%s: %s%s\n", path, describe_events(events).text,
		   has_latency ? " and a latency trace" : "");
	error_free(text_output_flush(&output, &line));
}

static struct error *run(void *argument, char **operands, int *status)
{
	struct split_args *args = argument;
	struct split_options *split = &args->split;
	struct notifier notifier = stderr_notifier(&args->verbosity);
	const char *input = args->input ?: choose_unnamed_input(&notifier);
	auto_free char *base = NULL;
	scoped(trace) struct trace *trace = NULL;

	(void)operands;
	(void)status;
	TRY(check_one_top(split));
	TRY(check_base(args->file.path));
	if (!args->file.path) {
		TRY(base_of_input(input, &base));
		args->file.path = base;
	}
	TRY(file_args_validate(&args->file));
	split->target = prepare_rewrite(&args->file, &notifier);
	split->cpus = cpu_set_count(&args->cpus) ? &args->cpus : NULL;
	split->piece_written = warn_of_piece;
	TRY(trace_open(input, &(struct correction_options){ 0 }, &notifier, &trace));
	TRY(parse_window(&args->window, &trace->correction, false, &split->window));
	return trace_split(trace, split);
}

static void init(void *argument)
{
	struct split_args *args = argument;

	args->window = (struct window_words){ .from_name = "the start", .to_name = "the end" };
}

static void release(void *argument)
{
	free(((struct split_args *)argument)->split.buffers.items);
}

const struct cli_command cmd_split = {
	.name = "split",
	.summary = "cut a trace into smaller files",
	.operands = "[START [END]]",
	.groups =
		(const struct cli_group[]){
			{ "The size of a piece", size_options },
			{ "What to keep", keep_options },
			{ "Other", other_options },
			{ 0 },
		},
	.args_size = sizeof(struct split_args),
	.init = init,
	.operand = add_time,
	.run = run,
	.release = release,
};
