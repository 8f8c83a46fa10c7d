/* SPDX-License-Identifier: MIT */
/*
 * The stacks of one file's kernel_stack and user_stack events, and which of them a task had when
 * it left its CPU.
 *
 * A stack is given as its innermost frame. Follow `parent` outwards, through the kernel's frames
 * (is_kernel) and then the user's, until the root, which has no name. The frames of the tracing
 * code, __schedule() and schedule() are left out. Equal stacks are the same node, and nodes last as
 * long as the event_stacks.
 */
#pragma once

#include "analysis/analysis.h"
#include "analysis/stack-tree.h"

struct event_stacks;

/* Adds a sink to @file, so call it before the first event. */
must_check struct error *event_stacks_create(struct file_state *file, struct event_stacks **out);
void event_stacks_free(struct event_stacks *stacks);
DEFINE_SCOPED(event_stacks, event_stacks_free);

/*
 * The stack of @task's latest switch off a CPU, or NULL if none was recorded. Ask when the task's
 * sleep or wait is told, since the stack comes after the switch.
 */
const struct stack_node *stack_at_switch(const struct event_stacks *stacks, struct task *task);

/* The stack in an event of ROLE_KERNEL_STACK. *@out is NULL if it has no frames. */
must_check struct error *stack_of_event(struct event_stacks *stacks, const struct scan_event *event,
					const struct stack_node **out);

/* The system call that @stack is in, as in "read"; NULL if it shows none. */
const char *stack_syscall(const struct stack_node *stack);

/* Whether a limit of stack-tree.h was met, so that some stacks lack their inner frames. */
bool event_stacks_are_cut(const struct event_stacks *stacks);
