// SPDX-License-Identifier: MIT
/*
 * The source of annotations. Applications make no system call to wake us, so one thread looks at
 * their rings on a timer.
 *
 * Each round reads the clock, then the rings, and passes on what is older than that reading. An
 * event that still comes too late for its CPU's order was being written at that moment. So the
 * later time that the buffer gives it also lies within the application's call.
 */
#include <errno.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "annotate/socket.h"
#include "base/clock.h"
#include "format/command-times.h"
#include "session/soft/polled-source.h"
#include "sources/annotations.h"
#include "sources/annotations/application.h"
#include "sources/annotations/python-attach.h"
#include "sources/annotations/socket.h"
#include "sources/annotations/unhooked.h"
#include "sources/annotations/unrecorded.h"
#include "sources/annotations/writer.h"

/* Of all processes together. The kernel allows a process 65,530 mappings. */
#define MOST_RINGS 16384
#define MOST_APPLICATIONS 8192
/* With nobody to look at, only the timebase needs a round. */
#define IDLE_PAUSE_SECONDS 4
#define USUAL_PAUSE (10 * NSEC_PER_MSEC)
#define BUSY_PAUSE NSEC_PER_MSEC
/* The units in a ring that make it worth the shorter pause. */
#define BUSY_UNITS 256
#define LIFE_CHECK_PERIOD (200 * NSEC_PER_MSEC)
/* A signal to a process group reaches one process after another, within this time. */
#define SIGNAL_SPREAD NSEC_PER_MSEC

struct annotation_source {
	struct polled_source polled;
	const struct annotation_config *config;
	struct source_context context;
	bool has_started;
	struct python_targets targets;

	pthread_mutex_t search_lock; /* of these two */
	struct process_search search;
	bool has_searched_at_start;

	pthread_mutex_t lock; /* of all that follows: a save takes a round of its own */
	struct annotate_socket listener;
	int timer_fd;
	ARRAY(struct application) applications;
	size_t rings_left;
	bool has_met_any, has_told_of_limit;
	bool has_unmarked_loss; /* of a process or thread that was left out, or found late */
	uint64_t next_life_check;
	uint64_t uninterrupted_at; /* 0 if no application ran then */
	struct unhooked_search unhooked;
	struct unrecorded unrecorded;
	struct ring_reading reading;
	ARRAY(struct ring_reader *) busy;
	ARRAY(struct heap_entry) heap_room; /* one for each busy reader */
	struct annotation_writer writer;
};

static struct annotation_source *annotations_of(struct source *source)
{
	return container_of(source, struct annotation_source, polled.source);
}

static uint64_t read_clock(const struct annotation_source *s)
{
	return shared_clock_now(&s->context.shared->clock);
}

/* One process's fault is no reason to end the recording. */
static struct error *admit(void *context, int fd, pid_t pid, bool is_late)
{
	struct annotation_source *s = context;
	const struct shared_request *shared = s->context.shared;
	struct invitation invitation = s->config->invitation;

	if (s->applications.count == MOST_APPLICATIONS) {
		if (!s->has_told_of_limit)
			notify(s->context.notifier, NOTICE_WARNING,
			       "more than %d processes annotate at once; the rest are left out",
			       MOST_APPLICATIONS);
		s->has_told_of_limit = s->has_unmarked_loss = true;
		return NULL;
	}

	struct application *app = array_push(&s->applications);

	if (!app)
		return error_nomem();
	if (shared->processes.list.count && !shared->follows_children)
		invitation.socket_id = 0;

	int64_t shift =
		invitation.clock == CLOCK_OF_TICKS ? 0 : shared_clock_shift_of(&shared->clock, pid);
	struct error *err = application_open(app, fd, pid, shift, &invitation, &s->rings_left);

	is_late &= !app->was_invited;
	/* What another flyrec records is not lost. */
	s->has_unmarked_loss |= err ? error_kind(err) != ERR_USAGE : app->header && is_late;
	if (err || !app->header) {
		application_close(app, &s->rings_left);
		s->applications.count--;
	} else if (is_late) {
		notify(s->context.notifier, NOTICE_WARNING,
		       "the first annotations of process %d are missing: it could not reach flyrec, "
		       "and was only found now; give a container access to %s",
		       pid, socket_directory_address(geteuid()).sun_path);
	}
	s->has_met_any |= !err;
	unhooked_acquit(&s->unhooked, pid);
	warn_if_failed(s->context.notifier, error_wrap(err, LEFT_OUT, pid));
	return NULL;
}

