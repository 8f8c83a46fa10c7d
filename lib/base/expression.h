/* SPDX-License-Identifier: MIT */
/* Regular expressions, where a lack of memory is neither a mistake of the user's nor a mismatch. */
#pragma once

#include <regex.h>

#include "base/error.h"

/* On success, regfree() it. */
must_check struct error *expression_compile(regex_t *regex, const char *text, int flags);

/*
 * The same for a basic expression, as in trace-cmd's filters. One that is plainly written as an
 * extended expression, such as a|b or [0-9]+, is compiled as that.
 */
must_check struct error *expression_compile_either(regex_t *regex, const char *text, int flags);

/* @where may be NULL. */
must_check struct error *expression_match(const regex_t *regex, const char *text, regmatch_t *where,
					  bool *matches);
