/* SPDX-License-Identifier: MIT */
/*
 * The asyncio tasks that the subject creates, and those that they create, for awaits.c. Each has a
 * tree of its calls.
 *
 * No event says what a task waits for. It is taken to have waited for the last of its own tasks to
 * end, if the event loop got to it as soon as it could: within a few iterations, and with little
 * idle time. That task's most suspended branch is then added below the call that waited. Any time
 * in between in which the loop ran other calls is kept as a delay.
 */
#pragma once

#include "output/explain/findings.h"

/* How far the event loop has got. Each only rises. */
struct loop_progress {
	uint64_t ts;
	uint64_t busy;	     /* the time in recorded calls other than its own */
	uint64_t iterations; /* the least that it can have made */
};

/* A time without events, in one such call. */
struct busy_stretch {
	uint64_t start, length;
	const struct interned_name *name;
};

struct resume_delay {
	uint64_t total;
	struct busy_stretch longest;
};

/* The subject, or a task that descends from it. */
struct followed_task {
	struct stack_tree tree; /* a node's total is the time that its calls were suspended */
	uint32_t creator;
	uint64_t outermost;	   /* the id of that call; 0 for the subject */
	struct stack_node *waiter; /* the innermost suspended call; NULL while it runs */
	uint64_t suspended_at;
	struct followed_task *last_ended; /* of those that it created, in this suspension */
	struct loop_progress ended_at;
	struct resume_delay delay; /* its own, and those of the tasks that it waited for */
};

/* All zeroes at first. */
struct awaited_tasks {
	struct followed_task subject;
	uint32_t subject_number; /* of the task that it is in, or 0 */
	struct map tasks;	 /* of struct followed_task, by number, without the subject */
	uint32_t last_followed;	 /* the number of the latest in @tasks */
	struct map task_nodes;	 /* by the id of each of their open calls */
	struct map numbers;	 /* of the task of each open call of the thread, by the call's id */
	struct loop_progress loop; /* without its ts */
	struct map suspended_in; /* 1 + the iteration in which each open call was last suspended */
	ARRAY(struct busy_stretch) stretches; /* each longer than all that came after it */
};

void awaited_tasks_release(struct awaited_tasks *self);

/* 0 for a call outside any task. */
uint32_t task_number(const struct awaited_tasks *self, uint64_t call_id);
must_check struct error *set_task_number(struct awaited_tasks *self, uint64_t call_id,
					 uint32_t number);

/* For a call that is not the subject's own. */
must_check struct error *begin_in_task(struct awaited_tasks *self, const struct interval *call,
				       uint32_t creator);
/* @subjects_node is the call's, if it is the subject's own. */
must_check struct error *suspend_in_task(struct awaited_tasks *self, uint64_t call_id,
					 struct stack_node *subjects_node, uint64_t ts);
must_check struct error *resume_in_task(struct awaited_tasks *self, uint64_t call_id, uint64_t ts);
void end_in_task(struct awaited_tasks *self, const struct interval *call);
must_check struct error *note_busy_loop(struct awaited_tasks *self, struct busy_stretch stretch);

/* Finds or makes the node of @call below @caller, and enters it in @nodes by the call's id. */
must_check struct error *add_call_node(struct stack_tree *tree, struct stack_node *caller,
				       const struct interval *call, struct map *nodes);
const struct stack_node *most_suspended_child(const struct stack_node *node);
