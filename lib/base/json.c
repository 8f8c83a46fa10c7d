#include "base/json.h"

/* The size of the UTF-8 character at @text, or 0 if there is none. */
static size_t decode(const unsigned char *text, size_t len, uint32_t *c)
{
	static const uint32_t least[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	size_t size = *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : 2;

	*c = *text;
	if (*c < 0x80)
		return 1;
	if (*c < 0xc0 || *c > 0xf4 || size > len)
		return 0;
	*c &= 0x7f >> size;
	for (size_t i = 1; i < size; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		*c = *c << 6 | (text[i] & 0x3f);
	}
	return *c < least[size] || *c > 0x10ffff || (*c >= 0xd800 && *c <= 0xdfff) ? 0 : size;
}

void buf_append_json(struct buf *out, const char *text, size_t len)
{
	buf_putc(out, '"');
	for (const char *end = text + len; text < end;) {
		uint32_t c;
		size_t size = decode((const unsigned char *)text, end - text, &c);

		if (!size)
			buf_puts(out, "\\ufffd");
		else if (c == '"' || c == '\\')
			buf_printf(out, "\\%c", *text);
		else if (c < ' ' || (c >= 0x7f && c < 0xa0))
			buf_printf(out, "\\u%04x", c);
		else
			buf_append(out, text, size);
		text += MAX(size, 1);
	}
	buf_putc(out, '"');
}
