/* SPDX-License-Identifier: MIT */
/*
 * What each thread and each CPU of one file did in a window of time, kept so that it can be read
 * backwards. It is a sink of the analysis:
 *
 *	history_create(file, window, limit, &history);
 *	while (analysis_next(analysis, &event))
 *		history_feed(history, &event);	(after analysis_feed())
 *	analysis_finish(analysis);
 *	history_finish(history);
 *
 * Only what the analysis is certain of is kept, so a thread's or a CPU's time may have holes.
 */
#pragma once

#include "analysis/event-stacks.h"

/* Of a thread that only osnoise tells of. It counts as higher than any other. */
#define UNKNOWN_PRIORITY INT16_MIN

enum thread_state {
	STATE_UNKNOWN,
	STATE_RUNNING,
	STATE_RUNNABLE,
	STATE_SLEEPING,
	STATE_BLOCKED,
	THREAD_STATE_COUNT
};

enum wake_source {
	WAKE_UNKNOWN,	/* no wake-up was recorded, or it does not show the waker */
	WAKE_NEVER,	/* the trace ended first */
	WAKE_TASK,	/* by a thread's own doing */
	WAKE_BIRTH,	/* the time before a new thread's start counts as a sleep */
	WAKE_INTERRUPT, /* by a hard interrupt, or by a thread that only handles interrupts */
	WAKE_SOFTIRQ,
};

/* What is known of a time off the CPU. Equal ones are the same object. */
struct state_detail {
	const struct interned_name *syscall;
	const struct stack_node *stack;
	const struct interned_name *handler; /* that woke the thread */
	const struct interned_name *request; /* that had just completed */
	uint8_t source;			     /* enum wake_source */
	uint8_t leave_reason;		     /* enum leave_reason */
	bool is_timer;
};

enum state_flags {
	/* Of a sleep: its timer is overdue, on the state's CPU. */
	STATE_IS_LATE = 1 << 0,
	/* Of a wait: it began with a wake-up, and not with a preemption. */
	STATE_IS_WOKEN = 1 << 1,
	/* No event shows when it reached the CPU's queue, so it may be later than queue_delay says.
	 */
	STATE_QUEUED_UNSEEN = 1 << 2,
	/* The thread moved to another CPU at a time that was not recorded. */
	STATE_MOVED_UNSEEN = 1 << 3,
};

/* A thread's state, until the next one starts. A wait has one for each CPU that it was on. */
struct state_change {
	uint64_t start;
	uint32_t other;	 /* the thread that woke or preempted it, or NO_THREAD */
	uint32_t detail; /* in the history's details */
	uint16_t cpu;	 /* for a sleep, its waker's */
	int16_t priority;
	uint16_t queue_delay; /* of a wait: microseconds until it was on the CPU's queue */
	uint8_t state;	      /* enum thread_state */
	uint8_t flags;	      /* enum state_flags */
};

/* Places in the history's threads. One thread stands for the idle tasks of all CPUs. */
enum {
	NO_THREAD,
	IDLE_THREAD,
	FIRST_THREAD
};

/* One life of a pid. */
struct thread {
	struct task_snapshot info; /* at the end of the window */
	uint32_t index;
	int32_t tgid; /* 0 if it is not known */
	const struct thread *parent;
	const char *name;	   /* info.name; threads of one name have the same pointer */
	struct time_window life;   /* the part of the window in which it was seen */
	bool is_seen;		   /* in the window */
	bool has_run_a_program;	   /* through execve() */
	bool is_partly_traced;	   /* so its states mean nothing, and are left out */
	bool is_recorder;	   /* by its last name */
	bool has_recorders_origin; /* it had a recorder's name once, or its parent had */
	/* After history_follow_calls(), of spans and Python calls. */
	bool has_calls;
	bool has_open_calls;		   /* when its process or the trace ended */
	bool outlasts_trace;		   /* the latter */
	ARRAY(struct state_change) states; /* the last is STATE_UNKNOWN */
};

