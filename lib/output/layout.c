// SPDX-License-Identifier: MIT
#include "output/layout.h"

#define LINE_WIDTH 100

size_t characters_in(const struct buf *text)
{
	size_t count = 0;

	for (size_t i = 0; i < text->len; i++)
		count += (text->data[i] & 0xc0) != 0x80;
	return count;
}

void put_paragraph(struct buf *words, size_t indent, struct buf *out)
{
	const char *at = buf_string(words);

	for (size_t left = strlen(at), room = LINE_WIDTH - indent; left;) {
		const char *space = left > room ? memrchr(at, ' ', room + 1) : NULL;
		size_t len = space ? (size_t)(space - at) : left;

		buf_fill(out, ' ', indent);
		buf_append(out, at, len);
		buf_putc(out, '\n');
		at += len + !!space;
		left -= len + !!space;
	}
	out->failed |= words->failed;
	words->len = 0;
}
