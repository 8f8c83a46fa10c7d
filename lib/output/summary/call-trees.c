// SPDX-License-Identifier: MIT
#include "output/summary/call-trees.h"

#include <inttypes.h>

#include "base/json.h"
#include "output/summary/prose.h"
#include "output/words.h"

#define FIGURES "%9s  %9s  %11s  "

static const struct call_kind {
	enum stack_source source;
	const char *key; /* that of the same calls' table */
	const char *title;
} kinds[] = {
	{ STACKS_OF_FUNCTIONS, "functions", "Kernel functions" },
	{ STACKS_OF_SPANS, "spans", "Spans" },
	{ STACKS_OF_PYTHON, "python", "Python functions" },
};

struct tree_writer {
	const struct summary *summary;
	const struct text_output *output;
	struct buf *out;
	void (*put_row)(const struct tree_writer *writer, const struct stack_node *node);
	size_t shown, hidden;
};

static int compare_totals(const void *left, const void *right)
{
	const struct stack_node *const *a = left, *const *b = right;

	return ((*a)->total < (*b)->total) - ((*a)->total > (*b)->total)
		       ?: compare_node_names(left, right);
}

/* Filters and losses leave nodes at and below which no call was counted. */
static bool has_calls(const struct stack_node *node)
{
	return node->count || node->total;
}

static bool has_any_calls(const struct stack_tree *tree)
{
	const struct stack_node *node = &tree->root;

	while (node && !has_calls(node))
		node = stack_node_next(node);
	return node;
}

struct error *call_trees_finish(struct summary *summary)
{
	bool has_any = false;

	for (const struct call_kind *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++) {
		struct stack_tree *tree = stacks_tree(summary->stacks, kind->source);

		has_any |= has_any_calls(tree);
		TRY(stack_tree_sort(tree, compare_totals));
		if (tree->is_cut)
			TRY(add_note(
				summary,
				summary_text(
					summary,
					"The tree of %s has over %s rows or %s levels, so some calls count as their callers.",
					kind->key, count_words(MAX_STACK_NODES).text,
					count_words(MAX_STACK_DEPTH).text)));
	}
	if (has_any)
		return NULL;
	return error_new(
		ERR_USAGE,
		"no call both begins and ends in what was read, so there is no tree; record calls with -p function_graph, --annotations or --python");
}

/*
 * Gives each node that is within the depth a rank, which is 0 if it has no calls, and else above
 * its total. A caller's is never below its callees', so cutting by rank leaves a tree.
 */
static uint64_t rank_nodes(const struct stack_node *node, uint32_t depth, uint64_t *ranks)
{
	uint64_t rank = has_calls(node) ? MIN(node->total, UINT64_MAX - 1) + 1 : 0;

	for (const struct stack_node *child = node->children; child; child = child->next) {
		uint64_t below = rank_nodes(child, depth, ranks);

		rank = MAX(rank, below);
	}
	/* The tasks are one level above the outermost calls. */
	ranks[node->index] = node->name && node->depth - 1U <= depth ? rank : 0;
	return rank;
}

static struct error *put_tree(struct tree_writer *writer, const struct stack_tree *tree,
			      size_t rows)
{
	const struct tree_options *options = &writer->summary->options.tree;
	size_t count = tree->nodes.count + 1, spare = rows;
	auto_free uint64_t *ranks = calloc(count, sizeof(*ranks));

	if (!ranks)
		return error_nomem();
	rank_nodes(&tree->root, options->depth ?: UINT32_MAX, ranks);

	uint64_t least = least_of_heaviest(ranks, count, rows);

	/* The rows that are left go to the first of the nodes that tie just below that rank. */
	for (size_t i = 0; i < count; i++)
		spare -= ranks[i] >= least;
	writer->shown = 0;
	for (const struct stack_node *node = &tree->root; node; node = stack_node_next(node)) {
		uint64_t rank = ranks[node->index];

		if (rank <= options->min_time)
			continue;
		if (rank < least && (rank < least - 1 || !spare)) {
			writer->hidden++;
			continue;
		}
		spare -= rank < least;
		writer->put_row(writer, node);
		writer->shown++;
		TRY(write_if_long(writer->output, writer->out));
	}
	return NULL;
}

static void put_text_row(const struct tree_writer *writer, const struct stack_node *node)
{
	bool in_seconds = writer->summary->in_seconds;

	buf_printf(writer->out, FIGURES, duration_words(node->total, in_seconds).text,
		   node->count ? duration_words(node->own, in_seconds).text : "",
		   node->count ? count_words(node->count).text : "");
	buf_fill(writer->out, ' ', 2 * (size_t)(node->depth - 1));
	put_name(node->name->text, writer->out);
	buf_puts(writer->out, node->has_open_call ? " (open)\n" : "\n");
}

struct error *put_call_trees_text(const struct summary *summary, size_t rows,
				  const struct text_output *output, struct buf *out)
{
	struct tree_writer writer = { summary, output, out, put_text_row };

	for (const struct call_kind *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++) {
		const struct stack_tree *tree = stacks_tree(summary->stacks, kind->source);

		if (!has_any_calls(tree))
			continue;
		buf_printf(out, "\n" FIGURES "%s\n", "total", "own", "calls", kind->title);
		TRY(put_tree(&writer, tree, rows));
		if (!writer.shown)
			buf_puts(out, "No call's total reaches --min-time.\n");
	}
	if (writer.hidden)
		buf_printf(out, "\n%s not shown; see --rows all, --depth and --min-time.\n",
			   counted(writer.hidden, "shorter row is", "shorter rows are").text);
	return NULL;
}

static void put_json_row(const struct tree_writer *writer, const struct stack_node *node)
{
	buf_printf(writer->out, "%s\n  {\"depth\": %d, \"name\": ", writer->shown ? "," : "",
		   node->depth - 1);
	buf_append_json(writer->out, node->name->text, node->name->len);
	buf_printf(writer->out,
		   ", \"count\": %" PRIu64 ", \"total\": %" PRIu64 ", \"own\": %" PRIu64 "%s}",
		   node->count, node->total, node->own,
		   node->has_open_call ? ", \"unfinished\": true" : "");
}

struct error *put_call_trees_json(const struct summary *summary, size_t rows,
				  const struct text_output *output, struct buf *out)
{
	struct tree_writer writer = { summary, output, out, put_json_row };
	const char *lead = "";

	buf_puts(out, ",\n\"call_trees\": {");
	for (const struct call_kind *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++) {
		const struct stack_tree *tree = stacks_tree(summary->stacks, kind->source);

		if (!has_any_calls(tree))
			continue;
		buf_printf(out, "%s\"%s\": [", lead, kind->key);
		TRY(put_tree(&writer, tree, rows));
		buf_puts(out, "\n]");
		lead = ", ";
	}
	buf_putc(out, '}');
	return NULL;
}
