/* SPDX-License-Identifier: MIT */
/* One option table for each subcommand drives its parsing, its --help and its man-page check. */
#pragma once

#include "base/option.h"

/* Options that fill one struct. Commands that take the same options share a table. */
struct cli_group {
	const char *title;		  /* NULL if --help lists none of them */
	const struct cli_option *options; /* ended by { 0 } */
	size_t offset;			  /* of that struct, within the command's arguments */
};

struct cli_command {
	const char *name;
	const char *summary;
	const char *operands;		/* for the usage line */
	const struct cli_group *groups; /* ended by { 0 } */
	const char *epilogue;		/* optional: lines for --help, after the options */
	size_t args_size;
	bool has_no_help; /* its command line is a peer's */
	/* Optional: sets the defaults that are not zero. */
	void (*init)(void *args);
	/* Optional: after the options of a cli_config, forgets what they mean for later ones. */
	void (*end_config)(void *args);
	/*
	 * Optional: takes each operand in its place among the options. Without it, the first
	 * operand ends the options, and run() gets it and all that follows.
	 */
	struct error *(*operand)(const char *text, void *args);
	/*
	 * Optional: sees each option first, and may set *@is_taken to keep it from being applied.
	 */
	struct error *(*intercept)(void *args, const struct cli_option *option, const char *text,
				   bool *is_taken);
	/* Without an error, the program exits with *@status, which starts as 0. */
	struct error *(*run)(void *args, char **operands, int *status);
	/* Optional: frees what parsing allocated, even if it failed. */
	void (*release)(void *args);
};

/* Names a file of options, which are applied before any of the command line's. It has no field. */
extern const struct cli_type cli_config;

bool cli_has_option(const struct cli_command *command, const struct cli_option *option);
/* Whether the value @text is the command line's, and @earlier the file's. */
bool cli_overrides(const char *text, const char *earlier);

/* Parses @argv, whose first word is the command's name, and runs the command. */
must_check struct error *cli_run(const struct cli_command *command, int argc, char **argv,
				 int *status);
/* The same, with @args of the caller's, which may start with a context in them. */
must_check struct error *cli_run_on(const struct cli_command *command, void *args, int argc,
				    char **argv, int *status);
