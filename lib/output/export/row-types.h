/* SPDX-License-Identifier: MIT */
/* The types of row that one file gives, each worked out when the first is met. */
#pragma once

#include "analysis/scan.h"

/* So many bytes can be copied from any snippet, whatever its length. */
#define SNIPPET_PADDED 32

/* Output that is made once and copied often. */
struct snippet {
	const char *text;
	size_t len;
};

/* Copies @text, and empties it. */
must_check struct error *snippet_make(struct arena *arena, struct buf *text, struct snippet *out);

struct row_type {
	const struct event_format *format;
	struct typed_fields *fields;
	bool is_loss; /* its one field is the record's own count, and not in the data */

	/* Set by the syntax, when the first row is to be written. */
	bool is_described;
	struct snippet heading;
	struct snippet *labels; /* one for each field */
	uint32_t table;
};

/* For one thread at a time. A type never moves. */
struct row_types {
	struct trace *trace;
	struct arena arena;
	struct index_map by_event; /* by event type */
	struct row_type *unknown;  /* for every id that has no format */
	struct row_type *loss;
};

/* Release it even after a failure. */
must_check struct error *row_types_init(struct row_types *types, struct trace *trace);
void row_types_release(struct row_types *types);
must_check struct error *row_types_make(struct row_types *types, const struct event_type *event,
					struct row_type **out);

static inline must_check struct error *
row_types_get(struct row_types *types, const struct event_type *event, struct row_type **out)
{
	*out = index_map_get(&types->by_event, event->index);
	return likely(*out) ? NULL : row_types_make(types, event, out);
}
