// SPDX-License-Identifier: MIT
/*
 * The run loop of a recording. It sleeps in the session's wait, on the descriptors of all its
 * controllers, and after each wait serves them, then the triggers and saves, and then looks for a
 * reason to stop. Once there is one, the order is fixed: tracing stops, the command is ended if it
 * is to be, the events are saved, the machine is restored, and the destination is waited for.
 *
 * A failure at any point still saves what was recorded, and recording_close() always restores the
 * machine.
 */
#include "recording/internal.h"

#include "base/clock.h"
#include "base/lines.h"
#include "recording/file-holder.h"

static bool may_end_command(const struct recording *r)
{
	const struct flight_config *flight = r->destination->flight;
	const struct recording_config *config = r->config;

	return config->duration_ns || config->is_for_peer || (flight && flight->is_one_shot) ||
	       (config->agents && config->agents->is_one_shot);
}

struct error *recording_create(struct recording_config *config, struct destination *destination,
			       struct recording_observer *observer, struct recording **out)
{
	struct recording *r = *out = malloc(sizeof(*r));

	if (!r)
		return error_nomem();
	*r = (struct recording){
		.config = config,
		.destination = destination,
		.observer = observer,
		.notifier = observer->notifier,
		.status.deadline = UINT64_MAX,
		.has_command = config->command.argv && *config->command.argv,
	};
	if (r->has_command)
		TRY(workload_hold(&r->command, &config->command));
	if (r->has_command && may_end_command(r))
		TRY(workload_adopt_orphans(&r->command));
	config->session.workload = r->command.pid;
	config->session.command = r->has_command ? config->command.argv[0] : NULL;
	config->session.notifier = r->notifier;
	return session_create(&config->session, &r->session);
}

struct error *recording_add_controller(struct recording *r, struct controller *controller)
{
	if (r->controller_count == MAX_CONTROLLERS)
		return error_new(ERR_LIMIT, "a recording has at most %d controllers",
				 MAX_CONTROLLERS);
	r->controllers[r->controller_count++] = controller;
	return NULL;
}

static struct error *open_sink(struct recording *r, struct sink **out)
{
	struct destination *destination = r->destination;

	TRY(destination->open(destination, r->session, r->notifier, out));
	if (!destination->flight)
		return NULL;
	TRY(flight_create(destination->flight, r->session, r->notifier, &r->saves.flight));
	*out = flight_sink(r->saves.flight);
	return NULL;
}

struct error *recording_setup(struct recording *r)
{
	struct sink *sink;

	TRY(name_file_holder(open_sink(r, &sink), r->destination->name));
	session_set_sink(r->session, sink);
	if (r->config->saves_while_running)
		saves_allow_live(r);
	return session_setup(r->session);
}

static struct error *take_step(struct recording *r, enum recording_step step)
{
	for (size_t i = 0; i < r->controller_count; i++) {
		struct controller *controller =
			r->controllers[step < STEP_CLOSED ? i : r->controller_count - 1 - i];

		TRY(controller->ops->step(controller, r, step));
	}
	return NULL;
}

/* For the steps that cannot fail. */
static void announce_step(struct recording *r, enum recording_step step)
{
	warn_if_failed(r->notifier, take_step(r, step));
}

static struct error *publish(struct recording *r)
{
	if (r->status.state != RECORDING_SETTING_UP)
		return NULL;
	TRY(session_publish(r->session));
	r->status.state = RECORDING_PUBLISHED;
	return NULL;
}

struct error *recording_start(struct recording *r)
{
	if (r->status.has_started)
		return NULL;
	TRY(session_start(r->session));
	r->status.has_started = true;
	if (r->config->duration_ns)
		r->status.deadline = clock_now_ns() + r->config->duration_ns;
	TRY(take_step(r, STEP_STARTED));
	if (r->has_command) {
		session_note_command_time(r->session, COMMAND_STARTED);
		TRY(workload_release(&r->command));
	}
	if (r->saves.flight)
		TRY(flight_note_start(r->saves.flight));
	/* The output is replaced last, so that a command that cannot be run costs no older file. */
	return publish(r);
}

