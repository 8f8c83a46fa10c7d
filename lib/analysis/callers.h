/* SPDX-License-Identifier: MIT */
/* The return addresses in a kernel_stack or user_stack event, and their names. */
#pragma once

#include "analysis/scan.h"
#include "analysis/stack-tree.h"

/* The innermost comes first. They lie in the event. */
struct callers {
	const struct typed_field *field; /* NULL, with no addresses, if the event has no stack */
	struct typed_array addresses;
	const struct user_names
		*names; /* NULL unless it is a user stack, in a file that has some */
	int32_t pid;
};

must_check struct error *callers_of_event(struct scan *scan, const struct event_type *type,
					  const struct record *record, struct callers *out);

/* Moves *@node down through the callers, outermost first. @name is scratch space. */
must_check struct error *callers_descend(struct callers callers, struct stack_tree *tree,
					 struct stack_node **node, struct buf *name);
