#include "base/json.h"

#include "base/utf8.h"

static __attribute__((noinline)) void append_escaped(struct buf *out, const char *text, size_t len)
{
	buf_putc(out, '"');
	for (size_t at = 0; at < len;) {
		uint32_t c;
		size_t size = utf8_decode(text + at, len - at, &c);

		if (!size)
			buf_puts(out, "\\ufffd");
		else if (c == '"' || c == '\\')
			buf_printf(out, "\\%c", text[at]);
		else if (is_control_character(c))
			buf_printf(out, "\\u%04x", c);
		else
			buf_append(out, text + at, size);
		at += MAX(size, 1);
	}
	buf_putc(out, '"');
}

void buf_append_json(struct buf *out, const char *text, size_t len)
{
	char *at = buf_reserve(out, len + 2);

	if (!at)
		return;
	*at++ = '"';
	for (size_t i = 0; i < len; i++) {
		if (unlikely(!is_plain_byte(*at++ = text[i]))) {
			append_escaped(out, text, len);
			return;
		}
	}
	*at++ = '"';
	buf_commit(out, at);
}

static bool take_one(const char **at, const char *end, const char *choices)
{
	bool is_there = *at < end && **at && strchr(choices, **at);

	*at += is_there;
	return is_there;
}

static bool take_digits(const char **at, const char *end)
{
	const char *start = *at;

	while (take_one(at, end, "0123456789"))
		continue;
	return *at > start;
}

bool is_json_number(const char *text, size_t len)
{
	const char *end = text + len;

	take_one(&text, end, "-");
	if (!take_one(&text, end, "0") && !take_digits(&text, end))
		return false;
	if (take_one(&text, end, ".") && !take_digits(&text, end))
		return false;
	if (!take_one(&text, end, "eE"))
		return text == end;
	take_one(&text, end, "+-");
	return take_digits(&text, end) && text == end;
}
