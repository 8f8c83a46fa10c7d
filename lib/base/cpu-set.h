/* SPDX-License-Identifier: MIT */
/* A set of CPU numbers. All zeroes is the empty set. */
#pragma once

#include "base/error.h"

/* The kernel's own ceiling for NR_CPUS. */
#define MAX_CPUS 8192

struct cpu_set {
	uint64_t words[MAX_CPUS / 64];
};

static inline void cpu_set_add(struct cpu_set *set, uint32_t cpu)
{
	set->words[cpu / 64] |= UINT64_C(1) << cpu % 64;
}

static inline bool cpu_set_has(const struct cpu_set *set, uint32_t cpu)
{
	return cpu < MAX_CPUS && set->words[cpu / 64] >> cpu % 64 & 1;
}

uint32_t cpu_set_count(const struct cpu_set *set);
bool cpu_set_is_within(const struct cpu_set *set, const struct cpu_set *outer);

/* Adds a list such as "0,2-4" or "0:3", as typed or as sysfs prints it. It may be empty. */
must_check struct error *cpu_set_parse(struct cpu_set *set, const char *list);
