// SPDX-License-Identifier: MIT
#include "kernel/process-pause.h"

#include <errno.h>
#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "kernel/process.h"

#define TIMEOUT_SECONDS 5
#define LOOK_PERIOD_US 100

struct pause {
	pid_t pid;
	struct error *(*work)(void *context);
	void *context;
	struct pid_list seized;
	uint64_t deadline;
};

/* Whether it has stopped or ended. Sets *@held_signal to one that it was about to get, or 0. */
static bool is_still(pid_t tid, long *held_signal)
{
	siginfo_t info = { 0 };
	bool is_gone = waitid(P_PID, tid, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL);

	*held_signal = info.si_code == CLD_TRAPPED && info.si_status < NSIG ? info.si_status : 0;
	return is_gone || info.si_pid;
}

static struct error *seize_new_threads(struct pause *pause)
{
	auto_pid_list struct pid_list tids = { 0 };

	TRY(process_list_threads(pause->pid, &tids));
	array_for_each(tid, &tids.list) {
		if (pid_list_has(&pause->seized, *tid))
			continue;

		int errnum = ptrace(PTRACE_SEIZE, *tid, 0, 0) ? errno : 0;

		if (errnum && (errnum == ESRCH || process_has_ended(*tid)))
			continue;
		if (errnum)
			return error_advise(error_os(errnum, "cannot pause it"),
					    "detach any debugger from it, or run flyrec as root");
		TRY(pid_list_add(&pause->seized, *tid));
		ptrace(PTRACE_INTERRUPT, *tid, 0, 0);
	}
	return NULL;
}

static struct error *stop_all(struct pause *pause)
{
	long unused;

	/* A thread may start another before it stops. */
	for (size_t stopped = 0;;) {
		TRY(seize_new_threads(pause));
		if (stopped == pause->seized.list.count)
			return NULL;
		while (stopped < pause->seized.list.count) {
			if (is_still(pause->seized.list.items[stopped], &unused))
				stopped++;
			else if (clock_now_ns() < pause->deadline)
				usleep(LOOK_PERIOD_US);
			else
				return error_coded(ETIMEDOUT, "thread %d did not pause within %d s",
						   pause->seized.list.items[stopped],
						   TIMEOUT_SECONDS);
		}
	}
}

static void *run(void *context)
{
	struct pause *pause = context;
	struct error *err = stop_all(pause) ?: pause->work(pause->context);
	long held_signal;

	array_for_each(tid, &pause->seized.list)
		if (is_still(*tid, &held_signal))
			ptrace(PTRACE_DETACH, *tid, 0, held_signal);
	return err;
}

/* A thread that has not stopped cannot be detached, but is let go when its tracing thread ends. */
struct error *process_while_paused(pid_t pid, struct error *(*work)(void *context), void *context)
{
	struct pause pause = { pid, work, context,
			       .deadline = clock_now_ns() + TIMEOUT_SECONDS * NSEC_PER_SEC };
	pthread_t thread;
	void *err = NULL;
	int errnum = pthread_create(&thread, NULL, run, &pause);

	if (errnum)
		return error_os(errnum, "cannot start a thread");
	pthread_join(thread, &err);
	pid_list_release(&pause.seized);
	return err;
}
