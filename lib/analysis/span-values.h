/* SPDX-License-Identifier: MIT */
/* The values of a span. Its begin has them as a JSON object of strings, numbers and booleans. */
#pragma once

#include "analysis/scan.h"

/* A recorder writes less. What lies past this is not read. */
#define LONGEST_SPAN_VALUES 4096

/* The object in @event; empty unless that is the begin of a span with values. Not trusted. */
static inline struct field_bytes span_values_of(const struct scan_event *event)
{
	if (event->type->origin != ORIGIN_ANNOTATION || event->type->role != ROLE_BEGIN)
		return (struct field_bytes){ 0 };

	struct field_bytes text = event_text(event, MARK_ARGS);

	text.len = MIN(text.len, LONGEST_SPAN_VALUES);
	return text;
}

/* Sets *@out to a copy for free(), or to NULL if @values is empty. */
must_check struct error *span_values_copy(struct field_bytes values, char **out);

enum span_value_type {
	SPAN_VALUE_TEXT,
	SPAN_VALUE_INTEGER,
	SPAN_VALUE_REAL,
	SPAN_VALUE_BOOL,
};

struct span_value {
	enum span_value_type type;
	const char *key;  /* any bytes, as is the text */
	const char *text; /* of a number or a boolean, as JSON writes it */
	int64_t integer;  /* or a boolean's 0 or 1 */
	double real;
};

/* Set the first to a copy's text; the rest need not be set. */
struct span_values {
	const char *at;
	char strings[LONGEST_SPAN_VALUES + 2];
};

/* *@out lasts until the next call. From a fault in the object on, the rest is one text, "args". */
bool span_values_next(struct span_values *values, struct span_value *out);
