/* SPDX-License-Identifier: MIT */
/*
 * The critical path of a thread over a window of time. Each moment of the window belongs to exactly
 * one step. While the thread runs or waits for a CPU, the step is its own. While it sleeps until
 * another thread wakes it, the step is that thread's, and so on to any depth.
 *
 * The steps are added up in a tree. A STEP_WAIT has the steps of the thread that was waited for as
 * its children, and all other steps are leaves. Threads of one name share their steps.
 */
#pragma once

#include "analysis/history/history.h"

enum step_kind {
	STEP_WAIT, /* for the other thread; the root is one, whose other thread is the subject */
	STEP_RUNNING,
	STEP_SLEEPING, /* with nobody to follow */
	STEP_BLOCKED,
	STEP_PREEMPTED,	     /* runnable, while the other thread had the CPU */
	STEP_THROTTLED,	     /* runnable, but the scheduler passed it over */
	STEP_PREEMPTION_OFF, /* the other thread kept the CPU against a higher priority */
	STEP_IRQS_OFF,	     /* the other thread kept a timer from firing */
	STEP_INTERRUPT,
	/* For the rest, the trace does not show why. */
	STEP_TIMER_LATE,
	STEP_IDLE,     /* runnable, while its CPU stayed idle */
	STEP_RUNNABLE, /* and what its CPU ran is not known */
	STEP_STALLED,  /* osnoise's thread had the CPU, but its clock jumped */
	STEP_UNKNOWN,
	STEP_KIND_COUNT
};

#define SEVERAL_CPUS (-1)

/* What tells two steps apart. It has no padding. */
struct step_key {
	const struct path_step *parent;
	const char *other_name;
	const struct interned_name *handler; /* of STEP_INTERRUPT */
	const struct state_detail *detail;   /* of a sleep or a STEP_WAIT; or NULL */
	uint32_t kind;			     /* enum step_kind */
	uint16_t is_late;		     /* it is part of a timer's lateness */
	uint16_t signal;		     /* that ended a sleep, to end the program; or 0 */
};

struct path_step {
	struct step_key key;
	struct path_step *children, *next; /* the largest first */
	uint32_t depth;
	uint64_t total;
	uint64_t count;	  /* of its stretches */
	int32_t cpu;	  /* or SEVERAL_CPUS; not set for a sleep or a STEP_WAIT */
	bool has_several; /* other threads, all of one name */

	/* Of its longest stretch. */
	struct time_window longest;
	const struct thread *thread;
	const struct thread *other; /* or NULL */
	int16_t priority, other_priority;
	bool is_woken;			/* the wait for a CPU began with a wake-up */
	bool is_partial;		/* threads that were not recorded may have run as well */
	bool is_unfair;			/* the wait was longer than a fair scheduler makes it */
	const struct stack_node *stack; /* of the other thread, for preemption or interrupts off */
};

/* A stretch of the path, for a picture. */
struct path_segment {
	struct time_window time;
	const struct path_step *step;
};

/* A stretch in which the path's thread ran, or may have: its state is not known. */
struct path_run {
	struct time_window time;
	const struct path_step *step;
	int32_t pid;
};

enum spike_type {
	SPIKE_NONE,
	SPIKE_TIMER, /* the window starts when the thread's timer was due */
	SPIKE_NOISE, /* osnoise's thread did not run in the window */
};

/* What a latency tracer or a test has measured, which holds even where no switch was recorded. */
struct spike {
	enum spike_type type;
	uint32_t cpu;
	uint64_t fired;			  /* when the timer's interrupt came; 0 if not known */
	const struct thread *interrupted; /* by that, or NULL */
	const struct stack_node *stack;	  /* at that interrupt, or NULL */
};

struct path {
	struct path_step root;
	ARRAY(struct path_step *) steps;     /* all but the root, each after its parent */
	ARRAY(struct path_segment) segments; /* newest first; short ones join their neighbours */
	ARRAY(struct path_run) runs;	     /* newest first; only if keeps_runs */
	bool keeps_runs;
	struct strmap by_key;
	uint8_t *throttlings; /* by a thread's index: what throttling.c knows of it */
	struct arena arena;
};

/* @out starts as zeroes, but for keeps_runs. Release it even after a failure. */
must_check struct error *path_find(const struct history *history, const struct thread *thread,
				   struct time_window window, const struct spike *spike,
				   struct path *out);
void path_release(struct path *path);

/* To make a path from what is no history: start it, add to it backwards in time, and finish it. */
void path_start(struct path *path, const struct thread *thread, struct time_window window);
/* Adds @time to the step like @piece, whose key, thread and what follows that are filled in. */
must_check struct error *path_add(struct path *path, const struct path_step *piece,
				  struct time_window time);
must_check struct error *path_finish(struct path *path);

/* The step after @step when each comes before its children; NULL after the last. */
const struct path_step *path_next(const struct path_step *step, bool skips_children);
