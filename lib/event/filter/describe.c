// SPDX-License-Identifier: MIT
/* A condition as text, in the form that it takes for one type of event. For report -T. */
#include <inttypes.h>

#include "event/filter/tree.h"

enum outcome {
	VARIES,
	ABSENT, /* it uses a field that the event lacks, and so does whatever compares it */
	NEVER,
	ALWAYS,
};

struct part {
	enum outcome outcome;
	bool is_compound; /* it needs parentheses inside another */
	struct buf text;
};

static void part_release(struct part *part)
{
	buf_release(&part->text);
}

#define scoped_part __attribute__((cleanup(part_release)))

static void put_part(const struct part *part, bool is_inner, struct buf *out)
{
	bool is_enclosed = is_inner && part->is_compound;

	out->failed |= part->text.failed;
	if (part->outcome != VARIES)
		buf_puts(out, part->outcome == ALWAYS ? "TRUE" : "FALSE");
	else
		buf_printf(out, is_enclosed ? "(%.*s)" : "%.*s", (int)part->text.len,
			   part->text.data ?: "");
}

static bool is_false(const struct part *part)
{
	return part->outcome == ABSENT || part->outcome == NEVER;
}

static void describe_unary(enum node_kind kind, const struct part *operand, struct part *out)
{
	if (kind == NODE_NOT && operand->outcome != VARIES) {
		out->outcome = is_false(operand) ? ALWAYS : NEVER;
	} else if (operand->outcome == ABSENT) {
		out->outcome = ABSENT;
	} else {
		buf_puts(&out->text, kind == NODE_NOT ? "!" : kind == NODE_NEGATE ? "-" : "~");
		put_part(operand, true, &out->text);
	}
}

static void describe_binary(enum node_kind kind, struct part *left, struct part *right,
			    struct part *out)
{
	bool is_logical = kind == NODE_AND || kind == NODE_OR;

	if (is_logical && (left->outcome != VARIES || right->outcome != VARIES)) {
		struct part *constant = left->outcome != VARIES ? left : right;
		struct part *other = constant == left ? right : left;
		struct part *decisive = is_false(constant) == (kind == NODE_AND) ? constant : other;

		SWAP(*out, *decisive);
		if (out->outcome == ABSENT)
			out->outcome = NEVER;
	} else if (left->outcome == ABSENT || right->outcome == ABSENT) {
		out->outcome = ABSENT;
	} else {
		put_part(left, true, &out->text);
		buf_printf(&out->text, " %s ", infix_text(kind));
		put_part(right, true, &out->text);
		out->is_compound = true;
	}
}

static void describe(const struct condition *condition, const struct filter_node *node,
		     const struct operand *operands, struct part *out)
{
	scoped_part struct part left = { 0 };
	scoped_part struct part right = { 0 };

	if (node->kind == NODE_NUMBER) {
		buf_printf(&out->text, "%" PRIu64, node->number);
	} else if (node->kind == NODE_TEXT) {
		buf_printf(&out->text, "\"%s\"", node->text);
	} else if (node->kind == NODE_NAME) {
		out->outcome = operands[node->number].kind == OPERAND_ABSENT ? ABSENT : VARIES;
		buf_puts(&out->text, condition_name(condition, node->number));
	} else if (!node->right) {
		describe(condition, node->left, operands, &left);
		describe_unary(node->kind, &left, out);
	} else {
		describe(condition, node->left, operands, &left);
		describe(condition, node->right, operands, &right);
		describe_binary(node->kind, &left, &right, out);
	}
}

void condition_describe(const struct condition *condition, const struct operand *operands,
			struct buf *out)
{
	scoped_part struct part whole = { 0 };

	describe(condition, condition->root, operands, &whole);
	put_part(&whole, false, out);
}