void recording_request_stop(struct recording *r, enum stop_reason reason)
{
	r->status.stop_reasons |= reason;
}

static struct error *wait_and_dispatch(struct recording *r)
{
	struct flight *flight = r->saves.flight;
	struct pollfd polls[1 + MAX_CONTROLLERS * MAX_CONTROLLER_POLLS] = {
		{ flight ? flight_fd(flight) : -1, POLLIN }
	};
	size_t starts[MAX_CONTROLLERS + 1] = { 1 };

	for (size_t i = 0; i < r->controller_count; i++)
		starts[i + 1] = starts[i] +
				r->controllers[i]->ops->polls(r->controllers[i], polls + starts[i]);
	TRY(session_wait(r->session, polls, starts[r->controller_count],
			 MIN(r->status.deadline, flight ? flight_deadline(flight) : UINT64_MAX)));
	for (size_t i = 0; i < r->controller_count; i++)
		TRY(r->controllers[i]->ops->dispatch(r->controllers[i], r, polls + starts[i],
						     starts[i + 1] - starts[i]));
	return NULL;
}

static bool has_failed(struct recording *r)
{
	struct destination *destination = r->destination;

	return session_has_failed(r->session) ||
	       (destination->has_ended && destination->has_ended(destination));
}

static bool is_work_done(struct recording *r, bool has_command_ended)
{
	if (r->config->session.is_embedded ||
	    (r->saves.flight && flight_is_gathering(r->saves.flight)))
		return false;
	return r->has_command ? has_command_ended
			      : session_has_ended(r->session) || saves_are_spent(r);
}

static bool reap_command(struct recording *r)
{
	bool was_running = r->command.pid;
	bool has_ended = r->has_command && workload_has_ended(&r->command);

	if (has_ended && was_running && r->status.has_started)
		session_note_command_time(r->session, COMMAND_ENDED);
	return has_ended;
}

static struct error *serve_until_stopped(struct recording *r)
{
	TRY(take_step(r, STEP_READY));
	while (!r->status.stop_reasons) {
		TRY(wait_and_dispatch(r));

		bool has_command_ended = reap_command(r);

		/* A command's last act may be the very event that a trigger waits for. */
		TRY(saves_dispatch(r, has_command_ended || r->status.stop_reasons));
		if (clock_now_ns() >= r->status.deadline)
			recording_request_stop(r, STOP_DURATION);
		if (has_failed(r))
			recording_request_stop(r, STOP_FAILURE);
		if (!r->status.stop_reasons && is_work_done(r, has_command_ended))
			recording_request_stop(r, STOP_WORK_DONE);
	}
	return NULL;
}

/* The command is ended after tracing, to keep that out of the trace, but before the slow saving. */
static struct error *stop_tracing_and_command(struct recording *r)
{
	r->status.ends_command = r->config->is_for_peer ||
				 r->status.stop_reasons & (STOP_DURATION | STOP_BUFFER_FULL);
	announce_step(r, STEP_STOPPING);

	struct error *err = session_halt(r->session);

	session_note_command_cpus(r->session, &r->command.cpus);
	if (r->status.ends_command && r->command.pid) {
		/* Its address map, for one, can be read only while it lives. */
		session_describe(r->session);
		workload_end(&r->command);
	}
	return err;
}

/* The machine is restored first, since a tracer slows it down even when it is stopped. */
static struct error *deliver(struct recording *r)
{
	struct destination *destination = r->destination;

	if (!destination->deliver)
		return NULL;
	r->restore_failure = session_restore(r->session);
	announce_step(r, STEP_DELIVERING);
	TRY(destination->deliver(destination));
	if (destination->is_elsewhere)
		r->stats.sink = destination->delivered;
	return NULL;
}

static struct error *say_outcome(struct recording *r, uint64_t elapsed)
{
	if (!r->status.has_started && !r->config->is_for_peer)
		notify(r->notifier, NOTICE_WARNING, NEVER_STARTED);

