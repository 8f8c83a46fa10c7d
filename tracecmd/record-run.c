/* A recording, wherever it goes: from holding the command to its exit status. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "record.h"
#include "session/workload.h"

#define STATUS_SIGNALLED 128
#define PROGRESS_PERIOD (300 * NSEC_PER_MSEC)
/* How long a command may take to end before we say why we are still here. */
#define PATIENCE_MS 1000

struct recording {
	struct record_args *args;
	struct destination *destination;
	struct notifier notifier;
	struct session *session;
	struct workload workload;
	bool has_command;
	int signal_fd;
	int interrupt; /* the first signal that asked us to end */
	unsigned int interrupt_count;
	struct tally tally;
	uint64_t began;
	uint64_t next_progress;
	bool progress_shown;
	struct error *restore_failure;
};

static bool is_ignored(int number)
{
	struct sigaction action;

	return !sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN;
}

static struct error *catch_signals(struct recording *r)
{
	static const int fatal_unless_ignored[] = { SIGHUP, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU };
	sigset_t caught;

	/* These two then come as errors of the write, and the recording is still saved. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigemptyset(&caught);
	sigaddset(&caught, SIGCHLD);
	sigaddset(&caught, SIGTERM);
	/* A script's `flyrec record &` starts with these ignored, yet is ended by `kill -INT`. */
	sigaddset(&caught, SIGINT);
	sigaddset(&caught, SIGQUIT);
	/* But nohup means it. */
	for (size_t i = 0; i < ARRAY_SIZE(fatal_unless_ignored); i++)
		if (!is_ignored(fatal_unless_ignored[i]))
			sigaddset(&caught, fatal_unless_ignored[i]);
	sigprocmask(SIG_BLOCK, &caught, NULL);
	r->signal_fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
	return r->signal_fd < 0 ? error_os(errno, "signalfd") : NULL;
}

static void pass_on(const struct recording *r, const struct signalfd_siginfo *info)
{
	int number = (int)info->ssi_signo;

	/* The terminal's keys reach the command too; its hang-up, only a session's leader. */
	if (!r->workload.pid || (info->ssi_code == SI_KERNEL && number != SIGHUP))
		return;
	/* It inherited our ignoring of the signal, and we would wait for it in vain. */
	kill(r->workload.pid, is_ignored(number) ? SIGTERM : number);
}

static void read_signals(struct recording *r)
{
	struct signalfd_siginfo info;

	while (read(r->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGCHLD)
			continue;
		if (!r->interrupt)
			r->interrupt = (int)info.ssi_signo;
		r->interrupt_count++;
		pass_on(r, &info);
	}
}

unsigned int recording_wait(struct recording *r, int fd, int timeout_ms)
{
	struct pollfd polls[] = { { r->signal_fd, POLLIN }, { fd, POLLIN } };

	poll(polls, ARRAY_SIZE(polls), timeout_ms);
	read_signals(r);
	return r->interrupt_count;
}

static struct error *prepare(struct recording *r, char **command)
{
	struct record_args *args = r->args;
	struct source *source;
	struct sink *sink;

	if (args->user && !r->has_command)
		return error_new(ERR_USAGE, "--user: there is no command to run as %s", args->user);
	TRY(occupy_standard_descriptors());
	if (r->has_command)
		TRY(workload_hold(&r->workload, command, args->user));
	TRY(catch_signals(r));
	args->session.workload = r->workload.pid;
	args->session.notifier = &r->notifier;
	TRY(session_create(&args->session, &r->session));
	TRY(ftrace_source_create(&args->ftrace.config, &source));
	TRY(session_add_source(r->session, source));
	TRY(housekeeping_enter(&args->housekeeping, &r->notifier));
	TRY(r->destination->open(r->destination, &r->notifier, &sink));
	session_set_sink(r->session, sink);
	return session_setup(r->session);
}

