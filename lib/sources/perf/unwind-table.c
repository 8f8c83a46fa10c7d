// SPDX-License-Identifier: MIT
/*
 * A rule is a copy of libdw's DWARF expressions for one address: that of the canonical frame
 * address (CFA), and then one for each saved register, in the order of their numbers.
 */
#include "sources/perf/unwind-table.h"

#ifdef HAVE_LIBDW

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/scope.h"

/* The longest that compilers emit, for a PLT, has 9. */
#define LONGEST_EXPRESSION 16
/* The cache of one file starts again when it has this many. */
#define MOST_RULES 65536
/* No operation of DWARF has this code. */
#define OP_END 0

struct unwind_op {
	uint8_t code;
	uint8_t base; /* the register of DW_OP_bregx */
	uint64_t operand;
};

struct op_list {
	struct unwind_op items[(UNWIND_REGISTERS + 1) * (LONGEST_EXPRESSION + 2)];
	size_t count;
};

static const struct unwind_rule no_rule;

bool unwind_tables_are_supported(void)
{
	return true;
}

struct unwind_table unwind_table_read(const struct elf_file *file)
{
	struct unwind_table table = { .is_go = elf_file_has_section(file, ".go.buildinfo") };

	for (enum cfi_kind kind = 0; kind < CFI_KIND_COUNT; kind++)
		table.cfis[kind] = cfi_open(file, kind);
	return table;
}

/* Gives each family of operations one code. */
static struct unwind_op simplify(const Dwarf_Op *op)
{
	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		return (struct unwind_op){ DW_OP_constu, 0, op->atom - DW_OP_lit0 };
	if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		return (struct unwind_op){ DW_OP_constu, 0, op->number };
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		return (struct unwind_op){ DW_OP_bregx, op->atom - DW_OP_breg0, op->number };
	if (op->atom == DW_OP_bregx || op->atom == DW_OP_regx)
		return (struct unwind_op){ DW_OP_bregx, MIN(op->number, UNWIND_REGISTERS),
					   op->atom == DW_OP_bregx ? op->number2 : 0 };
	return (struct unwind_op){ op->atom == OP_END ? DW_OP_hi_user : op->atom, 0, op->number };
}

/* What it adds yields the value itself, not its place. */
static bool add_expression(struct op_list *list, const Dwarf_Op *ops, size_t count, bool is_place)
{
	if (!count || count > LONGEST_EXPRESSION)
		return false;

	uint8_t last = ops[count - 1].atom;

	for (size_t i = 0; i < count - (last == DW_OP_stack_value); i++)
		list->items[list->count++] = simplify(&ops[i]);
	if (is_place && last != DW_OP_stack_value && last != DW_OP_regx)
		list->items[list->count++] = (struct unwind_op){ DW_OP_deref };
	list->items[list->count++] = (struct unwind_op){ OP_END };
	return true;
}

static bool translate(Dwarf_Frame *frame, struct unwind_rule *rule, struct op_list *list)
{
	int return_register = dwarf_frame_info(frame, NULL, NULL, &rule->is_signal_frame);
	Dwarf_Op room[3], *ops;
	size_t count;

	if (return_register < 0 || return_register >= UNWIND_REGISTERS ||
	    dwarf_frame_cfa(frame, &ops, &count) || !add_expression(list, ops, count, false))
		return false;
	rule->return_register = return_register;
	rule->cfa_register = list->items->code == DW_OP_bregx ? list->items->base : UINT8_MAX;
	for (int number = 0; number < UNWIND_REGISTERS; number++) {
		if (dwarf_frame_register(frame, number, room, &ops, &count))
			return false;
		if (number == return_register)
			rule->is_outermost = !count && ops;
		/* "Undefined" is taken as unchanged, since libdw's default for %rbx is that. */
		if (!count)
			continue;
		if (!add_expression(list, ops, count, true))
			return false;
		rule->saved |= UINT32_C(1) << number;
	}
	return true;
}

/*
 * Go keeps frame pointers, and only those lead from its system stack to a goroutine's. Its rules
 * are needed just where the innermost function has no frame, and so hides its caller.
 */
static bool limit_go_rule(struct unwind_rule *rule, const struct op_list *list)
{
	rule->is_for_innermost = true;
	return list->items->operand <= sizeof(uint64_t);
}

static bool read_rule(const struct unwind_table *table, uint64_t address, struct unwind_rule *rule,
		      struct op_list *list)
{
	for (enum cfi_kind kind = 0; kind < CFI_KIND_COUNT; kind++) {
		auto_free Dwarf_Frame *frame = NULL;

		if (dwarf_cfi_addrframe(table->cfis[kind].handle, address, &frame))
			continue;
		return translate(frame, rule, list) &&
		       (!table->is_go || kind == CFI_EH_FRAME || limit_go_rule(rule, list));
	}
	return false;
}

