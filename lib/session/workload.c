// SPDX-License-Identifier: MIT
#include "session/workload.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/program.h"
#include "base/quantity.h"

/* A shell's. */
#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127
#define GRACE (2 * NSEC_PER_SEC)
#define LOOK_PERIOD_US 20000

enum workload_stage {
	STAGE_READY,
	STAGE_USER,
	STAGE_SEARCH,
	STAGE_EXEC
};

/* From the child. A successful exec closes the channel instead. */
struct child_report {
	enum workload_stage stage;
	int errnum;
};

static struct error *find_user(const char *name, const struct passwd **out)
{
	int64_t uid;

	*out = getpwnam(name);
	if (*out)
		return NULL;

	auto_error struct error *not_a_number = parse_integer(name, 0, UINT32_MAX, &uid);

	*out = not_a_number ? NULL : getpwuid(uid);
	return *out ? NULL : error_new(ERR_USAGE, "--user: there is no user '%s'", name);
}

static int become(const struct passwd *user)
{
	bool is_already = user->pw_uid == getuid() && user->pw_uid == geteuid();

	if (setenv("HOME", user->pw_dir, 1) || setenv("USER", user->pw_name, 1) ||
	    setenv("LOGNAME", user->pw_name, 1))
		return errno;
	if (is_already)
		return 0;
	/* Looking up the groups may reuse the memory of @user. */
	uid_t uid = user->pw_uid;
	gid_t gid = user->pw_gid;

	return initgroups(getenv("USER"), gid) || setgid(gid) || setuid(uid) ? errno : 0;
}

