/* report's -F language, which is libtraceevent's. For one thread at a time. */
#pragma once

#include "base/buf.h"
#include "event/catalog.h"

struct filter;

must_check struct error *filter_create(struct catalog *catalog, struct filter **out);
void filter_free(struct filter *filter);
DEFINE_SCOPED(filter, filter_free);

/*
 * Adds one -F. With @negated (after -v), what it matches is hidden instead. Bad syntax fails with
 * ERR_USAGE. A name that matches no event, or a field that no selected event has, may still suit
 * another file: the filter is added, and *@unmatched is set to an error that names it.
 */
must_check struct error *filter_add(struct filter *filter, const char *text, bool negated,
				    struct error **unmatched);

/* @comm is the name of the event's task, for COMM. */
bool filter_shows(struct filter *filter, const struct event_format *format,
		  const struct record *record, const char *comm);