static bool has_work(const struct ring_reader *reader)
{
	return ring_reader_has_more(reader) || ring_reader_next(reader) ||
	       reader->lost_at_look != reader->lost_counted;
}

/* Sets *@is_busy if a ring is filling quickly. */
static struct error *look(struct annotation_source *s, bool *is_busy)
{
	bool checks_life = clock_now_ns() >= s->next_life_check;

	if (checks_life)
		s->next_life_check = clock_now_ns() + LIFE_CHECK_PERIOD;
	if (checks_life && s->config->python.is_wanted && s->context.workload)
		TRY(unhooked_look(&s->unhooked, s->context.workload));
	s->busy.count = s->heap_room.count = 0;
	array_for_each(app, &s->applications) {
		if (checks_life)
			application_check_for_end(app);

		struct error *err = application_look(app, &s->rings_left);

		s->has_unmarked_loss |= !!err;
		warn_if_failed(
			s->context.notifier,
			error_wrap(err, "some threads of process %d are left out", app->pid));
		array_for_each(reader, &app->readers) {
			if (!has_work(reader))
				continue;
			TRY(array_append(&s->heap_room, (struct heap_entry){ 0 }));
			TRY(array_append(&s->busy, reader));
			*is_busy |= reader->head - reader->tail >= BUSY_UNITS;
		}
	}
	timebase_advance(&s->reading.timebase);
	return NULL;
}

/*
 * @now is what every ring is complete up to. A call is known to be long once it is older than @due.
 */
static struct error *pass_on(struct annotation_source *s, uint64_t now, uint64_t due)
{
	for (;;) {
		uint64_t least_read = UINT64_MAX;

		array_for_each(reader, &s->busy) {
			TRY(ring_reader_fill(*reader, &s->reading));
			if (ring_reader_has_more(*reader))
				least_read = MIN(least_read, (*reader)->last_ts);
		}
		annotation_writer_merge(&s->writer, s->busy.items, s->heap_room.items,
					s->busy.count, least_read < now ? least_read : due);
		if (least_read >= now)
			return NULL;
	}
}

/* Without this, a call that a process died in would seem to last as long as the recording. */
static struct error *end_threads(struct annotation_source *s, uint64_t now)
{
	array_for_each(app, &s->applications) {
		int64_t async_count = 0;

		if (!app->has_ended)
			continue;
		array_for_each(reader, &app->readers)
			async_count += reader->async_count;
		array_for_each(reader, &app->readers)
			TRY(ring_reader_end(reader, &s->reading, now, async_count > 0));
	}
	return NULL;
}

static bool is_spent(const struct application *app)
{
	array_for_each(reader, &app->readers)
		if (ring_reader_has_more(reader) || ring_reader_next(reader))
			return false;
	return app->has_ended;
}

static void forget_the_spent(struct annotation_source *s)
{
	size_t kept = 0;

	array_for_each(app, &s->applications) {
		if (is_spent(app))
			application_close(app, &s->rings_left);
		else
			s->applications.items[kept++] = *app;
	}
	s->applications.count = kept;
}

static bool is_command_interrupted(const struct annotation_source *s)
{
	return s->context.workload && s->config->is_interrupted &&
	       s->config->is_interrupted(s->config->context);
}

/*
 * A program may unwind its calls, and even exit, before the recorder gets to act on Ctrl-C. A
 * signal has no timestamp, so the last round that found none tells where the program's own work
 * ends.
 */
static void look_for_interrupt(struct annotation_source *s, uint64_t now)
{
	if (!is_command_interrupted(s))
		s->uninterrupted_at = s->applications.count ? now - MIN(SIGNAL_SPREAD, now) : 0;
}

