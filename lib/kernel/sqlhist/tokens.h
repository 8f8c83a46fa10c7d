/* SPDX-License-Identifier: MIT */
/* The words and signs of a statement. AND, OR, NOT, <> and 'strings' are spelt as in C. */
#pragma once

#include <strings.h>

#include "base/arena.h"
#include "base/array.h"

/* All zeroes is empty. */
struct sql_tokens {
	ARRAY(const char *) list; /* the first and the last are "", so each has two neighbours */
	struct arena strings;
};

must_check struct error *sql_split(const char *sql, struct sql_tokens *out);
void sql_tokens_release(struct sql_tokens *tokens);

/* Of an event, a field, a label or a type. It may have dots. */
bool is_name(const char *token);

static inline bool is(const char *token, const char *keyword)
{
	return !strcasecmp(token, keyword);
}

/* A backslash makes a name of a keyword. */
static inline const char *unescaped(const char *name)
{
	return name + (*name == '\\');
}
