// SPDX-License-Identifier: MIT
#include "options/standard-input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/terminal.h"
#include "base/unpack.h"
#include "base/words.h"
#include "cli/messages.h"
#include "format/file-input.h"
#include "format/foreign.h"

/* Under ssh or a test runner, standard input is a pipe on which nothing will ever come. */
#define LONGEST_WAIT_MS 3000
#define UNREAD_PIPE_WARNING \
	"the input is ./" DEFAULT_INPUT ", not the pipe; to read standard input, add -i -"

struct head {
	char bytes[UNPACK_HEAD_SIZE];
	ssize_t len;	    /* 0 at the end of the input; -1 if nothing has come yet */
	bool is_file_start; /* unlike the rest of a report that a script's loop is reading */
};

static struct head peek_at_file(void)
{
	off_t offset = lseek(STDIN_FILENO, 0, SEEK_CUR);
	struct head head = { .is_file_start = !offset };

	head.len = pread(STDIN_FILENO, head.bytes, sizeof(head.bytes), offset);
	return head;
}

static struct head peek_at_pipe(bool waits)
{
	struct head head = { .len = -1 };
	int ends[2];

	if (poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, waits ? LONGEST_WAIT_MS : 0) <= 0 ||
	    pipe2(ends, O_CLOEXEC))
		return head;
	head.len = tee(STDIN_FILENO, ends[1], sizeof(head.bytes), SPLICE_F_NONBLOCK);
	if (head.len > 0)
		head.len = read(ends[0], head.bytes, sizeof(head.bytes));
	close(ends[0]);
	close(ends[1]);
	return head;
}

static bool may_be_trace(struct head head)
{
	return head.len > 0 &&
	       (starts_as_trace(head.bytes, head.len) || starts_packed(head.bytes, head.len) ||
		(head.is_file_start && starts_foreign(head.bytes, head.len)));
}

static void warn_if_trace_has_come(void)
{
	if (may_be_trace(peek_at_pipe(false)))
		print_message(UNREAD_PIPE_WARNING);
}

const char *choose_unnamed_input(const struct notifier *notifier)
{
	struct stat status;

	if (fstat(STDIN_FILENO, &status) || !(S_ISREG(status.st_mode) || S_ISFIFO(status.st_mode)))
		return DEFAULT_INPUT;

	bool has_default = !access(DEFAULT_INPUT, F_OK) || errno != ENOENT;
	bool is_file = S_ISREG(status.st_mode);
	struct head head = is_file ? peek_at_file() : peek_at_pipe(!has_default);

	if (has_default ? is_file && may_be_trace(head) : head.len > 0)
		return STANDARD_INPUT_PATH;
	if (!has_default)
		return DEFAULT_INPUT;
	/* What a pipe holds by now is a matter of timing, so it decides only this warning. */
	if (may_be_trace(head) || (head.len < 0 && isatty(STDERR_FILENO)))
		notify(notifier, NOTICE_WARNING, UNREAD_PIPE_WARNING);
	else if (head.len < 0)
		atexit(warn_if_trace_has_come);
	return DEFAULT_INPUT;
}

bool path_is_descriptor(const char *path)
{
	return path_is_standard_input(path) || has_prefix(path, "/dev/fd/") ||
	       has_prefix(path, "/proc/self/fd/");
}

void spell_input_path(const char *path, size_t number, bool is_sole_input, struct buf *out)
{
	if (!path_is_descriptor(path)) {
		buf_append_shell_word(out, path);
		return;
	}

	bool is_standard = path_is_standard_input(path);
	auto_free char *redirected = realpath(is_standard ? "/proc/self/fd/0" : path, NULL);

	if (redirected)
		buf_append_shell_word(out, redirected);
	else if (is_standard || is_sole_input)
		buf_puts(out, STANDARD_INPUT_PATH);
	else
		buf_printf(out, "FILE%zu", number);
}
