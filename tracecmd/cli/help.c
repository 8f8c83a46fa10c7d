// SPDX-License-Identifier: MIT
#include "cli/help.h"

#include <stdio.h>

#include "base/strf.h"
#include "base/words.h"
#include "cli/dialect.h"

#define HELP_COLUMN 28
/* trace-cmd's completion knows an option that goes with -e by its indent, and takes its last '-'.
 */
#define QUALIFIER "with -e, "
#define OPTION_INDENT 10
#define QUALIFIER_INDENT 12

const struct cli_option help_option = { 'h', "help", &cli_flag, 0, NULL, "show this help" };

bool help_lists(const struct cli_option *option)
{
	return option->help && option->type != &cli_refused;
}

static void print_option(const struct cli_option *option)
{
	int width = printf("  ");

	if (option->letter)
		width += printf("-%c%s", option->letter, option->name ? ", " : "");
	if (option->name)
		width += printf("--%s", option->name);
	if (option->type->arity == CLI_VALUE)
		width += printf(" %s", option->value);
	if (option->type->arity == CLI_OPTIONAL_VALUE)
		width += printf(option->name ? "[=%s]" : "[%s]", option->value);
	printf("%*s%s\n", MAX(HELP_COLUMN - width, 2), "", option->help);
}

static void print_trace_cmd_line(const struct cli_option *option, const char *flag)
{
	bool qualifies = has_prefix(option->help, QUALIFIER);

	printf("%*s%s", qualifies ? QUALIFIER_INDENT : OPTION_INDENT, "", flag);
	if (option->type->arity == CLI_VALUE)
		printf(" %s", option->value);
	/* A value whose name starts with a blank is a word of its own. */
	if (option->type->arity == CLI_OPTIONAL_VALUE && option->value)
		printf(*option->value == ' ' ? " [%s]" : " [=%s]",
		       option->value + strspn(option->value, " "));
	printf("  %s\n", option->help + (qualifies ? strlen(QUALIFIER) : 0));
}

static void print_option_as_trace_cmd(const struct cli_option *option)
{
	if (option->letter)
		print_trace_cmd_line(option, strf("-%c", option->letter).text);
	if (option->name)
		print_trace_cmd_line(option, strf("--%s", option->name).text);
}

void help_print(const struct cli_command *command)
{
	const struct dialect *as = dialect();
	void (*print)(const struct cli_option *option) =
		as->has_trace_cmd_help ? print_option_as_trace_cmd : print_option;

	printf("%s%s %s - %s\n\nusage: %s %s [OPTION]... %s\n", as->banner, as->name, command->name,
	       command->summary, as->name, command->name, command->operands);
	for (const struct cli_group *group = command->groups; group->options; group++) {
		if (group->title)
			printf("\n%s:\n", group->title);
		for (const struct cli_option *option = group->options; option->type; option++)
			if (help_lists(option))
				print(option);
	}
	print(&help_option);
	if (command->epilogue)
		printf("\n%s", command->epilogue);
	printf("\nSee flyrec-%s(1).\n", command->name);
}