static void tell(int channel, enum workload_stage stage, int errnum)
{
	struct child_report report = { stage, errnum };

	if (send(channel, &report, sizeof(report), MSG_NOSIGNAL) < 0 || errnum)
		_exit(errnum == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

static _Noreturn void run_child(int channel, const struct workload_request *request,
				const struct passwd *user)
{
	char program[PATH_MAX], go;
	int errnum = user ? become(user) : 0;

	if (errnum)
		tell(channel, STAGE_USER, errnum);
	for (char **setting = request->environment; setting && *setting; setting++)
		if (putenv(*setting))
			tell(channel, STAGE_SEARCH, errno);
	/* Ahead of time: the failed tries of execvp() would be in the trace. */
	errnum = program_search(request->argv[0], program);
	tell(channel, errnum ? STAGE_SEARCH : STAGE_READY, errnum);
	/* The end of the stream means that the recorder gave up, or was killed. */
	if (TEMP_FAILURE_RETRY(recv(channel, &go, 1, 0)) == 1) {
		/* Not execv(): a script with no #! line goes to the shell. */
		execvp(program, request->argv);
		tell(channel, STAGE_EXEC, errno);
	}
	_exit(STATUS_CANNOT_RUN);
}

static void note_end(struct workload *workload, int status)
{
	workload->pid = 0;
	if (!workload->was_ended)
		workload->status = WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status)
						       : WEXITSTATUS(status);
}

void workload_wait(struct workload *workload)
{
	int status;

	if (workload->pid && TEMP_FAILURE_RETRY(waitpid(workload->pid, &status, 0)) > 0)
		note_end(workload, status);
}

/* If the child was killed there is no report, and its status will tell. */
static struct error *read_child_report(struct workload *workload)
{
	struct child_report report;

	if (TEMP_FAILURE_RETRY(recv(workload->channel, &report, sizeof(report), 0)) !=
		    sizeof(report) ||
	    report.stage == STAGE_READY)
		return NULL;
	close(take_fd(&workload->channel));
	workload_wait(workload);
	workload->failed_to_run = true;
	if (report.stage == STAGE_USER)
		return error_os(report.errnum, "--user: cannot change to that user");
	if (report.errnum == ENOENT && report.stage == STAGE_EXEC)
		return error_new(ERR_OS, "cannot run %s: its interpreter or loader is missing",
				 workload->name);
	if (report.errnum == ENOENT && !strchr(workload->name, '/'))
		return error_new(ERR_OS, "cannot run %s: there is no such command on PATH",
				 workload->name);
	return error_os(report.errnum, "cannot run %s", workload->name);
}

/* Whoever reads a pipe would wait for the command, which may be held for days. */
static void leave_pipes_and_terminal(void)
{
	auto_close int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
	struct stat status;

	for (int fd = 0; nowhere >= 0 && fd <= STDERR_FILENO; fd++)
		if (!fstat(fd, &status) && !S_ISREG(status.st_mode))
			dup2(nowhere, fd);
}

struct error *workload_hold(struct workload *workload, const struct workload_request *request)
{
	const struct passwd *account = NULL;
	struct sigaction inherited;
	int ends[2];

	*workload = (struct workload){ .channel = -1, .name = request->argv[0] };
	if (request->user)
		TRY(find_user(request->user, &account));
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return error_os(errno, "socketpair");

	auto_close int ours = ends[0];
	auto_close int theirs = ends[1];

	/* While SIGCHLD is ignored, the kernel keeps no exit status. */
	sigaction(SIGCHLD, NULL, &inherited);
	if (inherited.sa_handler == SIG_IGN)
		signal(SIGCHLD, SIG_DFL);

	pid_t pid = fork();

	if (pid < 0)
		return error_os(errno, "cannot fork");
	if (!pid) {
		close(ours);
		sigaction(SIGCHLD, &inherited, NULL);
		if (request->is_detached)
			leave_pipes_and_terminal();
		for (int fd = 0; request->stdio && fd <= STDERR_FILENO; fd++)
			dup2(request->stdio[fd], fd);
		run_child(theirs, request, account);
	}
	close(take_fd(&theirs));
	workload->pid = pid;
	workload->channel = take_fd(&ours);
	return read_child_report(workload);
}

struct error *workload_adopt_orphans(struct workload *workload)
{
	return descendants_adopt(&workload->descendants, workload->pid);
}

struct error *workload_release(struct workload *workload)
{
	if (send(workload->channel, "", 1, MSG_NOSIGNAL) < 0)
		return errno == EPIPE || errno == ECONNRESET
			       ? error_new(ERR_OS, "%s was killed before it could start",
					   workload->name)
			       : error_os(errno, "cannot release %s", workload->name);
	TRY(read_child_report(workload));
	close(take_fd(&workload->channel));
	return NULL;
}

bool workload_has_ended(struct workload *workload)
{
	pid_t command = workload->pid, ended;
	int status;

	if (!command && !workload->descendants.ancestor)
		return true;
	if (command)
		process_read_affinity(command, &workload->cpus);
	while ((ended = waitpid(workload->descendants.ancestor ? -1 : command, &status, WNOHANG)) >
	       0)
		if (ended == command)
			note_end(workload, status);
	return !workload->pid;
}

/* Returns whether any was left to get it. */
static bool signal_all(struct workload *workload, int number)
{
	auto_pid_list struct pid_list pids = { 0 };
	bool is_any_left = false;

	/* Short of memory, the command itself is still ended. */
	error_free(descendants_list(&workload->descendants, &pids));
	if (!workload_has_ended(workload) && !pid_list_has(&pids, workload->pid) &&
	    !process_has_ended(workload->pid))
		is_any_left = !kill(workload->pid, number);
	array_for_each(pid, &pids.list)
		is_any_left |= !kill(*pid, number);
	return is_any_left;
}

static bool all_end_in_time(struct workload *workload, int number)
{
	for (uint64_t deadline = clock_now_ns() + GRACE; signal_all(workload, number);) {
		if (clock_now_ns() >= deadline)
			return false;
		usleep(LOOK_PERIOD_US);
	}
	return true;
}

void workload_end(struct workload *workload)
{
	if (workload_has_ended(workload))
		return;
	workload->was_ended = true;
	signal_all(workload, SIGTERM);
	/* One that is stopped would not act on it. */
	signal_all(workload, SIGCONT);
	/* SIGKILL is repeated, for those that were being forked. */
	if (!all_end_in_time(workload, 0))
		all_end_in_time(workload, SIGKILL);
}

void workload_cancel(struct workload *workload)
{
	if (!workload->pid || workload->channel < 0)
		return;
	close(take_fd(&workload->channel));
	/* It would leave by itself, unless it is stopped. */
	kill(workload->pid, SIGKILL);
	workload_wait(workload);
	workload->status = 0;
}

void workload_close(struct workload *workload)
{
	descendants_release(&workload->descendants);
}
