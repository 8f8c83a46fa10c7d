/* SPDX-License-Identifier: MIT */
/*
 * Adds one file's calls of one kind to a stack_tree, under their task's name and their callers.
 *
 * Only exact and open calls are counted, as in the summary's tables. A node's `own` is their own
 * time, and its `total` their whole time. Any other call still gives the calls in it their place,
 * and adds their time to its total.
 */
#pragma once

#include "analysis/analysis.h"
#include "analysis/stack-tree.h"

/* The frame that stands for the callers of a call, where events were lost since they began. */
#define UNKNOWN_CALLER "(unknown caller)"

/* Says whose calls count. With all zeroes, every task's do. */
struct task_choice {
	bool (*wants)(const void *context, const struct file_state *file, const struct task *task);
	const void *context;
};

struct call_tree;

/* Adds a sink to @file. @kind is among CALL_KINDS. @tree is borrowed, and files may share one. */
must_check struct error *call_tree_create(struct file_state *file, enum interval_kind kind,
					  struct task_choice tasks, struct stack_tree *tree,
					  struct call_tree **out);
/* Call it before analysis_free(). */
void call_tree_free(struct call_tree *calls);
