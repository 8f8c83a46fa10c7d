/* SPDX-License-Identifier: MIT */
/*
 * trace-cmd's event hooks, which time from one event to another whose field has the same value:
 *
 *	[SYSTEM:]EVENT,FIELD[,PID_FIELD]/[SYSTEM:]EVENT,FIELD[,FLAGS]
 *
 * They come from -H, and from a file's ID_HOOK options.
 */
#pragma once

#include "base/array.h"
#include "event/catalog.h"

#define MAX_HOOKS 32
#define LONGEST_HOOK 1024

struct hook_side {
	const char *system; /* NULL for any */
	const char *event;
	const char *field;
	const char *pattern; /* for -e */
};

struct event_hook {
	const char *text; /* as it was given, less any blanks */
	struct hook_side start, end;
	const char *pid_field; /* of the start, that names the task of the end; or NULL */
	bool is_pinned;	       /* both events are on one CPU */
	bool wants_stack;      /* a recording takes a stack trace at the start */
	bool is_global;	       /* the events may be in different tasks */
};

/* All zeroes is an empty list. */
struct event_hooks {
	ARRAY(struct event_hook) list;
	struct arena arena;
};

/* Parses @text, which is copied, and appends it. A failure leaves the list as it was. */
must_check struct error *event_hooks_add(struct event_hooks *hooks, const char *text);
/* The same, for a row of options whose field is a struct event_hooks. */
must_check struct error *event_hooks_parse_option(const char *text, void *hooks);
void event_hooks_release(struct event_hooks *hooks);

/* A hook's events and fields in one catalog. */
struct bound_hook {
	const struct event_format *start, *end;
	const struct event_field *start_field, *end_field;
	const struct event_field *pid_field; /* or NULL */
	bool is_pinned, is_global;
};

/* Fails if @catalog lacks an event or a field, or if a field is no number. */
must_check struct error *event_hook_bind(const struct event_hook *hook,
					 const struct catalog *catalog, struct bound_hook *out);
/* Whether they time the same, however they were spelt. */
bool bound_hooks_are_equal(const struct bound_hook *a, const struct bound_hook *b);
