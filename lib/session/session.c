// SPDX-License-Identifier: MIT
#include <errno.h>
#include <sys/eventfd.h>
#include <sys/random.h>

#include "base/clock.h"
#include "format/recording-info.h"
#include "session/housekeeping.h"
#include "session/session-internal.h"

#define IDLE_TICK_PERIOD (4 * NSEC_PER_SEC)
/* Each machine that is recorded through an agent is one. */
#define MAX_SOURCES 80
#define CHECKPOINT_PERIOD (400 * NSEC_PER_MSEC)

struct error *session_create(const struct session_config *config, struct session **out)
{
	auto_close int alarm_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (alarm_fd < 0)
		return error_os(errno, "eventfd");

	struct session *session = malloc(sizeof(*session));

	if (!session)
		return error_nomem();
	*session = (struct session){
		.config = config,
		/* A source that knows the kernel's corrects this. */
		.metadata.abi.long_size = sizeof(long),
		.string_table = EMPTY_STRING_TABLE,
		.task_names = EMPTY_TASK_NAMES,
		.source_context = { &session->metadata, config->notifier, config->workload,
				    .shared = &config->shared,
				    .string_table = &session->string_table,
				    .task_names = &session->task_names,
				    .summary = &session->summary, .gate = &session->gate },
		.sink_context = { .metadata = &session->metadata, .notifier = config->notifier },
		.alarm_fd = take_fd(&alarm_fd),
	};
	/* Early in a boot there may be no randomness, and this need only differ from a peer's. */
	if (getrandom(&session->id, sizeof(session->id), GRND_NONBLOCK) != sizeof(session->id))
		session->id = clock_read_ns(CLOCK_REALTIME);
	*out = session;
	return NULL;
}

uint64_t session_id(const struct session *session)
{
	return session->id;
}

const struct metadata *session_metadata(const struct session *session)
{
	return &session->metadata;
}

struct error *session_add_source(struct session *session, struct source *source)
{
	struct source **slot =
		session->sources.count < MAX_SOURCES ? array_push(&session->sources) : NULL;

	if (!slot)
		return error_first(error_nomem(), source->ops->destroy(source));
	*slot = source;
	return NULL;
}

void session_set_sink(struct session *session, struct sink *sink)
{
	session->sink = sink;
	session->source_context.is_watched = sink->is_watched || sink->reads_on_demand;
}

static int compare_streams(const void *left, const void *right)
{
	const struct stream *a = *(struct stream *const *)left, *b = *(struct stream *const *)right;

	if (a->buffer != b->buffer)
		return a->buffer < b->buffer ? -1 : 1;
	return (a->cpu > b->cpu) - (a->cpu < b->cpu);
}

static struct error *gather_streams(struct session *session)
{
	struct sink_context *context = &session->sink_context;
	size_t count = 0;

	array_for_each(source, &session->sources)
		count += (*source)->streams.count;
	/* A latency tracer has a buffer, but no stream. */
	if (!session->metadata.buffers.count && !session->config->may_be_empty)
		return error_new(ERR_USAGE, "there is nothing to record");
	context->streams = calloc(count + 1, sizeof(struct stream *));
	if (!context->streams)
		return error_nomem();
	array_for_each(source, &session->sources) {
		array_for_each(stream, &(*source)->streams) {
			context->streams[context->stream_count++] = *stream;
			session->metadata.cpu_count =
				MAX(session->metadata.cpu_count, (*stream)->cpu + 1);
		}
	}
	qsort(context->streams, count, sizeof(struct stream *), compare_streams);
	if (!session->sink->reads_on_demand)
		context->thread_count = readers_wanted(&session->config->readers, count);
	return NULL;
}

static struct error *create_threads(struct session *session)
{
	TRY(readers_create(&session->config->readers, session->sink, &session->sink_context,
			   session->alarm_fd, &session->readers));
	if (!description_is_early(session))
		TRY(worker_create(&session->collector, "flyrec-symbols",
				  description_gather_meanwhile));
	if (session->config->listener.on_saved && session->sink->ops->mark)
		TRY(live_save_create(session->sink, &session->sink_context,
				     session->config->listener, session->alarm_fd,
				     &session->live_save));
	return NULL;
}

/* A @tid of 0 stands for a thread that does not exist. */
static struct error *add_thread(struct pid_list *tids, pid_t tid)
{
	return tid ? pid_list_add(tids, tid) : NULL;
}

static struct error *exclude_threads(struct session *session)
{
	auto_pid_list struct pid_list tids = { 0 };

