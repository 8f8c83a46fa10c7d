// SPDX-License-Identifier: MIT
/* Calls: the tracing macros, the compiler's built-ins, and what libtraceevent's plugins supply. */
#include "base/array.h"
#include "base/clock.h"
#include "base/words.h"
#include "event/print/helpers.h"
#include "event/print/names.h"
#include "event/print/parser.h"

struct known_function {
	const char *names;
	/* Parses what is between the parentheses. */
	struct node *(*parse)(struct print_parser *p, const struct known_function *function);
	uint8_t size; /* of the operand; 0: a long's */
	enum operation operation;
	const struct text_helper *helper;
};

struct error *kernel_call_error(struct token name)
{
	return error_new(ERR_UNSUPPORTED, "it calls %.*s(), which only the kernel has",
			 TOKEN_TEXT(name));
}

static struct node *parse_next_argument(struct print_parser *p)
{
	parser_expect(p, ",");
	return parse_assignment(p);
}

static uint8_t operand_size(const struct print_parser *p, const struct known_function *function)
{
	return function->size ? function->size : p->tree->abi.long_size;
}

/* A probe's array of strings is an array of locations: __get_str(argv[1]). */
static const struct event_field *parse_location_index(struct print_parser *p,
						      const struct event_field *array)
{
	struct event_field *item = tree_alloc(p->tree, p->tree->lasting, sizeof(*item));
	struct node *index = parse_assignment(p);

	if (!node_is_number(index) || index->value.number >= array->size / sizeof(uint32_t))
		parser_unexpected(p, "a constant index within the field");
	parser_expect(p, "]");
	if (!item || p->tree->err)
		return NULL;
	*item = *array;
	item->kind = array->kind == FIELD_REL_LOC ? FIELD_REL_LOC : FIELD_DATA_LOC;
	item->size = sizeof(uint32_t);
	item->offset += index->value.number * item->size;
	return item;
}

static struct node *parse_field_pointer(struct print_parser *p, struct c_type type)
{
	const struct event_field *field = parser_take_field(p);

	if (field && parser_accept(p, "["))
		field = parse_location_index(p, field);
	if (!field)
		return parser_fail(p, NULL);
	return node_cast(p->tree, type, node_field_bytes(p->tree, field));
}

static struct node *parse_get_str(struct print_parser *p, const struct known_function *function)
{
	(void)function;
	return parse_field_pointer(p, TEXT_TYPE);
}

static struct node *parse_get_array(struct print_parser *p, const struct known_function *function)
{
	(void)function;
	return parse_field_pointer(p, (struct c_type){ TYPE_VOID, .stars = 1 });
}

static struct node *length_of(struct print_parser *p, struct node *pointer)
{
	return node_new(p->tree,
			(struct node){ NODE_LENGTH, integer_type(4, false), .a = pointer });
}

static struct node *parse_get_length(struct print_parser *p, const struct known_function *function)
{
	return length_of(p, parse_get_array(p, function));
}

static struct node *call_helper(struct print_parser *p, struct helper_call model)
{
	struct helper_call *call = tree_alloc(p->tree, &p->tree->nodes, sizeof(*call));
	struct node node = { NODE_HELPER, TEXT_TYPE, .is_held = true, .call = call };

	if (!call)
		return parser_fail(p, NULL);
	*call = model;
	if (p->is_exact && model.helper->exact)
		call->helper = model.helper->exact;
	for (size_t i = 0; i < MAX_HELPER_ARGUMENTS && call->arguments[i]; i++) {
		node.is_doubtful |= call->arguments[i]->is_doubtful;
		node.depth = MAX(node.depth, call->arguments[i]->depth + 1);
	}
	return node_new(p->tree, node);
}

static struct node *parse_helper(struct print_parser *p, const struct known_function *function)
{
	struct helper_call call = { function->helper, { parse_assignment(p) } };

	for (size_t i = 1; i < call.helper->argument_count; i++)
		call.arguments[i] = parse_next_argument(p);
	return call_helper(p, call);
}

/* The first argument is the kernel's scratch buffer. */
static struct node *parse_seq_helper(struct print_parser *p, const struct known_function *function)
{
	parse_assignment(p);
	parser_expect(p, ",");
	return parse_helper(p, function);
}

static struct node *parse_field_helper(struct print_parser *p,
				       const struct known_function *function)
{
	return call_helper(
		p, (struct helper_call){ function->helper, { parse_get_array(p, function) } });
}

static struct node *parse_dynamic_array(struct print_parser *p,
					const struct known_function *function)
{
	struct node *array = parse_get_array(p, function), *size = parse_next_argument(p);
	struct node *all = node_int(p->tree, INT32_MAX);

	return call_helper(p, (struct helper_call){ &helper_array, { array, all, size } });
}

