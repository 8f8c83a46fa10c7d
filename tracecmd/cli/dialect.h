/* SPDX-License-Identifier: MIT */
/* All that the program does differently when it is called as trace-cmd, for that tool's clients. */
#pragma once

#include <stdbool.h>

struct dialect {
	const char *name;
	const char *banner; /* before the version and each help text */
	/* The layout of help that trace-cmd's bash completion parses, with one name on a line. */
	bool has_trace_cmd_help;

	const char *stop_prompt;
	bool always_prompts;	/* on stdout, even with -q and among the lines of `stream` */
	bool reports_on_stderr; /* what was saved, so that stdout is the command's */
	bool has_cpu_files;	/* see process/cpu-files.h */

	bool exits_with_command_status;
	bool starts_without_command;  /* `start` and `set` go on if the command cannot be run */
	bool skips_missing_instances; /* `reset`, `stop` and `restart` only warn of them */
	bool all_includes_top;	      /* for the -a of those three, and of `extract` */
};

/* By the name under which the program was run. */
const struct dialect *dialect(void);
