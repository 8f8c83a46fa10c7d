// SPDX-License-Identifier: MIT
/*
 * Finds the comparisons that no event can satisfy, whatever it holds. Where that is in doubt, a
 * comparison counts as possible.
 */
#include <inttypes.h>

#include "base/nearest.h"
#include "base/words.h"
#include "event/filter/spellings.h"
#include "event/filter/tree.h"
#include "event/print/value.h"
#include "event/tasks.h"

#define MOST_NAMES_LISTED 10
#define HEX_DIGITS "0123456789abcdef"

struct inquiry {
	const struct condition *condition;
	const struct chosen_format *formats;
	size_t count;
	/* Symbols are many, so each catalog's are searched once for each comparison. */
	const struct catalog *searched;
	struct operand *operands; /* by slot */
	struct buf scratch;
};

static const char *name_of(const struct inquiry *inquiry, const struct filter_node *name)
{
	return condition_name(inquiry->condition, name->number);
}

static bool is_equality(const struct filter_node *node)
{
	return node->kind == NODE_EQUAL || node->kind == NODE_UNEQUAL;
}

/* Whether @text is made of names in @list, numbers and punctuation, like "S|D" and "8,0". */
static bool can_be_spelt(const char *text, const struct string_list *list)
{
	size_t len = strlen(text);
	auto_free bool *is_reached = calloc(len + 1, sizeof(bool));

	if (!is_reached)
		return true;
	is_reached[0] = true;
	for (size_t at = 0; at < len; at++) {
		bool is_number = isdigit((unsigned char)text[at]);
		size_t digits = strspn(text + at, is_number ? HEX_DIGITS "x" : HEX_DIGITS);

		if (!is_reached[at])
			continue;
		is_reached[at + 1] |= !word_length(text + at);
		is_reached[at + digits] |= is_number || !list->names.count;
		array_for_each(name, &list->names)
			if (has_prefix(text + at, *name))
				is_reached[at + strlen(*name)] = true;
	}
	return is_reached[len];
}

/* Whether the pattern of @node asks only for whole words, so that it can be tried name by name. */
static bool is_simple_pattern(const struct filter_node *node)
{
	const char *text = node->right->text;

	for (const char *at = text; *at; at++) {
		bool is_outer_star = *at == '*' && (at == text || !at[1]);

		if (!isalpha((unsigned char)*at) && !strchr("_|^$()", *at) && !is_outer_star)
			return false;
	}
	return true;
}

static struct error *may_be_address(struct inquiry *inquiry, const struct filter_node *node,
				    struct catalog *catalog, bool *is_possible)
{
	const struct symbols *symbols;
	const struct kernel_strings *strings;
	size_t symbol_count, string_count;

	if (inquiry->searched == catalog)
		return NULL;
	inquiry->searched = catalog;
	TRY(catalog_symbols(catalog, &symbols));
	TRY(catalog_strings(catalog, &strings));

	const struct symbol *symbol = symbols_list(symbols, &symbol_count);
	const struct kernel_string *string = kernel_strings_list(strings, &string_count);

	/* A symbol may be printed with its offset or its module. */
	*is_possible = strpbrk(node->right->text, "+[");
	for (size_t i = 0; i < string_count && !*is_possible; i++)
		*is_possible = text_matches(node, string[i].text, &inquiry->scratch);
	for (size_t i = 0; i < symbol_count && !*is_possible; i++)
		*is_possible = text_matches(node, symbol[i].name, &inquiry->scratch);
	return NULL;
}

static struct error *advise_names(struct error *err, const char *typed,
				  const struct string_list *list)
{
	struct nearest nearest = { .typed = typed };
	auto_buf struct buf listed = { 0 };
	const char *seen[MOST_NAMES_LISTED];

	for (size_t i = 0, count = 0; i < list->names.count; i++) {
		const char *name = list->names.items[i];
		bool is_new = word_length(name);

		for (size_t j = 0; j < count; j++)
			is_new &= !!strcmp(seen[j], name);
		if (is_new && strlen(name) > 1)
			nearest_offer(&nearest, name);
		if (is_new && count < MOST_NAMES_LISTED) {
			buf_printf(&listed, "%s%s", count ? ", " : "", name);
			seen[count++] = name;
		}
	}
	if (nearest.count)
		return nearest_advise(&nearest, err);
	return error_advise(err, "it has names such as %s", buf_string(&listed));
}

