// SPDX-License-Identifier: MIT
#include "process/recorder.h"

#include "base/clock.h"
#include "base/lines.h"
#include "cli/dialect.h"
#include "cli/progress.h"
#include "recording/control-socket.h"

#define PROGRESS_PERIOD (300 * NSEC_PER_MSEC)
/* How long a command may take to end before we say why we are still here. */
#define QUIET_WAIT_MS 1000

static void say(struct recording_observer *observer, const char *line, bool tells_of_loss)
{
	const struct record_args *args = container_of(observer, struct recorder, observer)->args;
	bool to_stderr = args->to_stderr || args->prints_result || dialect()->reports_on_stderr;

	if (!args->quiet)
		print_line(to_stderr ? STDERR_FILENO : STDOUT_FILENO, line);
	else if (tells_of_loss)
		print_message(line);
}

static void fail(struct recording_observer *observer, const struct error *failure)
{
	(void)observer;
	print_failure(failure);
}

static struct recorder *recorder_of(struct controller *controller)
{
	return container_of(controller, struct recorder, controller);
}

static size_t list_polls(struct controller *controller, struct pollfd polls[MAX_CONTROLLER_POLLS])
{
	*polls = (struct pollfd){ recorder_of(controller)->signal_fd, POLLIN };
	return 1;
}

static bool has_progress_line(const struct recorder *r)
{
	return !r->args->quiet && r->destination->name && !r->destination->flight &&
	       !r->args->client && !recording_has_flight_recorder(r->recording);
}

static void update_progress(struct recorder *r)
{
	uint64_t now = clock_now_ns();

	if (now < r->next_progress || !has_progress_line(r) || !progress_is_welcome())
		return;
	r->next_progress = now + PROGRESS_PERIOD;

	auto_error struct error *err = recording_count(r->recording, &r->stats);

	if (!err)
		progress_show(&r->stats, session_elapsed(recording_session(r->recording)));
	r->is_progress_shown |= !err;
}

static struct error *dispatch(struct controller *controller, struct recording *recording,
			      struct pollfd *polls, size_t count)
{
	struct recorder *r = recorder_of(controller);

	(void)count;
	if (polls->revents)
		recorder_read_signals(r);
	for (; r->save_signals; r->save_signals--)
		warn_if_failed(&r->notifier,
			       error_wrap(recording_request_save(recording, controller, 0, NULL),
					  "SIGUSR1 saves nothing"));
	if (r->watchdog.interrupt)
		recording_request_stop(recording, STOP_INTERRUPT);
	update_progress(r);
	return NULL;
}

static void announce(struct recorder *r)
{
	const struct record_args *args = r->args;
	const struct workload_request *command = &args->recording.command;
	struct short_text line = { "" };

	if (args->recording.session.is_armed)
		line = strf("Armed; 'flyrec session start %s' starts recording.", args->name);
	else if (args->name)
		line = strf("Recording; 'flyrec session stop %s' stops.", args->name);
	else if (command->is_detached)
		line = strf("Send SIGINT to pid %d to stop recording", getpid());
	else if (!*command->argv && !(args->agents && agents_run_command(args->agents)))
		line = strf("%s", dialect()->stop_prompt);
	if (*line.text && dialect()->always_prompts)
		print_line(args->to_stderr ? STDERR_FILENO : STDOUT_FILENO, line.text);
	else if (*line.text)
		say(&r->observer, line.text, false);
	if (command->is_detached)
		daemon_detach(&r->daemon);
}

static struct error *create_cpu_files(struct recorder *r)
{
	if (!r->args->cpu_files.output)
		return NULL;
	TRY(session_count(recording_session(r->recording), &r->stats));
	cpu_files_create(&r->args->cpu_files, &r->stats, &r->notifier);
	return NULL;
}

static struct error *step(struct controller *controller, struct recording *recording,
			  enum recording_step step)
{
	const struct recording_status *status = recording_status(recording);
	struct recorder *r = recorder_of(controller);

	switch (step) {
	case STEP_STARTED:
		r->next_progress = clock_now_ns() + PROGRESS_PERIOD;
		if (r->args->recording.duration_ns)
			watchdog_expect_end(&r->watchdog, status->deadline);
		return create_cpu_files(r);
	case STEP_READY:
		if (!r->args->client)
			announce(r);
		break;
	case STEP_STOPPING:
		/* A deadline that has not come is no reason to hurry a slow disk. */
		if (status->stop_reasons & STOP_REQUEST || status->ends_command)
			watchdog_expect_end(&r->watchdog, clock_now_ns());
		else
			watchdog_relax(&r->watchdog);
		break;
	case STEP_SAVING:
		if (r->is_progress_shown && progress_is_welcome())
			progress_clear();
		watchdog_note_finishing(&r->watchdog);
		break;
	case STEP_DELIVERING:
		watchdog_relax(&r->watchdog);
		break;
	default:
		break;
	}
	return NULL;
}

