// SPDX-License-Identifier: MIT
#include "cli/messages.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <syslog.h>

#include "base/io.h"
#include "base/terminal.h"
#include "output/text-output.h"

#define ERASE_LINE "\r\033[K"

static struct message_route current_route;
static _Atomic bool status_is_shown;

void show_status(const char *status)
{
	if (status || status_is_shown)
		fprintf(stderr, ERASE_LINE "%s", status ? status : "");
	status_is_shown = status;
}

struct message_route messages_reroute(struct message_route route)
{
	SWAP(current_route, route);
	return route;
}

static void say_to_system_log(void *context, bool is_warning, const char *line)
{
	(void)context;
	syslog(is_warning ? LOG_WARNING : LOG_INFO, "%s", line);
}

void messages_to_system_log(const char *identity)
{
	openlog(identity, LOG_PID, LOG_DAEMON);
	messages_reroute((struct message_route){ say_to_system_log });
}

/* The work goes on without its messages. A reader that has left wants none. */
static void write_or_complain(int fd, struct buf *line)
{
	auto_error struct error *err = write_all(fd, line->data, line->len);

	if (err && error_errno(err) != EPIPE)
		fprintf(stderr, "flyrec: %s, so this comes here: %.*s", error_message(err),
			(int)line->len, line->data);
}

void message_route_say(struct message_route route, int fd, bool is_warning, const char *line)
{
	auto_buf struct buf whole = { 0 };

	show_status(NULL);
	if (route.say) {
		route.say(route.context, is_warning, line);
	} else if (is_warning) {
		fprintf(stderr, "flyrec: %s\n", line);
	} else {
		buf_printf(&whole, "%s\n", line);
		if (whole.failed)
			dprintf(fd, "%s\n", line);
		else
			write_or_complain(fd, &whole);
	}
}

static void print_safely(int fd, bool is_warning, const char *text)
{
	auto_buf struct buf safe = { 0 };
	char plain[2048] = "";

	buf_append_for_terminal(&safe, text, strlen(text));
	buf_string(&safe);
	/* With no memory left, the message may still say where the events are. */
	for (size_t i = 0; safe.failed && text[i] && i < sizeof(plain) - 1; i++)
		plain[i] = isascii(text[i]) && isprint(text[i]) ? text[i] : '?';
	message_route_say(current_route, fd, is_warning, safe.failed ? plain : safe.data);
}

void print_message(const char *message)
{
	print_safely(STDERR_FILENO, true, message);
}

void print_failure(const struct error *failure)
{
	if (current_route.fail)
		current_route.fail(current_route.context, failure);
	else
		print_message(error_message(failure));
}

void print_line(int fd, const char *line)
{
	print_safely(fd, false, line);
}

/* NUL passes: no terminal obeys it, and `find -print0` needs it. */
static void append_escaped(struct buf *out, int fd, const char *text, size_t len)
{
	const struct text_output output = text_output_to(fd);
	auto_buf struct buf piece = { 0 };

	for (size_t at = 0, size; at < len; at += size + 1) {
		size = strnlen(text + at, len - at);
		piece.len = 0;
		buf_append(&piece, text + at, size);
		text_output_escape(&output, &piece);
		buf_append(out, piece.data, piece.len);
		if (at + size < len)
			buf_putc(out, '\0');
	}
	out->failed |= piece.failed;
}

/* A file gets the bytes as they are, so that a command can still write binary data. */
struct error *print_remote_output(int fd, const char *text, size_t len)
{
	auto_buf struct buf safe = { 0 };
	struct stat status;

	if (!fstat(fd, &status) && S_ISREG(status.st_mode))
		return write_all(fd, text, len);
	append_escaped(&safe, fd, text, len);
	TRY(buf_check(&safe));
	return write_all(fd, safe.data, safe.len);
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

static struct error *parse_debug(const char *text, void *field)
{
	(void)text;
	return parse_verbosity("debug", field);
}

const struct cli_type cli_verbosity = { CLI_OPTIONAL_VALUE, parse_verbosity };
const struct cli_type cli_debug = { CLI_NO_VALUE, parse_debug };

static bool verbosity_shows(const struct verbosity *verbosity, enum notice_level level)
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
