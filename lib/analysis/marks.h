/* SPDX-License-Identifier: MIT */
/*
 * Events that begin or end a stretch of time, name an instant, or read a counter, in one shape:
 * function_graph, annotations, Python calls, trace_marker's B|, E|, C| and I| lines, and the
 * counters of all flyrec's sources. For one thread at a time; a name, once made, is for any, and
 * equal names are one in all files.
 *
 * Begins and ends nest within one task and one origin, but each CPU has its own task 0. A trace
 * may start or stop, or lose events, between a begin and its end. Spans may also overlap, and then
 * their tokens tell which begin an end belongs to.
 */
#pragma once

#include "analysis/names.h"
#include "event/arguments.h"

/* Past these, each new name reads "(other)". */
#define MAX_MARK_NAMES 250000
#define MAX_MARK_TEXT (32 * MiB)

enum mark_type {
	MARK_NONE,
	MARK_BEGIN,
	MARK_END,
	MARK_INSTANT,
	MARK_COUNTER,
	/* As the roles of these names. They concern the calls that are open. */
	MARK_THREAD_END,
	MARK_DISPLACED,
	MARK_TASK,
	MARK_SUSPEND,
	MARK_RESUME,
	MARK_TYPE_COUNT
};

#define MARK_BIT(type) (UINT32_C(1) << (type))

/*
 * An end closes the innermost span with its name and token. A generator may be finished by another
 * coroutine than began it, so failing that, it closes the innermost with its name and owner.
 */
struct span_token {
	uint32_t owner;	  /* 0 for a mark with no token */
	uint32_t context; /* the coroutine that was running, or 0 */
};

struct decoded_mark {
	enum mark_type type;	 /* the rest is not set for MARK_NONE */
	enum mark_origin origin; /* the name's */
	const struct interned_name
		*name;	 /* NULL only for a marker's end, which closes the innermost */
	int32_t pid;	 /* the event's; for a marker's counter, the one in its text */
	int32_t process; /* that a marker's text names; otherwise 0 */
	union {
		/* For a begin or an end. */
		struct {
			struct span_token token;
			int32_t depth; /* function_graph's, as are the next two */
			uint64_t
				duration; /* of an end: the kernel's own figure, unless that is 0 */
			const struct argument_reader *arguments; /* NULL if the event has none */
			/* Pairs a suspension with its resumption. For a task, see UNIT_PY_TASK. */
			uint64_t key;
		};
		/* For a counter. A name has a series for each CPU or task, if a flag says so. */
		struct {
			bool is_per_cpu;
			bool is_per_task;
			bool is_real;
			double real;   /* always set, and finite */
			int64_t value; /* unless is_real */
			int64_t delta; /* perf's: since this CPU's or process's last reading */
		};
	};
};

struct marks;

/* For the events of one scan, which must outlive it. */
must_check struct error *marks_create(struct marks **out);
void marks_free(struct marks *marks);
DEFINE_SCOPED(marks, marks_free);

static inline bool may_be_mark(const struct event_type *type)
{
	return type->role >= ROLE_BEGIN && type->role <= ROLE_MARKER;
}

/* For an event of such a type. */
must_check struct error *marks_decode(struct marks *marks, const struct scan_event *event,
				      struct decoded_mark *out);
/* If the process of @mark's task is not known, takes the one that its text names. */
must_check struct error *mark_learn_process(struct tasks *tasks, const struct decoded_mark *mark);

/* Warns if any name had to read "(other)". */
void marks_warn_of_limit(const struct marks *marks, const struct notifier *notifier);
