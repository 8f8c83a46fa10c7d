/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdatomic.h>

#include "session/session.h"
#include "session/soft/events.h"
#include "session/waiter.h"
#include "session/worker.h"

struct session {
	const struct session_config *config;
	uint64_t id;
	ARRAY(struct source *) sources;
	struct sink *sink;
	struct metadata metadata;
	struct string_table string_table;
	struct task_names task_names;
	struct buf summary;
	struct start_gate gate;
	struct source_context source_context;
	struct sink_context sink_context;
	struct readers *readers;
	struct live_save *live_save;
	int alarm_fd; /* another thread wants attention */

	struct worker collector;
	struct metadata late;
	atomic_bool late_is_ready;

	struct waiter waiter; /* knows the sources that are running */
	uint64_t started_at;
	uint64_t halted_ts; /* by the events' clock; 0 until then */
	uint64_t end_ts;    /* the same, from just before the sources stopped; 0 if unknown */
	bool stopped;
	uint64_t next_checkpoint;
	bool warned_of_checkpoint;
};

/* description.c */
bool description_is_early(const struct session *session);
/* Copies the strings and the task names that the sources have gathered into the metadata. */
must_check struct error *description_add_names(struct session *session, enum names_moment moment,
					       bool *changed);
must_check struct error *description_begin(struct session *session);
void description_gather_slow(struct session *session);
void description_gather_meanwhile(struct worker *worker);
/* Whether the metadata has changed. */
bool description_adopt_slow(struct session *session);
void description_warn_once(struct session *session, struct error *err);
/* Whether the metadata has changed. */
bool description_renew(struct session *session, enum names_moment moment);
void description_name_addresses(struct session *session);
