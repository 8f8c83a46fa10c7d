/*
 * The buffer of a source other than ftrace: for each CPU, a ring of pages in memory that behaves as
 * the kernel's does. Any thread may add to it.
 */
#pragma once

#include "session/source.h"

struct own_buffer;

struct own_buffer_config {
	const char *name;
	uint32_t cpu_count; /* 1 for events that belong to no CPU */
	uint64_t size; /* for each, if none was asked for; memory is taken only as it is used */
};

/* Adds it to the metadata, and its streams to @source. Close *@out even if it fails. */
must_check struct error *own_buffer_open(const struct own_buffer_config *config,
					 struct source *source,
					 const struct source_context *context,
					 struct own_buffer **out);
/* Frees the source's list of streams too. */
void own_buffer_close(struct own_buffer *buffer, struct source *source);

/*
 * @event starts with own_event_begin(). A CPU's time never goes back: an earlier @ts is moved up.
 * An event for which there is no room is counted, and marked in the file.
 */
void own_buffer_add(struct own_buffer *buffer, uint32_t cpu, uint64_t ts, const void *event,
		    size_t size);
/* For events that were lost on their way here. */
void own_buffer_lose(struct own_buffer *buffer, uint32_t cpu, uint64_t count);
/* For a source's look_out(): gives CUE_FULL if it keeps its oldest events and has no more room. */
must_check struct error *own_buffer_look_out(struct own_buffer *buffer, struct cues *cues);
