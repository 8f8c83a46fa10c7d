/* SPDX-License-Identifier: MIT */
/* A timeline as text, in trace-cmd's form. */
#pragma once

#include "analysis/scan.h"
#include "event/printer.h"
#include "output/text-output.h"

struct option_words {
	const char *const *items;
	size_t count;
};

/* Whose lines to print: a version of trace-cmd's. */
enum line_format {
	LINES_DEFAULT, /* the same as 3.4 */
	LINES_3_1,
	LINES_3_4,
};

struct report_options {
	enum line_format line_format;
	bool nanoseconds;    /* -t */
	bool latency_format; /* -l */
	bool raw;	     /* -R */
	bool wakeups;	     /* -w */
	bool show_deltas;    /* --ts-diff */
	bool check_order;    /* --ts-check */
	bool show_pages;     /* --boundary */
	bool show_places;    /* --debug */
	bool show_filters;   /* -T */
	enum plugin_choice plugins;
	struct option_words raw_events;	      /* -r */
	struct option_words no_plugin_events; /* -n */
	struct option_words plugin_options;   /* -O */
	const struct notifier *notifier;
};

/* @scan has been started, and not yet read. */
must_check struct error *report_events(struct scan *scan, const struct report_options *options,
				       const struct text_output *output);

/* The same lines a piece at a time, on the caller's thread, of a timeline that is still growing. */
struct live_report;

/* All arguments are borrowed. */
must_check struct error *live_report_create(struct trace *trace, struct timeline *timeline,
					    const struct report_options *options,
					    struct live_report **out);
void live_report_free(struct live_report *live);
DEFINE_SCOPED(live_report, live_report_free);
/* Adds about a MiB at most to the empty @text. *@has_run_out until the timeline is extended. */
must_check struct error *live_report_next(struct live_report *live, struct buf *text,
					  bool *has_run_out);

/* The text that a latency tracer left. */
must_check struct error *report_latency_text(struct trace *trace, const struct text_output *output);
