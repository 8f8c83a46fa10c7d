/* SPDX-License-Identifier: MIT */
/*
 * The stacks that a trace holds, added up in a tree for each source. Under the root are the tasks,
 * by name; then come user frames, outermost first, and then the kernel's.
 */
#pragma once

#include "analysis/call-tree.h"
#include "analysis/samples.h"

/* They count different things, so they are not mixed. */
enum stack_source {
	/* Each of these stacks weighs 1. */
	STACKS_OF_SAMPLES, /* flyrec's sample */
	STACKS_OF_EVENTS,  /* kernel_stack and user_stack; one event's two are joined */
	/* The rest weigh their time. */
	STACKS_OF_PYTHON,
	STACKS_OF_FUNCTIONS,
	STACKS_OF_SPANS,
	STACKS_OFF_CPU, /* whoever runs an off_cpu (off-cpu.h) fills this tree */
	STACK_SOURCE_COUNT
};

static inline bool stacks_weigh_time(enum stack_source source)
{
	return source > STACKS_OF_EVENTS;
}

struct stacks;

/* For the events of @scan, which must outlive it. */
must_check struct error *stacks_create(struct scan *scan, struct stacks **out);
/* Call it before analysis_free(), if it has calls. */
void stacks_free(struct stacks *stacks);
DEFINE_SCOPED(stacks, stacks_free);

/* Fills the trees of calls from @analysis, which has had no event yet. */
must_check struct error *stacks_add_calls(struct stacks *stacks, struct analysis *analysis,
					  struct task_choice tasks);
/* Give it every event that is wanted, in order. It is quick with those that are no stacks. */
must_check struct error *stacks_add(struct stacks *stacks, const struct scan_event *event);
/* Once the trees are filled. It sorts them by name. */
must_check struct error *stacks_finish(struct stacks *stacks);
/* That of the samples' periods. It is unknown if the files differ in it. */
enum period_unit stacks_period_unit(const struct stacks *stacks);
struct stack_tree *stacks_tree(struct stacks *stacks, enum stack_source source);
