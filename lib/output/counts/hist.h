/* SPDX-License-Identifier: MIT */
/* What hist's counting hands to its printing. */
#pragma once

#include "analysis/stack-tree.h"
#include "output/text-output.h"

/*
 * Each node below a root is an event or a function, under its callers, and its own weight is how
 * often it had just those callers. An event's name is between asterisks. Names are escaped.
 */
struct hist_task {
	/* Each root is in a tree of its own, so a wealth of callers leaves room for the counts. */
	struct stack_node with_callers, without_callers;
	const char *name; /* NULL for the sum of all tasks */
	int32_t pid;
};

must_check struct error *hist_print(struct hist_task *const *tasks, size_t count,
				    const struct text_output *output);
