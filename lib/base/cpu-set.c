// SPDX-License-Identifier: MIT
#include "base/cpu-set.h"

#include <string.h>

#include "base/quantity.h"

#define SEPARATORS ",: \t\r\n"

bool cpu_set_is_within(const struct cpu_set *set, const struct cpu_set *outer)
{
	for (size_t i = 0; i < ARRAY_SIZE(set->words); i++)
		if (set->words[i] & ~outer->words[i])
			return false;
	return true;
}

uint32_t cpu_set_count(const struct cpu_set *set)
{
	uint32_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(set->words); i++)
		count += __builtin_popcountll(set->words[i]);
	return count;
}

static struct error *add_range(struct cpu_set *set, char *range)
{
	char *dash = strchr(range + 1, '-');
	int64_t first, last;

	if (dash)
		*dash = '\0';
	TRY(parse_integer(range, 0, MAX_CPUS - 1, &first));
	TRY(parse_integer(dash ? dash + 1 : range, first, MAX_CPUS - 1, &last));
	while (first <= last)
		cpu_set_add(set, first++);
	return NULL;
}

struct error *cpu_set_parse(struct cpu_set *set, const char *list)
{
	auto_free char *copy = strdup(list);
	char *rest;

	if (!copy)
		return error_nomem();
	for (char *range = strtok_r(copy, SEPARATORS, &rest); range;
	     range = strtok_r(NULL, SEPARATORS, &rest))
		TRY(error_advise(add_range(set, range), "write a CPU list like 0,2-4"));
	return NULL;
}
