/* SPDX-License-Identifier: MIT */
/* The thread that prints a recording's events, so that a stalled output holds up nothing else. */
#pragma once

#include "output/report/report.h"
#include "session/sinks/stream-sink.h"

struct stream_printer;

struct printing_outcome {
	bool reader_left;	  /* it closed the pipe, or the terminal hung up */
	uint64_t lines_abandoned; /* it was stopped before it had written them */
};

/* Prints what comes through @stream_sink on @fd. @stream_sink and @notifier are borrowed. */
must_check struct error *stream_printer_create(struct stream_sink *stream_sink, int fd,
					       enum line_format line_format,
					       const struct notifier *notifier,
					       struct stream_printer **out);
/* Readable once it has printed the last event, failed, or lost its reader. */
int stream_printer_fd(const struct stream_printer *printer);
bool stream_printer_has_ended(const struct stream_printer *printer);
/* A count that goes up as long as the output takes text. */
uint32_t stream_printer_progress(const struct stream_printer *printer);

/* Ends it, even in the middle of a write, if it has not ended. Returns its failure. */
must_check struct error *stream_printer_stop(struct stream_printer *printer,
					     struct printing_outcome *outcome);
void stream_printer_free(struct stream_printer *printer);
