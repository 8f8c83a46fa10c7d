/* SPDX-License-Identifier: MIT */
/* The words and signs of a statement that SQLite has accepted, without its comments. */
#pragma once

#include "base/array.h"

struct sql_token {
	const char *text;
	size_t len;
	size_t group_end; /* of a "(" or a CASE: the place of its closer; or else its own */
};

/* All zeroes is empty; free(tokens.list.items) ends it. */
struct sql_tokens {
	ARRAY(struct sql_token) list;
};

/* @sql is borrowed. */
must_check struct error *sql_tokens_split(struct sql_tokens *tokens, const char *sql);
/*
 * Whether the token at @place, which may be out of range, is one of @words, which have spaces
 * between them. Case is ignored.
 */
bool sql_token_is(const struct sql_tokens *tokens, size_t place, const char *words);
/* The same, but a name after a dot is no keyword. */
bool sql_keyword_is(const struct sql_tokens *tokens, size_t place, const char *words);
/* Whether it is a word, a number or a name in quotes. */
bool sql_token_is_word(const struct sql_tokens *tokens, size_t place);
