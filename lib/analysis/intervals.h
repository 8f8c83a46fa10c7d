/* SPDX-License-Identifier: MIT */
/*
 * Intervals, and the sinks that receive them. The analysis (analysis.h) pairs events into
 * intervals; a consumer says in a sink which kinds it wants, and only those are worked out.
 */
#pragma once

#include "analysis/marks.h"

struct stream_state;
struct task;

enum interval_kind {
	INTERVAL_RUNNING,  /* a task, or the idle task, is on a CPU */
	INTERVAL_RUNNABLE, /* from a task's wake-up or preemption until it runs */
	INTERVAL_SLEEPING, /* until its wake-up; or if that was not recorded, until it runs */
	INTERVAL_BLOCKED,  /* the same in state D */
	INTERVAL_IRQ,	   /* a device's handler, or an interrupt of the architecture's own */
	INTERVAL_SOFTIRQ,
	INTERVAL_SYSCALL,
	INTERVAL_BLOCK_IO, /* from a request's issue to its completion */
	INTERVAL_FUNCTION, /* a call in function_graph */
	INTERVAL_SPAN,	   /* an annotation, or trace_marker's B| to E| */
	INTERVAL_PYTHON,   /* a Python call */
	INTERVAL_GAP,	   /* one CPU of one buffer has lost the events of this time */
	INTERVAL_KIND_COUNT
};

#define KIND_BIT(kind) (UINT32_C(1) << (kind))
/* A task's states. Those between two runs are told together, when the second begins. */
#define STATE_KINDS                                                                               \
	(KIND_BIT(INTERVAL_RUNNING) | KIND_BIT(INTERVAL_RUNNABLE) | KIND_BIT(INTERVAL_SLEEPING) | \
	 KIND_BIT(INTERVAL_BLOCKED))
#define STATE_COUNT (INTERVAL_BLOCKED + 1)
#define CALL_KINDS \
	(KIND_BIT(INTERVAL_FUNCTION) | KIND_BIT(INTERVAL_SPAN) | KIND_BIT(INTERVAL_PYTHON))

/* An interval with none of these is exact, and is one that the user asked for. */
enum interval_flags {
	/* The filters or the choice of CPUs leave it out. */
	INTERVAL_HIDDEN = 1 << 0,
	/* Events were lost within it, so its begin and its end may not belong together. */
	INTERVAL_CROSSES_GAP = 1 << 1,
	/* Another begin fits its end, its time runs backwards, or its task may have run unseen. */
	INTERVAL_UNCERTAIN = 1 << 2,
	/* Its begin was not recorded, and its start is inferred. */
	INTERVAL_NO_BEGIN = 1 << 3,
	/* Its end was not recorded. It ends at the last time that it is known to have been open. */
	INTERVAL_NO_END = 1 << 4,
	/* The trace or its task ended first; along with INTERVAL_NO_END, at an unknown time. */
	INTERVAL_UNFINISHED = 1 << 5,
	INTERVAL_ANY_FLAGS = (1 << 6) - 1
};

/* How long the call of a coroutine or a greenlet was suspended. */
struct suspension {
	uint64_t total;
	uint64_t own; /* the part in its own time: when no call within it was suspended */
};

/* It lasts only for the call to the sink, but its name lasts as long as the analysis. */
struct interval {
	enum interval_kind kind;
	uint32_t flags;
	uint64_t start, end;
	uint64_t duration; /* end - start, but the kernel's own figure for a function */
	const struct stream_state *stream; /* of its latest event; gives the CPU and the file */
	struct task *task;		   /* NULL for an interrupt, block I/O and a gap */
	const struct interned_name *name;  /* NULL for a task's state and a gap */
	uint64_t id;			   /* from 1, of an interrupt, a softirq or a call */
	union {
		/*
		 * Of a wait: the time of its last wake-up event, from which wake-up latency counts;
		 * or 0 if it had none. Its waker, priority and migrations are in task->wait.
		 */
		uint64_t queued;
		struct {
			int64_t result; /* of a system call; or a request's error, or 0 */
			uint64_t bytes; /* of a request */
		};
		struct {
			uint64_t own;	    /* of a call: its time less that of the calls in it */
			uint64_t recursive; /* the part in exact calls of the same name in it */
		};
		struct {
			uint32_t depth;	  /* at the begin of a call: how many are open around it */
			bool starts_task; /* an asyncio task or a greenlet, so it has no caller */
			uint64_t caller;  /* the id of the one that made it, or 0 */
		};
		int64_t lost; /* in a gap: so many events, or LOST_UNCOUNTED */
	};
	const struct suspension *suspension; /* at the end of a call that has had one */
};

/*
 * Whether @call is a span or a Python call that had not ended, and counts with its time so far.
 * Kernel functions do not, since nearly every task is inside some.
 */
static inline bool is_open_call(const struct interval *call)
{
	return call->flags == INTERVAL_UNFINISHED && call->kind != INTERVAL_FUNCTION;
}

/*
 * What a consumer wants of one file. Embed it in the consumer's state. Each callback is optional,
 * and a failure ends the analysis.
 */
struct interval_sink {
	uint32_t kinds; /* of KIND_BIT() */
	/* It gets only the intervals whose flags are all among these; with 0, only exact ones. */
	uint32_t accepts;
	struct error *(*end)(struct interval_sink *sink, const struct interval *interval);
	/*
	 * Called for runs, interrupts, softirqs and calls, which have no end or flags yet. Each of
	 * the last three is later ended exactly once, with the same id.
	 */
	struct error *(*begin)(struct interval_sink *sink, const struct interval *interval);

	/*
	 * Events of these roles, once the intervals that they begin and end have been told. They
	 * include those that a filter hides; see is_selected, and the CPU's is_chosen.
	 */
	uint64_t roles; /* of ROLE_BIT() */
	struct error *(*event)(struct interval_sink *sink, const struct stream_state *stream,
			       const struct scan_event *event);

	/* Marks of these types, before the intervals that they begin and end are told. */
	uint32_t mark_types; /* of MARK_BIT() */
	struct error *(*mark)(struct interval_sink *sink, const struct stream_state *stream,
			      const struct decoded_mark *mark);

	/* Each task has so many bytes for this sink, zeroes at first; see task_data(). */
	size_t task_data_size;
	/* @task has ended, and is about to be freed. Those left at the end are in file->tasks. */
	struct error *(*task_gone)(struct interval_sink *sink, struct task *task);

	/* The file lists a pid as reused at this point. @reuse describes the task that had it. */
	struct error *(*pid_reused)(struct interval_sink *sink, const struct pid_reuse *reuse);

	size_t task_data_offset; /* set by the analysis */
};