	TRY(add_thread(&tids, gettid()));
	TRY(add_thread(&tids, session->config->own_tid));
	TRY(add_thread(&tids, session->collector.tid));
	TRY(add_thread(&tids, session->live_save ? live_save_tid(session->live_save) : 0));
	TRY(add_thread(&tids, session->sink->tid));
	TRY(add_thread(&tids, session->sink->second_tid));
	array_for_each(source, &session->sources) {
		TRY(add_thread(&tids, (*source)->tid));
		for (size_t i = 0; i < ARRAY_SIZE((*source)->other_tids); i++)
			TRY(add_thread(&tids, (*source)->other_tids[i]));
	}
	for (size_t thread = 0; thread < session->sink_context.thread_count; thread++)
		TRY(add_thread(&tids, readers_tid(session->readers, thread)));
	array_for_each(source, &session->sources)
		if ((*source)->ops->exclude_threads)
			TRY((*source)->ops->exclude_threads(*source, tids.list.items,
							    tids.list.count));
	return NULL;
}

static struct error *open_pid_map(struct session *session)
{
	const struct shared_request *shared = &session->config->shared;
	struct source_context *context = &session->source_context;
	enum kernel_ids use = KERNEL_IDS_UNUSED;

	array_for_each(source, &session->sources)
		use = MAX(use, (*source)->kernel_ids);
	if (use == KERNEL_IDS_UNUSED)
		return NULL;

	struct error *err = pid_map_open(context->notifier, &context->pid_map);

	if (err &&
	    (use == KERNEL_IDS_NEEDED || shared->only_workload || shared->processes.list.count))
		return err;
	warn_if_failed(context->notifier,
		       error_advise(err, "in this pid namespace, a task may appear under two ids"));
	/* The other sources hear of a task late, when it may have ended. */
	return session->sources.count > 1 ? pid_map_watch_exits(context->pid_map) : NULL;
}

struct error *session_setup(struct session *session)
{
	if (!session->config->is_embedded)
		raise_descriptor_limit();
	TRY(open_pid_map(session));
	session->sink_context.recorder_id =
		pid_map_event_id(session->source_context.pid_map, getpid());
	array_for_each(source, &session->sources)
		TRY((*source)->ops->setup(*source, &session->source_context));
	TRY(description_begin(session));
	TRY(gather_streams(session));
	if (description_is_early(session)) {
		description_gather_slow(session);
		description_adopt_slow(session);
	}
	TRY(create_threads(session));
	TRY(exclude_threads(session));
	return session->sink->ops->open(session->sink, &session->sink_context);
}

struct error *session_start(struct session *session)
{
	session->started_at = session->waiter.last_look = clock_now_ns();
	session->waiter.sources = session->sources.items;
	array_for_each(source, &session->sources) {
		TRY((*source)->ops->start(*source));
		session->waiter.source_count++;
	}
	readers_start(session->readers);
	session->next_checkpoint =
		MIN(session->next_checkpoint, session->started_at + CHECKPOINT_PERIOD);
	return NULL;
}

uint64_t session_elapsed(const struct session *session)
{
	return session->started_at ? clock_now_ns() - session->started_at : 0;
}

struct error *session_resume(struct session *session)
{
	for (size_t i = 0; i < session->waiter.source_count; i++)
		TRY(session->sources.items[i]->ops->start(session->sources.items[i]));
	return NULL;
}

struct error *session_read_clock(struct session *session, uint64_t *ns)
{
	struct source *first = session->sources.items[0];

	if (session->halted_ts) {
		*ns = session->halted_ts;
		return NULL;
	}
	if (session->config->shared.clock.name) {
		*ns = shared_clock_now(&session->config->shared.clock);
		return NULL;
	}
	if (!first->ops->read_clock)
		return error_new(ERR_UNSUPPORTED, "this source cannot tell the time");
	return first->ops->read_clock(first, ns);
}

/* For the end of a file, so read it while the sources run. 0 if the clock cannot be read. */
static uint64_t read_end(struct session *session)
{
	uint64_t now = 0;

	error_free(session_read_clock(session, &now));
	return now;
}

struct error *session_relate_clock(struct session *session, clockid_t other,
				   struct clock_relation *out)
{
	struct source *first = session->sources.items[0];

	if (!first->ops->relate_clock)
		return error_new(ERR_UNSUPPORTED, "this source cannot tell the time");
	return first->ops->relate_clock(first, other, out);
}

