// SPDX-License-Identifier: MIT
#include "sources/perf/frame-names.h"

#include <ctype.h>

#include "base/demangle.h"

/* A name longer than this loses its template arguments, so that a deep stack fits its event. */
#define LONGEST_WITH_TEMPLATES 100

void frame_name_put(struct buf *out, const char *name, size_t len)
{
	size_t kept = MIN(len, LONGEST_SYMBOL);
	char last = '\0';

	for (size_t i = 0; i < kept; i++) {
		/* A space after '<' could make a FRAME_JOINT. */
		if (name[i] == ' ' && last == '<')
			continue;
		last = (char)((unsigned char)name[i] < ' ' || name[i] == '\177' ? '_' : name[i]);
		buf_putc(out, last);
	}
	if (kept < len)
		buf_puts(out, "...");
}

/* Not the '<' of operator<, or that which begins Rust's <Type as Trait>::method. */
static bool opens_arguments(const char *name, size_t at)
{
	const size_t word = strlen("operator");

	if (name[at] != '<' || !at || (at >= word && !memcmp(name + at - word, "operator", word)))
		return false;
	return isalnum((unsigned char)name[at - 1]) || strchr("_] ", name[at - 1]);
}

static void elide_templates(const char *name, struct buf *out)
{
	size_t depth = 0;

	for (size_t i = 0; name[i]; i++) {
		if (!depth && opens_arguments(name, i)) {
			buf_puts(out, "<...>");
			depth = 1;
		} else if (!depth) {
			buf_putc(out, name[i]);
		} else if (name[i] == '<') {
			depth++;
		} else if (name[i] == '>' && name[i - 1] != '-') {
			depth--;
		}
	}
}

static void put_without_version(struct buf *out, const char *symbol)
{
	auto_buf struct buf whole = { 0 }, elided = { 0 };
	struct buf *name = &whole;

	if (!demangle(symbol, DEMANGLE_NAME, &whole)) {
		size_t len = strnlen(symbol, LONGEST_SYMBOL + 1);
		const char *version = len ? memchr(symbol + 1, '@', len - 1) : NULL;

		frame_name_put(out, symbol, version ? (size_t)(version - symbol) : len);
		return;
	}
	if (whole.len > LONGEST_WITH_TEMPLATES) {
		elide_templates(buf_string(&whole), &elided);
		name = &elided;
	}
	frame_name_put(out, name->data, name->len);
	out->failed |= whole.failed || elided.failed;
}

bool is_plt_name(const char *name)
{
	const char *version = strrchr(name, '@');

	return version && !strcmp(version, PLT_SUFFIX);
}

void frame_name_put_symbol(struct buf *out, const char *symbol)
{
	put_without_version(out, symbol);
	if (is_plt_name(symbol))
		buf_puts(out, PLT_SUFFIX);
}
