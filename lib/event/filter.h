/* SPDX-License-Identifier: MIT */
/* report's -F language, which is libtraceevent's. For one thread at a time. */
#pragma once

#include "base/buf.h"
#include "event/catalog.h"

struct filter;

must_check struct error *filter_create(struct catalog *catalog, struct filter **out);
void filter_free(struct filter *filter);
DEFINE_SCOPED(filter, filter_free);

/*
 * Fails with ERR_USAGE if the syntax of one -F is bad, or if it has an event or a field that none
 * of the files that it is for can supply. @notifier, which may be NULL, is warned of a comparison
 * that no event can satisfy.
 */
must_check struct error *filter_check(const char *text, struct catalog *const *catalogs,
				      size_t count, const struct notifier *notifier);

/* Adds one -F, whatever it matches. With @negated (after -v), its matches are hidden instead. */
must_check struct error *filter_add(struct filter *filter, const char *text, bool negated);

/* Appends a line for each event of each -F, with the condition as it is for that event. */
void filter_describe(const struct filter *filter, struct buf *out);

/* @comm is the name of the event's task, for COMM. */
bool filter_shows(struct filter *filter, const struct event_format *format,
		  const struct record *record, const char *comm);
/* Whether memory ran out in filter_shows(), whose answer is then worthless. @filter may be NULL. */
bool filter_has_failed(const struct filter *filter);
