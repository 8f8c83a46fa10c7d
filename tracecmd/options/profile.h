/* SPDX-License-Identifier: MIT */
/* The options of a profile's layout, which `report --profile` and `profile` share. */
#pragma once

#include "cli/cli.h"
#include "options/inputs.h"
#include "output/profile/profile.h"

/* These fill a struct task_profile_options. */
extern const struct cli_option profile_layout_options[];
/* The same options, for a command that records and prints no profile. */
extern const struct cli_option unused_layout_options[];

struct report_profile_args {
	bool is_wanted;
	struct task_profile_options options;
	struct event_hooks hooks;
};

/* These fill a struct report_profile_args. */
extern const struct cli_option report_profile_options[];

/* Fails if it has options that need --profile, and lacks that. */
must_check struct error *report_profile_check(const struct report_profile_args *args);
/* Prints the profile of @inputs, which are open and not yet merged. */
must_check struct error *report_profile(struct report_profile_args *args, struct inputs *inputs,
					const struct input_args *input,
					const struct text_output *output);
