/* SPDX-License-Identifier: MIT */
/* What the program says on stderr. */
#pragma once

#include "base/notice.h"
#include "cli/cli.h"

/* Prints "flyrec: MESSAGE", made safe for a terminal. */
void print_message(const char *message);
/* The same, for what makes the command fail. */
void print_failure(const struct error *failure);
/* A line of normal output, likewise. A closed pipe is no failure. */
void print_line(int fd, const char *line);

/* What a command on another machine wrote to @fd. Only a regular file gets control characters. */
must_check struct error *print_remote_output(int fd, const char *text, size_t len);

/* Our own words on stderr, which is a terminal, until the next line or a NULL erases them. */
void show_status(const char *status);

/* Where the lines of print_message() and print_line() go instead. All zeroes is nowhere else. */
struct message_route {
	/* From any thread. @line is safe for a terminal. */
	void (*say)(void *context, bool is_warning, const char *line);
	void *context;
	/* Optional: takes print_failure() over. */
	void (*fail)(void *context, const struct error *failure);
};

/* Call it before any thread that prints is made. Returns the earlier one. */
struct message_route messages_reroute(struct message_route route);
/* As if @route were in force; normal output goes to @fd. */
void message_route_say(struct message_route route, int fd, bool is_warning, const char *line);
/* From now on, for a daemon. @identity must last. */
void messages_to_system_log(const char *identity);

/* All zeroes shows errors and warnings. */
struct verbosity {
	bool chosen;
	int level; /* the highest enum notice_level that is shown */
};

/* --verbose[=LEVEL], into a struct verbosity. */
extern const struct cli_type cli_verbosity;
/* trace-cmd's --debug, which is --verbose=debug. */
extern const struct cli_type cli_debug;

/* Prints the library's notices that @verbosity shows, which it borrows. */
struct notifier stderr_notifier(struct verbosity *verbosity);

/* Before a file is opened, which could else get the number of a closed stderr, and our messages. */
must_check struct error *occupy_standard_descriptors(void);