/* A save cannot wait to learn which of the calls under way are long, so it keeps them all. */
static struct error *take_round(struct annotation_source *s, bool is_last, bool is_for_save)
{
	uint64_t now = is_last ? UINT64_MAX : read_clock(s);
	uint64_t due = is_for_save ? now : now - MIN(s->reading.min_duration_ns, now);
	struct itimerspec timer = { 0 };
	bool is_busy = false;

	TRY(annotate_socket_admit(&s->listener, admit, s));
	if (is_last) {
		annotate_socket_close_public(&s->listener);
		array_for_each(app, &s->applications)
			application_switch_off(app);
		s->next_life_check = 0;
	} else {
		look_for_interrupt(s, now);
	}
	unrecorded_read_launches(&s->unrecorded);
	TRY(look(s, &is_busy));
	TRY(pass_on(s, now, due));
	if (s->has_unmarked_loss)
		soft_buffer_lose_uncounted(s->writer.buffer, MIN(due, read_clock(s)), GAP_LEFT_OUT);
	s->has_unmarked_loss = false;
	TRY(end_threads(s, is_last ? read_clock(s) : now));
	/* No round follows to write those ends, which tell an exit from a hang. */
	if (is_last) {
		TRY(look(s, &is_busy));
		TRY(pass_on(s, now, due));
	}
	forget_the_spent(s);
	if (s->applications.count)
		timer.it_value.tv_nsec = is_busy ? BUSY_PAUSE : USUAL_PAUSE;
	else if (s->config->python.is_wanted)
		timer.it_value.tv_nsec = LIFE_CHECK_PERIOD;
	else
		timer.it_value.tv_sec = IDLE_PAUSE_SECONDS;
	return timerfd_settime(s->timer_fd, 0, &timer, NULL) ? error_os(errno, "timerfd") : NULL;
}

/*
 * The search @at_start is for processes that began to annotate since the last one, while no public
 * socket was open. Only those that are found after it are late.
 */
static struct error *search_if_due(struct annotation_source *s, bool at_start)
{
	if (!s->config->searches)
		return NULL;
	pthread_mutex_lock(&s->search_lock);
	if (at_start)
		s->search.next_at = 0;

	struct error *err = search_for_applications(&s->search, &s->config->invitation, &s->context,
						    s->has_searched_at_start);

	s->has_searched_at_start |= at_start;
	pthread_mutex_unlock(&s->search_lock);
	return err;
}

static struct error *fetch(struct poller *poller, enum poll_cause cause)
{
	struct annotation_source *s = container_of(poller, struct annotation_source, polled.poller);

	pthread_mutex_lock(&s->lock);

	struct error *err = take_round(s, cause == POLL_LAST, false);

	pthread_mutex_unlock(&s->lock);
	if (!err && cause == POLL_FIRST)
		warn_if_failed(s->context.notifier, search_if_due(s, true));
	return err;
}

static struct error *search(struct source *source)
{
	return search_if_due(annotations_of(source), false);
}

static struct error *annotations_setup(struct source *source, const struct source_context *context)
{
	struct annotation_source *s = annotations_of(source);

	s->context = *context;
	s->reading = (struct ring_reading){ context->string_table,
					    context->notifier,
					    s->config->invitation.recording,
					    s->config->python.min_duration_ns,
					    context->pid_map,
					    context->task_names };
	if (s->config->python.is_wanted) {
		TRY(unrecorded_open(&s->unrecorded, &s->config->invitation, context->notifier));
		s->reading.unrecorded = &s->unrecorded.notifier;
		TRY(python_targets_find(&s->targets, s->config, context));
	}
	TRY(annotation_writer_open(&s->writer, &s->polled, context));
	TRY(annotate_socket_open(&s->listener, &s->config->invitation));
	s->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (s->timer_fd < 0 || epoll_ctl(s->listener.epoll_fd, EPOLL_CTL_ADD, s->timer_fd,
					 &(struct epoll_event){ EPOLLIN }))
		return error_os(errno, "timerfd");
	s->polled.poller.fd = s->listener.epoll_fd;
	TRY(polled_source_create_thread(&s->polled, "flyrec-apps", context, NULL));
	return search(source);
}

static struct error *annotations_start(struct source *source)
{
	struct annotation_source *s = annotations_of(source);

