/* SPDX-License-Identifier: MIT */
/* Stacks added up: each node is a frame, under its caller. All zeroes is an empty tree. */
#pragma once

#include "base/strmap.h"

#define MAX_STACK_NODES 1000000
#define MAX_STACK_DEPTH 1024
#define MAX_FRAME_NAMES_SIZE (32 * MiB)

struct frame_name {
	uint32_t index;
	uint32_t len;
	char text[]; /* any bytes but NUL, which ends them */
};

struct stack_node {
	const struct frame_name *name; /* NULL in the root */
	struct stack_node *parent;
	struct stack_node *children; /* linked by next, in no order until they are sorted */
	struct stack_node *next;
	uint64_t own;	       /* the weight of the stacks that end here */
	uint64_t total, count; /* of calls; see call-tree.h */
	uint64_t periods;      /* the sum of those of the samples that end here */
	uint32_t index;
	uint16_t depth;
	bool is_kernel;	    /* a frame of a kernel_stack event */
	bool has_open_call; /* among those counted */
};

struct stack_tree {
	struct stack_node root;
	bool is_cut; /* a limit was met, so some frames are counted as their callers */

	struct strmap names;
	struct map nodes; /* by the indexes of the parent and the name */
	size_t names_size;
	struct arena arena;
};

/* Moves *@node down to its child of that name, which it makes; or, past a limit, leaves it. */
must_check struct error *stack_tree_descend(struct stack_tree *tree, struct stack_node **node,
					    const char *name, size_t len);
/* The same through each frame from the root to @path, which may be of another tree. */
must_check struct error *stack_tree_descend_like(struct stack_tree *tree, struct stack_node **node,
						 const struct stack_node *path);
/* stack_tree_descend() in two steps, for a caller that keeps names. One is NULL past a limit. */
must_check struct error *stack_tree_intern(struct stack_tree *tree, const char *text, size_t len,
					   struct frame_name **out);
must_check struct error *stack_tree_step(struct stack_tree *tree, struct stack_node **node,
					 const struct frame_name *name);

/* Compares two pointers to nodes, for qsort(). */
typedef int node_order(const void *left, const void *right);
node_order compare_node_names;

/* Puts the children of every node in @order. */
must_check struct error *stack_tree_sort(struct stack_tree *tree, node_order *order);
/* The node after @node, with each before its children; or NULL. Start from the root. */
const struct stack_node *stack_node_next(const struct stack_node *node);
/* Whether any of its stacks weighs something. */
bool stack_tree_has_weight(const struct stack_tree *tree);
void stack_tree_release(struct stack_tree *tree);

/* For cutting a tree: the least weight, from 1, that no more than @most of @weights reach. */
uint64_t least_of_heaviest(const uint64_t *weights, size_t count, size_t most);
