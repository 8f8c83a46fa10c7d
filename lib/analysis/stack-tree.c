// SPDX-License-Identifier: MIT
#include "analysis/stack-tree.h"

#include <string.h>

/* About what the table of names takes for each. */
#define NAME_OVERHEAD 72

/* *@out is NULL if the name is new, and there is no room for it. */
static struct error *intern(struct stack_tree *tree, const char *text, size_t len,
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

struct error *stack_tree_descend(struct stack_tree *tree, struct stack_node **node,
				 const char *text, size_t len)
{
	struct stack_node *parent = *node;
	struct frame_name *name = NULL;

	if (parent->depth < MAX_STACK_DEPTH)
		TRY(intern(tree, text, len, &name));

	uint64_t key = name ? (uint64_t)parent->index << 32 | name->index : 0;
	struct stack_node *child = name ? map_get(&tree->nodes, key) : NULL;

	if (child) {
		*node = child;
		return NULL;
	}
	if (!name || tree->nodes.count == MAX_STACK_NODES) {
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

void stack_tree_release(struct stack_tree *tree)
{
	strmap_release(&tree->names);
	map_release(&tree->nodes);
	arena_release(&tree->arena);
}