static struct node *parse_sized_array(struct print_parser *p, const struct known_function *function)
{
	struct node *array = parse_assignment(p), *count = parse_next_argument(p);
	struct node *size = node_int(p->tree, function->size);

	return call_helper(p, (struct helper_call){ &helper_bare_array, { array, count, size } });
}

/* One "{ value, name }". Returns false at the null name that ends the kernel's search. */
static bool parse_name_entry(struct print_parser *p, struct scalar type, struct name_entry *entry)
{
	parser_expect(p, "{");
	if (parser_accept(p, "}"))
		return false;

	p->in_name_table = true;

	const char *key_text = p->token.text;
	struct node *key = parse_assignment(p), *name = parse_next_argument(p);

	p->in_name_table = false;

	parser_accept(p, ",");
	parser_expect(p, "}");
	/* An enumerator that the kernel left unresolved matches nothing, so the number shows. */
	if (node_is_number(key) && node_is_string(name)) {
		entry->key = convert_number(key->value.number, type);
		entry->name = (const char *)name->value.data;
		entry->len = strlen(entry->name);
	} else if (!node_is_number(name)) {
		tree_fall_short(p->tree, SHORT_OF_NAME,
				"it has a name for %.*s, whose value only the kernel has",
				(int)MIN(strcspn(key_text, ","), 60), key_text);
	}
	return !node_is_number(name);
}

/* The entries of __print_symbolic() or, with a @delimiter, of __print_flags(). */
static struct node *parse_names(struct print_parser *p, struct c_type type, struct node *value,
				const char *delimiter)
{
	ARRAY(struct name_entry) entries = { 0 };
	bool is_open = true;

	for (bool has_more = true; has_more && token_is(p->token, "{");
	     has_more = parser_accept(p, ",")) {
		struct name_entry entry = { 0 }, *last;

		is_open &= parse_name_entry(p, type.scalar, &entry);
		/* The kernel lists a flag of 0 whenever another is set, and libtraceevent never. */
		if (!is_open || !entry.name || (delimiter && !entry.key && !p->is_exact))
			continue;
		last = array_push(&entries);
		if (last)
			*last = entry;
		else
			parser_fail(p, error_nomem());
	}

	const struct name_table *names = name_table_create(
		p->tree->lasting, entries.items, entries.count, delimiter,
		p->is_exact ? type.scalar.size : scalar_of(p->tree, value->type).size);

	free(entries.items);
	if (!names)
		return parser_fail(p, error_nomem());
	return node_new(p->tree,
			(struct node){ NODE_NAMES, TEXT_TYPE, .is_held = true,
				       .a = node_cast(p->tree, type, value), .names = names });
}

static struct node *parse_symbolic(struct print_parser *p, const struct known_function *function)
{
	struct node *value = parse_assignment(p);

	parser_accept(p, ",");
	return parse_names(p, integer_type(operand_size(p, function), false), value, NULL);
}

static struct node *parse_flags(struct print_parser *p, const struct known_function *function)
{
	struct node *value = parse_assignment(p), *delimiter = parse_next_argument(p);

	if (delimiter->kind != NODE_CONSTANT)
		return parser_fail(
			p, error_new(ERR_UNSUPPORTED, "the delimiter of its flags is no constant"));

	const char *text = node_is_string(delimiter) ? (const char *)delimiter->value.data : "";

	if (strlen(text) > MAX_DELIMITER_LENGTH)
		return parser_fail(p, error_new(ERR_LIMIT, "a delimiter is over %d bytes long",
						MAX_DELIMITER_LENGTH));
	parser_accept(p, ",");
	return parse_names(p, integer_type(operand_size(p, function), false), value, text);
}

struct node *parse_flag_table(struct print_parser *p)
{
	struct c_type type = integer_type(8, false);

	return parse_names(p, type, node_number(p->tree, type, 0), "|");
}

/* (scratch buffer, masks, count, table of flags, its length) */
static struct node *parse_layers(struct print_parser *p, const struct known_function *function)
{
	parse_assignment(p);

	struct node *masks = parse_next_argument(p), *count = parse_next_argument(p);
	struct node *table = parse_next_argument(p);

	parse_next_argument(p);
	if (table->kind != NODE_NAMES)
		return parser_fail(p,
				   error_new(ERR_UNSUPPORTED, "its layers have no table of names"));

	struct node names = { NODE_CONSTANT, TEXT_TYPE, .value.data = (const void *)table->names };

