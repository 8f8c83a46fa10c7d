// SPDX-License-Identifier: MIT
#include "output/layout.h"

#include <ctype.h>

#include "base/utf8.h"

#define LINE_WIDTH 100
/* What a table's figures leave of a line. */
#define FUNCTION_NAME_WIDTH 56

size_t characters_in(const struct buf *text)
{
	size_t count = 0;

	for (size_t i = 0; i < text->len; i++)
		count += (text->data[i] & 0xc0) != 0x80;
	return count;
}

/* The bracket that closes the one at @open, or NULL. @pair is the two kinds. */
static const char *closing_bracket(const char *open, const char *pair)
{
	size_t depth = 0;

	for (const char *at = open; *at; at++) {
		depth += *at == pair[0];
		if (*at == pair[1] && !--depth)
			return at;
	}
	return NULL;
}

/* Only brackets that follow a word hold arguments. Rust's "<T as Trait>::run" keeps its own. */
static bool opens_arguments(const char *name, const char *at)
{
	const size_t len = strlen("operator");

	if (at == name || !(isalnum((unsigned char)at[-1]) || strchr("_]>", at[-1])))
		return false;
	return (size_t)(at - name) < len || memcmp(at - len, "operator", len);
}

static void drop_arguments(struct buf *text, const char *pair)
{
	const char *name = buf_string(text);
	auto_buf struct buf kept = { 0 };

	for (const char *at = name; *at; at++) {
		buf_putc(&kept, *at);
		if (*at != pair[0] || !opens_arguments(name, at))
			continue;

		const char *close = closing_bracket(at, pair);

		/* The recorder cuts a very long name, perhaps within its arguments. */
		if (!close) {
			buf_puts(&kept, "...");
			break;
		}
		if ((size_t)(close - at - 1) > strlen("...")) {
			buf_puts(&kept, "...");
			at = close - 1;
		}
	}
	text->len = 0;
	buf_append(text, kept.data, kept.len);
	text->failed |= kept.failed;
}

void put_function_name(const char *name, struct buf *out)
{
	auto_buf struct buf text = { 0 };

	buf_puts(&text, name);
	if (text.len > FUNCTION_NAME_WIDTH)
		drop_arguments(&text, "<>");
	if (text.len > FUNCTION_NAME_WIDTH)
		drop_arguments(&text, "()");
	buf_append_visible(out, buf_string(&text), text.len, "");
	out->failed |= text.failed;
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
