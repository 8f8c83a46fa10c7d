// SPDX-License-Identifier: MIT
/*
 * A frame is left by its unwind rule, or by its frame pointer if it has no rule, as in JIT code.
 * Where the copy of the stack ends, the kernel's own chain takes over for as long as the functions
 * keep frame pointers.
 */
#include "sources/perf/unwind.h"

#include <linux/perf_event.h>

#define ARM64_LINK_REGISTER 30

struct register_layout {
	uint8_t word_size;
	uint8_t sp, fp; /* by DWARF's numbers */
	uint8_t pc_place;
	bool has_link_register;
	uint64_t address_mask;
	uint8_t count;
	uint8_t places[UNWIND_REGISTERS]; /* in a sample, by DWARF's numbers */
};

#if defined(__x86_64__)

/* ax, bx, cx, dx, si, di, bp, sp and ip; r8 to r15. */
#define REGISTER_MASK UINT64_C(0xff01ff)

static const struct register_layout *layout_of(uint64_t abi)
{
	static const struct register_layout wide = {
		.word_size = 8,
		.sp = 7,
		.fp = 6,
		.pc_place = 8,
		.address_mask = UINT64_MAX,
		.count = 17,
		.places = { 0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16, 8 },
	};
	static const struct register_layout narrow = {
		.word_size = 4,
		.sp = 4,
		.fp = 5,
		.pc_place = 8,
		.address_mask = UINT32_MAX,
		.count = 9,
		.places = { 0, 2, 3, 1, 7, 6, 4, 5, 8 },
	};

	return abi == PERF_SAMPLE_REGS_ABI_64 ? &wide : &narrow;
}

#elif defined(__aarch64__)

/* x0 to x30, sp and pc. */
#define REGISTER_MASK UINT64_C(0x1ffffffff)

/* The mask removes a return address's signature. 32-bit Arm code has no .eh_frame. */
static const struct register_layout *layout_of(uint64_t abi)
{
	static const struct register_layout wide = {
		.word_size = 8,
		.sp = 31,
		.fp = 29,
		.pc_place = 32,
		.has_link_register = true,
		.address_mask = (UINT64_C(1) << 48) - 1,
		.count = 32,
		.places = { 0,	1,  2,	3,  4,	5,  6,	7,  8,	9,  10, 11, 12, 13, 14, 15,
			    16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31 },
	};

	return abi == PERF_SAMPLE_REGS_ABI_64 ? &wide : NULL;
}

#else

#define REGISTER_MASK UINT64_C(0)

static const struct register_layout *layout_of(uint64_t abi)
{
	(void)abi;
	return NULL;
}

#endif

uint64_t unwind_register_mask(void)
{
	return REGISTER_MASK;
}

static void read_registers_and_stack(struct unwinder *self, struct cursor *sample)
{
	const struct register_layout *layout = self->layout;
	uint64_t values[UNWIND_REGISTERS + 1] = { 0 };

	for (int i = 0; i < __builtin_popcountll(REGISTER_MASK); i++)
		values[i] = cursor_u64(sample, "a sample's registers");
	for (int i = 0; i < layout->count; i++)
		frame_register_set(&self->registers, i, values[layout->places[i]]);
	self->pc = values[layout->pc_place];
	self->first_fp = self->registers.values[layout->fp];

	uint64_t room = cursor_u64(sample, "a sample's stack");
	const void *data = cursor_take(sample, room, "a sample's stack");
	uint64_t filled = room ? cursor_u64(sample, "a sample's stack") : 0;

	self->stack = (struct stack_copy){ data, self->registers.values[layout->sp],
					   MIN(filled, room), layout->word_size };
}

bool unwind_start(struct unwinder *self, struct cursor chain, struct cursor *sample)
{
	uint64_t abi = cursor_left(sample) ? cursor_u64(sample, "a sample's registers") : 0;

	*self = (struct unwinder){ .chain = chain };
	/* A worker that the kernel runs for a process has registers, but they mean nothing. */
	if (!cursor_left(&chain))
		return false;
	self->pc = cursor_u64(&self->chain, "a call chain");
	self->layout = abi == PERF_SAMPLE_REGS_ABI_NONE ? NULL : layout_of(abi);
	if (self->layout)
		read_registers_and_stack(self, sample);
	self->follows_chain = !self->layout;
	return self->pc;
}

