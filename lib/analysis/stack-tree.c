// SPDX-License-Identifier: MIT
#include "analysis/stack-tree.h"

#include <string.h>

/* About what the table of names takes for each. */
#define NAME_OVERHEAD 72

struct error *stack_tree_intern(struct stack_tree *tree, const char *text, size_t len,
				struct frame_name **out)
{
	*out = strmap_get(&tree->names, text, len);
	if (*out)
		return NULL;
	if (tree->names_size + len > MAX_FRAME_NAMES_SIZE || tree->nodes.count == MAX_STACK_NODES)
		return NULL;
	*out = arena_alloc(&tree->arena, sizeof(**out) + len + 1);
	if (!*out)
		return error_nomem();
	**out = (struct frame_name){ tree->names.count, len };
	memcpy((*out)->text, text, len);
	tree->names_size += sizeof(**out) + NAME_OVERHEAD + len;
	return strmap_add(&tree->names, (*out)->text, len, *out);
}

struct error *stack_tree_step(struct stack_tree *tree, struct stack_node **node,
			      const struct frame_name *name)
{
	struct stack_node *parent = *node;
	uint64_t key = name ? (uint64_t)parent->index << 32 | name->index : 0;
	struct stack_node *child = name ? map_get(&tree->nodes, key) : NULL;

	if (child) {
		*node = child;
		return NULL;
	}
	if (!name || parent->depth == MAX_STACK_DEPTH || tree->nodes.count == MAX_STACK_NODES) {
		tree->is_cut = true;
		return NULL;
	}
	child = arena_alloc(&tree->arena, sizeof(*child));
	if (!child)
		return error_nomem();
	*child = (struct stack_node){ name, parent, .next = parent->children,
				      .index = tree->nodes.count + 1, .depth = parent->depth + 1 };
	*node = parent->children = child;
	return map_put(&tree->nodes, key, child);
}

struct error *stack_tree_descend(struct stack_tree *tree, struct stack_node **node,
				 const char *text, size_t len)
{
	struct frame_name *name = NULL;

	if ((*node)->depth < MAX_STACK_DEPTH)
		TRY(stack_tree_intern(tree, text, len, &name));
	return stack_tree_step(tree, node, name);
}

struct error *stack_tree_descend_like(struct stack_tree *tree, struct stack_node **node,
				      const struct stack_node *path)
{
	if (!path->name)
		return NULL;
	TRY(stack_tree_descend_like(tree, node, path->parent));

	const struct stack_node *parent = *node;

	TRY(stack_tree_descend(tree, node, path->name->text, path->name->len));
	if (*node != parent)
		(*node)->is_kernel = path->is_kernel;
	return NULL;
}

int compare_node_names(const void *left, const void *right)
{
	const struct stack_node *const *a = left, *const *b = right;

	return strcmp((*a)->name->text, (*b)->name->text);
}

/* @scratch has room for every node of the tree. */
static void sort_children(struct stack_node *node, node_order *order, struct stack_node **scratch)
{
	size_t count = 0;

	for (struct stack_node *child = take_ptr(&node->children); child; child = child->next)
		scratch[count++] = child;
	qsort((void *)scratch, count, sizeof(*scratch), order);
	while (count--) {
		scratch[count]->next = node->children;
		node->children = scratch[count];
	}
	for (struct stack_node *child = node->children; child; child = child->next)
		sort_children(child, order, scratch);
}

struct error *stack_tree_sort(struct stack_tree *tree, node_order *order)
{
	auto_free struct stack_node **scratch =
		(struct stack_node **)calloc(tree->nodes.count + 1, sizeof(*scratch));

	if (!scratch)
		return error_nomem();
	sort_children(&tree->root, order, scratch);
	return NULL;
}

const struct stack_node *stack_node_next(const struct stack_node *node)
{
	if (node->children)
		return node->children;
	while (node && !node->next)
		node = node->parent;
	return node ? node->next : NULL;
}

bool stack_tree_has_weight(const struct stack_tree *tree)
{
	const struct stack_node *node = tree->root.children;

	while (node && !node->own)
		node = stack_node_next(node);
	return node;
}

void stack_tree_release(struct stack_tree *tree)
{
	strmap_release(&tree->names);
	map_release(&tree->nodes);
	arena_release(&tree->arena);
}

uint64_t least_of_heaviest(const uint64_t *weights, size_t count, size_t most)
{
	uint64_t low = 1, high = count > most ? UINT64_MAX : 1;

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;
		size_t reached = 0;

		for (size_t i = 0; i < count; i++)
			reached += weights[i] >= middle;
		if (reached > most)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}
