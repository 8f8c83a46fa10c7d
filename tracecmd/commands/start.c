// SPDX-License-Identifier: MIT
/* flyrec start and flyrec set */
#include <signal.h>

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
};

#define FIELD(name) offsetof(struct start_args, name)
#define IGNORED &cli_ignored_flag, 0, NULL
#define REFUSED &cli_refused, 0, NULL

static const struct cli_option other_options[] = {
	{ 0, "user", &cli_string, FIELD(user), "USER", "run the command as USER" },
	{ 0, "fork", &cli_flag, FIELD(forks), NULL, "do not wait for the command to end" },
	{ 0, "verbose", &cli_verbosity, FIELD(verbosity), "LEVEL",
	  "none, critical, error, warning, info, debug or all" },
	{ 'q', "quiet", IGNORED, "no effect: only errors and warnings are printed" },
	{ 0, "stderr", IGNORED, "no effect: they go to stderr" },
	{ 'k', NULL, IGNORED, "no effect: the settings are always kept" },

	{ 'o', NULL, REFUSED, "no file is written; give it to extract" },
	{ 'a', NULL, REFUSED, "no file is written; extract saves every format" },
	{ 0, "date", REFUSED, "no file is written; give it to extract" },
	{ 0, "file-version", REFUSED, "no file is written; give it to extract" },
	{ 0, "compression", REFUSED, "no file is written; give it to extract" },
	{ 0, "tsc2nsec", REFUSED, "no file is written; use -C x86-tsc" },
	{ 'm', NULL, REFUSED, "no file is written; -b sizes the kernel's buffer" },
	{ 's', NULL, REFUSED, "nothing is read; it is for record" },
	{ 'r', NULL, REFUSED, "nothing is read; it is for record" },
	{ 0, "poll", REFUSED, "nothing is read; it is for record" },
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

static struct error *apply_and_run(struct start_args *args, struct workload *workload,
				   char **command)
{
	struct notifier notifier = stderr_notifier(&args->verbosity);
	const struct ftrace_config *config = &args->ftrace;

	TRY(ftrace_config_expand_profile(&args->ftrace));
	if (*command)
		TRY(workload_hold(workload, &(struct workload_request){ command, args->user }));
	TRY(apply_unbroken(config, workload->pid, &notifier));
	if (!*command)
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

	auto_error struct error *err = apply_and_run(args, &workload, command);

	workload_cancel(&workload);
	*status = workload.status;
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
