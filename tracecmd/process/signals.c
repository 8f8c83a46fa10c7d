// SPDX-License-Identifier: MIT
/* The signals that a recorder gets: those that end it, and the one that has it save. */
#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "process/recorder.h"

static bool is_ignored(int number)
{
	struct sigaction action;

	return !sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN;
}

static void pass_on(void *recorder, const struct signalfd_siginfo *info)
{
	const struct recorder *r = recorder;
	int number = (int)info->ssi_signo;
	pid_t command = recording_command(r->recording)->pid;

	/* The terminal's keys reach the command too; its hang-up, only a session's leader. */
	if (!command || (info->ssi_code == SI_KERNEL && number != SIGHUP))
		return;
	/* It inherited our ignoring of the signal, and we would wait for it in vain. */
	kill(command, is_ignored(number) ? SIGTERM : number);
}

static void give_up(void *recorder, const char *reason)
{
	recorder_exit_at_once(recorder, reason);
}

/* A peer that is waited for has a timeout of its own, so the wait is no stall. */
static bool is_interrupted(void *recorder)
{
	struct recorder *r = recorder;

	watchdog_note_progress(&r->watchdog);
	return r->watchdog.interrupt;
}

static bool was_interrupted(void *watchdog)
{
	return watchdog_was_interrupted(watchdog);
}

static void list_interrupts(const struct recorder *r, sigset_t *set)
{
	static const int fatal_unless_ignored[] = { SIGHUP, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU };

	sigemptyset(set);
	sigaddset(set, SIGTERM);
	/* A script's `flyrec record &` starts with these ignored, yet is ended by `kill -INT`. */
	sigaddset(set, SIGINT);
	sigaddset(set, SIGQUIT);
	/* But nohup means it. */
	for (size_t i = 0; i < ARRAY_SIZE(fatal_unless_ignored); i++)
		if (!is_ignored(fatal_unless_ignored[i]))
			sigaddset(set, fatal_unless_ignored[i]);
	if (recording_has_flight_recorder(r->recording))
		sigdelset(set, SIGUSR1);
}

struct error *recorder_catch_signals(struct recorder *r)
{
	static const struct watchdog_ops ops = { pass_on, give_up };
	sigset_t set;

	/* These two then come as errors of the write, and the recording is still saved. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigemptyset(&set);
	sigaddset(&set, WORKER_HALT_SIGNAL);
	sigprocmask(SIG_UNBLOCK, &set, NULL);

	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	if (recording_has_flight_recorder(r->recording))
		sigaddset(&set, SIGUSR1);
	sigprocmask(SIG_BLOCK, &set, NULL);
	r->signal_fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	if (r->signal_fd < 0)
		return error_os(errno, "signalfd");
	list_interrupts(r, &set);
	if (r->args->timeout) {
		r->args->timeout->is_interrupted = is_interrupted;
		r->args->timeout->context = r;
	}
	r->args->sources.annotations.is_interrupted = was_interrupted;
	r->args->sources.annotations.context = &r->watchdog;
	return watchdog_start(&r->watchdog, &set, &ops, r);
}

void recorder_release_signals(struct recorder *r)
{
	if (r->args->timeout)
		r->args->timeout->is_interrupted = NULL;
	watchdog_stop(&r->watchdog);
	fd_leave_scope(&r->signal_fd);
}

void recorder_read_signals(struct recorder *r)
{
	struct signalfd_siginfo info;

	while (read(r->signal_fd, &info, sizeof(info)) == sizeof(info))
		r->save_signals += info.ssi_signo == SIGUSR1;
	watchdog_answer_wake(&r->watchdog);
}

bool recorder_wait(struct recorder *r, int fd, int timeout_ms)
{
	struct pollfd polls[] = { { r->signal_fd, POLLIN }, { fd, POLLIN } };
	bool is_woken = poll(polls, ARRAY_SIZE(polls), timeout_ms);

	recorder_read_signals(r);
	return is_woken;
}