static bool keeps_frame_pointer(const struct unwinder *self, const struct code_info *code)
{
	const struct register_layout *layout = self->layout;

	if (!layout || !code->rule)
		return true;
	/* arm64 code sets its frame pointer whenever it saves it, but finds the frame from sp. */
	return layout->has_link_register ? code->rule->saved >> layout->fp & 1
					 : code->rule->cfa_register == layout->fp;
}

static enum unwind_result step_by_chain(struct unwinder *self, const struct code_info *code)
{
	if (!cursor_left(&self->chain) || !keeps_frame_pointer(self, code))
		return UNWIND_CUT;
	self->pc = cursor_u64(&self->chain, "a call chain");
	self->is_return = true;
	return UNWIND_MOVED;
}

/* The kernel's chain is of use only if it passed through the present frame. */
static enum unwind_result join_chain(struct unwinder *self, const struct code_info *code)
{
	uint64_t fp;

	if (!frame_register_get(&self->registers, self->layout->fp, &fp) ||
	    fp < self->registers.values[self->layout->sp])
		return UNWIND_CUT;
	for (uint64_t link = self->first_fp; link != fp; cursor_u64(&self->chain, "a call chain"))
		if (!cursor_left(&self->chain) || !stack_copy_read(&self->stack, link, &link))
			return UNWIND_CUT;
	self->follows_chain = true;
	return step_by_chain(self, code);
}

static bool find_caller(const struct unwinder *self, const struct code_info *code,
			struct frame_registers *caller, uint64_t *pc)
{
	const struct register_layout *layout = self->layout;
	uint64_t sp = caller->values[layout->sp], word = layout->word_size, fp = 0;

	if (code->rule)
		return unwind_rule_apply(code->rule, &self->stack, layout->sp, caller) &&
		       frame_register_get(caller, code->rule->return_register, pc);

	if (code->is_bare_stub && layout->has_link_register)
		return frame_register_get(caller, ARM64_LINK_REGISTER, pc);
	if (code->is_bare_stub) {
		frame_register_set(caller, layout->sp, sp + word);
		return stack_copy_read(&self->stack, sp, pc);
	}

	bool has_fp = frame_register_get(caller, layout->fp, &fp);

	/* Python's trampolines take two words, and on x86 some versions set no frame pointer. */
	if (code->is_python_trampoline && self->is_return && fp != sp) {
		frame_register_set(caller, layout->sp, sp + 2 * word);
		return stack_copy_read(&self->stack, sp + word, pc);
	}
	frame_register_set(caller, layout->sp, fp + 2 * word);
	return has_fp && fp >= sp && !(fp % word) && stack_copy_read(&self->stack, fp + word, pc) &&
	       stack_copy_read(&self->stack, fp, &caller->values[layout->fp]);
}

/* Entry points without a rule, such as the loader's and Go's, clear the frame pointer. */
static bool is_outermost(const struct unwinder *self, const struct code_info *code)
{
	uint64_t fp;

	if (code->rule)
		return code->rule->is_outermost;
	return code->is_in_file && self->is_return && !self->follows_chain &&
	       unwind_tables_are_supported() &&
	       frame_register_get(&self->registers, self->layout->fp, &fp) && !fp;
}

enum unwind_result unwind_step(struct unwinder *self, const struct code_info *code)
{
	struct frame_registers caller = self->registers;
	uint64_t pc;

	if (is_outermost(self, code))
		return UNWIND_WHOLE;
	if (self->follows_chain)
		return step_by_chain(self, code);
	if (!find_caller(self, code, &caller, &pc))
		return join_chain(self, code);

	bool is_signal_frame = code->rule && code->rule->is_signal_frame;
	uint64_t sp = self->registers.values[self->layout->sp];

	/* Only a function that has made no call may have no frame. A signal may change stacks. */
	if (!is_signal_frame && caller.values[self->layout->sp] < sp + self->is_return)
		return UNWIND_CUT;
	self->registers = caller;
	self->pc = pc & self->layout->address_mask;
	self->is_return = !is_signal_frame;
	return UNWIND_MOVED;
}
