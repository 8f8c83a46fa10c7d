// SPDX-License-Identifier: MIT
/*
 * A row's stacks, as trace-cmd draws them: a tree from the innermost frame outwards. A branch is a
 * run of frames with no fork in it, and has its share of the branches beside it.
 */
#include <inttypes.h>

#include "analysis/stack-tree.h"
#include "output/profile/profile-internal.h"

/* Each level of the tree is indented by one of these. */
#define NO_LINE "      "
#define LINE "    | "
#define BRANCH "    + "

struct row_tree {
	struct stack_tree tree;	      /* a node's total is its weight */
	ARRAY(struct timing) timings; /* by node: of the stacks that pass through it */
	bool is_timed;
	struct buf frame, indent;
};

static void row_tree_release(struct row_tree *tree)
{
	stack_tree_release(&tree->tree);
	free(tree->timings.items);
	buf_release(&tree->frame);
	buf_release(&tree->indent);
}

static void name_frame(const struct symbols *symbols, uint64_t address, struct buf *out)
{
	const struct symbol *symbol = symbols_find(symbols, address);

	out->len = 0;
	if (symbol)
		buf_printf(out, "%s (0x%" PRIx64 ")", symbol->name, address);
	else
		buf_printf(out, "0x%" PRIx64, address);
}

static struct error *add_stack(struct row_tree *tree, const struct symbols *symbols,
			       const struct row_stack *stack)
{
	struct stack_node *node = &tree->tree.root;

	for (uint32_t i = 0; i < stack->chain->depth; i++) {
		const struct stack_node *inner = node;

		name_frame(symbols, stack->chain->addresses[i], &tree->frame);
		TRY(buf_check(&tree->frame));
		TRY(stack_tree_descend(&tree->tree, &node, tree->frame.data, tree->frame.len));
		if (node == inner)
			break;
		TRY(array_grow_to(&tree->timings, (size_t)node->index + 1));
		timing_merge(&tree->timings.items[node->index], &stack->timing);
		node->total += tree->is_timed ? stack->timing.total : stack->timing.count;
	}
	return NULL;
}

static int compare_weights(const void *left, const void *right)
{
	const struct stack_node *const *a = left, *const *b = right;

	return COMPARE((*b)->total, (*a)->total) ?: compare_node_names(left, right);
}

static void put_line(struct profile_printer *printer, const struct row_tree *tree, const char *lead,
		     const char *text)
{
	buf_append(&printer->text, tree->indent.data, tree->indent.len);
	buf_puts(&printer->text, lead);
	buf_puts(&printer->text, text);
	buf_putc(&printer->text, '\n');
}

static void put_share(struct profile_printer *printer, const struct row_tree *tree,
		      const struct stack_node *node, double share)
{
	const struct timing *timing = &tree->timings.items[node->index];
	struct buf *out = &printer->text;

	buf_append(out, tree->indent.data, tree->indent.len);
	buf_printf(out, "  %d%% (%" PRIu64 ")", (int)(100 * share + 0.5), timing->count);
	if (tree->is_timed) {
		buf_printf(out, " time:%" PRIu64, timing->total);
		put_extreme(printer, " max:", timing->max, timing->max_ts);
		put_extreme(printer, " min:", timing->min, timing->min_ts);
		buf_printf(out, " avg:%" PRIu64, timing->total / timing->count);
	}
	buf_putc(out, '\n');
}

/* The lines that hold only the indent are trace-cmd's. */
static struct error *put_branches(struct profile_printer *printer, struct row_tree *tree,
				  const struct stack_node *parent)
{
	size_t indent = tree->indent.len;
	double weight = 0, count = 0;

	for (const struct stack_node *first = parent->children; first; first = first->next) {
		weight += (double)first->total;
		count++;
	}
	for (const struct stack_node *first = parent->children; first; first = first->next) {
		const struct stack_node *node = first;

		put_line(printer, tree, LINE, "");
		put_line(printer, tree, BRANCH, node->name->text);
		buf_puts(&tree->indent, first->next ? LINE : NO_LINE);
		TRY(buf_check(&tree->indent));
		put_share(printer, tree, node, weight ? (double)node->total / weight : 1 / count);
		while (node->children && !node->children->next) {
			node = node->children;
			put_line(printer, tree, "   ", node->name->text);
		}
		if (node->children)
			TRY(put_branches(printer, tree, node));
		if (!first->next)
			put_line(printer, tree, "", "");
		tree->indent.len = indent;
		TRY(printer_drain(printer));
	}
	put_line(printer, tree, "", "");
	return NULL;
}

struct error *put_row_stacks(struct profile_printer *printer, const struct row *row)
{
	__attribute__((cleanup(
		row_tree_release))) struct row_tree tree = { .is_timed = row->key.kind->is_timed };
	const struct symbols *symbols;

	TRY(catalog_symbols(printer->trace->catalog, &symbols));
	for (const struct row_stack *stack = stacks_of(row); stack; stack = stack->next)
		TRY(add_stack(&tree, symbols, stack));
	printer->has_cut_stacks |= tree.tree.is_cut;
	TRY(stack_tree_sort(&tree.tree, compare_weights));
	buf_puts(&tree.indent, NO_LINE);
	TRY(buf_check(&tree.indent));
	return put_branches(printer, &tree, &tree.tree.root);
}
