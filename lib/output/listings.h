/* What report prints about a file instead of its events. Each appends to @out. */
#pragma once

#include "timeline/timeline.h"

void list_byte_order(const struct trace *trace, struct buf *out);
must_check struct error *list_symbols(struct trace *trace, struct buf *out);
must_check struct error *list_kernel_strings(struct trace *trace, struct buf *out);
must_check struct error *list_event_names(const struct trace *trace, struct buf *out);
/* Those that @pattern matches; with NULL, all but the tracers' own. */
must_check struct error *list_formats(const struct trace *trace, const char *pattern,
				      struct buf *out);
/* Those whose print format does not compile, each with the reason. Adds to *@count. */
must_check struct error *list_unprintable_events(struct trace *trace, size_t *count,
						 struct buf *out);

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
