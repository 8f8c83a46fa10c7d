/* SPDX-License-Identifier: MIT */
/* The names of intervals and counters. Each is made once, so compare pointers. */
#pragma once

#include "analysis/scan.h"

struct interned_name {
	uint32_t index;	  /* dense within the table that made it, for state kept by name */
	const char *text; /* NUL-terminated, like the rest, and not trusted */
	size_t len;

	/* The rest is set only for a mark's name. */
	enum mark_origin origin;
	const char *module; /* of a Python function, as are the next two; otherwise "" and 0 */
	const char *file;
	uint32_t line;
	const char *unit; /* of a counter; "" if it has none */
	bool is_total;	  /* the counter only grows, so its rate is what matters */
};

/* Past so many in one table, each new name reads OTHER_NAME. */
#define MAX_TABLE_NAMES 16384
#define OTHER_NAME "(other)"

/* Names by a number that the caller works out from an event. All zeroes is an empty table. */
struct interned_names {
	struct map by_key;
	struct arena arena;
};

/* Appends the name that @event calls for. */
typedef void name_maker(const struct scan_event *event, struct buf *out);

must_check struct error *interned_names_add(struct interned_names *table, uint64_t key,
					    name_maker *make, const struct scan_event *event,
					    struct interned_name **out);

must_check struct error *interned_names_add_text(struct interned_names *table, uint64_t key,
						 const char *text, struct interned_name **out);

static always_inline must_check struct error *interned_names_get(struct interned_names *table,
								 uint64_t key, name_maker *make,
								 const struct scan_event *event,
								 struct interned_name **out)
{
	*out = map_get(&table->by_key, key);
	return likely(*out) ? NULL : interned_names_add(table, key, make, event, out);
}

void interned_names_release(struct interned_names *table);
