// SPDX-License-Identifier: MIT
/* Parses a filter's condition into a tree. */
#include <ctype.h>
#include <errno.h>

#include "base/expression.h"
#include "base/words.h"
#include "event/filter/tree.h"

#define MAX_NESTING 64
#define MAX_NODES 4096

/*
 * C's order, but for two things: the bit operators bind tighter than comparisons, so that
 * `flags & 4 == 4` means what it seems to, and `!` takes a whole comparison, as in trace-cmd.
 */
enum level {
	OR,
	AND,
	COMPARISON,
	BIT_OR,
	BIT_XOR,
	BIT_AND,
	SHIFT,
	SUM,
	PRODUCT,
	UNARY
};

/* Each comes before its prefixes. */
static const struct infix {
	const char *text;
	enum node_kind kind;
	enum level level;
} infixes[] = {
	{ "||", NODE_OR, OR },
	{ "&&", NODE_AND, AND },
	{ "<<", NODE_SHIFT_LEFT, SHIFT },
	{ ">>", NODE_SHIFT_RIGHT, SHIFT },
	{ "==", NODE_EQUAL, COMPARISON },
	{ "!=", NODE_UNEQUAL, COMPARISON },
	{ "<=", NODE_AT_MOST, COMPARISON },
	{ ">=", NODE_AT_LEAST, COMPARISON },
	{ "=~", NODE_MATCH, COMPARISON },
	{ "!~", NODE_MISMATCH, COMPARISON },
	{ "<", NODE_LESS, COMPARISON },
	{ ">", NODE_GREATER, COMPARISON },
	{ "~", NODE_GLOB, COMPARISON },
	{ "|", NODE_BIT_OR, BIT_OR },
	{ "^", NODE_BIT_XOR, BIT_XOR },
	{ "&", NODE_BIT_AND, BIT_AND },
	{ "+", NODE_ADD, SUM },
	{ "-", NODE_SUBTRACT, SUM },
	{ "*", NODE_MULTIPLY, PRODUCT },
	{ "/", NODE_DIVIDE, PRODUCT },
	{ "%", NODE_REMAINDER, PRODUCT },
};

const char *infix_text(enum node_kind kind)
{
	for (size_t i = 0; i < ARRAY_SIZE(infixes); i++)
		if (infixes[i].kind == kind)
			return infixes[i].text;
	return "?";
}

struct filter_parser {
	struct condition *condition;
	const char *at;
	unsigned int nesting;
	unsigned int node_count;
};

static char peek(struct filter_parser *p)
{
	while (isspace((unsigned char)*p->at))
		p->at++;
	return *p->at;
}

static returns_error struct error *expected(struct filter_parser *p, const char *what)
{
	if (!peek(p))
		return error_new(ERR_USAGE, "%s is missing at the end", what);
	if (*p->at == '=')
		return error_new(ERR_USAGE, "'%.20s' is out of place; compare with ==", p->at);
	return error_new(ERR_USAGE, "expected %s before '%.20s'", what, p->at);
}

static struct error *add_node(struct filter_parser *p, struct filter_node node,
			      struct filter_node **out)
{
	if (++p->node_count > MAX_NODES)
		return error_new(ERR_LIMIT, "it has over %u parts", MAX_NODES);
	*out = arena_alloc(&p->condition->arena, sizeof(**out));
	if (!*out)
		return error_nomem();
	**out = node;
	return NULL;
}

static struct error *parse_number(struct filter_parser *p, struct filter_node **out)
{
	size_t len = word_length(p->at);
	char *end;

	errno = 0;

	uint64_t number = strtoull(p->at, &end, 0);

	if (errno || end != p->at + len)
		return error_new(ERR_USAGE, "'%.*s' is not a 64-bit number", (int)MIN(len, 40),
				 p->at);
	p->at = end;
	return add_node(p, (struct filter_node){ NODE_NUMBER, .number = number }, out);
}

/* A backslash stays, for regular expressions, unless it escapes the quote. */
static struct error *parse_text(struct filter_parser *p, struct filter_node **out)
{
	auto_buf struct buf text = { 0 };
	char quote = *p->at++;

	for (; *p->at != quote; p->at++) {
		if (!*p->at)
			return expected(p, "a closing quote");
		if (p->at[0] == '\\' && p->at[1] == '\\')
			buf_putc(&text, *p->at++);
		else if (p->at[0] == '\\' && p->at[1] == quote)
			p->at++;
		buf_putc(&text, *p->at);
	}
	p->at++;

	const char *whole = buf_string(&text);
	const char *kept = arena_string(&p->condition->arena, whole, strlen(whole));

	if (!kept || text.failed)
		return error_nomem();
	return add_node(p, (struct filter_node){ NODE_TEXT, .text = kept }, out);
}

static struct error *parse_name(struct filter_parser *p, struct filter_node **out)
{
	struct condition *condition = p->condition;
	size_t len = word_length(p->at), slot = 0;
	const char *text = arena_string(&condition->arena, p->at, len);

	if (!text)
		return error_nomem();
	p->at += len;
	while (slot < condition->names.count && strcmp(condition->names.items[slot].text, text))
		slot++;
	if (slot == condition->names.count && !array_push(&condition->names))
		return error_nomem();
	condition->names.items[slot].text = text;
	return add_node(p, (struct filter_node){ NODE_NAME, .number = slot }, out);
}

/* Binary data is matched with each NUL spelt \x00, which a pattern would take for an escaped x. */
static struct error *set_pattern(struct filter_parser *p, struct filter_node *node)
{
	auto_buf struct buf text = { 0 };