	if (s->has_started)
		return NULL;
	if (s->config->searches)
		TRY(annotate_socket_open_public(&s->listener, s->context.shared));
	timebase_begin(&s->reading.timebase, &s->context.shared->clock,
		       s->config->invitation.clock);
	s->has_started = true;
	poller_start(&s->polled.poller);
	return python_targets_attach(&s->targets);
}

static struct error *annotations_checkpoint(struct source *source, bool *changed)
{
	struct annotation_source *s = annotations_of(source);

	pthread_mutex_lock(&s->lock);

	struct error *err = unrecorded_store(&s->unrecorded, s->context.metadata, changed);

	pthread_mutex_unlock(&s->lock);
	return err ?: search(source);
}

static struct error *annotations_catch_up(struct source *source, uint64_t ts)
{
	struct annotation_source *s = annotations_of(source);

	(void)ts;
	pthread_mutex_lock(&s->lock);

	struct error *err = take_round(s, false, true);

	pthread_mutex_unlock(&s->lock);
	return err;
}

static struct error *annotations_stop(struct source *source)
{
	return error_wrap(poller_stop(&annotations_of(source)->polled.poller), "annotations");
}

static struct error *annotations_finish(struct source *source)
{
	struct annotation_source *s = annotations_of(source);

	if (!s->has_started)
		return NULL;
	if (is_command_interrupted(s))
		TRY(command_time_store(s->context.metadata, COMMAND_INTERRUPTED,
				       s->uninterrupted_at));
	python_targets_report(&s->targets, &s->unrecorded.notifier);
	if (s->targets.list.count && !s->reading.has_met_python)
		return error_new(ERR_UNSUPPORTED, "--python: no interpreter took the hook");
	if (s->config->python.is_wanted && !s->reading.has_met_python)
		return error_new(ERR_UNSUPPORTED,
				 "--python: no interpreter took the hook; the command must run "
				 "Python 3.9 or later, and pass its environment on to it");
	unhooked_warn(&s->unhooked, &s->unrecorded.notifier);
	TRY(unrecorded_store(&s->unrecorded, s->context.metadata, &(bool){ false }));
	if (s->config->python.included.len && !s->reading.has_met_call)
		notify(s->context.notifier, NOTICE_WARNING,
		       "--python-include matched no call; it takes names as `import` does, and the "
		       "script, or the module after -m, is __main__");
	if (!s->has_met_any && !s->config->is_optional)
		notify(s->context.notifier, NOTICE_WARNING,
		       "no process made an annotation; see libflyrec-annotate(3)");
	return NULL;
}

static struct error *annotations_destroy(struct source *source)
{
	struct annotation_source *s = annotations_of(source);

	struct error *err = python_targets_release(&s->targets);

	polled_source_close(&s->polled);
	annotate_socket_close(&s->listener);
	unrecorded_close(&s->unrecorded);
	fd_leave_scope(&s->timer_fd);
	array_for_each(app, &s->applications)
		application_close(app, &s->rings_left);
	free(s->applications.items);
	free((void *)s->busy.items);
	free(s->heap_room.items);
	free(s->unhooked.seen.items);
	map_release(&s->search.known);
	pthread_mutex_destroy(&s->lock);
	pthread_mutex_destroy(&s->search_lock);
	free(s);
	return err;
}

static const struct source_ops annotation_ops = {
	.setup = annotations_setup,
	.start = annotations_start,
	.checkpoint = annotations_checkpoint,
	.idle_tick = search,
	.catch_up = annotations_catch_up,
	.poll_triggers = polled_source_poll_triggers,
	.stop = annotations_stop,
	.finish = annotations_finish,
	.destroy = annotations_destroy,
};

struct error *annotation_source_create(const struct annotation_config *config, struct source **out)
{
	struct annotation_source *s = malloc(sizeof(*s));

	if (!s)
		return error_nomem();
	*s = (struct annotation_source){
		.polled.source.ops = &annotation_ops,
		.config = config,
		.polled.poller = { fetch },
		.search_lock = PTHREAD_MUTEX_INITIALIZER,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.timer_fd = -1,
		.rings_left = MOST_RINGS,
	};
	*out = &s->polled.source;
	return NULL;
}
