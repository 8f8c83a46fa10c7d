/* A trace that is still being recorded: it has a recorder's metadata, and no file behind it. */
#pragma once

#include "timeline/trace.h"

/*
 * Copies what it needs of @metadata. It has no CPUs and no task names yet; end it with
 * trace_close(). @notifier is borrowed.
 */
must_check struct error *live_trace_create(struct metadata *metadata,
					   const struct notifier *notifier, struct trace **out);
/* @buffer is a place in the metadata's list. A buffer's CPUs come in order. */
must_check struct error *live_trace_add_cpu(struct trace *trace, uint32_t buffer, uint32_t cpu);

/* The formats, symbols and strings that @metadata has now. */
must_check struct error *live_catalog_create(struct metadata *metadata, struct catalog **out);
