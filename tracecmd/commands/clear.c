// SPDX-License-Identifier: MIT
/* flyrec clear: empty the kernel's buffers. */
#include "commands/commands.h"
#include "commands/control.h"

static const struct cli_option options[] = {
	{ 'B', NULL, &cli_instance, 0, "NAME",
	  "this instance, not the top buffer; may be repeated" },
	{ 'a', "all", &cli_flag, offsetof(struct buffer_choice, all_instances), NULL,
	  "every instance, and the top buffer too" },
	{ 't', NULL, &cli_flag, offsetof(struct buffer_choice, top), NULL,
	  "the top buffer as well, with -B" },
	{ 0 },
};

static struct error *run(void *args, char **operands, int *status)
{
	auto_control struct control control = CONTROL_CLOSED;
	struct buffer_choice *choice = args;

	(void)operands;
	(void)status;
	choice->top |= choice->all_instances;
	TRY(control_open(&control, W_OK, choice));
	TRY(control_spare_killed(&control, choice));
	return buffers_clear(&control.buffers);
}

static void release(void *args)
{
	buffer_choice_release(args);
}

const struct cli_command cmd_clear = {
	.name = "clear",
	.summary = "empty the kernel's buffers",
	.operands = "",
	.groups = (const struct cli_group[]){ { "Options", options }, { 0 } },
	.args_size = sizeof(struct buffer_choice),
	.operand = control_refuse_operand,
	.run = run,
	.release = release,
};