/* NULL with no memory. */
static const struct unwind_rule *make_rule(struct unwind_table *table, uint64_t address)
{
	struct unwind_rule rule = { 0 };
	struct op_list list;

	list.count = 0;
	if (!read_rule(table, address, &rule, &list))
		return &no_rule;

	size_t size = list.count * sizeof(*list.items);
	struct unwind_rule *kept = arena_alloc(&table->arena, sizeof(rule) + size);

	if (!kept)
		return NULL;
	rule.ops = memcpy(kept + 1, list.items, size);
	*kept = rule;
	return kept;
}

static void forget_rules(struct unwind_table *table)
{
	map_release(&table->rules);
	arena_release(&table->arena);
	table->rules = (struct map){ 0 };
	table->arena = (struct arena){ 0 };
}

struct error *unwind_table_find(struct unwind_table *table, uint64_t address,
				const struct unwind_rule **rule)
{
	const struct unwind_rule *found = map_get(&table->rules, address);

	if (!found) {
		if (table->rules.count == MOST_RULES)
			forget_rules(table);
		found = make_rule(table, address);
		TRY(found ? map_put(&table->rules, address, (void *)found) : error_nomem());
	}
	*rule = found == &no_rule ? NULL : found;
	return NULL;
}

void unwind_table_release(struct unwind_table *table)
{
	forget_rules(table);
	for (enum cfi_kind kind = 0; kind < CFI_KIND_COUNT; kind++)
		cfi_close(&table->cfis[kind]);
}

struct evaluation {
	const struct stack_copy *stack;
	const struct frame_registers *registers;
	uint64_t cfa;
	uint64_t values[LONGEST_EXPRESSION + 1]; /* the first is never used */
	size_t depth;
	bool read_below_stack;
};

static bool combine(uint8_t code, uint64_t *left, uint64_t right)
{
	switch (code) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_shl:
		*left = right < 64 ? *left << right : 0;
		return true;
	case DW_OP_ge:
		*left = (int64_t)*left >= (int64_t)right;
		return true;
	default:
		return false;
	}
}

static bool execute(struct evaluation *state, const struct unwind_op *op)
{
	uint64_t *top = &state->values[state->depth], base;

	switch (op->code) {
	case DW_OP_constu:
		state->values[++state->depth] = op->operand;
		return true;
	case DW_OP_call_frame_cfa:
		state->values[++state->depth] = state->cfa;
		return true;
	case DW_OP_bregx:
		if (!frame_register_get(state->registers, op->base, &base))
			return false;
		state->values[++state->depth] = base + op->operand;
		return true;
	case DW_OP_plus_uconst:
		*top += op->operand;
		return state->depth;
	case DW_OP_deref:
		state->read_below_stack = *top < state->stack->start;
		return state->depth && stack_copy_read(state->stack, *top, top);
	case DW_OP_drop:
		return state->depth && state->depth--;
	default:
		return state->depth >= 2 && combine(op->code, &state->values[--state->depth], *top);
	}
}

/* Moves *@op to the next expression, even if this one fails. */
static bool evaluate(struct evaluation *state, const struct unwind_op **op, uint64_t *value)
{
	bool is_right = true;

	state->depth = 0;
	state->read_below_stack = false;
	for (; (*op)->code != OP_END; ++*op)
		is_right = is_right && execute(state, *op);
	++*op;
	*value = state->values[state->depth];
	return is_right && state->depth;
}

bool unwind_rule_apply(const struct unwind_rule *rule, const struct stack_copy *stack, int sp,
		       struct frame_registers *registers)
{
	const struct frame_registers callee = *registers;
	struct evaluation state = { stack, &callee };
	const struct unwind_op *op = rule->ops;
	uint64_t value;

	if (!evaluate(&state, &op, &state.cfa))
		return false;
	frame_register_set(registers, sp, state.cfa);
	for (uint32_t left = rule->saved; left; left &= left - 1) {
		int number = __builtin_ctz(left);

		if (evaluate(&state, &op, &value))
			frame_register_set(registers, number, value);
		/* In an epilogue, the rule still names the slot of a register that was popped. */
		else if (!state.read_below_stack || number == rule->return_register)
			registers->known &= ~(UINT32_C(1) << number);
	}
	return true;
}

#else

bool unwind_tables_are_supported(void)
{
	return false;
}

struct unwind_table unwind_table_read(const struct elf_file *file)
{
	(void)file;
	return (struct unwind_table){ 0 };
}

struct error *unwind_table_find(struct unwind_table *table, uint64_t address,
				const struct unwind_rule **rule)
{
	(void)table, (void)address;
	*rule = NULL;
	return NULL;
}

void unwind_table_release(struct unwind_table *table)
{
	(void)table;
}

bool unwind_rule_apply(const struct unwind_rule *rule, const struct stack_copy *stack, int sp,
		       struct frame_registers *registers)
{
	(void)rule, (void)stack, (void)sp, (void)registers;
	return false;
}

#endif
