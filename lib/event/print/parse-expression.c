// SPDX-License-Identifier: MIT
/* C's expressions, by recursive descent, from the tightest binding to the loosest. */
#include <stdio.h>

#include "base/words.h"
#include "event/print/parser.h"

static struct node *parse_unary(struct print_parser *p);

static struct node *parse_primary(struct print_parser *p)
{
	struct node *node;

	switch (p->token.kind) {
	case TOKEN_NUMBER:
		return parse_number(p);
	case TOKEN_CHARACTER:
		return parse_character(p);
	case TOKEN_STRING:
		return parse_strings(p);
	case TOKEN_WORD:
		if (token_is(token_after(p->token), "("))
			return parse_call(p);
		node = parser_find_local(p, p->token);
		if (!node)
			return parse_outside_name(p);
		parser_take(p);
		return node;
	default:
		if (!parser_accept(p, "("))
			return parser_unexpected(p, "an expression");
		node = token_is(p->token, "{") ? parse_block(p) : parse_expression(p);
		parser_expect(p, ")");
		return node;
	}
}

/* "ent.pid" is the field common_pid. */
static struct node *parse_common_member(struct print_parser *p)
{
	struct token member = parser_take(p);
	char name[80];

	snprintf(name, sizeof(name), "common_%.*s", TOKEN_TEXT(member));

	const struct event_field *field = event_format_field(p->format, name);

	if (!field)
		return parser_fail(p,
				   error_new(ERR_DAMAGED,
					     "it prints 'ent.%.*s', which is no field of the event",
					     TOKEN_TEXT(member)));
	return node_field(p->tree, field);
}

/* "__data_loc_name" is the word that locates the field "name". */
static struct node *parse_record_member(struct print_parser *p)
{
	static const char *const prefixes[] = { "__data_loc_", "__rel_loc_" };
	bool wants_location = false;

	if (token_is(p->token, "ent") && token_is(token_after(p->token), ".")) {
		parser_take(p);
		parser_take(p);
		return parse_common_member(p);
	}
	for (size_t i = 0; i < ARRAY_SIZE(prefixes) && !wants_location; i++) {
		wants_location = has_prefix(p->token.text, prefixes[i]);
		if (wants_location)
			p->token = token_at(p->token.text + strlen(prefixes[i]));
	}

	const struct event_field *field = parser_take_field(p);

	if (!field || !wants_location)
		return field ? node_field(p->tree, field) : parser_fail(p, NULL);

	struct event_field *word = tree_alloc(p->tree, p->tree->lasting, sizeof(*word));

	if (!word)
		return parser_fail(p, NULL);
	*word = (struct event_field){ field->name, "", FIELD_SCALAR, field->offset, field->size };
	return node_field(p->tree, word);
}

static struct node *parse_member(struct print_parser *p, struct node *object)
{
	if (object->kind == NODE_RECORD)
		return parse_record_member(p);
	if (p->token.kind != TOKEN_WORD)
		return parser_unexpected(p, "a member's name");

	struct token name = parser_take(p);

	if (name.len == object->member.len && !memcmp(name.text, object->member.text, name.len))
		return object;
	if (object->is_doubtful)
		return node_sequence(p->tree, object, node_unknown(p->tree));
	/* The event's fields then tell more than a line of question marks would. */
	return parser_refuse(
		p, error_new(ERR_UNSUPPORTED,
			     "it reads '%.*s' of a struct whose layout only the kernel has",
			     TOKEN_TEXT(name)));
}

static struct node *parse_index(struct print_parser *p, struct node *array)
{
	struct node *index = parse_expression(p);
	struct c_type type = { array->type.base, array->type.scalar, array->type.stars - 1 };

	parser_expect(p, "]");
	if (array->kind != NODE_ARRAY || !array->type.stars)
		return node_dereference(p->tree, node_binary(p->tree, DO_ADD, array, index));
	return node_new(p->tree,
			(struct node){ NODE_ELEMENT, type, .is_doubtful = true,
				       .is_held = type.stars, .a = index, .array = array->array });
}

