/* flyrec session: gives orders to a recording that has a name. */
#include <stdio.h>

#include "base/terminal.h"
#include "commands.h"
#include "file-options.h"
#include "kernel/tracing.h"
#include "messages.h"
#include "session/control/client.h"

#define ANSWER_TIMEOUT_MS 5000

struct session_args {
	const char *order;
	const char *name;
	const char *path;
};

static const struct cli_option options[] = {
	{ 'o', NULL, &cli_output_path, offsetof(struct session_args, path), "FILE",
	  "with save: write to FILE" },
	{ 0 },
};

static struct error *add_operand(const char *text, void *arguments)
{
	struct session_args *args = arguments;

	if (args->name)
		return error_new(ERR_USAGE, "'%s' is one word too many", text);
	*(args->order ? &args->name : &args->order) = text;
	return NULL;
}

static void print_line(const char *text)
{
	auto_buf struct buf safe = { 0 };

	buf_append_for_terminal(&safe, text, strlen(text));
	puts(buf_string(&safe));
}

static void clean_up_after_killed(void)
{
	struct verbosity verbosity = { 0 };
	struct notifier notifier = stderr_notifier(&verbosity);
	struct tracing tracing;

	if (!control_sweep())
		return;
	error_free(tracing_open_unjournaled(&tracing, &notifier, W_OK));
	error_free(tracing_close(&tracing));
}

static struct error *list(void)
{
	auto_folder struct folder names = { 0 };

	TRY(control_list(&names));
	array_for_each(name, &names.names) {
		auto_control_client struct control_client client = { -1 };
		auto_buf struct buf line = { 0 };
		struct control_packet reply;

		TRY(control_connect(&client, *name));
		TRY(control_call(&client, CONTROL_STATUS, NULL, ANSWER_TIMEOUT_MS, &reply));
		buf_printf(&line, "%s %s %s %s %s", *name, control_get(&reply, "state"),
			   control_get(&reply, "events"), control_get(&reply, "lost"),
			   control_get(&reply, "output"));
		print_line(buf_string(&line));
	}
	return NULL;
}

static struct error *run(void *arguments, char **operands, int *status)
{
	const struct session_args *args = arguments;
	auto_control_client struct control_client client = { -1 };
	struct control_packet reply;
	enum control_verb verb = 0;

	(void)operands;
	(void)status;
	clean_up_after_killed();
	if (args->order && !strcmp(args->order, "list"))
		return list();
	while (verb < CONTROL_VERB_COUNT && args->order && strcmp(args->order, control_verbs[verb]))
		verb++;
	if (verb == CONTROL_VERB_COUNT || !args->name)
		return error_new(ERR_USAGE, "say start, stop, save or ping and a name, or list");
	TRY(control_connect(&client, args->name));
	TRY(control_call(&client, verb, args->path, -1, &reply));
	if (control_get(&reply, "message"))
		print_line(control_get(&reply, "message"));
	if (control_get(&reply, "warning"))
		print_message(control_get(&reply, "warning"));
	return NULL;
}

const struct cli_command cmd_session = {
	.name = "session",
	.summary = "start, stop, save, ping or list named recordings",
	.operands = "start|stop|save|ping NAME | list",
	.groups = (const struct cli_group[]){ { "Options", options }, { 0 } },
	.args_size = sizeof(struct session_args),
	.operand = add_operand,
	.run = run,
};
