// SPDX-License-Identifier: MIT
/* flyrec start and flyrec set */
#include <signal.h>

#include "cli/dialect.h"
#include "cli/messages.h"
#include "commands/commands.h"
#include "options/ftrace.h"
#include "options/profile.h"
#include "session/workload.h"

struct start_args {
	struct ftrace_config ftrace;
	struct verbosity verbosity;
	const char *user;
	bool forks;
	bool continues;
};

#define FIELD(name) offsetof(struct start_args, name)
#define IGNORED &cli_ignored_flag, 0, NULL
#define REFUSED &cli_refused, 0, NULL

static const struct cli_option other_options[] = {
	{ 'K', NULL, &cli_flag, FIELD(continues), NULL,
	  "keep the buffers' events and settings, as set does" },
	{ 0, "user", &cli_string, FIELD(user), "USER", "run the command as USER" },
	{ 0, "fork", &cli_flag, FIELD(forks), NULL, "do not wait for the command to end" },
	{ 0, "verbose", &cli_verbosity, FIELD(verbosity), "LEVEL",
	  "none, critical, error, warning, info, debug or all" },
	{ 0, "debug", &cli_debug, FIELD(verbosity) },
	{ 'q', "quiet", IGNORED, "no effect: only errors and warnings are printed" },
	{ 0, "stderr", IGNORED, "no effect: they go to stderr" },
	{ 'k', NULL, IGNORED, "no effect: the settings are always kept" },

	/* These concern only reading and saving. A script may give start the options of record. */
	{ 'a', NULL, &cli_ignored_flag },
	{ 'r', NULL, &cli_ignored_value, 0, "PRIORITY" },
	{ 's', NULL, &cli_ignored_value, 0, "TIME" },
	{ 't', NULL, &cli_ignored_flag },
	{ 0, "date", &cli_ignored_flag },
	{ 0, "nofifos", &cli_ignored_flag },
	{ 0, "nosplice", &cli_ignored_flag },
	{ 0, "notimeout", &cli_ignored_flag },
	{ 0, "poll", &cli_ignored_flag },
	{ 0, "proc-map", &cli_ignored_flag },
	{ 0, "temp", &cli_ignored_value, 0, "DIR" },
	{ 0, "ts-offset", &cli_ignored_value, 0, "OFFSET" },
	{ 0, "tsc2nsec", &cli_ignored_flag },
	{ 0, "tsync-interval", &cli_ignored_value, 0, "TIME" },

	{ 'o', NULL, REFUSED, "no file is written; give it to extract" },
	{ 0, "file-version", REFUSED, "no file is written; give it to extract" },
	{ 0, "compression", REFUSED, "no file is written; give it to extract" },
	{ 'm', NULL, REFUSED, "no file is written; -b sizes the kernel's buffer" },
	{ 'N', NULL, REFUSED, "a listener; use record" },
	{ 'V', NULL, REFUSED, "a listener; use record" },
	{ 'A', NULL, REFUSED, "an agent; use record" },
	{ 0, "name", REFUSED, "an agent's name; use record" },
	{ 0, "proxy", REFUSED, "reaching an agent through a proxy" },
	{ 0, "daemonize", REFUSED, "a daemon; --fork returns once the command runs" },
	{ 0 },
};

/* A signal takes effect once all is set or all is undone, never in between. */
static struct error *apply_unbroken(const struct ftrace_config *config, pid_t workload,
				    const struct notifier *notifier)
{
	sigset_t all, before;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);

	struct error *err = ftrace_apply(config, workload, notifier);

	sigprocmask(SIG_SETMASK, &before, NULL);
	return err;
}

static struct error *hold_command(const struct start_args *args, struct workload *workload,
				  char **command)
{
	auto_error struct error *err =
		workload_hold(workload, &(struct workload_request){ command, args->user });

	if (!err || !workload->failed_to_run || args->ftrace.only_workload || args->user ||
	    !dialect()->starts_without_command)
		return take_ptr(&err);
	print_message(error_message(err));
	return NULL;
}

static struct error *apply_and_run(struct start_args *args, struct workload *workload,
				   char **command)
{
	struct notifier notifier = stderr_notifier(&args->verbosity);
	const struct ftrace_config *config = &args->ftrace;

	TRY(ftrace_config_expand_profile(&args->ftrace));
	if (*command)
		TRY(hold_command(args, workload, command));
	TRY(apply_unbroken(config, workload->pid, &notifier));
	if (!workload->pid)
		return NULL;
	if (config->only_workload && !config->follow_children)
		notify(&notifier, NOTICE_WARNING,
		       "-F without -c traces only the command's first thread");
	TRY(workload_release(workload));
	if (!args->forks)
		workload_wait(workload);
	return NULL;
}

static struct error *run(void *arguments, char **command, int *status)
{
	struct start_args *args = arguments;
	struct workload workload = { .channel = -1 };

	if (args->user && !*command)
		return error_new(ERR_USAGE, "--user: there is no command to run as %s", args->user);
	if (args->continues && args->ftrace.purpose == FTRACE_START) {
		args->ftrace.purpose = FTRACE_SET;
		args->ftrace.continues = true;
	}

	auto_error struct error *err = apply_and_run(args, &workload, command);

	workload_cancel(&workload);
	*status = err || dialect()->exits_with_command_status ? workload.status : 0;
	if (!err || !workload.failed_to_run)
		return take_ptr(&err);
	print_message(error_message(err));
	return NULL;
}

static void init_start(void *arguments)
{
	((struct start_args *)arguments)->ftrace.purpose = FTRACE_START;
}

static void init_set(void *arguments)
{
	((struct start_args *)arguments)->ftrace.purpose = FTRACE_SET;
}

static void release(void *arguments)
{
	ftrace_config_release(&((struct start_args *)arguments)->ftrace);
}

static const struct cli_group groups[] = {
	FTRACE_SETUP_GROUPS(FIELD(ftrace)),
	{ "Other", other_options },
	{ "Accepted for trace-cmd's sake", unused_layout_options },
	{ 0 },
};

const struct cli_command cmd_start = {
	.name = "start",
	.summary = "start tracing into the kernel's buffers, and return",
	.operands = "[COMMAND [ARGUMENT]...]",
	.groups = groups,
	.args_size = sizeof(struct start_args),
	.init = init_start,
	.run = run,
	.release = release,
};

const struct cli_command cmd_set = {
	.name = "set",
	.summary = "change tracing settings, and leave the others",
	.operands = "[COMMAND [ARGUMENT]...]",
	.groups = groups,
	.args_size = sizeof(struct start_args),
	.init = init_set,
	.run = run,
	.release = release,
};
