/* SPDX-License-Identifier: MIT */
/* Walks a sample's user stack, from the registers and the top of the stack that perf copied. */
#pragma once

#include "base/cursor.h"
#include "sources/perf/unwind-table.h"

/* What is known of the code at an address. */
struct code_info {
	const struct unwind_rule *rule; /* or NULL */
	bool is_mapped, is_in_file;
	bool is_bare_stub; /* of a PLT that its linker gave no rules */
	bool is_python_trampoline;
	bool awaits_jit_map; /* it is in no file, and its process has written no map yet */
};

struct unwinder {
	uint64_t pc;
	bool is_return; /* @pc follows a call, so the call itself is at @pc - 1 */

	const struct register_layout *layout; /* NULL if only the kernel's chain can be followed */
	struct frame_registers registers;
	struct stack_copy stack;
	uint64_t first_fp;
	struct cursor chain; /* the user addresses that the kernel found by frame pointers */
	bool follows_chain;
};

enum unwind_result {
	UNWIND_MOVED, /* to the caller */
	UNWIND_WHOLE, /* there is no caller */
	UNWIND_CUT,   /* the caller cannot be found */
};

/* For perf's sample_regs_user; 0 on an architecture that has no unwinder. */
uint64_t unwind_register_mask(void);
/*
 * Starts at the innermost frame; false if the task has none. @sample is at its user registers, or
 * at its end if it has none.
 */
bool unwind_start(struct unwinder *unwinder, struct cursor chain, struct cursor *sample);
/* @code is that of the present frame. */
enum unwind_result unwind_step(struct unwinder *unwinder, const struct code_info *code);
