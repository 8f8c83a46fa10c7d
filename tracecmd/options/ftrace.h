/* SPDX-License-Identifier: MIT */
/* The options that say what ftrace records, for every command that sets it up. */
#pragma once

#include "cli/cli.h"
#include "sources/ftrace.h"

/* To the buffer that options now apply to. NULL with no memory. */
struct ftrace_event_config *ftrace_options_add_event(struct ftrace_config *args, const char *text);

extern const struct cli_option ftrace_event_options[];
extern const struct cli_option ftrace_task_options[];
extern const struct cli_option ftrace_tracer_options[];
extern const struct cli_option ftrace_timing_options[];
extern const struct cli_option ftrace_buffer_options[];
/* Only for commands that save a recording. */
extern const struct cli_option preset_options[]; /* for a struct source_configs */
extern const struct cli_option probe_options[];
extern const struct cli_option ftrace_window_options[];
extern const struct cli_option ftrace_record_options[];

/* Rows of a command's groups. @offset is that of its struct ftrace_config. */
/* clang-format off */
#define FTRACE_SETUP_GROUPS(offset)                         \
	{ "Events", ftrace_event_options, offset },         \
	{ "Tasks", ftrace_task_options, offset },           \
	{ "Tracers", ftrace_tracer_options, offset },       \
	{ "Tracers' times, in microseconds if bare",        \
	  ftrace_timing_options, offset },                  \
	{ "Kernel buffers", ftrace_buffer_options, offset }

#define FTRACE_RECORD_GROUPS(offset) \
	FTRACE_SETUP_GROUPS(offset), \
	{ "Probes", probe_options, offset }, \
	{ "From one event to another", ftrace_window_options, offset }, \
	{ "What is saved, and what is left behind", ftrace_record_options, offset }
/* clang-format on */
