// SPDX-License-Identifier: MIT
/* stop, and its opposite, restart. */
#include "commands/commands.h"
#include "commands/control.h"

static struct error *switch_buffers(struct buffer_choice *choice, bool on)
{
	auto_control struct control control = CONTROL_CLOSED;

	TRY(control_open_present(&control, choice));
	return buffers_switch(&control.buffers, on);
}

static struct error *run_stop(void *choice, char **operands, int *status)
{
	(void)operands;
	(void)status;
	return switch_buffers(choice, false);
}

static struct error *run_restart(void *choice, char **operands, int *status)
{
	(void)operands;
	(void)status;
	return switch_buffers(choice, true);
}

static void release(void *choice)
{
	buffer_choice_release(choice);
}

static const struct cli_group groups[] = { { "Options", buffer_choice_options }, { 0 } };

const struct cli_command cmd_stop = {
	.name = "stop",
	.summary = "stop the kernel writing to its buffers",
	.operands = "",
	.groups = groups,
	.args_size = sizeof(struct buffer_choice),
	.operand = control_refuse_operand,
	.run = run_stop,
	.release = release,
};

const struct cli_command cmd_restart = {
	.name = "restart",
	.summary = "let the kernel write to its buffers again",
	.operands = "",
	.groups = groups,
	.args_size = sizeof(struct buffer_choice),
	.operand = control_refuse_operand,
	.run = run_restart,
	.release = release,
};