/* Each of these sets *@why if the comparison @node is impossible for one type of event. */
static struct error *check_spelling(struct inquiry *inquiry, const struct filter_node *node,
				    const struct chosen_format *chosen,
				    const struct event_field *field, struct error **why)
{
	scoped(spellings) struct spellings *spellings = NULL;
	const char *text = node->right->text;

	TRY(spellings_create(chosen->catalog, chosen->format, field, &spellings));

	const struct string_list *list = &spellings->names;
	bool is_address =
		!list->names.count && field->size >= catalog_abi(chosen->catalog).long_size;
	bool is_possible = spellings->has_other_text || can_be_spelt(text, list) ||
			   (!is_equality(node) && !is_simple_pattern(node));

	/* A value that has no name is printed in hexadecimal. */
	is_possible |= text_matches(node, "0x" HEX_DIGITS, &inquiry->scratch);
	array_for_each(name, &list->names)
		is_possible |= text_matches(node, *name, &inquiry->scratch);
	if (!is_possible && is_address)
		TRY(may_be_address(inquiry, node, chosen->catalog, &is_possible));
	if (is_possible)
		return NULL;
	*why = error_new(ERR_USAGE, "%s %s \"%s\"", field->name,
			 is_equality(node) ? "is never" : "never matches", text);
	if (list->names.count)
		*why = advise_names(*why, text, list);
	else
		*why = error_advise(*why, "it is a number%s",
				    is_address ? ", and the trace has no such symbol or string"
					       : "");
	return NULL;
}

static void check_length(const char *name, const struct filter_node *node, struct operand operand,
			 struct error **why)
{
	const char *text = node->right->text;
	size_t longest = operand.kind == OPERAND_COMM	      ? COMM_SIZE - 1
			 : operand.field->kind == FIELD_ARRAY ? operand.field->size
							      : 0;

	if (is_equality(node) && longest && strlen(text) > longest && !strstr(text, "\\x00"))
		*why = error_new(ERR_USAGE, "%s is never \"%s\", since it is cut at %zu bytes",
				 name, text, longest);
}

static bool is_literal(const struct filter_node *node)
{
	return (node->kind == NODE_NEGATE ? node->left : node)->kind == NODE_NUMBER;
}

/*
 * For FIELD or FIELD & MASK, compared with a literal. If any value satisfies that, one of the
 * field's extremes or of the literal's neighbours does, so it is tried on those.
 */
static void check_range(struct inquiry *inquiry, const struct filter_node *node,
			const struct filter_node *name, struct operand operand, struct error **why)
{
	const struct filter_node *right = node->right;
	uint64_t literal = right->kind == NODE_NEGATE ? -right->left->number : right->number;
	struct event_field field = *operand.field;
	uint64_t sign = UINT64_C(1) << (8 * field.size - 1);
	const uint64_t values[] = { 0, UINT64_MAX, sign, ~sign, literal, literal - 1, literal + 1 };
	uint8_t data[sizeof(uint64_t)];
	struct record record = { .data = data, .size = field.size };
	struct subject subject = { inquiry->operands, &record, .swap = HOST_IS_BIG_ENDIAN };

	field.offset = 0;
	operand.field = &field;
	inquiry->operands[name->number] = operand;
	for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
		for (size_t byte = 0; byte < sizeof(data); byte++)
			data[byte] = values[i] >> 8 * byte;
		if (node_holds(node, &subject))
			return;
	}
	*why = error_new(ERR_USAGE,
			 "the comparison of %s%s with %" PRId64
			 " is never true; the field is %s number of %u bits",
			 field.name, name == node->left ? "" : " & its mask", (int64_t)literal,
			 (operand.declared.size ? operand.declared.is_signed : field.is_signed)
				 ? "a signed"
				 : "an unsigned",
			 8 * (operand.declared.size ?: field.size));
}

