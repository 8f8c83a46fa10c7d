// SPDX-License-Identifier: MIT
/* flyrec stack: find the deepest kernel stack. */
#include "commands/commands.h"
#include "commands/control.h"
#include "kernel/stack-tracer.h"

struct stack_args {
	bool start;
	bool stop;
	bool reset;
	struct verbosity verbosity;
};

#define FIELD(name) offsetof(struct stack_args, name)

static const struct cli_option options[] = {
	{ 0, "start", &cli_flag, FIELD(start), NULL, "start the stack tracer" },
	{ 0, "stop", &cli_flag, FIELD(stop), NULL, "stop it" },
	{ 0, "reset", &cli_flag, FIELD(reset), NULL, "forget how deep the deepest stack was" },
	{ 0, "verbose", &cli_verbosity, FIELD(verbosity), "LEVEL",
	  "none, critical, error, warning, info, debug or all" },
	{ 0, "debug", &cli_debug, FIELD(verbosity) },
	{ 0 },
};

static struct error *run(void *context, char **operands, int *status)
{
	auto_control struct control control = CONTROL_CLOSED;
	auto_buf struct buf text = { 0 };
	const struct stack_args *args = context;
	bool changes = args->start || args->stop || args->reset;

	(void)operands;
	(void)status;
	if (args->start && args->stop)
		return error_new(ERR_USAGE, "give --start or --stop, not both");
	control.verbosity = args->verbosity;
	TRY(control_open(&control, changes ? W_OK : R_OK, NULL));
	TRY(stack_tracer_check(&control.tracing));
	if (args->stop)
		TRY(stack_tracer_switch(&control.tracing, false));
	if (args->reset)
		TRY(stack_tracer_forget(&control.tracing));
	if (args->start)
		TRY(stack_tracer_switch(&control.tracing, true));
	if (!changes)
		TRY(stack_tracer_describe(&control.tracing, &text));
	return control_print(&text);
}

const struct cli_command cmd_stack = {
	.name = "stack",
	.summary = "find the deepest kernel stack",
	.operands = "",
	.groups = (const struct cli_group[]){ { "Options", options }, { 0 } },
	.args_size = sizeof(struct stack_args),
	.operand = control_refuse_operand,
	.run = run,
};
