/* SPDX-License-Identifier: MIT */
/* The words and signs of SQL, without its comments. */
#pragma once

#include "base/array.h"

struct sql_token {
	const char *text;
	size_t len;
	size_t group_end; /* of a "(" or a CASE: the place of its closer; or else its own */
};

/* All zeroes is empty. */
struct sql_tokens {
	ARRAY(struct sql_token) list;
};

/* The tokens from @first to before @end. */
struct token_span {
	size_t first, end;
};

static inline void sql_tokens_release(struct sql_tokens *tokens)
{
	free(tokens->list.items);
}

#define auto_tokens __attribute__((cleanup(sql_tokens_release)))

/* @sql is borrowed. */
must_check struct error *sql_tokens_split(struct sql_tokens *tokens, const char *sql);
/*
 * Whether the token at @place, which may be out of range, is one of @words, which have spaces
 * between them. Case is ignored.
 */
bool sql_token_is(const struct sql_tokens *tokens, size_t place, const char *words);
/* The same, but a name after a dot is no keyword. */
bool sql_keyword_is(const struct sql_tokens *tokens, size_t place, const char *words);
/* Whether any token in @span is. */
bool sql_has_keyword(const struct sql_tokens *tokens, struct token_span span, const char *words);
/* Whether it is @name, in any case, and perhaps in quotes. */
bool sql_token_is_name(const struct sql_tokens *tokens, size_t place, const char *name);
/* Whether it is a word, a number or a name in quotes. */
bool sql_token_is_word(const struct sql_tokens *tokens, size_t place);
