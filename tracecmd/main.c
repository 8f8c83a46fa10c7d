// SPDX-License-Identifier: MIT
/* Finds the subcommand, runs it, and turns its failure into a message and an exit status. */
#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "base/nearest.h"
#include "base/version.h"
#include "cli/dialect.h"
#include "cli/messages.h"
#include "commands/commands.h"
#include "session/control/client.h"

static const struct cli_command *const commands[] = {
	/* clang-format off */
	&cmd_record,
	&cmd_session,
	&cmd_listen,
	&cmd_agent,
	&cmd_keygen,
	&cmd_report,
	&cmd_explain,
	&cmd_summary,
	&cmd_diff,
	&cmd_query,
	&cmd_export,
	&cmd_hist,
	&cmd_mem,
	&cmd_dump,
	&cmd_convert,
	&cmd_split,
	&cmd_attach,
	&cmd_restore,
	&cmd_extract,
	&cmd_check_events,
	&cmd_stream,
	&cmd_profile,
	&cmd_start,
	&cmd_set,
	&cmd_stop,
	&cmd_restart,
	&cmd_reset,
	&cmd_clear,
	&cmd_show,
	&cmd_snapshot,
	&cmd_stat,
	&cmd_list,
	&cmd_stack,
	&cmd_sqlhist,
	&cmd_options,
	NULL,
	/* clang-format on */
};

/* trace-cmd's, refused by name. */
static const char *const missing_commands[] = {
	"setup-guest",
};

static void print_usage(FILE *to)
{
	bool is_trace_cmds = dialect()->has_trace_cmd_help;

	fputs(dialect()->banner, to);
	fputs(is_trace_cmds ? "usage:\n  trace-cmd [COMMAND] ...\n\n  commands:\n"
			    : "flyrec - record and read Linux kernel traces\n\n"
			      "usage: flyrec COMMAND [OPTION]...\n"
			      "       flyrec --version\n\n",
	      to);
	for (const struct cli_command *const *command = commands; *command; command++)
		fprintf(to, is_trace_cmds ? "     %s - %s\n" : "  %-14s%s\n", (*command)->name,
			(*command)->summary);
	fprintf(to, "\n'%s COMMAND --help' lists a command's options.\n", dialect()->name);
}

/* These leave tracefs and /run alone, even after a kill. */
static bool only_uses_files(const struct cli_command *command)
{
	static const struct cli_command *const those[] = {
		&cmd_report,  &cmd_explain, &cmd_summary, &cmd_export,	&cmd_dump,
		&cmd_convert, &cmd_attach,  &cmd_split,	  &cmd_restore, &cmd_keygen,
		&cmd_listen,  &cmd_diff,    &cmd_query,	  &cmd_hist,	&cmd_mem,
	};

	for (size_t i = 0; i < ARRAY_SIZE(those); i++)
		if (command == those[i])
			return true;
	return false;
}

static struct error *run_and_clean_up(const struct cli_command *command, int argc, char **argv,
				      int *status)
{
	/* Nothing must delay a request to a session. The rest undo its settings as they open
	 * tracefs. */
	if (command != &cmd_session && !only_uses_files(command) && control_has_killed())
		control_sweep();

	struct error *err = cli_run(command, argc, argv, status);

	if (command == &cmd_session)
		clean_up_killed_sessions();
	return err;
}

static struct error *run_command(int argc, char **argv, int *status)
{
	struct nearest nearest = { .typed = argv[0] };

	for (const struct cli_command *const *command = commands; *command; command++) {
		if (!strcmp(argv[0], (*command)->name))
			return run_and_clean_up(*command, argc, argv, status);
		nearest_offer(&nearest, (*command)->name);
	}
	for (size_t i = 0; i < ARRAY_SIZE(missing_commands); i++)
		if (!strcmp(argv[0], missing_commands[i]))
			return error_new(
				ERR_USAGE,
				"flyrec does not have trace-cmd's '%s'; see 'flyrec --help'",
				argv[0]);

	struct error *err = error_new(ERR_USAGE, "unknown command '%s'", argv[0]);

	return nearest.count ? nearest_advise(&nearest, err)
			     : error_advise(err, "see 'flyrec --help'");
}

static struct error *run(int argc, char **argv, int *status)
{
	if (argc < 1) {
		print_usage(dialect()->has_trace_cmd_help ? stdout : stderr);
		*status = EXIT_USAGE;
	} else if (!strcmp(argv[0], "help") && argc > 1) {
		return run_command(2, (char *[]){ argv[1], "--help", NULL }, status);
	} else if (!strcmp(argv[0], "help") || !strcmp(argv[0], "--help") ||
		   !strcmp(argv[0], "-h")) {
		print_usage(stdout);
	} else if (!strcmp(argv[0], "version") || !strcmp(argv[0], "--version")) {
		fputs(dialect()->banner, stdout);
		puts("flyrec " FLYREC_VERSION);
	} else {
		return run_command(argc, argv, status);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	int status = 0;

	/* Only to know which characters the terminal can show. */
	setlocale(LC_CTYPE, "");

	auto_error struct error *err = run(argc - 1, argv + 1, &status);

	if (!err && fflush(stdout))
		err = error_os(errno, "standard output");
	if (!err)
		return status;
	print_message(error_message(err));
	return error_exit_status(err);
}
