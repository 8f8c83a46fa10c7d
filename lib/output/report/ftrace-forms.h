/* SPDX-License-Identifier: MIT */
/* The text of the function tracers' events and of stacks. */
#pragma once

#include "event/arguments.h"
#include "output/report/time-text.h"
#include "timeline/trace.h"

/* report -O */
struct ftrace_form_options {
	bool parent;
	bool no_indent;
	bool offset;
	bool tail_names;
	bool depth;
	bool no_results;
	bool decimal_results;
	bool hex_results;
	bool only_names; /* as trace-cmd 3.1: no arguments, return values or return addresses */
};

/* @text is [PLUGIN:]NAME[=VALUE]. It is no error if it names none of these. */
must_check struct error *ftrace_form_option_set(struct ftrace_form_options *options,
						const char *text, bool *is_known);
/* Appends the options and their defaults, laid out as libtraceevent lists a plugin's. */
void ftrace_form_options_describe(struct buf *out);

/* What the forms of one kind of event share. */
struct ftrace_form {
	const struct ftrace_form_options *options;
	const struct symbols *symbols;
	const struct trace *trace; /* only for user stacks */
	bool swap;
	/* NULL for those that the event lacks. */
	const struct event_field *function;
	const struct event_field *parent;
	const struct event_field *repeats;
	const struct event_field *age_high, *age_low; /* of the last repeat */
	const struct event_field *depth;
	const struct event_field *call_time;
	const struct event_field *return_time;
	const struct event_field *result;	  /* with CONFIG_FUNCTION_GRAPH_RETVAL */
	const struct event_field *return_address; /* with funcgraph-retaddr */
	const struct event_field *callers;
	struct argument_reader arguments;
	uint8_t long_size;
};

must_check struct error *ftrace_form_init(struct ftrace_form *form, struct catalog *catalog,
					  const struct event_format *format,
					  const struct ftrace_form_options *options);

/* The calls that seem to be under way on one CPU. All zeroes is none. */
struct call_path {
	uint32_t depth;
	const struct symbol *calls[128];
};

/* Notes a `function` event, and returns how many callers it has on the path. */
uint32_t call_path_enter(struct call_path *path, const struct ftrace_form *form,
			 const struct record *record);

void put_function_call(const struct ftrace_form *form, const struct record *record,
		       uint32_t nesting, struct buf *out);
void put_function_repeats(const struct ftrace_form *form, const struct record *record,
			  struct time_format time_format, struct buf *out);
void put_kernel_stack(const struct ftrace_form *form, const struct record *record, struct buf *out);
void put_user_stack(const struct ftrace_form *form, const struct record *record, struct buf *out);

static inline uint64_t graph_duration(const struct ftrace_form *exit, const struct record *record)
{
	return field_bits(exit->return_time, record, exit->swap) -
	       field_bits(exit->call_time, record, exit->swap);
}

enum graph_shape {
	GRAPH_OPEN,  /* name() { */
	GRAPH_LEAF,  /* name(); */
	GRAPH_CLOSE, /* } */
};

void put_graph_line(const struct ftrace_form *form, const struct record *record,
		    enum graph_shape shape, uint64_t duration, struct buf *out);
/* What the function returned, which ends a leaf or a closing brace if @exit has it. */
void put_graph_result(const struct ftrace_form *exit, uint64_t result, struct buf *out);
