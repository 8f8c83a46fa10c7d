/* SPDX-License-Identifier: MIT */
/* Turns what perf gives of a sample's stacks into the text of its two call chains. */
#pragma once

#include "sources/perf/address-spaces.h"
#include "sources/perf/kernel-names.h"

/* Both chains with their NULs. With the rest of the event, that fits the smallest page. */
#define CHAINS_SIZE 3968

enum call_chain {
	CHAIN_KERNEL,
	CHAIN_USER,
	CHAIN_COUNT
};

struct call_chains {
	struct kernel_names kernel_names;
	struct address_spaces address_spaces;
	struct late_names late_names; /* of JIT code */
	uint32_t kernel_depth;	      /* the most addresses that the kernel puts in a chain */

	/* Of the last sample. */
	uint64_t ip;
	struct buf texts[CHAIN_COUNT];
};

/* @body is at the sample's call chain. @event_pid is its thread, as its event shows it. */
must_check struct error *call_chains_read(struct call_chains *chains,
					  const struct perf_record *sample, pid_t event_pid,
					  struct cursor *body);
void call_chains_release(struct call_chains *chains);
