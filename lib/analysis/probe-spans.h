/* SPDX-License-Identifier: MIT */
/*
 * Spans from an entry probe and a return probe. Either event may be missing: a filter drops it,
 * longjmp() skips the return, or too many calls await theirs. So both hold the stack pointer, whose
 * low 32 bits tell which entry a return belongs to. Stacks grow downwards.
 */
#pragma once

#include "event/event-format.h"

/* x86 pops the return address. */
#define PROBE_MOST_POPPED 8
/* Addresses that are further apart than a guard page may be on two stacks. */
#define PROBE_SAME_STACK 4096
/* The owner in the token of an entry whose return a filter may drop. */
#define PROBE_RETURN_IS_FILTERED 1

static inline bool probe_returns_from(uint32_t entry_sp, uint32_t return_sp)
{
	return return_sp - entry_sp <= PROBE_MOST_POPPED;
}

static inline bool probe_is_at_or_below(uint32_t sp, uint32_t other_sp)
{
	return other_sp - sp < PROBE_SAME_STACK;
}

/* It lies within @format. */
struct field_bytes probe_function_name(const struct event_format *format, bool is_return);