struct node *assign_local(struct print_parser *p, const struct node *local, struct node *value)
{
	if (local->kind != NODE_LOCAL)
		return parser_refuse(
			p, error_new(ERR_UNSUPPORTED, "it assigns to what is no local variable"));
	value = node_cast(p->tree, local->type, value);
	return node_new(p->tree, (struct node){ NODE_ASSIGN, local->type, .has_effects = true,
						.is_held = value->is_held, .a = value,
						.slot = local->slot });
}

static struct node *step_local(struct print_parser *p, struct node *local, int step)
{
	return assign_local(p, local, node_binary(p->tree, DO_ADD, local, node_int(p->tree, step)));
}

static struct node *parse_suffixes(struct print_parser *p, struct node *node)
{
	for (;;) {
		if (parser_accept(p, "->") || parser_accept(p, ".")) {
			node = parse_member(p, node);
		} else if (parser_accept(p, "[")) {
			node = parse_index(p, node);
		} else if (token_is_among(p->token, "++ --")) {
			int step = token_is(parser_take(p), "++") ? 1 : -1;
			struct node *before =
				node_binary(p->tree, DO_SUBTRACT, step_local(p, node, step),
					    node_int(p->tree, step));

			node = node_cast(p->tree, node->type, before);
		} else {
			return node;
		}
	}
}

/* Old kernels wrap a number in a union and unwrap it: ((ktime_t) { .tv64 = REC->now }).tv64 */
static struct node *parse_compound_literal(struct print_parser *p)
{
	struct token member = { 0 };

	if (parser_accept(p, ".")) {
		member = parser_take(p);
		parser_expect(p, "=");
	}

	struct node model = *parse_assignment(p);

	parser_accept(p, ",");
	parser_expect(p, "}");
	model.member = member;
	return parse_suffixes(p, node_new(p->tree, model));
}

static struct node *parse_cast(struct print_parser *p)
{
	parser_expect(p, "(");

	struct c_type type = parse_type(p);

	parser_expect(p, ")");
	if (parser_accept(p, "{"))
		return parse_compound_literal(p);
	return node_cast(p->tree, type, parser_nest(p, parse_unary));
}

static struct node *parse_sizeof(struct print_parser *p)
{
	uint32_t size;

	if (starts_cast(p)) {
		parser_expect(p, "(");

		/* BUILD_BUG_ON_ZERO() is the size of a struct with nothing in it. */
		bool is_assertion = token_is(token_after(p->token), "{");

		size = size_of(p->tree, parse_type(p));
		parser_expect(p, ")");
		if (is_assertion)
			return node_number(p->tree, integer_type(p->tree->abi.long_size, false), 0);
	} else {
		size = size_of(p->tree, parser_nest(p, parse_unary)->type);
	}
	if (!size)
		return node_unknown(p->tree);
	return node_number(p->tree, integer_type(p->tree->abi.long_size, false), size);
}

static struct node *address_of(struct print_parser *p, struct node *operand)
{
	if (operand->field)
		return node_field_bytes(p->tree, operand->field);
	if (operand->kind == NODE_READ || (operand->kind == NODE_LOAD && operand->a))
		return operand->a;
	if (operand->kind == NODE_UNKNOWN && operand->name.len)
		return node_new(p->tree, (struct node){ NODE_ADDRESS,
							{ TYPE_OPAQUE, .stars = 1 },
							.is_doubtful = true,
							.name = operand->name });
	return node_unknown(p->tree);
}

static struct node *parse_unary(struct print_parser *p)
{
	struct tree *tree = p->tree;

	if (parser_accept(p, "sizeof"))
		return parse_sizeof(p);
	if (starts_cast(p))
		return parse_cast(p);
	if (!token_is_among(p->token, "- + ~ ! * & ++ --"))
		return parse_suffixes(p, parse_primary(p));

