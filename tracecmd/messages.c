#include "messages.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/terminal.h"

static bool logs_to_system;

void messages_to_system_log(const char *identity)
{
	openlog(identity, LOG_PID, LOG_DAEMON);
	logs_to_system = true;
}

bool log_if_daemon(int priority, const char *line)
{
	if (logs_to_system)
		syslog(priority, "%s", line);
	return logs_to_system;
}

void print_message(const char *message)
{
	auto_buf struct buf safe = { 0 };

	buf_append_for_terminal(&safe, message, strlen(message));
	if (!log_if_daemon(LOG_WARNING, buf_string(&safe)))
		fprintf(stderr, "flyrec: %s\n", safe.failed ? "out of memory" : buf_string(&safe));
}

static struct error *parse_verbosity(const char *text, void *field)
{
	static const char *const names[][3] = {
		{ "0", "none", "none" },    { "1", "crit", "critical" }, { "2", "err", "error" },
		{ "3", "warn", "warning" }, { "4", "info", "info" },	 { "5", "debug", "debug" },
		{ "6", "all", "all" },
	};

	for (size_t level = 0; level < ARRAY_SIZE(names); level++)
		for (size_t i = 0; i < ARRAY_SIZE(names[0]); i++)
			if (!strcasecmp(text ? text : "info", names[level][i])) {
				*(struct verbosity *)field = (struct verbosity){ true, level };
				return NULL;
			}
	return error_new(
		ERR_USAGE,
		"'%s' is not a level; use none, critical, error, warning, info, debug, all or 0 to 6",
		text);
}

const struct cli_type cli_verbosity = { CLI_OPTIONAL_VALUE, parse_verbosity };

bool verbosity_shows(const struct verbosity *verbosity, enum notice_level level)
{
	return (int)level <= (verbosity->chosen ? verbosity->level : NOTICE_WARNING);
}

static void say(void *verbosity, enum notice_level level, const char *message)
{
	if (verbosity_shows(verbosity, level))
		print_message(message);
}

struct notifier stderr_notifier(struct verbosity *verbosity)
{
	return (struct notifier){ say, verbosity };
}

struct error *occupy_standard_descriptors(void)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) < 0)
			return error_os(errno, "open /dev/null");
	return NULL;
}
