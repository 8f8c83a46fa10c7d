/* SPDX-License-Identifier: MIT */
/* A parsed condition. */
#pragma once

#include <regex.h>

#include "base/array.h"
#include "event/filter/condition.h"

enum node_kind {
	NODE_NUMBER,
	NODE_TEXT,
	NODE_NAME,
	/* With one operand. */
	NODE_NOT,
	NODE_NEGATE,
	NODE_COMPLEMENT,
	/* With two. */
	NODE_OR,
	NODE_AND,
	NODE_EQUAL,
	NODE_UNEQUAL,
	NODE_LESS,
	NODE_AT_MOST,
	NODE_GREATER,
	NODE_AT_LEAST,
	NODE_MATCH,
	NODE_MISMATCH,
	NODE_GLOB,
	NODE_BIT_OR,
	NODE_BIT_XOR,
	NODE_BIT_AND,
	NODE_SHIFT_LEFT,
	NODE_SHIFT_RIGHT,
	NODE_ADD,
	NODE_SUBTRACT,
	NODE_MULTIPLY,
	NODE_DIVIDE,
	NODE_REMAINDER,
};

struct filter_node {
	enum node_kind kind;
	const struct filter_node *left, *right;
	uint64_t number;  /* for a name, its slot */
	const char *text; /* for a match, its pattern */
	regex_t regex;	  /* for NODE_MATCH and NODE_MISMATCH */
	struct filter_node *older_regex;
};

struct name {
	const char *text;
	bool used_as_number;
	bool used_as_text;
};

struct condition {
	const struct filter_node *root;
	ARRAY(struct name) names;
	struct filter_node *newest_regex;
	struct arena arena;
};

/* parse.c: the operator of a node with two operands. */
const char *infix_text(enum node_kind kind);

/* evaluate.c */
bool operand_is_text(struct operand operand);
bool node_holds(const struct filter_node *node, const struct subject *subject);
/* As == or =~ for a @node that is != or !~. If memory runs out, @scratch is marked as failed. */
bool text_matches(const struct filter_node *node, const char *text, struct buf *scratch);
