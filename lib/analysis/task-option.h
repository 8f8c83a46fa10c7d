/* SPDX-License-Identifier: MIT */
/* What the value of --task stands for. */
#pragma once

#include "analysis/analysis.h"
#include "base/quantity.h"

/* Sets *@pid to 0 if @typed is a name. Fails for a number that is no pid. */
static inline must_check struct error *task_option_pid(const char *typed, int32_t *pid)
{
	int64_t number = 0;

	*pid = 0;
	if (strpbrk(typed, "0123456789") && !typed[strspn(typed, "0123456789 \t")])
		TRY(error_wrap(parse_integer(typed, 1, INT32_MAX, &number), "--task"));
	*pid = (int32_t)number;
	return NULL;
}

/* The kernel cuts a name to 15 bytes. */
static inline bool task_option_fits_name(const char *typed, const char *name)
{
	return !strncmp(name, typed, COMM_SIZE - 1);
}