	return call_helper(p, (struct helper_call){ function->helper,
						    { masks, count, node_new(p->tree, names) } });
}

static struct node *parse_nanoseconds(struct print_parser *p, const struct known_function *function)
{
	return node_binary(p->tree, function->operation, parse_assignment(p),
			   node_number(p->tree, integer_type(8, false), NSEC_PER_SEC));
}

static struct node *parse_first_argument(struct print_parser *p,
					 const struct known_function *function)
{
	struct node *first = parse_assignment(p);

	(void)function;
	while (token_is(p->token, ","))
		parse_next_argument(p);
	return first;
}

static struct node *parse_is_constant(struct print_parser *p, const struct known_function *function)
{
	(void)function;
	return node_int(p->tree, parse_assignment(p)->kind == NODE_CONSTANT);
}

static struct node *parse_choose(struct print_parser *p, const struct known_function *function)
{
	struct node *condition = parse_assignment(p), *first = parse_next_argument(p);
	struct node *second = parse_next_argument(p);

	(void)function;
	if (node_is_number(condition))
		return condition->value.number ? first : second;
	return node_choice(p->tree, condition, first, second);
}

static bool is_same_type(struct c_type a, struct c_type b)
{
	return a.base == b.base && a.stars == b.stars && a.scalar.size == b.scalar.size &&
	       a.scalar.is_signed == b.scalar.is_signed && a.array_size == b.array_size;
}

static struct node *parse_types_compatible(struct print_parser *p,
					   const struct known_function *function)
{
	struct c_type first = parse_type(p);

	(void)function;
	parser_expect(p, ",");
	return node_int(p->tree, is_same_type(first, parse_type(p)));
}

static struct node *parse_generic(struct print_parser *p, const struct known_function *function)
{
	struct c_type type = parse_assignment(p)->type;
	struct node *matched = NULL, *otherwise = node_unknown(p->tree);

	(void)function;
	while (parser_accept(p, ",")) {
		bool is_default = parser_accept(p, "default");
		bool matches = !is_default && is_same_type(type, parse_type(p));

		parser_expect(p, ":");

		struct node *result = parse_assignment(p);

		if (is_default)
			otherwise = result;
		else if (matches && !matched)
			matched = result;
	}
	return matched ? matched : otherwise;
}

static struct node *parse_bits(struct print_parser *p, const struct known_function *function)
{
	return node_bits(p->tree, function->operation, operand_size(p, function),
			 parse_assignment(p));
}

static struct node *parse_leading_zeros(struct print_parser *p,
					const struct known_function *function)
{
	return node_binary(p->tree, DO_SUBTRACT, node_int(p->tree, 8 * operand_size(p, function)),
			   parse_bits(p, function));
}

static struct node *parse_trailing_zeros(struct print_parser *p,
					 const struct known_function *function)
{
	return node_binary(p->tree, DO_SUBTRACT, parse_bits(p, function), node_int(p->tree, 1));
}

static struct node *read_ordered(struct print_parser *p, uint8_t size, bool is_big_endian)
{
	struct c_type pointer = { TYPE_INTEGER, { size, false }, .stars = 1 };
	struct node *value =
		node_dereference(p->tree, node_cast(p->tree, pointer, parse_assignment(p)));

	if (is_big_endian == abi_is_big_endian(p->tree->abi))
		return value;
	return node_bits(p->tree, DO_SWAP_BYTES, size, value);
}

static struct node *parse_little_endian(struct print_parser *p,
					const struct known_function *function)
{
	return read_ordered(p, function->size, false);
}

static struct node *parse_big_endian(struct print_parser *p, const struct known_function *function)
{
	return read_ordered(p, function->size, true);
}

/* x86's bit 1, left in place as the kvm plugin leaves it. */
static struct node *parse_is_writable_pte(struct print_parser *p,
					  const struct known_function *function)
{
	(void)function;
	return node_binary(p->tree, DO_AND, parse_assignment(p), node_int(p->tree, 1 << 1));
}