struct error *session_publish(struct session *session)
{
	TRY(sink_call(session->sink, publish));
	if (session->collector.tid)
		worker_start(&session->collector);
	return NULL;
}

struct error *session_catch_up(struct session *session, uint64_t ts)
{
	for (size_t i = 0; i < session->waiter.source_count; i++) {
		struct source *source = session->sources.items[i];

		if (source->ops->catch_up)
			TRY(source->ops->catch_up(source, ts));
	}
	return NULL;
}

struct error *session_save(struct session *session, const char *path, uint64_t request_id)
{
	if (!session->sink->ops->mark)
		return error_new(ERR_UNSUPPORTED,
				 "its events are on another machine, where their file can be read "
				 "at any time");
	if (!session->live_save || !session->waiter.source_count)
		return error_new(ERR_UNSUPPORTED, "this recording cannot be saved now");

	const struct shared_clock *clock = &session->config->shared.clock;
	uint64_t end = read_end(session);

	TRY(session_catch_up(session, clock->name ? shared_clock_now(clock) : 0));
	readers_catch_up(session->readers);
	if (session_has_failed(session))
		return error_new(ERR_OS, "the recording has failed, and is ending");
	worker_join(&session->collector);
	description_renew(session, NAMES_FOR_COPY);
	TRY(sink_call(session->sink, checkpoint));
	return live_save_ask(session->live_save, path, end, request_id);
}

static struct error *idle_tick(struct session *session)
{
	session->next_checkpoint = clock_now_ns() + IDLE_TICK_PERIOD;
	array_for_each(source, &session->sources)
		if ((*source)->ops->idle_tick)
			description_warn_once(session, (*source)->ops->idle_tick(*source));
	description_warn_once(session,
			      description_add_names(session, NAMES_AT_CHECKPOINT, &(bool){ true }));
	return session->sink->reads_on_demand ? sink_call(session->sink, checkpoint) : NULL;
}

/* Notes in the file that @err, unless it is NULL, ends the recording early. Returns @err. */
static struct error *mark_cut(struct session *session, struct error *err)
{
	if (err)
		warn_if_failed(session->config->notifier,
			       error_wrap(metadata_mark_cut(&session->metadata, error_message(err)),
					  "the file is not marked as cut"));
	return err;
}

static struct error *checkpoint(struct session *session)
{
	bool is_watched = session->sink->is_watched;

	if (session->sink->reads_on_demand || !session->waiter.source_count)
		return idle_tick(session);
	session->next_checkpoint =
		clock_now_ns() + (is_watched ? WATCHED_PERIOD : CHECKPOINT_PERIOD);
	return description_renew(session, NAMES_AT_CHECKPOINT) || is_watched
		       ? mark_cut(session, sink_call(session->sink, checkpoint))
		       : NULL;
}

struct error *session_wait(struct session *session, struct pollfd *polls, size_t count,
			   uint64_t deadline)
{
	bool is_wanted = false;

	TRY(mark_cut(session, waiter_wait(&session->waiter, polls, count, session->alarm_fd,
					  MIN(deadline, session->next_checkpoint))));
	for (size_t i = 0; i < count; i++)
		is_wanted |= polls[i].revents;
	live_save_dispatch(session->live_save, false);
	/* The caller may be about to start the session, which nothing must delay. */
	if (session_has_failed(session) || (is_wanted && !session->waiter.source_count))
		return NULL;
	return session->late_is_ready || clock_now_ns() >= session->next_checkpoint
		       ? checkpoint(session)
		       : NULL;
}

struct error *session_take_triggers(struct session *session, bool is_last,
				    const struct triggers **triggers)
{
	*triggers = &session->waiter.triggers;
	TRY(mark_cut(session, waiter_take_triggers(&session->waiter, is_last)));
	/* The mark of a trigger is an event of the task that fired it. */
	array_for_each(trigger, &(*triggers)->list)
		if (trigger->pid > 0)
			TRY(task_names_need(
				&session->task_names,
				&(struct pid_mention){ trigger->pid, trigger->ts, trigger->ts },
				1));
	return NULL;
}

void session_ignore_triggers(struct session *session)
{
	session->waiter.ignores_trigger_fds = true;
}

bool session_has_failed(const struct session *session)
{
	return readers_failed(session->readers);
}

bool session_has_ended(const struct session *session)
{
	const struct pid_list *processes = &session->config->shared.processes;
	struct source *first = session->sources.items[0];

	if (first->ops->has_ended)
		return first->ops->has_ended(first);
	array_for_each(pid, &processes->list)
		if (!process_has_ended(*pid))
			return false;
	return processes->list.count;
}

