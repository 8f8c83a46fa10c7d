/* SPDX-License-Identifier: MIT */
/* UTF-8, whatever the locale, for outputs that are files and must be valid. */
#pragma once

#include "base/compiler.h"

/* The size of the character at @text, of which there are @len bytes, not 0; or 0 if it is none. */
size_t utf8_decode(const char *text, size_t len, uint32_t *c);
/* How many bytes at the end of @text may be the start of a character that is not yet whole. */
size_t utf8_unfinished_size(const char *text, size_t len);

/* Whether it breaks a line, or a terminal may obey it or reorder the text around it. */
static inline bool is_control_character(uint32_t c)
{
	return c < ' ' || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
	       (c >= 0x2066 && c <= 0x2069);
}

/* Whether it is printable ASCII, other than a quote or a backslash. */
static inline bool is_plain_byte(char c)
{
	return ((uint8_t)(c - ' ') <= '~' - ' ') & (c != '"') & (c != '\\');
}

static inline size_t plain_span(const char *text, size_t len)
{
	size_t at = 0;

	while (at < len && is_plain_byte(text[at]))
		at++;
	return at;
}

struct buf;

/* Appends @text, with \xNN for each byte that is invalid, of a control character, or in @also. */
void buf_append_visible(struct buf *out, const char *text, size_t len, const char *also);
/* Appends @text, with U+FFFD for each byte that is invalid. */
void buf_append_utf8(struct buf *out, const char *text, size_t len);
