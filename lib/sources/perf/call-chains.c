// SPDX-License-Identifier: MIT
#include "sources/perf/call-chains.h"

#include "format/soft-names.h"

/* The user's chain has all the room that the kernel's leaves. */
#define KERNEL_CHAIN_SIZE (CHAINS_SIZE / 2)
#define CUT_SIZE sizeof(FRAME_JOINT CUT_FRAME)

/* A marker comes before the addresses of each part. */
static void split_addresses(struct cursor *body, struct cursor parts[CHAIN_COUNT])
{
	struct cursor *part = NULL;

	for (uint64_t left = cursor_u64(body, "a call chain"); left && cursor_left(body); left--) {
		uint64_t address = cursor_u64(body, "a call chain");

		if (address < (uint64_t)PERF_CONTEXT_MAX) {
			if (part && !body->missing)
				part->len += sizeof(address);
			continue;
		}
		part = address == (uint64_t)PERF_CONTEXT_KERNEL ? &parts[CHAIN_KERNEL]
		       : address == (uint64_t)PERF_CONTEXT_USER ? &parts[CHAIN_USER]
								: NULL;
		if (part)
			*part = cursor_over(body->data + body->pos, 0, false);
	}
}

/* Returns where the chain ended before. */
static size_t begin_frame(struct buf *text)
{
	size_t before = text->len;

	if (before)
		buf_puts(text, FRAME_JOINT);
	return before;
}

/* Ends the chain at @len, with the mark that its outer frames are missing. */
static struct error *cut_at(struct buf *text, size_t len)
{
	text->len = len;
	begin_frame(text);
	buf_puts(text, CUT_FRAME);
	return NULL;
}

static struct error *print_kernel_chain(struct call_chains *self, struct cursor addresses)
{
	struct buf *text = &self->texts[CHAIN_KERNEL];

	while (cursor_left(&addresses)) {
		size_t before = begin_frame(text);
		uint64_t address = cursor_u64(&addresses, "a call chain");

		self->ip = self->ip ? self->ip : address;
		TRY(kernel_names_print(&self->kernel_names, address, before, text));
		if (text->len + CUT_SIZE > KERNEL_CHAIN_SIZE)
			return cut_at(text, before);
	}
	if (addresses.len && addresses.len / sizeof(uint64_t) >= self->kernel_depth)
		return cut_at(text, text->len);
	return NULL;
}

/* Each frame adds text, so the room also ends a walk that goes in a circle. */
static struct error *print_user_chain(struct call_chains *self, const struct perf_record *sample,
				      pid_t event_pid, struct unwinder *unwinder)
{
	size_t room = CHAINS_SIZE - self->texts[CHAIN_KERNEL].len - 1;
	struct buf *text = &self->texts[CHAIN_USER];
	enum unwind_result result = UNWIND_MOVED;

	self->ip = self->ip ? self->ip : unwinder->pc;
	while (result == UNWIND_MOVED) {
		size_t before = begin_frame(text);
		struct code_info code;

		TRY(address_spaces_print(&self->address_spaces, sample, unwinder->pc,
					 unwinder->is_return, text, &code));
		TRY(buf_check(text));
		/* What points at no code is no return address. */
		if (text->len + CUT_SIZE > room || (before && !code.is_mapped))
			return cut_at(text, before);
		if (code.awaits_jit_map)
			TRY(late_names_add(&self->late_names,
					   (struct late_address){ unwinder->pc, event_pid,
								  sample->pid,
								  unwinder->is_return }));
		if (code.rule && code.rule->is_for_innermost && unwinder->is_return)
			code.rule = NULL;
		result = unwind_step(unwinder, &code);
	}
	return result == UNWIND_CUT ? cut_at(text, text->len) : NULL;
}

struct error *call_chains_read(struct call_chains *self, const struct perf_record *sample,
			       pid_t event_pid, struct cursor *body)
{
	struct cursor parts[CHAIN_COUNT] = { 0 };
	struct unwinder unwinder;

	self->ip = self->texts[CHAIN_KERNEL].len = self->texts[CHAIN_USER].len = 0;
	split_addresses(body, parts);

	bool has_user_part = unwind_start(&unwinder, parts[CHAIN_USER], body);

	TRY(cursor_check(body));
	TRY(print_kernel_chain(self, parts[CHAIN_KERNEL]));
	if (has_user_part)
		TRY(print_user_chain(self, sample, event_pid, &unwinder));
	return error_first(buf_check(&self->texts[CHAIN_KERNEL]),
			   buf_check(&self->texts[CHAIN_USER]));
}

void call_chains_release(struct call_chains *self)
{
	kernel_names_close(&self->kernel_names);
	late_names_release(&self->late_names);
	address_spaces_release(&self->address_spaces);
	for (enum call_chain chain = 0; chain < CHAIN_COUNT; chain++)
		buf_release(&self->texts[chain]);
}
