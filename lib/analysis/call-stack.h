/* SPDX-License-Identifier: MIT */
/* What calls.c and suspended.c share: a task's open calls of one origin. */
#pragma once

#include <sys/queue.h>

#include "analysis/trackers.h"

struct call_frame {
	struct interval_start start;
	const struct interned_name *name;
	uint64_t id;
	uint64_t children;  /* the time in the calls that it has made */
	uint64_t recursive; /* the part of that in exact calls of its own name */
	uint64_t outer;	    /* a bit for each name below it, which saves most searches */
	struct span_token token;
	int32_t depth; /* function_graph's own, or a probe's stack pointer */
	bool starts_task;
	bool awaits_callee; /* the call above it has been suspended, and it will be next */
	struct suspended_call *suspended; /* NULL if it never was; the frame owns it */
};

struct call_stack {
	struct call_stack *next;
	enum mark_origin origin;
	enum interval_kind kind;
	const struct buffer_state *buffer; /* NULL unless every instance is read by itself */
	const struct stream_state *stream; /* of its latest begin or end, as is the time */
	uint64_t last_ts;
	uint64_t displaced_at; /* when its hook was last displaced, or 0 */
	ARRAY(struct call_frame) frames;
	bool next_starts_task;
	TAILQ_HEAD(, suspended_call) suspended; /* of each chain, the innermost first */
};

/* Of a call that has been suspended, from the first time until it ends. */
struct suspended_call {
	struct suspension times;
	uint64_t since;	  /* it was last suspended or resumed */
	bool lacks_begin; /* it was first seen as it resumed */

	/* While it is suspended. */
	struct call_frame frame;
	uint64_t key;
	struct call_stack *stack;
	struct task *task;
	TAILQ_ENTRY(suspended_call) link;
};

/* calls.c */
must_check struct error *call_begin(const struct stream_state *stream, struct call_stack *stack,
				    struct task *task, const struct decoded_mark *mark);
/* Puts a copy of @frame on top of @stack. */
must_check struct error *call_push(struct call_stack *stack, struct task *task,
				   const struct call_frame *frame);
/* The last time at which the calls of @stack, which end as @flags say, were known to be open. */
uint64_t calls_open_until(const struct call_stack *stack, const struct task *task, uint32_t flags);
/* The call of @frame, whose end was not seen. */
struct interval call_cut_short(const struct call_stack *stack, struct task *task,
			       const struct call_frame *frame, uint32_t flags);

/* suspended.c */
must_check struct error *call_suspend(struct call_stack *stack, struct task *task,
				      const struct decoded_mark *mark);
must_check struct error *call_resume(struct call_stack *stack, struct task *task,
				     const struct decoded_mark *mark);
must_check struct error *suspended_abandon(struct call_stack *stack, uint32_t flags);
/* Frees those of @stack, also of its frames, and leaves the file's map as it is. */
void suspended_free(struct call_stack *stack);
