/* SPDX-License-Identifier: MIT */
/*
 * The text of an event, after its name: the form that trace-cmd's plugin gives it, its print
 * format, or its bare fields. The events whose text depends on their neighbours (function and
 * function_graph) and stacks are for output/ to print.
 */
#pragma once

#include "base/buf.h"
#include "event/catalog.h"

enum print_style {
	PRINT_USUAL,
	PRINT_NO_PLUGIN, /* report -n */
	PRINT_RAW,	 /* report -R and -r */
};

enum plugin_choice {
	PLUGINS_ALL,
	PLUGINS_LOCAL, /* report -L: only the user's own */
	PLUGINS_NONE,  /* report -N */
};

struct printer_options {
	enum plugin_choice plugins;
	bool hides_addresses; /* of the symbols among bare fields */
	const struct notifier *notifier;
};

/* The printers of one catalog, which must outlive them. */
struct printers;

/* Each kind of printer embeds one. */
struct printer {
	/* Appends the text. Safe on any bytes, and from any number of threads. */
	void (*print)(const struct printer *printer, const struct record *record, struct buf *out);
};

must_check struct error *printers_create(struct catalog *catalog,
					 const struct printer_options *options,
					 struct printers **out);
void printers_free(struct printers *printers);
DEFINE_SCOPED(printers, printers_free);

/* report -O, for libtraceevent's plugins. Fails with ERR_USAGE if none has such an option. */
must_check struct error *printers_set_option(struct printers *printers, const char *option);

/*
 * Makes a printer, which lives as long as @printers. A format that does not compile gets one that
 * prints its fields. Call from one thread at a time; other threads may be printing.
 */
must_check struct error *printers_make(struct printers *printers, const struct event_format *format,
				       enum print_style style, const struct printer **out);
