/* SPDX-License-Identifier: MIT */
/* The guest's function in a host's kvm_entry and kvm_exit, where the guest's trace is given too. */
#pragma once

#include "timeline/trace.h"

/* The guests of one host. All zeroes is none. */
struct guest_symbols {
	bool is_loaded;
	struct map by_pid; /* the symbols of the guest whose vCPU each thread runs */
};

/* The field of @format that holds the guest's instruction pointer, or NULL. */
const struct event_field *guest_address_field(const struct event_format *format);

/* Finds @host's guests among @traces, which must outlive @guests. A second call does nothing. */
must_check struct error *guest_symbols_load(struct guest_symbols *guests, struct trace *host,
					    struct trace *const *traces, size_t count);
void guest_symbols_release(struct guest_symbols *guests);

/* Adds " NAME+0xOFFSET" after "rip 0xADDRESS" in the text that @out has from @start on. */
void guest_symbols_annotate(const struct guest_symbols *guests, int32_t pid, uint64_t address,
			    struct buf *out, size_t start);
