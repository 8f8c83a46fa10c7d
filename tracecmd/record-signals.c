/* The signals that a recorder gets: those that end it, and the one that has it save. */
#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "recording.h"

static bool is_ignored(int number)
{
	struct sigaction action;

	return !sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN;
}

struct error *recording_catch_signals(struct recording *r)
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
	if (recording_saves_on_cue(r))
		sigaddset(&caught, SIGUSR1);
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

void recording_read_signals(struct recording *r)
{
	struct signalfd_siginfo info;

	while (read(r->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGCHLD)
			continue;
		if (info.ssi_signo == SIGUSR1 && recording_saves_on_cue(r)) {
			r->save_signals++;
			continue;
		}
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
	recording_read_signals(r);
	return r->interrupt_count;
}