static const struct known_function functions[] = {
	{ "__get_str __get_rel_str", parse_get_str },
	{ "__get_dynamic_array __get_rel_dynamic_array", parse_get_array },
	{ "__get_sockaddr __get_rel_sockaddr", parse_get_array },
	{ "__get_dynamic_array_len __get_rel_dynamic_array_len", parse_get_length },
	{ "__get_bitmask __get_rel_bitmask", parse_field_helper, .helper = &helper_bitmask },
	{ "__get_cpumask __get_rel_cpumask", parse_field_helper, .helper = &helper_cpumask },
	{ "__get_stacktrace", parse_field_helper, .helper = &helper_stack },
	{ "__print_symbolic", parse_symbolic },
	{ "__print_symbolic_u64", parse_symbolic, 8 },
	{ "__print_flags", parse_flags },
	{ "__print_flags_u64", parse_flags, 8 },
	{ "__print_hex", parse_helper, .helper = &helper_hex },
	{ "__print_hex_str", parse_helper, .helper = &helper_hex_string },
	{ "__print_hex_dump", parse_helper, .helper = &helper_hex_dump },
	{ "__print_array", parse_helper, .helper = &helper_array },
	{ "__print_dynamic_array", parse_dynamic_array },
	{ "__print_u8_array", parse_sized_array, 1 },
	{ "__print_u16_array", parse_sized_array, 2 },
	{ "__print_u32_array", parse_sized_array, 4 },
	{ "__print_u64_array", parse_sized_array, 8 },
	{ "__print_ns_to_secs", parse_nanoseconds, .operation = DO_DIVIDE },
	{ "__print_ns_without_secs", parse_nanoseconds, .operation = DO_REMAINDER },

	{ "__builtin_expect", parse_first_argument },
	{ "__builtin_constant_p", parse_is_constant },
	{ "__builtin_choose_expr", parse_choose },
	{ "__builtin_types_compatible_p", parse_types_compatible },
	{ "_Generic", parse_generic },
	{ "__builtin_bswap16 __fswab16", parse_bits, 2, DO_SWAP_BYTES },
	{ "__builtin_bswap32 __fswab32", parse_bits, 4, DO_SWAP_BYTES },
	{ "__builtin_bswap64 __fswab64", parse_bits, 8, DO_SWAP_BYTES },
	{ "__builtin_ffs __builtin_ffsl __builtin_ffsll", parse_bits, 8, DO_FIND_FIRST_SET },
	{ "__builtin_ctz __builtin_ctzl __builtin_ctzll", parse_trailing_zeros, 8,
	  DO_FIND_FIRST_SET },
	{ "__builtin_clz", parse_leading_zeros, 4, DO_FIND_LAST_SET },
	{ "__builtin_clzl", parse_leading_zeros, 0, DO_FIND_LAST_SET },
	{ "__builtin_clzll", parse_leading_zeros, 8, DO_FIND_LAST_SET },
	{ "__builtin_popcount", parse_bits, 4, DO_COUNT_ONES },
	{ "__builtin_popcountl", parse_bits, 0, DO_COUNT_ONES },
	{ "__builtin_popcountll", parse_bits, 8, DO_COUNT_ONES },

	{ "__le16_to_cpup get_unaligned_le16", parse_little_endian, 2 },
	{ "__le32_to_cpup get_unaligned_le32", parse_little_endian, 4 },
	{ "__le64_to_cpup get_unaligned_le64", parse_little_endian, 8 },
	{ "__be16_to_cpup get_unaligned_be16", parse_big_endian, 2 },
	{ "__be32_to_cpup get_unaligned_be32", parse_big_endian, 4 },
	{ "__be64_to_cpup get_unaligned_be64", parse_big_endian, 8 },
	{ "is_writable_pte", parse_is_writable_pte },
	/* No file holds HZ, so the jbd2 plugin leaves the jiffies as they are. */
	{ "jiffies_to_msecs", parse_first_argument },
	{ "jbd2_dev_to_name", parse_helper, .helper = &helper_device },
	{ "xen_hypercall_name", parse_helper, .helper = &helper_xen_hypercall },
	{ "scsi_trace_parse_cdb", parse_seq_helper, .helper = &helper_scsi_command },

	{ "nvme_trace_disk_name", parse_seq_helper, .helper = &helper_nvme_disk },
	{ "__trace_print_untrusted_str", parse_seq_helper, .helper = &helper_escaped },
	{ "__trace_landlock_print_layers", parse_layers, .helper = &helper_layers },
};

struct node *parse_call(struct print_parser *p)
{
	static const char assertion[] = "__compiletime_assert_";
	struct token name = parser_take(p);

	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		if (!token_is_among(name, functions[i].names))
			continue;
		parser_expect(p, "(");

		struct node *node = functions[i].parse(p, &functions[i]);

		parser_expect(p, ")");
		return node;
	}

	struct node *expanded = parse_inline_call(p, name);

	if (expanded)
		return expanded;
	parser_skip_brackets(p);
	/* The kernel was built, so these calls are never reached. */
	if (has_prefix(name.text, assertion))
		return node_int(p->tree, 0);
	if (!p->kernel_call.len)
		p->kernel_call = name;
	return node_new(p->tree, (struct node){ NODE_KERNEL_CALL, INT_TYPE, .has_effects = true,
						.name = name });
}
