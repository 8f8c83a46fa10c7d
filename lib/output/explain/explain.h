/* SPDX-License-Identifier: MIT */
/* Why one thing in a trace took as long as it did, in any of three renderings. */
#pragma once

#include "timeline/timeline.h"

struct explain_options {
	/* With neither, it takes what the file is about. */
	const char *span;
	const char *task; /* a name or a pid */
	struct time_window window;
	bool align; /* as for a timeline, like the next */
	struct progress progress;
	/* What follows a command's name to give the same files on the same clock, for a shell. */
	const char *input_options;
};

struct explanation;

/* Reads @traces several times. They, and what @options points at, must outlive the result. */
must_check struct error *explanation_make(struct trace *const *traces, size_t count,
					  const struct explain_options *options,
					  struct explanation **out);
void explanation_free(struct explanation *explanation);
DEFINE_SCOPED(explanation, explanation_free);

void explanation_put_text(const struct explanation *explanation, struct buf *out);
void explanation_put_json(const struct explanation *explanation, struct buf *out);
void explanation_put_page(const struct explanation *explanation, struct buf *out);