static void update_progress(struct recording *r)
{
	uint64_t now = clock_now_ns();

	if (r->args->quiet || !r->destination->name || now < r->next_progress ||
	    !progress_is_welcome())
		return;
	r->next_progress = now + PROGRESS_PERIOD;

	auto_error struct error *err = session_count(r->session, &r->tally);

	if (!err)
		progress_show(&r->tally, now - r->began);
	r->progress_shown |= !err;
}

static bool is_over(struct recording *r)
{
	struct destination *destination = r->destination;

	if (r->interrupt || session_has_failed(r->session) ||
	    (destination->has_ended && destination->has_ended(destination)))
		return true;
	return r->has_command ? workload_has_ended(&r->workload) : session_has_ended(r->session);
}

static struct error *keep_recording(struct recording *r)
{
	if (!r->has_command)
		record_say(r->args, "Recording; press Ctrl-C to stop.");
	for (;;) {
		TRY(session_wait(r->session, r->signal_fd));
		read_signals(r);
		if (is_over(r))
			return NULL;
		update_progress(r);
	}
}

/* It may take long, and a tracer slows the machine down even when it is stopped. */
static struct error *deliver(struct recording *r)
{
	if (!r->destination->deliver)
		return NULL;
	r->restore_failure = session_restore(r->session);
	return r->destination->deliver(r->destination, r);
}

static struct error *record_and_save(struct recording *r)
{
	TRY(session_start(r->session));
	r->began = clock_now_ns();
	r->next_progress = r->began + PROGRESS_PERIOD;
	if (r->has_command)
		TRY(workload_release(&r->workload));
	/* Not before: a command that cannot be run must not cost an older file. */
	TRY(session_publish(r->session));

	struct error *err = keep_recording(r);
	uint64_t elapsed = clock_now_ns() - r->began;

	if (r->progress_shown && progress_is_welcome())
		progress_clear();
	err = error_first(session_stop(r->session), err);
	err = error_wrap(err, "tracing stopped after %.1f s", (double)elapsed / NSEC_PER_SEC);
	if (!err)
		err = session_count(r->session, &r->tally);
	TRY(error_first(err, deliver(r)));
	if (!r->destination->has_seen_enough)
		verdict_print(r->args, r->destination, &r->tally, elapsed);
	if (r->args->strict && r->tally.counts.lost)
		return error_new(ERR_LIMIT, "--strict: events were lost");
	return NULL;
}

/* The command outlives a recording that failed or was interrupted, as it would without us. */
static void await_command(struct recording *r)
{
	struct pollfd watch = { r->signal_fd, POLLIN };
	int timeout = PATIENCE_MS;

	while (!workload_has_ended(&r->workload)) {
		if (!poll(&watch, 1, timeout)) {
			notify(&r->notifier, NOTICE_WARNING,
			       "the recording is over; waiting for %s (pid %d) to end",
			       r->workload.name, r->workload.pid);
			timeout = -1;
		}
		read_signals(r);
	}
}

/* Returns the exit status that @err calls for, or 0. */
static int report(const struct recording *r, struct error *err)
{
	if (!err)
		return 0;

	int status = error_kind(err) == ERR_USAGE ? EXIT_USAGE : EXIT_FAILURE;

	print_message(error_message(err));
	error_free(err);
	return r->workload.failed_to_run ? r->workload.status : status;
}

int record_run(struct record_args *args, struct destination *destination, char **command)
{
	struct recording r = {
		.args = args,
		.destination = destination,
		.notifier = stderr_notifier(&args->verbosity),
		.has_command = *command,
		.signal_fd = -1,
	};
	struct error *err = prepare(&r, command);
	int status = 0;

	if (!err)
		read_signals(&r);
	if (!err && r.interrupt) {
		print_message("interrupted before the recording began");
		status = STATUS_SIGNALLED + r.interrupt;
	} else {
		status = report(&r, err ? err : record_and_save(&r));
	}
	workload_cancel(&r.workload);

	int close_status = report(&r, error_first(r.restore_failure, session_close(r.session)));

	await_command(&r);
	fd_leave_scope(&r.signal_fd);
	free(r.tally.streams.items);
	return status ? status : close_status ? close_status : r.workload.status;
}