	struct lines summary = lines_of(session_summary(r->session));

	for (const char *line; (line = lines_next(&summary));)
		recording_say(r, line, false);
	if (r->saves.flight)
		return saves_finish(r);
	if (!r->destination->has_seen_enough)
		final_status_say(r, elapsed);
	r->lost = counts_least_lost(&r->stats.counts);
	return NULL;
}

/* Takes @err, which is what ended the run loop, or NULL. */
static struct error *stop_and_save(struct recording *r, struct error *err)
{
	uint64_t elapsed = session_elapsed(r->session);
	bool is_cut_short = (err && r->status.has_started) || has_failed(r);

	err = error_first(err, stop_tracing_and_command(r));
	if (r->saves.flight)
		saves_plan_end(r);
	announce_step(r, STEP_SAVING);
	err = error_first(session_stop(r->session), err);
	if (!err)
		r->status.state = RECORDING_SAVED;
	if (is_cut_short)
		err = error_wrap(err, "tracing stopped after %.1f s",
				 (double)elapsed / NSEC_PER_SEC);
	if (r->saves.flight)
		saves_report(r);
	if (!err)
		err = session_count(r->session, &r->stats);
	TRY(error_first(err, deliver(r)));
	TRY(say_outcome(r, elapsed));
	if (r->config->is_strict && r->lost)
		return error_new(ERR_LIMIT, "--strict: events were lost");
	return NULL;
}

struct error *recording_run(struct recording *r)
{
	const struct session_config *config = &r->config->session;

	if (!config->is_armed)
		TRY(recording_start(r));
	/* A program that sets a recorder up and never starts it keeps its older file. */
	else if (!config->is_embedded)
		TRY(publish(r));

	struct error *err = serve_until_stopped(r);

	if (r->status.state != RECORDING_SETTING_UP)
		return stop_and_save(r, err);
	if (!err && has_failed(r))
		return error_new(ERR_OS, "reading the kernel's buffers failed before the start");
	return err;
}

void recording_say(const struct recording *r, const char *line, bool tells_of_loss)
{
	if (r->observer->say)
		r->observer->say(r->observer, line, tells_of_loss);
}

int recording_fail(struct recording *r, struct error *err)
{
	if (!err)
		return 0;

	int status = error_exit_status(err);

	r->observer->fail(r->observer, err);
	r->failure = error_first(r->failure, err);
	return r->command.failed_to_run ? r->command.status : status;
}

int recording_close(struct recording *r, struct error *failure)
{
	int status = recording_fail(r, failure);

	workload_cancel(&r->command);

	int close_status = recording_fail(r, error_first(take_ptr(&r->restore_failure),
							 session_close(take_ptr(&r->session))));

	announce_step(r, STEP_CLOSED);
	r->status.state = RECORDING_CLOSED;
	return status ?: close_status ?: r->config->agents ? r->config->agents->exit_status : 0;
}

void recording_abandon(struct recording *r, const char *message)
{
	if (r->status.state == RECORDING_CLOSED)
		return;
	r->failure = error_new(ERR_OS, "%s", message);
	r->session = NULL;
	error_free(take_step(r, STEP_ABANDONED));
}

void recording_free(struct recording *r)
{
	if (!r)
		return;
	workload_close(&r->command);
	saves_release(&r->saves);
	free(r->socket);
	free(r->stats.streams.items);
	buf_release(&r->stop_reply);
	error_free(r->failure);
	free(r);
}

const struct recording_status *recording_status(const struct recording *r)
{
	return &r->status;
}

struct workload *recording_command(struct recording *r)
{
	return &r->command;
}

struct session *recording_session(struct recording *r)
{
	return r->session;
}

struct error *recording_count(struct recording *r, struct recording_stats *stats)
{
	const struct remote_machines *agents = r->config->agents;

	TRY(session_count(r->session, stats));
	if (agents)
		agents->add_totals(agents, stats);
	return NULL;
}