static struct error *check_format(struct inquiry *inquiry, const struct filter_node *node,
				  const struct filter_node *name,
				  const struct chosen_format *chosen, struct error **why)
{
	const char *text = name_of(inquiry, name);
	struct operand operand = operand_find(chosen->format, text);

	if (node->right->kind == NODE_NAME) {
		const char *other_text = name_of(inquiry, node->right);
		struct operand other = operand_find(chosen->format, other_text);

		if (other.kind == OPERAND_ABSENT ||
		    operand_is_text(operand) != operand_is_text(other))
			*why = error_new(ERR_USAGE,
					 "no event has %s and %s as two numbers or two texts", text,
					 other_text);
	} else if (node->right->kind == NODE_TEXT && operand_is_text(operand)) {
		check_length(text, node, operand, why);
	} else if (operand.field && operand.field->kind == FIELD_SCALAR) {
		if (node->right->kind == NODE_TEXT)
			return check_spelling(inquiry, node, chosen, operand.field, why);
		if (is_integer_size(operand.field->size))
			check_range(inquiry, node, name, operand, why);
	}
	return NULL;
}

/* The name that the comparison @node tests, if it has a form that can be judged; or NULL. */
static const struct filter_node *tested_name(const struct filter_node *node)
{
	const struct filter_node *left = node->left, *right = node->right;

	if (left->kind == NODE_BIT_AND && is_literal(left->right) && is_literal(right))
		left = left->left;
	if (left->kind != NODE_NAME)
		return NULL;
	return right->kind == NODE_TEXT || right->kind == NODE_NAME || is_literal(right) ? left
											 : NULL;
}

static struct error *check_comparison(struct inquiry *inquiry, const struct filter_node *node,
				      struct error **why)
{
	const struct filter_node *name = tested_name(node);
	auto_error struct error *first = NULL;

	inquiry->searched = NULL;
	for (size_t i = 0; name && i < inquiry->count; i++) {
		const struct chosen_format *chosen = &inquiry->formats[i];
		struct error *reason = NULL;

		if (operand_find(chosen->format, name_of(inquiry, name)).kind == OPERAND_ABSENT)
			continue;
		TRY(check_format(inquiry, node, name, chosen, &reason));
		if (!reason)
			return NULL;
		first = error_first(first, reason);
	}
	*why = take_ptr(&first);
	return NULL;
}

/* Whether @test, which is NAME == VALUE, contradicts another of that form in the chain of &&. */
static bool contradicts(const struct filter_node *test, const struct filter_node *chain)
{
	if (chain->kind == NODE_AND)
		return contradicts(test, chain->right) || contradicts(test, chain->left);
	if (chain->kind != NODE_EQUAL || chain->left->kind != NODE_NAME ||
	    chain->left->number != test->left->number || chain->right->kind != test->right->kind)
		return false;
	/* One value has both a name and a number. */
	if (test->right->kind == NODE_TEXT)
		return isalpha((unsigned char)*test->right->text) &&
		       isalpha((unsigned char)*chain->right->text) &&
		       strcmp(test->right->text, chain->right->text);
	return test->right->kind == NODE_NUMBER && test->right->number != chain->right->number;
}

static struct error *check_node(struct inquiry *inquiry, const struct filter_node *node,
				struct error **why)
{
	const struct filter_node *right = node->right;

	if (node->kind >= NODE_EQUAL && node->kind <= NODE_GLOB)
		return check_comparison(inquiry, node, why);
	if (node->kind == NODE_AND && right->kind == NODE_EQUAL && right->left->kind == NODE_NAME &&
	    contradicts(right, node->left))
		*why = error_new(ERR_USAGE, "%s never has two values at once; for either, use ||",
				 name_of(inquiry, right->left));
	if (node->left && !*why)
		TRY(check_node(inquiry, node->left, why));
	return right && !*why ? check_node(inquiry, right, why) : NULL;
}

struct error *condition_find_impossible(const struct condition *condition,
					const struct chosen_format *formats, size_t count,
					struct error **why)
{
	auto_free struct operand *operands = calloc(condition->names.count + 1, sizeof(*operands));
	struct inquiry inquiry = { condition, formats, count, .operands = operands };

	if (!operands)
		return error_nomem();
	TRY(check_node(&inquiry, condition->root, why));
	return buf_check(&inquiry.scratch);
}
