// SPDX-License-Identifier: MIT
#include "session/soft/adaptive-nice.h"

#include <errno.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/scope.h"
#include "session/housekeeping.h"

#define STAYS_RAISED (250 * NSEC_PER_MSEC)

static struct error *raise_thread(struct poller *watcher, enum poll_cause cause)
{
	struct adaptive_nice *nice = container_of(watcher, struct adaptive_nice, watcher);
	uint64_t expiries;

	if (cause == POLL_READABLE && read(watcher->fd, &expiries, sizeof(expiries)) > 0) {
		nice->raised_ns = clock_now_ns();
		setpriority(PRIO_PROCESS, nice->tid, MOST_URGENT_NICE);
	}
	return NULL;
}

struct error *adaptive_nice_create(struct adaptive_nice *nice, pid_t tid,
				   const struct notifier *notifier)
{
	if (sched_getscheduler(tid) != SCHED_OTHER ||
	    getpriority(PRIO_PROCESS, tid) != MOST_URGENT_NICE)
		return NULL;

	auto_close int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);

	if (timer < 0)
		return error_os(errno, "timerfd_create");
	nice->watcher = (struct poller){ raise_thread, 0, timer };
	TRY(poller_create(&nice->watcher, "flyrec-nice", notifier));
	take_fd(&timer);
	nice->tid = tid;
	return NULL;
}

void adaptive_nice_renew(struct adaptive_nice *nice, uint64_t limit_ns)
{
	if (!nice->tid)
		return;

	const struct itimerspec timer = { .it_value = clock_timespec(limit_ns) };

	/* The timer comes first, since the thread may lose its CPU as soon as it is lowered. */
	timerfd_settime(nice->watcher.fd, 0, &timer, NULL);
	if (nice->raised_ns + STAYS_RAISED < clock_now_ns())
		setpriority(PRIO_PROCESS, nice->tid, 0);
}

void adaptive_nice_start(struct adaptive_nice *nice)
{
	if (nice->tid)
		poller_start(&nice->watcher);
}

void adaptive_nice_stop(struct adaptive_nice *nice)
{
	if (!nice->watcher.worker.tid)
		return;
	poller_close(&nice->watcher);
	nice->raised_ns = clock_now_ns();
	setpriority(PRIO_PROCESS, nice->tid, MOST_URGENT_NICE);
}

void adaptive_nice_close(struct adaptive_nice *nice)
{
	if (nice->tid)
		close(nice->watcher.fd);
}