struct error *session_halt(struct session *session)
{
	bool was_running = session->waiter.source_count;
	struct error *err = NULL;
	uint64_t now = 0;

	if (was_running)
		session->end_ts = read_end(session);
	while (session->waiter.source_count) {
		struct source *source = session->sources.items[--session->waiter.source_count];

		err = error_first(err, source->ops->stop(source));
	}
	if (was_running && session->sink->ops->hurry)
		session->sink->ops->hurry(session->sink);
	/* Ending the command may take seconds, which must not count as part of a last window. */
	if (was_running && session->sink->reads_on_demand) {
		error_free(session_read_clock(session, &now));
		session->halted_ts = now;
	}
	/* A source that failed on its own thread tells of it only now. */
	return mark_cut(session, err);
}

struct error *session_stop(struct session *session)
{
	struct error *stop_err = session_halt(session);
	struct error *err =
		error_first(mark_cut(session, readers_stop(session->readers)), stop_err);

	session->stopped = true;
	live_save_dispatch(session->live_save, true);
	worker_join(&session->collector);
	description_adopt_slow(session);
	description_name_addresses(session);
	array_for_each(source, &session->sources)
		if ((*source)->ops->finish)
			err = error_first(err, (*source)->ops->finish(*source));
	err = error_first(err, description_add_names(session, NAMES_FOR_FINISH, &(bool){ true }));
	/* After a failure, events may be missing from before that time. */
	if (!err)
		err = recording_end_store(&session->metadata, session->end_ts);

	struct error *sink_err = sink_call(session->sink, finish);

	/* Both matter: one says why the recording ended, the other what became of it. */
	if (!sink_err)
		return error_advise(err, "what was recorded until then is saved");
	if (err && strcmp(error_message(err), error_message(sink_err)))
		err = error_advise(err, "%s", error_message(sink_err));
	return error_first(err, sink_err);
}

struct error *session_count(struct session *session, struct recording_stats *stats)
{
	stats->streams.count = 0;
	stats->counts = (struct stream_counts){ 0 };
	stats->has_latency = session->metadata.latency.len;
	stats->worst_latency_us = session->metadata.worst_latency_us;
	stats->sink = session->sink->ops->totals(session->sink);
	for (size_t i = 0; i < session->sink_context.stream_count; i++) {
		struct stream *stream = session->sink_context.streams[i];
		struct stream_stats *one = array_push(&stats->streams);

		if (!one)
			return error_nomem();
		*one = (struct stream_stats){
			.buffer = session->metadata.buffers.items[stream->buffer].name,
			.cpu = stream->cpu,
			.capacity = stream->capacity,
			.is_sized_as_top = stream->is_sized_as_top,
			.advice = stream->advice,
			.bytes = session->stopped ? readers_bytes(session->readers, i) : 0,
		};
		TRY(stream->ops->count(stream, &one->counts));
		stats->counts.events += one->counts.events;
		stats->counts.lost += one->counts.lost;
		stats->counts.unread += one->counts.unread;
		stats->counts.missing += one->counts.missing;
		stats->counts.gap_causes |= one->counts.gap_causes;
	}
	stats->counts.events -= MIN(stats->counts.events, stats->sink.dropped_events);
	array_for_each(source, &session->sources)
		stats->counts.lost += (*source)->missed;
	return NULL;
}

struct buf *session_summary(struct session *session)
{
	return &session->summary;
}

struct error *session_restore(struct session *session)
{
	struct error *err = session_halt(session);

	live_save_destroy(take_ptr(&session->live_save));
	readers_destroy(take_ptr(&session->readers));
	worker_join(&session->collector);
	if (session->sink)
		session->sink->ops->destroy(session->sink);
	session->sink = NULL;
	while (session->sources.count) {
		struct source *source = session->sources.items[--session->sources.count];

		err = error_first(err, source->ops->destroy(source));
	}
	return error_first(err, pid_map_close(take_ptr(&session->source_context.pid_map)));
}

struct error *session_close(struct session *session)
{
	if (!session)
		return NULL;

	struct error *err = session_restore(session);

	metadata_release(&session->metadata);
	string_table_release(&session->string_table);
	task_names_release(&session->task_names);
	buf_release(&session->summary);
	metadata_release(&session->late);
	close(session->alarm_fd);
	free(session->sink_context.streams);
	waiter_release(&session->waiter);
	free(session->sources.items);
	free(session);
	return err;
}
