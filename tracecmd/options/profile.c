// SPDX-License-Identifier: MIT
#include "options/profile.h"

#include "cli/progress.h"

#define LAYOUT_ROWS(offset)                                                               \
	{ 'G',	     NULL,                                                                \
	  &cli_flag, (offset) + offsetof(struct task_profile_options, interrupts_by_cpu), \
	  NULL,	     "show interrupts and softirqs by CPU, not by task" },                \
	{                                                                                 \
		0, "by-comm", &cli_flag,                                                  \
			(offset) + offsetof(struct task_profile_options, by_name), NULL,  \
			"add up the tasks that have one name"                             \
	}

#define FIELD(name) offsetof(struct report_profile_args, name)

const struct cli_option profile_layout_options[] = {
	LAYOUT_ROWS(0),
	{ 0 },
};

const struct cli_option unused_layout_options[] = {
	{ 'G', NULL, &cli_ignored_flag, 0, NULL, "no effect: give it to 'report --profile'" },
	{ 0, "by-comm", &cli_ignored_flag, 0, NULL, "no effect: give it to 'report --profile'" },
	{ 0 },
};

const struct cli_option report_profile_options[] = {
	{ 0, "profile", &cli_flag, FIELD(is_wanted), NULL,
	  "count and time each task's events, instead of printing them" },
	LAYOUT_ROWS(FIELD(options)),
	{ 'H', NULL, CLI_ACTION(CLI_VALUE, event_hooks_parse_option), FIELD(hooks), "START/END",
	  "also time from one event to another: START,FIELD/END,FIELD" },
	{ 0 },
};

struct error *report_profile_check(const struct report_profile_args *args)
{
	const char *flag = args->options.interrupts_by_cpu ? "-G"
			   : args->options.by_name	   ? "--by-comm"
			   : args->hooks.list.count	   ? "-H"
							   : NULL;

	if (args->is_wanted || !flag)
		return NULL;
	return error_new(ERR_USAGE, "%s is for a profile; add --profile", flag);
}

struct error *report_profile(struct report_profile_args *args, struct inputs *inputs,
			     const struct input_args *input, const struct text_output *output)
{
	struct task_profile_options *options = &args->options;
	scoped(task_profile) struct task_profile *profile = NULL;
	struct input_args all_tasks = *input;
	struct progress_meter meter;

	options->hooks = &args->hooks;
	options->cpus = cpu_set_count(&input->cpus) ? &input->cpus : NULL;
	/* As filters, --pid and --comm would leave other tasks with the few waits that they share.
	 */
	options->tasks = input->selection.tasks.items;
	options->task_count = input->selection.tasks.count;
	all_tasks.selection.tasks.count = 0;
	inputs->reads_every_cpu = true;
	TRY(inputs_need_events(inputs, options->notifier));
	inputs->progress = progress_meter_start(&meter, "profile");
	TRY(inputs_merge(inputs, &all_tasks, options->nanoseconds));
	TRY(task_profile_create(&inputs->scan, options, &profile));
	TRY(task_profile_read(profile));
	progress_meter_end();
	TRY(task_profile_finish(profile));
	return task_profile_write(profile, output);
}
