// SPDX-License-Identifier: MIT
/* A session's metadata: what is known at setup, what is slow to gather, and what changes. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "format/recording-info.h"
#include "format/task-survey.h"
#include "kernel/collect.h"
#include "session/housekeeping.h"
#include "session/session-internal.h"

bool description_is_early(const struct session *session)
{
	return session->source_context.is_watched || session->config->is_armed ||
	       session->sink->describes_once;
}

static struct error *describe_without_ftrace(struct session *session)
{
	const struct shared_request *shared = &session->config->shared;
	char offset[32];

	if (!shared->clock.name || session->metadata.header_page.len)
		return NULL;
	TRY(soft_collect_headers(&session->metadata, shared->clock.name));
	if (!shared->stores_date)
		return NULL;
	snprintf(offset, sizeof(offset), "%" PRId64,
		 (int64_t)(clock_read_ns(CLOCK_REALTIME) - shared_clock_now(&shared->clock)) /
			 (int64_t)NSEC_PER_USEC);
	return metadata_add_text_option(&session->metadata, ID_DATE, offset);
}

struct error *description_add_names(struct session *session, enum names_moment moment,
				    bool *changed)
{
	/*
	 * A sink that reads on demand stores the metadata only in saves, after it has read their
	 * events.
	 */
	if (session->sink->reads_on_demand)
		moment = NAMES_FOR_FINISH;
	return error_first(
		string_table_publish(&session->string_table, &session->metadata, changed),
		task_names_publish(&session->task_names, moment, &session->metadata, changed));
}

static struct error *describe_recording(struct session *session)
{
	struct metadata *metadata = &session->metadata;
	char text[24];

	TRY(collect_recorder(metadata));
	TRY(metadata_add_option(metadata, ID_TRACEID, &session->id, sizeof(session->id)));
	TRY(recording_info_store(
		metadata, session->sink_context.recorder_id,
		pid_map_event_id(session->source_context.pid_map, session->config->workload),
		session->config->command));
	if (!session->config->ts_offset)
		return NULL;
	snprintf(text, sizeof(text), "%" PRId64, session->config->ts_offset);
	return metadata_add_text_option(metadata, ID_OFFSET, text);
}

struct error *description_begin(struct session *session)
{
	TRY(describe_without_ftrace(session));
	/* A flight recorder's marks are events of the recorder. */
	if (session->sink->reads_on_demand)
		TRY(task_names_need(&session->task_names,
				    &(struct pid_mention){ session->sink_context.recorder_id,
							   TASK_NOW, TASK_NOW },
				    1));
	TRY(description_add_names(session, NAMES_FOR_COPY, &(bool){ false }));
	return describe_recording(session);
}

void description_gather_slow(struct session *session)
{
	array_for_each(source, &session->sources)
		if ((*source)->ops->collect_slowly)
			warn_if_failed(session->config->notifier,
				       (*source)->ops->collect_slowly(*source, &session->late));
	session->late_is_ready = true;
}

void description_gather_meanwhile(struct worker *worker)
{
	struct session *session = container_of(worker, struct session, collector);

	housekeeping_give_way();
	description_gather_slow(session);
	eventfd_write(session->alarm_fd, 1);
}

/* Optional metadata never costs data, so a text that there is no memory for is left out. */
static void adopt_text(const struct session *session, struct buf *text, struct buf *late)
{
	buf_append(late, text->data, text->len);
	if (late->failed) {
		warn_if_failed(session->config->notifier,
			       error_wrap(error_nomem(), "the kernel's symbols are left out"));
	} else {
		buf_release(text);
		*text = *late;
		*late = (struct buf){ 0 };
	}
	buf_release(late);
}

bool description_adopt_slow(struct session *session)
{
	if (!atomic_exchange(&session->late_is_ready, false))
		return false;
	adopt_text(session, &session->metadata.kallsyms, &session->late.kallsyms);
	adopt_text(session, &session->metadata.printk_formats, &session->late.printk_formats);
	return true;
}

/* Missing names are no reason to end a recording, nor to fill the screen. */
void description_warn_once(struct session *session, struct error *err)
{
	if (session->warned_of_checkpoint) {
		error_free(err);
		return;
	}
	session->warned_of_checkpoint = err;
	warn_if_failed(session->config->notifier, error_advise(err, "recording goes on"));
}

void description_name_addresses(struct session *session)
{
	array_for_each(source, &session->sources)
		if ((*source)->ops->name_addresses)
			description_warn_once(session, (*source)->ops->name_addresses(*source));
}

bool description_renew(struct session *session, enum names_moment moment)
{
	bool any_changed = description_adopt_slow(session);

	array_for_each(source, &session->sources) {
		bool changed = false;

		if ((*source)->ops->checkpoint && !session->stopped)
			description_warn_once(session,
					      (*source)->ops->checkpoint(*source, &changed));
		any_changed |= changed;
	}
	if (moment == NAMES_FOR_COPY)
		description_name_addresses(session);
	description_warn_once(session, description_add_names(session, moment, &any_changed));
	return any_changed;
}

void session_describe(struct session *session)
{
	description_renew(session, NAMES_FOR_COPY);
}

void session_note_command_cpus(struct session *session, const struct cpu_set *cpus)
{
	warn_if_failed(session->config->notifier,
		       task_survey_store_command_cpus(&session->metadata, cpus));
}

void session_note_command_time(struct session *session, enum command_time which)
{
	uint64_t now = 0;

	error_free(session_read_clock(session, &now));
	warn_if_failed(session->config->notifier,
		       command_time_store(&session->metadata, which, now));
}
