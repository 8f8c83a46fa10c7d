/* SPDX-License-Identifier: MIT */
/* The unwind rules in a file's .eh_frame and .debug_frame, and their use on a frame. */
#pragma once

#include "base/arena.h"
#include "base/bytes.h"
#include "base/map.h"
#include "sources/perf/cfi.h"

/* arm64's x0 to x30 and sp. Those of x86 are fewer. */
#define UNWIND_REGISTERS 32

/* The copy of the top of a task's stack. */
struct stack_copy {
	const uint8_t *data;
	uint64_t start, len;
	uint8_t word_size;
};

/* One frame's, by DWARF's numbers. */
struct frame_registers {
	uint64_t values[UNWIND_REGISTERS];
	uint32_t known; /* a bit for each */
};

/* How to find the caller of the code at one address. */
struct unwind_rule {
	bool is_outermost;     /* it has no caller, as in _start */
	bool is_signal_frame;  /* its caller was interrupted, and made no call */
	bool is_for_innermost; /* it does not hold for a frame that has made a call */
	uint8_t return_register;
	uint8_t cfa_register; /* what the frame's address is an offset from, or UINT8_MAX */
	uint32_t saved;	      /* a bit for each register that differs in the caller */
	const struct unwind_op *ops;
};

/* All zeroes has no rules. */
struct unwind_table {
	struct cfi cfis[CFI_KIND_COUNT]; /* the first with a rule for an address counts */
	bool is_go;
	struct map rules; /* by address, since libdw interprets a function's entry anew each time */
	struct arena arena;
};

/* False if flyrec was built without libdw. */
bool unwind_tables_are_supported(void);
/* Copies all that it needs of @file. */
struct unwind_table unwind_table_read(const struct elf_file *file);
/* *@rule is NULL if there is none. It lasts until the next call. */
must_check struct error *unwind_table_find(struct unwind_table *table, uint64_t address,
					   const struct unwind_rule **rule);
void unwind_table_release(struct unwind_table *table);

/* Turns @registers into the caller's, with the frame's address in the register @sp. */
bool unwind_rule_apply(const struct unwind_rule *rule, const struct stack_copy *stack, int sp,
		       struct frame_registers *registers);

static inline bool stack_copy_read(const struct stack_copy *stack, uint64_t address,
				   uint64_t *value)
{
	uint64_t at = address - stack->start;

	if (at >= stack->len || stack->len - at < stack->word_size)
		return false;
	*value = load_uint(stack->data + at, stack->word_size, false);
	return true;
}

static inline bool frame_register_get(const struct frame_registers *registers, uint64_t number,
				      uint64_t *value)
{
	if (number >= UNWIND_REGISTERS || !(registers->known >> number & 1))
		return false;
	*value = registers->values[number];
	return true;
}

static inline void frame_register_set(struct frame_registers *registers, int number, uint64_t value)
{
	registers->values[number] = value;
	registers->known |= UINT32_C(1) << number;
}
