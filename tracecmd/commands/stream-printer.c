// SPDX-License-Identifier: MIT
#include "commands/stream-printer.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include "session/worker.h"

/*
 * The output is shared with the command and the shell, so it cannot be made non-blocking. This
 * signal, which is otherwise ignored, breaks off a write instead.
 */
#define NUDGE SIGURG
#define NUDGE_PERIOD_MS 10

struct stream_printer {
	struct worker worker;
	struct stream_sink *stream_sink;
	struct report_options options;
	struct text_output output;
	size_t longest_write;
	int ended_fd;
	atomic_bool is_stopping;
	_Atomic uint32_t progress;

	struct live_report *report;
	struct printing_outcome outcome;
	struct error *failure;
};

/* Whole lines, so that what the command prints falls between two of them. */
static size_t next_piece(const struct stream_printer *printer, const char *text, size_t len)
{
	if (len <= printer->longest_write)
		return len;

	const char *newline = memrchr(text, '\n', printer->longest_write);

	return newline ? (size_t)(newline + 1 - text) : printer->longest_write;
}

static struct error *put_text(struct stream_printer *printer, const char *text, size_t len)
{
	const char *end = text + len;
	int fd = printer->output.fd;

	while (text < end && !printer->is_stopping) {
		ssize_t put = write(fd, text, next_piece(printer, text, end - text));

		if (put > 0) {
			text += put;
			printer->progress++;
		} else if (put && errno == EAGAIN) {
			poll(&(struct pollfd){ fd, POLLOUT }, 1, -1);
		} else if (!put || errno != EINTR) {
			return error_os(put ? errno : EIO, "cannot write the output");
		}
	}
	for (; text < end; text++)
		printer->outcome.lines_abandoned += *text == '\n';
	return NULL;
}

static struct error *print_timeline(struct stream_printer *printer)
{
	auto_buf struct buf text = { 0 };

	for (bool has_run_out = false; !has_run_out; text.len = 0) {
		TRY(live_report_next(printer->report, &text, &has_run_out));
		text_output_escape(&printer->output, &text);
		TRY(buf_check(&text));
		if (text.len)
			TRY(put_text(printer, text.data, text.len));
	}
	return NULL;
}

static struct error *print_batch(struct stream_printer *printer, bool *is_last)
{
	struct stream_batch batch;
	struct error *err = stream_sink_next_batch(printer->stream_sink, &batch);

	if (batch.old_catalog) {
		live_report_free(take_ptr(&printer->report));
		catalog_free(batch.old_catalog);
	}
	TRY(err);
	if (!printer->report)
		TRY(live_report_create(batch.trace, batch.timeline, &printer->options,
				       &printer->report));
	*is_last = batch.is_last;
	return print_timeline(printer);
}

static struct error *print_batches(struct stream_printer *printer)
{
	/* The output too: if events are rare, no write may ever tell that its reader has left. */
	struct pollfd polls[] = { { stream_sink_fd(printer->stream_sink), POLLIN },
				  { printer->output.fd } };

	for (bool is_last = false; !is_last;) {
		int ready = poll(polls, ARRAY_SIZE(polls), printer->is_stopping ? 0 : -1);

		if (ready < 0 && errno != EINTR)
			return error_os(errno, "poll");
		if (!ready)
			break;
		if (ready > 0 && polls[1].revents)
			return error_os(EPIPE, "the output");
		if (ready > 0)
			TRY(print_batch(printer, &is_last));
	}
	return NULL;
}

static bool means_reader_left(const struct stream_printer *printer, int errnum)
{
	return errnum == EPIPE || (errnum == EIO && printer->output.is_terminal);
}

static void print(struct worker *worker)
{
	struct stream_printer *printer = container_of(worker, struct stream_printer, worker);
	sigset_t nudge;

	sigemptyset(&nudge);
	sigaddset(&nudge, NUDGE);
	pthread_sigmask(SIG_UNBLOCK, &nudge, NULL);
	printer->failure = print_batches(printer);
	if (printer->failure && means_reader_left(printer, error_errno(printer->failure))) {
		error_free(take_ptr(&printer->failure));
		printer->outcome.reader_left = true;
	}
	eventfd_write(printer->ended_fd, 1);
}

static void take_nudge(int number)
{
	(void)number;
}

struct error *stream_printer_create(struct stream_sink *stream_sink, int fd,
				    enum line_format line_format, const struct notifier *notifier,
				    struct stream_printer **out)
{
	auto_close int ended_fd = eventfd(0, EFD_CLOEXEC);
	struct stat status;

	if (ended_fd < 0)
		return error_os(errno, "eventfd");

	auto_free struct stream_printer *printer = malloc(sizeof(*printer));

	if (!printer)
		return error_nomem();
	*printer = (struct stream_printer){
		.stream_sink = stream_sink,
		.options.line_format = line_format,
		.options.notifier = notifier,
		.output = text_output_to(fd),
		/* A pipe may mix a longer write with another process's. */
		.longest_write =
			!fstat(fd, &status) && S_ISREG(status.st_mode) ? SIZE_MAX : PIPE_BUF,
	};
	sigaction(NUDGE, &(struct sigaction){ .sa_handler = take_nudge }, NULL);
	TRY(worker_create(&printer->worker, "flyrec-printer", print));
	printer->ended_fd = take_fd(&ended_fd);
	stream_sink_base(stream_sink)->tid = printer->worker.tid;
	worker_start(&printer->worker);
	*out = take_ptr(&printer);
	return NULL;
}

int stream_printer_fd(const struct stream_printer *printer)
{
	return printer->ended_fd;
}

static bool ends_within(const struct stream_printer *printer, int timeout_ms)
{
	return poll(&(struct pollfd){ printer->ended_fd, POLLIN }, 1, timeout_ms) == 1;
}

bool stream_printer_has_ended(const struct stream_printer *printer)
{
	return ends_within(printer, 0);
}

uint32_t stream_printer_progress(const struct stream_printer *printer)
{
	return printer->progress;
}

struct error *stream_printer_stop(struct stream_printer *printer, struct printing_outcome *outcome)
{
	printer->is_stopping = true;
	/* Again and again, since one may come just before the write. */
	for (int timeout = 0; !ends_within(printer, timeout); timeout = NUDGE_PERIOD_MS)
		pthread_kill(printer->worker.thread, NUDGE);
	worker_join(&printer->worker);
	*outcome = printer->outcome;
	return take_ptr(&printer->failure);
}

void stream_printer_free(struct stream_printer *printer)
{
	struct printing_outcome outcome;

	if (!printer)
		return;
	error_free(stream_printer_stop(printer, &outcome));
	live_report_free(printer->report);
	close(printer->ended_fd);
	free(printer);
}
