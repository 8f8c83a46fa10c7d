// SPDX-License-Identifier: MIT
#include "net/transport/ssh.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/program.h"
#include "session/workload.h"

#define PARTING_LOOKS 100
#define LOOK_PERIOD_US 10000

static _Noreturn void become_ssh(const char *program, char *const *argv, int fd, int errors)
{
	sigset_t none;

	/* Ctrl-C ends the recording, whose last events have yet to come through. */
	signal(SIGINT, SIG_IGN);
	signal(SIGQUIT, SIG_IGN);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	dup2(fd, STDIN_FILENO);
	dup2(fd, STDOUT_FILENO);
	dup2(errors, STDERR_FILENO);
	execv(program, argv);
	_exit(EXIT_FAILURE);
}

struct error *ssh_start(char *const *argv, int errors, pid_t *pid, int *fd)
{
	char program[PATH_MAX];
	int errnum = program_search(argv[0], program), ends[2];

	if (errnum)
		return error_advise(error_os(errnum, "cannot run %s", argv[0]),
				    "install openssh-client, or name another with --ssh-command");
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_os(errno, "socketpair");

	auto_close int ours = ends[0];
	auto_close int theirs = ends[1];
	pid_t child = fork();

	if (child < 0)
		return error_os(errno, "cannot fork");
	if (!child)
		become_ssh(program, argv, theirs, errors);
	fcntl(ours, F_SETFL, O_NONBLOCK);
	*pid = child;
	*fd = take_fd(&ours);
	return NULL;
}

void ssh_end(pid_t pid)
{
	/* It may have last words for stderr. One that another wait has reaped is gone too. */
	for (int look = 0; !waitpid(pid, NULL, WNOHANG); look++) {
		if (look >= PARTING_LOOKS)
			kill(pid, look >= 2 * PARTING_LOOKS ? SIGKILL : SIGTERM);
		usleep(LOOK_PERIOD_US);
	}
}
