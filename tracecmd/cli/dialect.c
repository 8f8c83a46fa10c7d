// SPDX-License-Identifier: MIT
#include "cli/dialect.h"

#include <errno.h>
#include <string.h>

#include "base/version.h"

static const struct dialect flyrec = {
	.name = "flyrec",
	.banner = "",
	.stop_prompt = "Recording; press Ctrl-C to stop.",
	.exits_with_command_status = true,
};

static const struct dialect trace_cmd = {
	.name = "trace-cmd",
	/* Scripts take the version from this line, to choose their flags. */
	.banner = "\ntrace-cmd version 3.4.0 (flyrec " FLYREC_VERSION ")\n\n",
	.has_trace_cmd_help = true,
	.stop_prompt = "Hit Ctrl^C to stop recording",
	.always_prompts = true,
	.reports_on_stderr = true,
	.has_cpu_files = true,
	.starts_without_command = true,
	.skips_missing_instances = true,
	.all_includes_top = true,
};

const struct dialect *dialect(void)
{
	return strcmp(program_invocation_short_name, trace_cmd.name) ? &flyrec : &trace_cmd;
}