	for (const char *at = node->right->text; *at; at++) {
		if (has_prefix(at, "\\x00"))
			buf_putc(&text, '\\');
		else if (at[0] == '\\' && at[1])
			buf_putc(&text, *at++);
		buf_putc(&text, *at);
	}

	const char *whole = buf_string(&text);

	node->text = arena_string(&p->condition->arena, whole, strlen(whole));
	return node->text ? buf_check(&text) : error_nomem();
}

/* NOLINTBEGIN(clang-analyzer-core.NullDereference): it takes error_new() to return NULL. */
static struct error *use_as_number(struct filter_parser *p, const struct filter_node *node)
{
	if (node->kind == NODE_TEXT)
		return error_new(
			ERR_USAGE,
			"\"%.40s\" is text, which goes after a field and ==, !=, =~, !~ or ~",
			node->text);
	if (node->kind == NODE_NAME)
		p->condition->names.items[node->number].used_as_number = true;
	return NULL;
}

static struct error *compile_regex(struct filter_parser *p, struct filter_node *node)
{
	TRY(expression_compile_either(&node->regex, node->text, REG_ICASE | REG_NOSUB));
	node->older_regex = p->condition->newest_regex;
	p->condition->newest_regex = node;
	return NULL;
}

static struct error *check_operands(struct filter_parser *p, const struct infix *infix,
				    struct filter_node *node)
{
	bool is_regex = node->kind == NODE_MATCH || node->kind == NODE_MISMATCH;
	bool is_pattern = is_regex || node->kind == NODE_GLOB;
	bool is_equality = node->kind == NODE_EQUAL || node->kind == NODE_UNEQUAL;

	if (node->left->kind == NODE_NAME) {
		if (node->right->kind == NODE_TEXT && (is_pattern || is_equality)) {
			p->condition->names.items[node->left->number].used_as_text = true;
			if (is_pattern)
				TRY(set_pattern(p, node));
			return is_regex ? compile_regex(p, node) : NULL;
		}
		/* Two fields may be numbers or texts. */
		if (node->right->kind == NODE_NAME && is_equality)
			return NULL;
	}
	if (is_pattern)
		return error_new(ERR_USAGE, "%s goes between a field and a pattern in quotes",
				 infix->text);
	TRY(use_as_number(p, node->left));
	return use_as_number(p, node->right);
}
/* NOLINTEND(clang-analyzer-core.NullDereference) */

static struct error *parse_level(struct filter_parser *p, enum level level,
				 struct filter_node **out);

static struct error *parse_operand(struct filter_parser *p, struct filter_node **out)
{
	char first = peek(p);
	struct filter_node *inner = NULL;

	if (isdigit((unsigned char)first))
		return parse_number(p, out);
	if (word_length(p->at))
		return parse_name(p, out);
	if (first == '"' || first == '\'')
		return parse_text(p, out);
	if (!first || !strchr("(!-~", first))
		return expected(p, "a field, a number or text in quotes");
	if (++p->nesting > MAX_NESTING)
		return error_new(ERR_LIMIT, "it is nested over %u deep", MAX_NESTING);
	p->at++;
	TRY(parse_level(p, first == '(' ? OR : first == '!' ? COMPARISON : UNARY, &inner));
	p->nesting--;
	if (first == '(') {
		if (peek(p) != ')')
			return expected(p, "')'");
		p->at++;
		*out = inner;
		return NULL;
	}
	TRY(use_as_number(p, inner));

	enum node_kind kind = first == '!'   ? NODE_NOT
			      : first == '-' ? NODE_NEGATE
					     : NODE_COMPLEMENT;

	return add_node(p, (struct filter_node){ kind, inner }, out);
}

static const struct infix *peek_infix(struct filter_parser *p)
{
	peek(p);
	for (size_t i = 0; i < ARRAY_SIZE(infixes); i++)
		if (has_prefix(p->at, infixes[i].text))
			return &infixes[i];
	return NULL;
}

static struct error *parse_level(struct filter_parser *p, enum level level,
				 struct filter_node **out)
{
	const struct infix *infix;
	enum level previous = UNARY;

	TRY(parse_operand(p, out));
	while ((infix = peek_infix(p)) && infix->level >= level) {
		struct filter_node *right = NULL;

		/* C would compare the truth of `1 < n` with 5, which nobody means. */
		if (infix->level == COMPARISON && previous == COMPARISON)
			return expected(p, "&& or ||");
		previous = infix->level;
		p->at += strlen(infix->text);
		TRY(parse_level(p, infix->level + 1, &right));
		TRY(add_node(p, (struct filter_node){ infix->kind, *out, right }, out));
		TRY(check_operands(p, infix, *out));
	}
	return NULL;
}

static struct error *parse_whole(struct filter_parser *p)
{
	struct filter_node *root = NULL;

	TRY(parse_level(p, OR, &root));
	if (peek(p))
		return expected(p, "an operator");
	p->condition->root = root;
	return use_as_number(p, root);
}

struct error *condition_parse(const char *text, struct condition **out)
{
	struct filter_parser parser = { calloc(1, sizeof(struct condition)), text };
	struct error *err = parser.condition ? parse_whole(&parser) : error_nomem();

	if (err)
		condition_free(parser.condition);
	else
		*out = parser.condition;
	return err;
}

void condition_free(struct condition *condition)
{
	if (!condition)
		return;
	for (struct filter_node *node = condition->newest_regex; node; node = node->older_regex)
		regfree(&node->regex);
	free(condition->names.items);
	arena_release(&condition->arena);
	free(condition);
}
