/* SPDX-License-Identifier: MIT */
/*
 * Runs a polling thread at nice 0 while it keeps up, and at nice -20 while it is late.
 *
 * The scheduler splits the weight of a cgroup or a session among CPUs by its tasks' load. A thread
 * at nice -20 that runs for 1% of the time has as much load as a busy command, which on a busy
 * machine then loses half its weight. At nice 0, though, a thread can wait for a second among
 * hundreds of busy tasks. So a second thread, which sleeps unless the first is late, raises it.
 */
#pragma once

#include <stdatomic.h>

#include "session/soft/poller.h"

/* All zeroes does nothing, and can be closed. */
struct adaptive_nice {
	struct poller watcher; /* its descriptor is a timer */
	pid_t tid;	       /* the thread that is watched, or 0 */
	_Atomic uint64_t raised_ns;
};

/* Does nothing unless the thread @tid is at nice -20, so -r and a `nice` of the user's stand. */
must_check struct error *adaptive_nice_create(struct adaptive_nice *nice, pid_t tid,
					      const struct notifier *notifier);
/* From the watched thread, as it begins a poll: it is late unless it calls again in @limit_ns. */
void adaptive_nice_renew(struct adaptive_nice *nice, uint64_t limit_ns);
void adaptive_nice_start(struct adaptive_nice *nice);
/* Call it before the watched thread ends, since its id may be reused. */
void adaptive_nice_stop(struct adaptive_nice *nice);
/* Call it after the watched thread has ended. */
void adaptive_nice_close(struct adaptive_nice *nice);
