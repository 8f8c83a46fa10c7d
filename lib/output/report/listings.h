/* SPDX-License-Identifier: MIT */
/* What report prints about a file instead of its events. Each appends to @out. */
#pragma once

#include "timeline/timeline.h"

void list_byte_order(const struct trace *trace, struct buf *out);
void list_page_size(const struct trace *trace, struct buf *out);
must_check struct error *list_symbols(struct trace *trace, struct buf *out);
must_check struct error *list_kernel_strings(struct trace *trace, struct buf *out);
must_check struct error *list_event_names(const struct trace *trace, struct buf *out);
/* Those that @pattern matches; with NULL, all but the tracers' own. */
must_check struct error *list_formats(const struct trace *trace, const char *pattern,
				      struct buf *out);

struct unprintable_counts {
	size_t listed;
	size_t unlisted;
};

/*
 * Those whose text may differ from the kernel's, each with the reason. Without @lists_names, those
 * that lack only an enumerator's value are just counted. Adds to @counts.
 */
must_check struct error *list_unprintable_events(struct catalog *catalog, bool lists_names,
						 struct unprintable_counts *counts,
						 struct buf *out);
/* Whether its recorder would have resolved the enumerators in its formats. */
bool trace_is_flyrecs(const struct trace *trace);
returns_error struct error *unprintable_events_error(size_t count);

must_check struct error *list_statistics(struct trace *trace, struct buf *out);
void list_uname(const struct trace *trace, struct buf *out);
void list_recorder_version(const struct trace *trace, struct buf *out);

struct cpu_listing {
	bool first_event;
	bool last_event;
	bool nanoseconds;
};

/* The CPUs of @trace's top buffer that have events. */
must_check struct error *list_cpus(const struct trace *trace, const struct timeline *timeline,
				   struct cpu_listing listing, struct buf *out);
