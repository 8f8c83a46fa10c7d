/* SPDX-License-Identifier: MIT */
/* Words as in C, and small sets of them: one string with a space between each two. */
#pragma once

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

/* Of the ASCII letters, digits and underscores that @text starts with, in any locale. */
static inline size_t word_length(const char *text)
{
	size_t len = 0;

	while (isascii(text[len]) && (isalnum((unsigned char)text[len]) || text[len] == '_'))
		len++;
	return len;
}

static inline bool has_prefix(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

static inline bool words_have_text(const char *words, const char *text, size_t len)
{
	while (*words) {
		size_t word_len = strcspn(words, " ");

		if (word_len == len && !memcmp(words, text, len))
			return true;
		words += word_len + (words[word_len] == ' ');
	}
	return false;
}

static inline bool words_have(const char *words, const char *word)
{
	return words_have_text(words, word, strlen(word));
}
