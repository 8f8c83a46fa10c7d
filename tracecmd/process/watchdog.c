// SPDX-License-Identifier: MIT
#include "process/watchdog.h"

#include <errno.h>
#include <poll.h>
#include <sys/timerfd.h>

#include "process/stall.h"
#include "session/control/protocol.h"

#define ECHO_TIME (250 * NSEC_PER_MSEC)

/* timeout(1) sends its signal twice, and sudo(8) may repeat the terminal's. */
static bool is_echo(const struct watchdog *watchdog, const struct signalfd_siginfo *info)
{
	bool both_are_keys = watchdog->first.ssi_code == SI_KERNEL && info->ssi_code == SI_KERNEL;

	return !both_are_keys && clock_now_ns() - watchdog->first_at < ECHO_TIME;
}

static void take_interrupt(struct watchdog *watchdog, const struct signalfd_siginfo *info)
{
	if (!watchdog->interrupt) {
		watchdog->first = *info;
		watchdog->first_at = clock_now_ns();
		watchdog->interrupt = (int)info->ssi_signo;
		watchdog->ops->interrupted(watchdog->context, info);
		watchdog_note_progress(watchdog);
	} else if (!is_echo(watchdog, info)) {
		watchdog->ops->interrupted(watchdog->context, info);
		/* These come again by themselves, with nobody in a hurry. */
		if (info->ssi_signo != SIGHUP && info->ssi_signo != SIGXCPU)
			watchdog->ops->give_up(watchdog->context, "interrupted a second time");
	}
}

static bool read_signal(struct watchdog *watchdog, struct signalfd_siginfo *info)
{
	pthread_mutex_lock(&watchdog->lock);

	bool is_read = read(watchdog->signal_fd, info, sizeof(*info)) == sizeof(*info);

	watchdog->has_read_interrupt |= is_read && info->ssi_signo != CONTROL_WAKE_SIGNAL;
	pthread_mutex_unlock(&watchdog->lock);
	return is_read;
}

bool watchdog_was_interrupted(struct watchdog *watchdog)
{
	sigset_t pending;

	pthread_mutex_lock(&watchdog->lock);
	sigpending(&pending);

	bool was_interrupted = watchdog->has_read_interrupt;

	pthread_mutex_unlock(&watchdog->lock);
	sigandset(&pending, &pending, &watchdog->interrupts);
	return was_interrupted || !sigisemptyset(&pending);
}

static void take_signals(struct watchdog *watchdog)
{
	struct signalfd_siginfo info;

	while (read_signal(watchdog, &info)) {
		if (info.ssi_signo == CONTROL_WAKE_SIGNAL)
			watchdog->is_waking = true;
		else
			take_interrupt(watchdog, &info);
		pthread_kill(watchdog->main_thread, SIGCHLD);
	}
}

/* Until the main thread has noticed the end, the readers go on, and that brings it no nearer. */
static uint64_t work_so_far(const struct watchdog *watchdog)
{
	if (!watchdog->is_finishing)
		return clock_read_ns(watchdog->main_clock);

	uint64_t own = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	return clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - own;
}

static void watch(struct worker *worker)
{
	struct watchdog *watchdog = container_of(worker, struct watchdog, worker);
	struct pollfd polls[] = { { watchdog->signal_fd, POLLIN }, { watchdog->timer_fd, POLLIN } };
	struct stall stall = { 0 };
	uint64_t expirations;

	while (!watchdog->is_dismissed) {
		bool is_alert = watchdog->interrupt || watchdog->is_waking ||
				clock_now_ns() >= watchdog->deadline;

		if (!is_alert || atomic_exchange(&watchdog->has_progressed, false))
			stall = (struct stall){ work_so_far(watchdog) };
		if (!poll(polls, ARRAY_SIZE(polls), is_alert ? STALL_TICK_MS : -1) &&
		    stall_tick(&stall, work_so_far(watchdog)))
			watchdog->ops->give_up(watchdog->context, "no progress for five seconds");
		take_signals(watchdog);
		if (read(watchdog->timer_fd, &expirations, sizeof(expirations)) > 0)
			watchdog_note_progress(watchdog);
	}
}

struct error *watchdog_start(struct watchdog *watchdog, const sigset_t *interrupts,
			     const struct watchdog_ops *ops, void *context)
{
	sigset_t caught = *interrupts;

	sigaddset(&caught, CONTROL_WAKE_SIGNAL);
	pthread_sigmask(SIG_BLOCK, &caught, NULL);

	auto_close int signal_fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
	auto_close int timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);

	if (signal_fd < 0 || timer_fd < 0)
		return error_os(errno, "cannot wait for signals");
	*watchdog = (struct watchdog){ .ops = ops,
				       .context = context,
				       .interrupts = *interrupts,
				       .lock = PTHREAD_MUTEX_INITIALIZER,
				       .deadline = UINT64_MAX };
	watchdog->main_thread = pthread_self();
	pthread_getcpuclockid(watchdog->main_thread, &watchdog->main_clock);
	TRY(worker_create(&watchdog->worker, "flyrec-watchdog", watch));
	watchdog->signal_fd = take_fd(&signal_fd);
	watchdog->timer_fd = take_fd(&timer_fd);
	worker_start(&watchdog->worker);
	return NULL;
}

static void set_timer(struct watchdog *watchdog, uint64_t ns)
{
	const struct itimerspec when = { .it_value = clock_timespec(ns) };

	if (watchdog->worker.tid)
		timerfd_settime(watchdog->timer_fd, TFD_TIMER_ABSTIME, &when, NULL);
}

void watchdog_stop(struct watchdog *watchdog)
{
	if (!watchdog->worker.tid)
		return;
	watchdog->is_dismissed = true;
	set_timer(watchdog, clock_now_ns());
	worker_join(&watchdog->worker);
	close(watchdog->signal_fd);
	close(watchdog->timer_fd);
}

void watchdog_expect_end(struct watchdog *watchdog, uint64_t deadline)
{
	watchdog->deadline = deadline;
	set_timer(watchdog, deadline);
}

void watchdog_relax(struct watchdog *watchdog)
{
	watchdog->deadline = UINT64_MAX;
}

void watchdog_answer_wake(struct watchdog *watchdog)
{
	watchdog->is_waking = false;
}

void watchdog_note_finishing(struct watchdog *watchdog)
{
	watchdog->is_finishing = true;
}

void watchdog_note_progress(struct watchdog *watchdog)
{
	watchdog->has_progressed = true;
}
