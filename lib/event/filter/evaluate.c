// SPDX-License-Identifier: MIT
/* Tests a filter's condition against one event. */
#include <fnmatch.h>
#include <inttypes.h>

#include "base/expression.h"
#include "event/field-uses.h"
#include "event/filter/spellings.h"
#include "event/filter/tree.h"
#include "event/print/value.h"

const char *condition_name(const struct condition *condition, size_t slot)
{
	return slot < condition->names.count ? condition->names.items[slot].text : NULL;
}

static struct operand field_operand(const struct event_format *format,
				    const struct event_field *field)
{
	struct operand operand = { OPERAND_FIELD, .field = field };

	if (field->kind != FIELD_SCALAR || !is_integer_size(field->size))
		return operand;

	struct integer_type declared = declared_type(format, field);

	if (declared.size != field->size || declared.is_signed != field->is_signed)
		operand.declared = declared;
	return operand;
}

struct operand operand_find(const struct event_format *format, const char *name)
{
	const struct event_field *field = event_format_field(format, name);

	if (field)
		return field_operand(format, field);
	if (!strcmp(name, "COMM"))
		return (struct operand){ OPERAND_COMM };
	return (struct operand){ strcmp(name, "CPU") ? OPERAND_ABSENT : OPERAND_CPU };
}

bool operand_is_text(struct operand operand)
{
	return operand.kind == OPERAND_COMM ||
	       (operand.kind == OPERAND_FIELD && operand.field->kind != FIELD_SCALAR);
}

struct error *condition_check_use(const struct condition *condition, size_t slot,
				  struct operand operand)
{
	const struct name *name = &condition->names.items[slot];

	if (name->used_as_number && operand_is_text(operand))
		return error_new(ERR_USAGE, "'%s' is not a number; compare it with text in quotes",
				 name->text);
	if (name->used_as_text && operand.kind == OPERAND_CPU)
		return error_new(ERR_USAGE, "'%s' is a number; compare it without quotes",
				 name->text);
	return NULL;
}

bool condition_compares_text(const struct condition *condition, size_t slot)
{
	return condition->names.items[slot].used_as_text;
}

/* Whatever is made from an absent value is absent, and a comparison with one is false. */
struct number {
	uint64_t bits;
	bool is_present;
	bool is_unsigned; /* as in C, only what int64_t cannot hold */
};

static const struct number absent;

static struct number truth(bool holds)
{
	return (struct number){ holds, true };
}

static always_inline struct number read_stored(struct operand operand,
					       const struct subject *subject)
{
	const struct event_field *field = operand.field;

	if (operand.kind == OPERAND_CPU)
		return (struct number){ subject->record->cpu, true };
	if (operand.kind != OPERAND_FIELD || field->kind != FIELD_SCALAR ||
	    !field_is_within(field, subject->record))
		return absent;
	return (struct number){ field_value(field, subject->record, subject->swap), true,
				!field->is_signed && field->size == sizeof(uint64_t) };
}

static uint64_t narrowed(uint64_t bits, struct integer_type type)
{
	return type.is_signed ? (uint64_t)sign_extend(bits, type.size)
			      : bits & UINT64_MAX >> (64 - 8 * type.size);
}

static always_inline struct number read_number(struct operand operand,
					       const struct subject *subject)
{
	struct number stored = read_stored(operand, subject);

	if (likely(!operand.declared.size))
		return stored;
	return (struct number){ narrowed(stored.bits, operand.declared), stored.is_present };
}

static bool is_retyped(const struct filter_node *node, const struct subject *subject)
{
	return node->kind == NODE_NAME && subject->operands[node->number].declared.size;
}

/*
 * The retyped @value of the name @node, for use with @other. A report shows a system call's
 * argument as it is stored, so a number that its declared type cannot hold, such as 0xffffff9c for
 * an int, is meant for that. So is 0x7fffffff, with which users of trace-cmd find negative ones.
 */
static struct number beside(const struct filter_node *node, struct number value,
			    struct number other, const struct subject *subject)
{
	struct operand operand = subject->operands[node->number];
	bool is_huge = other.bits == INT32_MAX || (other.is_unsigned && other.bits > INT64_MAX);

	return is_huge || narrowed(other.bits, operand.declared) != other.bits
		       ? read_stored(operand, subject)
		       : value;
}