/* A thread's turn on a CPU, until the next one starts. */
struct cpu_run {
	uint64_t start;
	uint32_t thread;
	int16_t priority;  /* the highest that it had */
	bool is_partial;   /* it is only the last of the threads that ran in this time */
	bool is_outranked; /* osnoise's events show that it had been asked to give way */
};

struct handler_run {
	uint64_t start, end;
	const struct interned_name *name;
};

typedef ARRAY(struct handler_run) handler_runs;

struct moment {
	uint64_t start;
};

typedef ARRAY(struct moment) moments;

/* Each list is in the order of time, and its entries do not overlap. */
struct cpu_history {
	ARRAY(struct cpu_run) runs; /* the last is of NO_THREAD */
	handler_runs interrupts, softirqs;
	/* Times at which a task had interrupts off, each the last before an interrupt. */
	moments irqs_off;
	/* Times at which an interrupt found that the scheduler had no switch to make. */
	moments no_switch_due;
};

/* A signal that is meant to end a program. */
struct ending_signal {
	uint64_t start;
	int32_t pid; /* that it was sent to */
	uint8_t number;
};

struct history {
	struct file_state *file;
	struct time_window window;
	ARRAY(struct thread *) threads;
	ARRAY(const struct state_detail *) details;
	struct cpu_history *cpus; /* by number */
	ARRAY(struct ending_signal) signals;
	moments quota_renewals; /* when the timer of some cgroup's CPU limit fired */
	struct event_stacks *stacks;
	uint64_t roles; /* of ROLE_BIT(): the events that the file has had */
	bool has_gaps;	/* in the window */
	bool is_given_up;
};

/*
 * Adds a sink to @file, so call it before the first event. It gives up after @limit entries:
 * states, runs and interrupts, of about 24 bytes each.
 */
must_check struct error *history_create(struct file_state *file, struct time_window window,
					size_t limit, struct history **out);
/* Also notes each thread's spans and Python calls. Call it before the first event. */
must_check struct error *history_follow_calls(struct history *history);
/* Keeps nothing more, which leaves it of no use. */
void history_give_up(struct history *history);
void history_free(struct history *history);
DEFINE_SCOPED(history, history_free);

/* For each event of the history's file. */
must_check struct error *history_feed(struct history *history, const struct scan_event *event);
must_check struct error *history_finish(struct history *history);

static inline bool history_has(const struct history *history, enum event_role role)
{
	return history->roles & ROLE_BIT(role);
}

static inline bool history_has_interrupts(const struct history *history)
{
	return history->roles &
	       (ROLE_BIT(ROLE_IRQ_NOISE) | ROLE_BIT(ROLE_IRQ_ENTRY) | ROLE_BIT(ROLE_VECTOR_ENTRY));
}

/* The thread that had @pid at @ts, or else the nearest in time. NULL if the window has none. */
const struct thread *history_thread_at(const struct history *history, int32_t pid, uint64_t ts);

/* The state that @thread was in just before @ts; NULL before its first. */
const struct state_change *state_before(const struct thread *thread, uint64_t ts);
/* Adds to each of @times, by enum thread_state, how much of @window @thread spent so. */
void add_up_states(const struct thread *thread, struct time_window window,
		   uint64_t times[THREAD_STATE_COUNT]);

/* The signal that ended the sleep of @thread at @ts, if it was an ending_signal; or 0. */
int signal_that_woke(const struct history *history, const struct thread *thread, uint64_t ts);

/* Whether it is one of the kernel's threads that only run handlers, such as ksoftirqd/0. */
bool is_handler_thread(const char *name);

/* How many items of @array, which is sorted by their starts, start before @ts. */
#define count_before(array, ts)                                     \
	({                                                          \
		size_t low_ = 0, high_ = (array)->count;            \
		while (low_ < high_) {                              \
			size_t middle_ = low_ + (high_ - low_) / 2; \
			if ((array)->items[middle_].start < (ts))   \
				low_ = middle_ + 1;                 \
			else                                        \
				high_ = middle_;                    \
		}                                                   \
		low_;                                               \
	})
