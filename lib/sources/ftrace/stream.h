/* SPDX-License-Identifier: MIT */
/* One CPU of a kernel buffer, as the session reads it. */
#pragma once

#include <stdatomic.h>

#include "session/source.h"
#include "sources/ftrace/account.h"
#include "sources/ftrace/child-filter.h"
#include "sources/perf/user-stacks.h"

struct ftrace_stream {
	struct stream stream;
	struct cpu_buffer pages;
	struct account account;
	const struct instance *instance;
	struct task_watch *watch;
	const struct child_filter *filter; /* or NULL */
	struct user_stacks *user_stacks;   /* or NULL */
	pid_t stack_owner;		   /* for the filter */
	_Atomic uint64_t filtered_out;
	atomic_bool awaits_review; /* of pages that were spliced */
	uint64_t reviewed_events;
};

static inline struct ftrace_stream *ftrace_stream_of(struct stream *stream)
{
	return container_of(stream, struct ftrace_stream, stream);
}

struct ftrace_stream_config {
	const struct instance *instance;
	uint32_t buffer; /* its place in the metadata */
	uint32_t page_size;
	struct task_watch *tasks;
	struct buffer_watch *watch;
	const struct child_filter *filter; /* or NULL */
	struct user_stacks *user_stacks;   /* or NULL */
	bool is_read_at_saves;		   /* by a flight recorder */
};

/* Adds a stream for each CPU to @source. */
must_check struct error *ftrace_streams_open(struct source *source,
					     const struct ftrace_stream_config *config);
/* Just after tracing is switched off. */
must_check struct error *ftrace_streams_note_stop(struct source *source);
/* After the last reads: fails if a buffer would not give up its events. */
must_check struct error *ftrace_streams_check_drained(struct source *source);
void ftrace_streams_close(struct source *source);
