#include "agent-request.h"

/* They run a program, or read a file, of the client's choosing. */
#define NEED_PERMISSION "uprobe uretprobe sys-file clang clang-opt user"

/* The tables have no room for a context, and a process serves one client. */
static struct requester *current;

/* trace-cmd's client sends on all that follows its -A, its own options too. */
static const struct cli_option clients_options[] = {
	{ 'o', NULL, &cli_ignored_value, 0, "FILE" },
	{ 0, "temp", &cli_ignored_value, 0, "DIR" },
	{ 0, "file-version", &cli_ignored_value, 0, "VERSION" },
	{ 0, "compression", &cli_ignored_value, 0, "NAME" },
	{ 0, "tsync-interval", &cli_ignored_value, 0, "TIME" },
	{ 0, "no-fifos", &cli_ignored_flag },
	{ 0, "notimeout", &cli_ignored_flag },
	{ 0, "stderr", &cli_ignored_flag },
	{ 'm', NULL, &cli_kibibytes, offsetof(struct request_args, cpu_cap), "SIZE" },
	{ 0 },
};

struct error *request_check_command(const struct requester *requester, const char *what)
{
	if (requester->may_run_command)
		return NULL;
	return error_new(
		ERR_USAGE,
		"the agent %s only if it was started with --allow-command, or through --ssh", what);
}

static struct error *guard(void *args, const struct cli_option *option, const char *text,
			   bool *is_taken)
{
	(void)args;
	*is_taken = false;
	if (option->letter == 'B')
		return error_new(ERR_USAGE, "a client cannot name an agent's instances");
	if (option->letter == 'e' && path_is_scriptlet(text))
		return request_check_command(current, "runs a client's scriptlet");
	if (cli_option_is_among(option, NEED_PERMISSION))
		return request_check_command(current, "uses what a client names");
	return NULL;
}

static struct error *run(void *arguments, char **operands, int *status)
{
	struct request_args *args = arguments;

	if (*operands)
		return error_new(ERR_USAGE, "'%s' is not an option", *operands);
	TRY(flight_args_settle(&args->flight, &args->record.ftrace.config, &args->is_flight));
	args->record.patience = current->patience;
	return current->record(current, args, status);
}

static void init(void *arguments)
{
	record_args_init(&((struct request_args *)arguments)->record);
}

static void release(void *arguments)
{
	record_args_release(&((struct request_args *)arguments)->record);
}

#define FIELD(name) offsetof(struct request_args, name)

const struct cli_command agent_request_command = {
	.name = "record",
	.summary = "",
	.operands = "",
	.groups =
		(const struct cli_group[]){
			SOURCE_GROUPS(FIELD(record)),
			{ "", flight_options, FIELD(flight) },
			{ "", cue_options, FIELD(record.ftrace.config) },
			{ "", recorder_options, FIELD(record) },
			{ "", clients_options },
			{ 0 },
		},
	.args_size = sizeof(struct request_args),
	.has_no_help = true,
	.init = init,
	.intercept = guard,
	.run = run,
	.release = release,
};

struct error *request_run(struct requester *requester, const struct word_list *options, int *status)
{
	auto_word_list struct word_list argv = { 0 };

	current = requester;
	TRY(word_list_add(&argv, agent_request_command.name));
	TRY(word_list_append(&argv, options));
	return cli_run(&agent_request_command, (int)argv.list.count, argv.list.items, status);
}
