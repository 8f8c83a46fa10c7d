// SPDX-License-Identifier: MIT
#include "cli/cli.h"

#include <getopt.h>
#include <stdio.h>

#include "base/arena.h"
#include "base/buf.h"
#include "base/nearest.h"
#include "base/words.h"
#include "cli/config.h"
#include "cli/help.h"

/* getopt_long() returns this plus the row's number for a long option. */
#define FIRST_LONG_CODE 256
#define OPERAND_CODE 1
#define BLANKS " \t\r\n"
/* The values, as --help calls them, of which a blank at either end may be a part. */
#define VERBATIM_VALUES                                                                          \
	"FILE DIR DIRECTORY BASE PROGRAM FILE:FUNCTION FILE:PROVIDER:NAME NAME=PATH REGEX ROWS " \
	"NAMES SPAN NAME|PID"

struct option_row {
	const struct cli_option *option;
	size_t offset; /* within the command's arguments */
};

/* A command's tables, in the forms that getopt_long() takes. */
struct parser {
	const struct cli_command *command;
	ARRAY(struct option_row) rows;
	ARRAY(struct option) long_options;
	struct buf letters;
};

static void parser_release(struct parser *parser)
{
	free(parser->rows.items);
	free(parser->long_options.items);
	buf_release(&parser->letters);
}

static struct error *add_row(struct parser *parser, const struct cli_option *option, size_t base)
{
	static const int getopt_arity[] = {
		[CLI_NO_VALUE] = no_argument,
		[CLI_VALUE] = required_argument,
		[CLI_OPTIONAL_VALUE] = optional_argument,
	};
	int arity = getopt_arity[option->type->arity];
	int code = FIRST_LONG_CODE + parser->rows.count;

	TRY(array_append(&parser->rows, (struct option_row){ option, base + option->offset }));
	if (option->letter)
		buf_printf(&parser->letters, "%c%.*s", option->letter, arity, "::");
	if (option->name) {
		TRY(array_append(&parser->long_options,
				 (struct option){ option->name, arity, NULL, code }));
	}
	return buf_check(&parser->letters);
}

static struct error *build_parser(struct parser *parser)
{
	buf_puts(&parser->letters, parser->command->operand ? "-:" : "+:");
	for (const struct cli_group *group = parser->command->groups; group->options; group++)
		for (const struct cli_option *option = group->options; option->type; option++)
			TRY(add_row(parser, option, group->offset));
	if (!parser->command->has_no_help)
		TRY(add_row(parser, &help_option, 0));
	return array_push(&parser->long_options) ? NULL : error_nomem();
}

static const struct option_row *find_row(const struct parser *parser, int code)
{
	if (code >= FIRST_LONG_CODE)
		return &parser->rows.items[code - FIRST_LONG_CODE];
	array_for_each(row, &parser->rows)
		if (code && row->option->letter == code)
			return row;
	return NULL;
}

/* Names the option as it was typed. */
static struct error *blame(struct error *err, const struct option_row *row, int code)
{
	if (code >= FIRST_LONG_CODE)
		return error_wrap(err, "--%s", row->option->name);
	return error_wrap(err, "-%c", code);
}

struct error *cli_explain_unknown(const struct cli_command *command, const char *name)
{
	struct error *err = error_new(ERR_USAGE, "unknown option %s", name);
	struct nearest nearest = { .typed = name + 2 };

	for (const struct cli_group *group = command->groups; group->options; group++)
		for (const struct cli_option *option = group->options; option->type; option++)
			if (option->name && help_lists(option))
				nearest_offer(&nearest, option->name);
	nearest_offer(&nearest, help_option.name);
	if (name[1] == '-' && nearest.count && strcmp(nearest.best[0].name, name + 2))
		return error_advise(err, "did you mean --%s?", nearest.best[0].name);
	return error_advise(err, "see 'flyrec %s --help'", command->name);
}

static struct error *explain_unknown(const struct parser *parser, const char *word)
{
	const char letter[] = { '-', (char)optopt, '\0' };
	auto_free char *name = optopt ? strdup(letter) : strndup(word, strcspn(word, "="));

	return name ? cli_explain_unknown(parser->command, name) : error_nomem();
}

static struct error *explain_failure(const struct parser *parser, const char *word)
{
	const struct option_row *row = find_row(parser, optopt);

