/* SPDX-License-Identifier: MIT */
/* How the report treats each type of event, worked out when the first one is met. */
#pragma once

#include "event/event-pattern.h"
#include "output/report/ftrace-forms.h"
#include "output/report/guest-symbols.h"
#include "output/report/report.h"

/* So many bytes can be copied from any type's heading, whatever its length. */
#define HEADING_PADDED 32

enum line_form {
	FORM_PRINTER,
	FORM_GUEST_ADDRESS, /* the printer's text, with a guest's symbol in it */
	FORM_UNKNOWN,	    /* the file has no format for it */
	FORM_FUNCTION,
	FORM_FUNCTION_REPEATS,
	FORM_KERNEL_STACK,
	FORM_USER_STACK, /* only in a file that has names for them */
	FORM_GRAPH_ENTRY,
	FORM_GRAPH_EXIT,
};

struct line_type {
	enum line_form form;
	const struct printer *printer;
	const char *heading; /* the name, its colon, and spaces up to the body */
	size_t heading_len;
	/* Columns that some old and real-time kernels add to the flags. */
	const struct event_field *extra_flags[2];
	size_t extra_flag_count;

	/* Where the event holds tasks' names, in which a newline must not start a line. */
	uint32_t name_offsets[3];
	size_t name_count;

	struct ftrace_form ftrace;
	const struct line_type *graph_exit; /* what closes an entry, if the file has it */
	const struct event_field *guest_address;
	const struct guest_symbols *guests;
	uint32_t id;
};

struct event_patterns {
	ARRAY(struct event_pattern) list;
};

/* The report's choices that are the same for every file. */
struct line_rules {
	const struct report_options *options;
	struct ftrace_form_options ftrace;
	struct event_patterns raw;
	struct event_patterns no_plugin;
};

/* Fails if a -r or -n matches no event of @traces. Release it either way. */
must_check struct error *line_rules_init(struct line_rules *rules, struct trace *const *traces,
					 size_t count, const struct report_options *options);
void line_rules_release(struct line_rules *rules);
/* For a scan, with the rules as @context. In trace-cmd, only the plugins learn tasks' names. */
must_check struct error *line_rules_teach_names(void *context, const struct event_format *format,
						bool *teaches);

/* The line types of one file. For one thread at a time; a type, once made, is for any. */
struct line_types {
	struct scan *scan;
	size_t trace_index;
	struct line_rules *rules;
	struct printers *printers;
	struct guest_symbols guests;
	struct arena arena;
	struct index_map by_event; /* by event type */
};

/* Release it even after a failure. */
must_check struct error *line_types_init(struct line_types *line_types, struct scan *scan,
					 size_t trace_index, struct line_rules *rules);
void line_types_release(struct line_types *line_types);

must_check struct error *line_types_make(struct line_types *line_types,
					 const struct event_type *event,
					 const struct line_type **out);

static inline must_check struct error *line_types_get(struct line_types *line_types,
						      const struct event_type *event,
						      const struct line_type **out)
{
	*out = index_map_get(&line_types->by_event, event->index);
	return likely(*out) ? NULL : line_types_make(line_types, event, out);
}