/* The kernel's string at that address, the function that holds it, or else the number in hex. */
static void append_address(struct buf *out, const struct subject *subject, uint64_t address)
{
	const struct kernel_string *string = kernel_strings_find(subject->strings, address);
	const struct symbol *symbol = string ? NULL : symbols_find(subject->symbols, address);

	if (string || symbol)
		buf_puts(out, string ? string->text : symbol->name);
	else
		buf_printf(out, "0x%" PRIx64, address);
}

/* Patterns match C strings, so each NUL is spelt out. */
static void append_binary(struct buf *out, struct field_bytes bytes)
{
	for (uint32_t i = 0; i < bytes.len; i++)
		if (bytes.data[i])
			buf_putc(out, (char)bytes.data[i]);
		else
			buf_puts(out, "\\x00");
}

/* Appends an operand that is no number to the scratch buffer. False if it is absent. */
static bool read_text(struct operand operand, const struct subject *subject)
{
	const struct event_field *field = operand.field;

	if (operand.kind == OPERAND_COMM) {
		buf_puts(subject->scratch, subject->comm);
		return true;
	}
	if (operand.kind != OPERAND_FIELD || !field_is_within(field, subject->record))
		return false;
	if (operand.is_binary) {
		append_binary(subject->scratch,
			      field_unpadded(field, subject->record, subject->swap));
	} else {
		struct field_bytes text = field_text(field, subject->record, subject->swap);

		buf_append(subject->scratch, text.data, text.len);
	}
	return true;
}

bool text_matches(const struct filter_node *node, const char *text, struct buf *scratch)
{
	if (node->kind == NODE_GLOB)
		return !fnmatch(node->text, text, 0);
	if (node->kind == NODE_EQUAL || node->kind == NODE_UNEQUAL)
		return !strcmp(text, node->right->text);

	bool matches;
	auto_error struct error *err = expression_match(&node->regex, text, NULL, &matches);

	scratch->failed |= !!err;
	return matches;
}

/* Empties @scratch for the next text. */
static bool scratch_matches(const struct filter_node *node, struct buf *scratch)
{
	bool matches = text_matches(node, buf_string(scratch), scratch);

	scratch->len = 0;
	return matches;
}

static bool any_spelling_matches(const struct filter_node *node, struct operand operand,
				 const struct subject *subject)
{
	const struct spellings *spellings = operand.spellings;
	uint64_t bits = field_bits(operand.field, subject->record, subject->swap);
	struct buf *scratch = subject->scratch;

	if (spellings->states.named) {
		char letters[LONGEST_TASK_STATE];

		buf_append(scratch, letters,
			   put_task_state(letters, &spellings->states, bits) - letters);
		if (scratch_matches(node, scratch))
			return true;
	}
	for (size_t i = 0; i < spellings->part_count; i++) {
		print_program_run(spellings->parts[i], subject->record, scratch);
		if (scratch_matches(node, scratch))
			return true;
	}
	/* A pattern for the state X must not match every number's "0x". */
	if (!spellings_have_names(spellings))
		append_address(scratch, subject, bits);
	else if (strstr(node->right->text, "0x"))
		buf_printf(scratch, "0x%" PRIx64, bits);
	else
		return false;
	return scratch_matches(node, scratch);
}

static bool compare_with_text(const struct filter_node *node, const struct subject *subject)
{
	struct operand operand = subject->operands[node->left->number];
	bool wants_match = node->kind != NODE_UNEQUAL && node->kind != NODE_MISMATCH;

	subject->scratch->len = 0;
	if (operand.spellings)
		return field_is_within(operand.field, subject->record) &&
		       any_spelling_matches(node, operand, subject) == wants_match;
	return read_text(operand, subject) &&
	       scratch_matches(node, subject->scratch) == wants_match;
}

static bool is_text_name(const struct filter_node *node, const struct subject *subject)
{
	return node->kind == NODE_NAME && operand_is_text(subject->operands[node->number]);
}

static bool compare_two_texts(const struct filter_node *node, const struct subject *subject)
{
	struct buf *both = subject->scratch;

	both->len = 0;
	if (!read_text(subject->operands[node->left->number], subject))
		return false;

	size_t len = both->len;

	if (!read_text(subject->operands[node->right->number], subject) || both->failed)
		return false;

	bool is_same = both->len == 2 * len && (!len || !memcmp(both->data, both->data + len, len));

	return is_same == (node->kind == NODE_EQUAL);
}

