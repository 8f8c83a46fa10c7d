/* Small sets of words, written as one string with a space between each two. */
#pragma once

#include <stdbool.h>
#include <string.h>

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
