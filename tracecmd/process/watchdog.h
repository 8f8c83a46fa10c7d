/* SPDX-License-Identifier: MIT */
/*
 * A thread that takes the signals that end a recording, and sees to it that the end comes. It
 * sleeps until an end is asked for, and wakes the main thread with SIGCHLD.
 */
#pragma once

#include <signal.h>
#include <stdatomic.h>
#include <sys/signalfd.h>

#include "session/worker.h"

struct watchdog_ops {
	/* On the watchdog's thread, for each interrupt. It must not block. */
	void (*interrupted)(void *context, const struct signalfd_siginfo *info);
	/* There too, and it ends the process. */
	void (*give_up)(void *context, const char *reason);
};

/* All zeroes is one that was never started. Its fields are its own, but for the first two. */
struct watchdog {
	struct worker worker;
	atomic_int interrupt; /* the first signal that asked for the end, or 0 */

	const struct watchdog_ops *ops;
	void *context;
	pthread_t main_thread;
	clockid_t main_clock;
	int signal_fd;
	int timer_fd;
	sigset_t interrupts;
	pthread_mutex_t
		lock; /* an interrupt leaves the queue and sets the flag below in one step */
	bool has_read_interrupt;
	struct signalfd_siginfo first;
	uint64_t first_at;
	_Atomic uint64_t deadline;
	atomic_bool is_waking, is_finishing, has_progressed, is_dismissed;
};

/* The caller is the main thread, and the only one so far. It blocks @interrupts. */
must_check struct error *watchdog_start(struct watchdog *watchdog, const sigset_t *interrupts,
					const struct watchdog_ops *ops, void *context);
void watchdog_stop(struct watchdog *watchdog);
/* For any thread. Unlike the field, it counts an interrupt that is still pending. */
bool watchdog_was_interrupted(struct watchdog *watchdog);

/* From @deadline on, by clock_now_ns(), progress is expected as after an interrupt. */
void watchdog_expect_end(struct watchdog *watchdog, uint64_t deadline);
/* Takes that back, for a wait that may last as long as it likes unless it is interrupted. */
void watchdog_relax(struct watchdog *watchdog);
/* The main thread is free to take requests, so CONTROL_WAKE_SIGNAL was no sign of trouble. */
void watchdog_answer_wake(struct watchdog *watchdog);
/* The readers are about to end, so from now on the work of any thread is progress. */
void watchdog_note_finishing(struct watchdog *watchdog);
/* For progress that takes next to no CPU time. */
void watchdog_note_progress(struct watchdog *watchdog);
