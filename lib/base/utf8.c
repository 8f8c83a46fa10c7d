// SPDX-License-Identifier: MIT
#include "base/utf8.h"

#include "base/buf.h"

size_t utf8_decode(const char *text, size_t len, uint32_t *c)
{
	static const uint32_t least[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;
	size_t size = *bytes >= 0xf0 ? 4 : *bytes >= 0xe0 ? 3 : 2;

	*c = *bytes;
	if (*c < 0x80)
		return 1;
	if (*c < 0xc0 || *c > 0xf4 || size > len)
		return 0;
	*c &= 0x7f >> size;
	for (size_t i = 1; i < size; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*c = *c << 6 | (bytes[i] & 0x3f);
	}
	return *c < least[size] || *c > 0x10ffff || (*c >= 0xd800 && *c <= 0xdfff) ? 0 : size;
}

void buf_append_visible(struct buf *out, const char *text, size_t len, const char *also)
{
	for (const char *end = text + len; text < end;) {
		uint32_t c;
		size_t size = utf8_decode(text, end - text, &c);

		if (size && !is_control_character(c) && !strchr(also, *text)) {
			buf_append(out, text, size);
			text += size;
		} else {
			buf_printf(out, "\\x%02x", (unsigned char)*text++);
		}
	}
}

void buf_append_utf8(struct buf *out, const char *text, size_t len)
{
	for (const char *end = text + len; text < end;) {
		uint32_t c;
		size_t size = utf8_decode(text, end - text, &c);

		if (size)
			buf_append(out, text, size);
		else
			buf_puts(out, "\uFFFD");
		text += MAX(size, 1);
	}
}

size_t utf8_unfinished_size(const char *text, size_t len)
{
	for (size_t size = 1; size <= MIN(len, 3); size++) {
		uint8_t byte = text[len - size];

		if (byte >= 0xc0)
			return size < (byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : 2) ? size : 0;
		if (byte < 0x80)
			break;
	}
	return 0;
}