static struct number divide(enum node_kind kind, uint64_t a, uint64_t b, bool is_unsigned)
{
	uint64_t quotient;

	if (!b)
		return absent;
	if (is_unsigned)
		quotient = a / b;
	else if ((int64_t)b == -1) /* INT64_MIN / -1 would trap */
		quotient = -a;
	else
		quotient = (int64_t)a / (int64_t)b;
	return (struct number){ kind == NODE_DIVIDE ? quotient : a - quotient * b, true,
				is_unsigned };
}

static struct number combine(enum node_kind kind, struct number left, struct number right)
{
	bool is_unsigned = left.is_unsigned || right.is_unsigned;
	uint64_t a = left.bits, b = right.bits;
	bool is_less = is_unsigned ? a < b : (int64_t)a < (int64_t)b;
	uint64_t sign = !left.is_unsigned && (int64_t)a < 0 ? UINT64_MAX : 0;

	if (!left.is_present || !right.is_present)
		return absent;
	switch (kind) {
	case NODE_EQUAL:
		return truth(a == b);
	case NODE_UNEQUAL:
		return truth(a != b);
	case NODE_LESS:
		return truth(is_less);
	case NODE_AT_MOST:
		return truth(is_less || a == b);
	case NODE_GREATER:
		return truth(!is_less && a != b);
	case NODE_AT_LEAST:
		return truth(!is_less);
	case NODE_BIT_OR:
		return (struct number){ a | b, true, is_unsigned };
	case NODE_BIT_XOR:
		return (struct number){ a ^ b, true, is_unsigned };
	case NODE_BIT_AND:
		return (struct number){ a & b, true, is_unsigned };
	case NODE_SHIFT_LEFT:
		return (struct number){ b < 64 ? a << b : 0, true, left.is_unsigned };
	case NODE_SHIFT_RIGHT:
		return (struct number){ (b < 64 ? (a ^ sign) >> b : 0) ^ sign, true,
					left.is_unsigned };
	case NODE_ADD:
		return (struct number){ a + b, true, is_unsigned };
	case NODE_SUBTRACT:
		return (struct number){ a - b, true, is_unsigned };
	case NODE_MULTIPLY:
		return (struct number){ a * b, true, is_unsigned };
	default:
		return divide(kind, a, b, is_unsigned);
	}
}

static struct number operate(const struct filter_node *node, const struct subject *subject);

/* Most nodes are leaves, which are not worth a call. */
static always_inline struct number evaluate(const struct filter_node *node,
					    const struct subject *subject)
{
	if (node->kind == NODE_NUMBER)
		return (struct number){ node->number, true, node->number > INT64_MAX };
	if (node->kind == NODE_NAME)
		return read_number(subject->operands[node->number], subject);
	return operate(node, subject);
}

bool node_holds(const struct filter_node *node, const struct subject *subject)
{
	struct number number = evaluate(node, subject);

	return number.is_present && number.bits;
}

static struct number operate(const struct filter_node *node, const struct subject *subject)
{
	switch (node->kind) {
	case NODE_NOT:
		return truth(!node_holds(node->left, subject));
	case NODE_NEGATE:
		return combine(NODE_SUBTRACT, truth(false), evaluate(node->left, subject));
	case NODE_COMPLEMENT:
		return combine(NODE_BIT_XOR, (struct number){ UINT64_MAX, true },
			       evaluate(node->left, subject));
	case NODE_OR:
		return truth(node_holds(node->left, subject) || node_holds(node->right, subject));
	case NODE_AND:
		return truth(node_holds(node->left, subject) && node_holds(node->right, subject));
	default:
		break;
	}
	if (node->right->kind == NODE_TEXT)
		return truth(compare_with_text(node, subject));
	if ((node->kind == NODE_EQUAL || node->kind == NODE_UNEQUAL) &&
	    is_text_name(node->left, subject) && is_text_name(node->right, subject))
		return truth(compare_two_texts(node, subject));

	struct number left = evaluate(node->left, subject), right = evaluate(node->right, subject);

	if (unlikely(is_retyped(node->left, subject)))
		left = beside(node->left, left, right, subject);
	if (unlikely(is_retyped(node->right, subject)))
		right = beside(node->right, right, left, subject);
	return combine(node->kind, left, right);
}

bool condition_holds(const struct condition *condition, const struct subject *subject)
{
	return node_holds(condition->root, subject);
}
