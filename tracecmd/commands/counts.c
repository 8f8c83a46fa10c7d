// SPDX-License-Identifier: MIT
/* flyrec hist and flyrec mem */
#include "output/counts/counts.h"

#include "cli/messages.h"
#include "cli/progress.h"
#include "commands/commands.h"
#include "options/inputs.h"

struct count_args {
	struct input_args input;
	bool merges_tasks;
	struct verbosity verbosity;
};

#define FIELD(name) offsetof(struct count_args, name)

static const struct cli_option hist_options[] = {
	{ 'P', NULL, &cli_flag, FIELD(merges_tasks), NULL, "count all tasks together" },
	{ 0 },
};

static const struct cli_option other_options[] = {
	{ 0, "verbose", &cli_verbosity, FIELD(verbosity), "LEVEL", "how much to say on stderr" },
	{ 0 },
};

static struct error *count(struct count_args *args, const char *command,
			   struct error *(*write)(const struct count_job *))
{
	struct notifier notifier = stderr_notifier(&args->verbosity);
	__attribute__((cleanup(inputs_close))) struct inputs inputs = { .reads_every_cpu = true };
	struct progress_meter meter;

	TRY(inputs_open(&inputs, &args->input, &notifier));
	TRY(inputs_need_events(&inputs, &notifier));
	inputs.progress = progress_meter_start(&meter, command);
	TRY(inputs_merge(&inputs, &args->input, false));
	TRY(write(&(struct count_job){
		.scan = &inputs.scan,
		.cpus = cpu_set_count(&args->input.cpus) ? &args->input.cpus : NULL,
		.merges_tasks = args->merges_tasks,
		.output = text_output_to(STDOUT_FILENO),
		.notifier = &notifier,
		.on_counted = progress_meter_end,
	}));
	return inputs_check_whole(&inputs);
}

static struct error *run_hist(void *args, char **operands, int *status)
{
	(void)operands;
	(void)status;
	return count(args, "hist", hist_write);
}

static struct error *run_mem(void *args, char **operands, int *status)
{
	(void)operands;
	(void)status;
	return count(args, "mem", mem_write);
}

static struct error *add_operand(const char *text, void *args)
{
	return input_args_add_file(&((struct count_args *)args)->input, text);
}

static void release(void *args)
{
	input_args_release(&((struct count_args *)args)->input);
}

static const struct cli_group groups[] = {
	{ "How to count", hist_options },
	{ "What to read", input_options, FIELD(input) },
	{ "Time", input_time_options, FIELD(input) },
	{ "Other", other_options },
	{ 0 },
};

const struct cli_command cmd_hist = {
	.name = "hist",
	.summary = "count each task's events and functions, with their callers",
	.operands = "[FILE]...",
	.groups = groups,
	.args_size = sizeof(struct count_args),
	.operand = add_operand,
	.run = run_hist,
	.release = release,
};

const struct cli_command cmd_mem = {
	.name = "mem",
	.summary = "add up the slab memory that each kernel function allocated",
	.operands = "[FILE]...",
	.groups = groups + 1,
	.args_size = sizeof(struct count_args),
	.operand = add_operand,
	.run = run_mem,
	.release = release,
};
