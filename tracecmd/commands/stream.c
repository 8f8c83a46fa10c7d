// SPDX-License-Identifier: MIT
/* flyrec stream: a recording whose events are printed as they happen. */
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>

#include "base/clock.h"
#include "commands/commands.h"
#include "commands/stream-printer.h"
#include "options/line-format.h"
#include "process/recorder.h"

/* It is shorter than the watchdog's timeout, since the watchdog cannot say how many lines were
 * left. */
#define TIMEOUT_MS 2000

struct stream_args {
	struct record_args record;
	struct destination destination;
	struct recorder recorder;
	int fd;
	enum line_format line_format;
	struct stream_sink *stream_sink;
	struct stream_printer *printer;
};

static const struct cli_option output_options[] = {
	{ 0, "stderr", &cli_flag, offsetof(struct stream_args, record.to_stderr), NULL,
	  "print the events on stderr, so that stdout is the command's alone" },
	LINE_FORMAT_OPTION(offsetof(struct stream_args, line_format)),

	{ 'o', NULL, &cli_refused, 0, NULL, "a file; use record, or redirect the text" },
	{ 'G', NULL, &cli_refused, 0, NULL, "a profile's layout; use profile" },
	{ 0, "by-comm", &cli_refused, 0, NULL, "a profile's layout; use profile" },
	{ 0 },
};

static struct stream_args *args_of(struct destination *destination)
{
	return container_of(destination, struct stream_args, destination);
}

static struct error *open_output(struct destination *destination, struct session *session,
				 const struct notifier *notifier, struct sink **out)
{
	struct stream_args *args = args_of(destination);

	(void)session;
	TRY(stream_sink_create(&args->stream_sink));
	TRY(stream_printer_create(args->stream_sink, args->fd, args->line_format, notifier,
				  &args->printer));
	*out = stream_sink_base(args->stream_sink);
	return NULL;
}

static bool output_has_ended(struct destination *destination)
{
	return stream_printer_has_ended(args_of(destination)->printer);
}

static bool stderr_is_stalled(void)
{
	return !poll(&(struct pollfd){ STDERR_FILENO, POLLOUT }, 1, 0);
}

/* A pager may take its time. But after an interrupt, an output that has stalled is given up. */
static void await_printer(const struct stream_printer *printer, struct recorder *recorder)
{
	uint64_t deadline = clock_now_ns() + TIMEOUT_MS * NSEC_PER_MSEC;
	uint32_t progress = stream_printer_progress(printer);

	while (!stream_printer_has_ended(printer)) {
		recorder_wait(recorder, stream_printer_fd(printer), TIMEOUT_MS / 4);
		if (progress != stream_printer_progress(printer)) {
			progress = stream_printer_progress(printer);
			deadline = clock_now_ns() + TIMEOUT_MS * NSEC_PER_MSEC;
			watchdog_note_progress(&recorder->watchdog);
		} else if (recorder->watchdog.interrupt && clock_now_ns() >= deadline) {
			return;
		}
	}
}

static struct error *deliver(struct destination *destination)
{
	struct stream_args *args = args_of(destination);
	struct printing_outcome outcome;

	await_printer(args->printer, &args->recorder);
	TRY(stream_printer_stop(args->printer, &outcome));
	if (stream_sink_was_full(args->stream_sink))
		destination->slowness =
			"the output did not keep up; select fewer events, or use flyrec record";
	destination->has_seen_enough = outcome.reader_left;
	if (!outcome.lines_abandoned)
		return NULL;
	/* It may be the very pipe that we gave up, where the message would stall too. */
	if (stderr_is_stalled()) {
		auto_close int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);

		if (nowhere >= 0)
			dup2(nowhere, STDERR_FILENO);
	}
	return error_new(ERR_LIMIT,
			 "interrupted while waiting for the output: the last %" PRIu64
			 " lines were not printed",
			 outcome.lines_abandoned);
}

static struct error *stream(void *arguments, char **command, int *status)
{
	struct stream_args *args = arguments;

	TRY(line_format_settle(&args->line_format));
	TRY(record_args_refuse_latency_tracers(&args->record));
	args->fd = args->record.to_stderr ? STDERR_FILENO : STDOUT_FILENO;
	args->record.prints_result = true;
	args->destination = (struct destination){ open_output, output_has_ended, deliver };
	*status = recorder_run(&args->recorder, &args->record, &args->destination, command);
	return NULL;
}

static void stream_init(void *arguments)
{
	record_args_init(&((struct stream_args *)arguments)->record);
}

static void stream_release(void *arguments)
{
	struct stream_args *args = arguments;

	stream_printer_free(args->printer);
	stream_sink_free(args->stream_sink);
	record_args_release(&args->record);
}

#define FIELD(f) offsetof(struct stream_args, f)

const struct cli_command cmd_stream = {
	.name = "stream",
	.summary = "print kernel events as they happen",
	.operands = "[COMMAND [ARGUMENT]...]",
	.groups =
		(const struct cli_group[]){
			SOURCE_GROUPS(FIELD(record.sources)),
			{ "The output", output_options },
			{ "The recorder", recorder_options, FIELD(record) },
			{ NULL, fileless_options },
			{ 0 },
		},
	.args_size = sizeof(struct stream_args),
	.init = stream_init,
	.run = stream,
	.release = stream_release,
};