	if (!row)
		return explain_unknown(parser, word);
	if (row->option->type->arity == CLI_NO_VALUE)
		return blame(error_new(ERR_USAGE, "takes no value"), row, optopt);
	return blame(error_new(ERR_USAGE, "needs a value, %s", row->option->value), row, optopt);
}

bool cli_has_option(const struct cli_command *command, const struct cli_option *option)
{
	for (const struct cli_group *group = command->groups; group->options; group++)
		for (const struct cli_option *one = group->options; one->type; one++)
			if (one == option)
				return true;
	return false;
}

struct error *cli_apply(const struct cli_command *command, const struct cli_option *option,
			const char *text, void *args, size_t offset)
{
	bool is_taken = false;

	if (option->type == &cli_refused)
		return error_new(ERR_USAGE, "flyrec does not have this trace-cmd option: %s",
				 option->help);
	if (command->intercept)
		TRY(command->intercept(args, option, text, &is_taken));
	return is_taken ? NULL : option->type->parse(text, (char *)args + offset);
}

/* A wrapper may pass "-p function " as one word. */
static struct error *trim_value(const struct cli_option *option, const char **text)
{
	/* Like argv, the copies last as long as the program. */
	static struct arena copies;

	if (!*text || !option->value ||
	    words_have(VERBATIM_VALUES, option->value + strspn(option->value, " ")))
		return NULL;
	*text += strspn(*text, BLANKS);

	size_t len = strlen(*text);

	while (len && strchr(BLANKS, (*text)[len - 1]))
		len--;
	if ((*text)[len])
		*text = arena_string(&copies, *text, len);
	return *text ? NULL : error_nomem();
}

static int next_code(struct parser *parser, int argc, char **argv)
{
	int code = getopt_long(argc, argv, buf_string(&parser->letters), parser->long_options.items,
			       NULL);

	/* An unknown long option of several lines is SQL that starts with a comment. */
	if (code != '?' || optopt || !parser->command->operand || !strchr(argv[optind - 1], '\n'))
		return code;
	optarg = argv[optind - 1];
	return OPERAND_CODE;
}

/* In a pass of its own, so that the command line overrides the file wherever it names it. */
static struct error *apply_config(struct parser *parser, int argc, char **argv, void *args)
{
	const char *path = NULL;

	for (int code; (code = next_code(parser, argc, argv)) >= 0;) {
		const struct option_row *row = find_row(parser, code);

		/* The next pass shows the help, or the mistake. */
		if (code != OPERAND_CODE && (!row || row->option == &help_option))
			return NULL;
		if (!row || row->option->type != &cli_config)
			continue;
		if (path)
			return error_new(ERR_USAGE,
					 "--config: both %s and %s were given; name one file", path,
					 optarg);
		path = optarg;
	}
	return path ? cli_read_config(parser->command, path, args) : NULL;
}

static struct error *parse_and_run(struct parser *parser, int argc, char **argv, void *args,
				   int *status)
{
	const struct cli_command *command = parser->command;

	/* An agent parses one more command line for its client. */
	optind = 0;
	TRY(apply_config(parser, argc, argv, args));
	optind = 0;
	for (int code; (code = next_code(parser, argc, argv)) >= 0;) {
		const struct option_row *row = find_row(parser, code);

		if (code == OPERAND_CODE && command->operand) {
			TRY(command->operand(optarg, args));
		} else if (!row) {
			return explain_failure(parser, argv[optind - 1]);
		} else if (row->option == &help_option) {
			help_print(command);
			return NULL;
		} else if (row->option->type != &cli_config) {
			const char *text = optarg;

			TRY(trim_value(row->option, &text));
			TRY(blame(cli_apply(command, row->option, text, args, row->offset), row,
				  code));
		}
	}
	while (command->operand && optind < argc)
		TRY(command->operand(argv[optind++], args));
	return command->run(args, argv + optind, status);
}

struct error *cli_run_on(const struct cli_command *command, void *args, int argc, char **argv,
			 int *status)
{
	__attribute__((cleanup(parser_release))) struct parser parser = { .command = command };

	TRY(build_parser(&parser));
	if (command->init)
		command->init(args);

	struct error *err = parse_and_run(&parser, argc, argv, args, status);

	if (command->release)
		command->release(args);
	return err;
}

struct error *cli_run(const struct cli_command *command, int argc, char **argv, int *status)
{
	auto_free void *args = calloc(1, command->args_size);

	return args ? cli_run_on(command, args, argc, argv, status) : error_nomem();
}
