// SPDX-License-Identifier: MIT
#include "options/request.h"

#define IGNORED(kind) &cli_ignored_##kind, 0, "VALUE", "has no effect", REMOTE_SAFE

/* trace-cmd's client sends on all that follows its -A, its own options too. */
static const struct cli_option clients_options[] = {
	{ 'o', NULL, IGNORED(value) },
	{ 0, "temp", IGNORED(value) },
	{ 0, "file-version", IGNORED(value) },
	{ 0, "compression", IGNORED(value) },
	{ 0, "tsync-interval", IGNORED(value) },
	{ 0, "no-fifos", IGNORED(flag) },
	{ 0, "nofifos", IGNORED(flag) },
	{ 0, "nosplice", IGNORED(flag) },
	{ 0, "notimeout", IGNORED(flag) },
	{ 0, "stderr", IGNORED(flag) },
	{ 'm', NULL, &cli_kibibytes, offsetof(struct request_args, cpu_cap), "SIZE",
	  "keep this much for each CPU", REMOTE_SAFE },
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

struct error *request_check_option(const struct requester *requester,
				   const struct cli_option *option, const char *text)
{
	if (option->remote & REMOTE_TRUSTED)
		return request_check_command(requester, "takes this option");
	if (!(option->remote & REMOTE_SAFE))
		return error_new(ERR_USAGE, "an agent does not take this option from a client");

	const char *risk = option->remote_risk ? option->remote_risk(text) : NULL;

	return risk ? request_check_command(requester, risk) : NULL;
}

static struct error *guard(void *args, const struct cli_option *option, const char *text,
			   bool *is_taken)
{
	*is_taken = false;
	return request_check_option(((struct request_args *)args)->requester, option, text);
}

static struct error *run(void *arguments, char **operands, int *status)
{
	struct request_args *args = arguments;
	struct requester *requester = args->requester;
	struct flight_config *flight;

	if (*operands)
		return error_new(ERR_USAGE, "'%s' is not an option", *operands);
	TRY(flight_args_validate(&args->flight, &args->record.sources.ftrace, &flight));
	args->record.sources.ftrace.omits_syscall_data = !requester->may_run_command;
	args->record.timeout = requester->timeout;
	args->record.sources.presets.forbids_samples = !requester->may_run_command;
	return requester->record(requester, args, flight, status);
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
			SOURCE_GROUPS(FIELD(record.sources)),
			{ "", flight_options, FIELD(flight) },
			{ "", trigger_options, FIELD(record.sources.ftrace) },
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
	struct request_args args = { requester };

	TRY(word_list_add(&argv, agent_request_command.name));
	TRY(word_list_append(&argv, options));
	return cli_run_on(&agent_request_command, &args, (int)argv.list.count, argv.list.items,
			  status);
}
