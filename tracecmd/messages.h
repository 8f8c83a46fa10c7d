/* What the program says on stderr. */
#pragma once

#include <syslog.h>

#include "base/notice.h"
#include "cli.h"

/* The exit status when the request itself is wrong. */
#define EXIT_USAGE 2

/* Prints "flyrec: MESSAGE", made safe for a terminal. */
void print_message(const char *message);
/* From now on, for a daemon. @identity must last. */
void messages_to_system_log(const char *identity);
/* Returns false, and does nothing, unless that was called. */
bool log_if_daemon(int priority, const char *line);

/* All zeroes shows errors and warnings. */
struct verbosity {
	bool chosen;
	int level; /* the highest enum notice_level that is shown */
};

/* --verbose[=LEVEL], into a struct verbosity. */
extern const struct cli_type cli_verbosity;

bool verbosity_shows(const struct verbosity *verbosity, enum notice_level level);
/* Prints the library's notices that @verbosity shows, which it borrows. */
struct notifier stderr_notifier(struct verbosity *verbosity);

/* Before a file is opened, which could else get the number of a closed stderr, and our messages. */
must_check struct error *occupy_standard_descriptors(void);