/* Up to the fork of the command, which must get the process as the user started it. */
static struct error *create_recording(struct recorder *r, char **command)
{
	struct record_args *args = r->args;
	struct recording_config *config = &args->recording;

	if (config->command.user && !*command)
		return error_new(ERR_USAGE, "--user: there is no command to run as %s",
				 config->command.user);
	if (!config->session.may_be_empty)
		TRY(sources_validate(&args->sources, *command, &config->session.shared));
	config->command.argv = command;
	config->command.environment = args->sources.annotations.environment.items;
	config->agents = args->agents ? &args->agents->machines : NULL;
	config->is_for_peer = args->client;
	TRY(occupy_standard_descriptors());
	if (config->command.is_detached)
		TRY(daemon_fork(&r->daemon));
	return recording_create(config, r->destination, &r->observer, &r->recording);
}

static void announce_presets(struct recorder *r)
{
	struct lines left_out = lines_of(&r->args->sources.presets.left_out);
	auto_buf struct buf recorded = { 0 };

	presets_describe(&r->args->sources, &recorded);
	if (recorded.len && !r->args->quiet && !r->args->client)
		print_message(buf_string(&recorded));
	for (const char *line; (line = lines_next(&left_out));)
		notify(&r->notifier, NOTICE_WARNING, "%s", line);
}

/* Threads inherit the CPUs, the priority and the blocked signals, so those are set first. */
static struct error *set_up(struct recorder *r)
{
	struct record_args *args = r->args;
	struct recording_config *config = &args->recording;

	if (config->command.is_detached)
		daemon_close_inherited();
	TRY(housekeeping_enter(&config->housekeeping, &r->notifier));
	TRY(recorder_catch_signals(r));
	config->session.own_tid = r->watchdog.worker.tid;
	TRY(recording_add_controller(r->recording, &r->controller));
	if (args->client)
		TRY(recording_add_controller(r->recording, args->client));
	if (!config->session.may_be_empty)
		TRY(sources_add(&args->sources, recording_session(r->recording)));
	if (args->name)
		TRY(control_socket_add(r->recording, args->name));
	else if (config->command.is_detached)
		TRY(daemon_write_pid_file(&r->daemon));
	if (args->agents)
		TRY(agents_connect(args->agents, r->recording));
	TRY(recording_setup(r->recording));
	announce_presets(r);
	return NULL;
}

/* The command outlives a recording that failed or was interrupted, as it would without us. */
static void await_command(struct recorder *r)
{
	const struct recording_status *status = recording_status(r->recording);
	struct workload *command = recording_command(r->recording);
	int timeout = QUIET_WAIT_MS;

	/* Nobody wants a daemon's exit status, and no list would show it any more. */
	if (r->args->recording.command.is_detached && status->stop_reasons & STOP_REQUEST)
		return;
	if (!status->ends_command)
		watchdog_relax(&r->watchdog);
	while (!workload_has_ended(command)) {
		if (recorder_wait(r, -1, timeout))
			continue;
		notify(&r->notifier, NOTICE_WARNING,
		       "the recording is over; waiting for %s (pid %d) to end", command->name,
		       command->pid);
		timeout = -1;
	}
}

/* Takes @err, which is the failure to create the recording, or NULL. */
static int record_and_close(struct recorder *r, struct error *err)
{
	err = err ?: set_up(r);

	int interrupt = err ? 0 : r->watchdog.interrupt;

	if (interrupt)
		print_message("interrupted before the recording began");
	else if (!err)
		err = recording_run(r->recording);

	int status = recording_close(r->recording, err);

	cpu_files_remove(&r->args->cpu_files);
	daemon_release(&r->daemon);
	await_command(r);
	if (interrupt)
		return STATUS_SIGNALLED + interrupt;
	/* An agent tells its client, whatever its own name is. */
	if (status || !(dialect()->exits_with_command_status || r->args->client))
		return status;
	return recording_command(r->recording)->status;
}

int recorder_run(struct recorder *r, struct record_args *args, struct destination *destination,
		 char **command)
{
	static const struct controller_ops ops = { list_polls, dispatch, step };

	*r = (struct recorder){
		.args = args,
		.destination = destination,
		.notifier = stderr_notifier(&args->verbosity),
		.observer = { &r->notifier, say, fail },
		.controller = { &ops },
		.daemon = NO_DAEMON,
		.signal_fd = -1,
		.next_progress = UINT64_MAX,
	};

	auto_error struct error *err = create_recording(r, command);

	if (!r->recording) {
		print_failure(err);
		return error_exit_status(err);
	}

	int status = record_and_close(r, take_ptr(&err));

	recorder_release_signals(r);
	recording_free(r->recording);
	free(r->stats.streams.items);
	return status;
}
