/* SPDX-License-Identifier: MIT */
/*
 * Off-CPU time by stack: the time from a task's switch off a CPU until it runs again, added up by
 * the stack of that switch. It costs next to nothing in a file that has no stacks.
 */
#pragma once

#include "analysis/analysis.h"
#include "analysis/stack-tree.h"

/* One task's, with one stack. */
struct off_cpu_time {
	const struct stack_node *stack; /* see event-stacks.h; it lasts as long as the off_cpu */
	bool was_preempted; /* and so did not sleep; those switches are added up apart */
	uint64_t count, total;
	uint64_t asleep; /* the part of the total that is neither blocked nor runnable */
	uint64_t max, max_ended;
};

/* Called once @task has ended, or the trace has. Past a limit it is called early, and so again. */
typedef struct error *off_cpu_receiver(void *context, const struct task *task,
				       const struct off_cpu_time *time);

struct off_cpu;

/* Adds sinks to @file. */
must_check struct error *off_cpu_create(struct file_state *file, off_cpu_receiver *receive,
					void *context, struct off_cpu **out);
/* Call it after analysis_finish(). */
must_check struct error *off_cpu_finish(struct off_cpu *self);
/* Call it before analysis_free(). */
void off_cpu_free(struct off_cpu *self);
DEFINE_SCOPED(off_cpu, off_cpu_free);

/* Whether a limit of stack-tree.h was met, so that some stacks lack their inner frames. */
bool off_cpu_is_cut(const struct off_cpu *self);

/* Adds @time to @tree, under the name of @task. */
must_check struct error *off_cpu_add_to_tree(struct stack_tree *tree, const struct task *task,
					     const struct off_cpu_time *time);
