/* SPDX-License-Identifier: MIT */
/*
 * Live saves: copies of what a sink has stored so far, made while recording goes on. A thread
 * writes them, one at a time; all calls here come from the session's thread.
 */
#pragma once

#include "format/output-file.h"
#include "format/writer-layout.h"
#include "session/sink.h"

/* What a sink had stored at one moment. */
struct sink_mark {
	bool is_in_output; /* the sink's own file holds it, and only has to be synced */
	struct file_format format;
	struct file_owner owner;
	uint64_t least_size; /* of a copy */
	uint64_t *ends;	     /* for each stream, in the sink's own terms */
};

struct live_save_outcome {
	uint64_t request_id;
	const char *path; /* NULL for the sink's own file */
	uint64_t size;
	struct error *failure; /* the listener's to free */
};

struct live_save_listener {
	void (*on_saved)(void *context, struct live_save_outcome *outcome);
	void *context;
};

struct live_save;

/* The eventfd @alarm_fd is signalled when live_save_dispatch() has work. Pointers are borrowed. */
must_check struct error *live_save_create(struct sink *sink, const struct sink_context *context,
					  struct live_save_listener listener, int alarm_fd,
					  struct live_save **out);
pid_t live_save_tid(const struct live_save *live_save);
/* After the sink has caught up. Unless this fails, the listener hears of it. */
must_check struct error *live_save_ask(struct live_save *live_save, const char *path,
				       uint64_t end_ts, uint64_t request_id);
/* Tells the listener of the saves that have ended; with @waits, of all. @live_save may be NULL. */
void live_save_dispatch(struct live_save *live_save, bool waits);
/* Before the sink is destroyed. It waits for the saves too. */
void live_save_destroy(struct live_save *live_save);