	struct token mark = parser_take(p);
	struct node *operand = parser_nest(p, parse_unary);

	if (mark.len == 2)
		return step_local(p, operand, *mark.text == '+' ? 1 : -1);
	switch (*mark.text) {
	case '-':
		return node_binary(tree, DO_SUBTRACT, node_int(tree, 0), operand);
	case '+':
		return node_binary(tree, DO_AND, operand, node_int(tree, -1));
	case '~':
		return node_binary(tree, DO_XOR, operand, node_int(tree, -1));
	case '!':
		return node_binary(tree, DO_EQUAL, operand, node_int(tree, 0));
	case '*':
		return node_dereference(tree, operand);
	default:
		return address_of(p, operand);
	}
}

enum {
	LOGICAL_OR = 1,
	LOGICAL_AND
};

static const struct binary_operator {
	const char *mark;
	int precedence;
	enum operation operation;
} binary_operators[] = {
	{ "||", LOGICAL_OR },
	{ "&&", LOGICAL_AND },
	{ "|", 3, DO_OR },
	{ "^", 4, DO_XOR },
	{ "&", 5, DO_AND },
	{ "==", 6, DO_EQUAL },
	{ "!=", 6, DO_NOT_EQUAL },
	{ "<", 7, DO_LESS },
	{ "<=", 7, DO_LESS_OR_EQUAL },
	{ ">", 7, DO_GREATER },
	{ ">=", 7, DO_GREATER_OR_EQUAL },
	{ "<<", 8, DO_SHIFT_LEFT },
	{ ">>", 8, DO_SHIFT_RIGHT },
	{ "+", 9, DO_ADD },
	{ "-", 9, DO_SUBTRACT },
	{ "*", 10, DO_MULTIPLY },
	{ "/", 10, DO_DIVIDE },
	{ "%", 10, DO_REMAINDER },
};

static const struct binary_operator *find_binary(struct token token)
{
	for (size_t i = 0; i < ARRAY_SIZE(binary_operators); i++)
		if (token_is(token, binary_operators[i].mark))
			return &binary_operators[i];
	return NULL;
}

static struct node *parse_binary(struct print_parser *p, int least_precedence)
{
	struct tree *tree = p->tree;
	struct node *left = parse_unary(p);
	const struct binary_operator *binary;

	while ((binary = find_binary(p->token)) && binary->precedence >= least_precedence) {
		parser_take(p);

		struct node *right = parse_binary(p, binary->precedence + 1);

		if (binary->precedence == LOGICAL_OR)
			left = node_choice(tree, left, node_int(tree, 1), node_truth(tree, right));
		else if (binary->precedence == LOGICAL_AND)
			left = node_choice(tree, left, node_truth(tree, right), node_int(tree, 0));
		else
			left = node_binary(tree, binary->operation, left, right);
	}
	return left;
}

static struct node *parse_conditional_or_assignment(struct print_parser *p)
{
	struct node *left = parse_binary(p, LOGICAL_OR);

	if (parser_accept(p, "?")) {
		struct node *chosen = token_is(p->token, ":") ? NULL : parse_expression(p);

		parser_expect(p, ":");
		return node_choice(p->tree, left, chosen, parse_assignment(p));
	}
	if (!token_is_among(p->token, "= += -= *= /= %= &= |= ^= <<= >>="))
		return left;

	struct token mark = parser_take(p);
	struct node *right = parse_assignment(p);

	if (--mark.len)
		right = node_binary(p->tree, find_binary(mark)->operation, left, right);
	return assign_local(p, left, right);
}

struct node *parse_assignment(struct print_parser *p)
{
	return parser_nest(p, parse_conditional_or_assignment);
}

struct node *parse_expression(struct print_parser *p)
{
	struct node *node = parse_assignment(p);

	while (parser_accept(p, ","))
		node = node_sequence(p->tree, node, parse_assignment(p));
	return node;
}
