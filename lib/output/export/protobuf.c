// SPDX-License-Identifier: MIT
#include "output/export/protobuf.h"

#include "base/utf8.h"

void proto_double(struct buf *out, uint32_t field, double value)
{
	char *at = buf_reserve(out, NUMBER_ROOM);
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	bits = htole64(bits);
	if (at)
		buf_commit(out, mempcpy(put_tag(at, field, WIRE_DOUBLE), &bits, sizeof(bits)));
}

/* Copies four bytes, and returns whether all are printable ASCII. */
static always_inline bool copy_word(char *to, const char *from)
{
	uint32_t word;

	memcpy(&word, from, sizeof(word));
	memcpy(to, &word, sizeof(word));
	/* A byte's top bit is set in one of these if it is over '~' or under ' '. */
	return !((word | (word + 0x01010101) | (word - 0x20202020)) & 0x80808080);
}

static always_inline bool copy_if_printable(char *to, const char *from, size_t len)
{
	bool is_printable = true;

	if (len < sizeof(uint32_t)) {
		for (size_t i = 0; i < len; i++)
			is_printable &= (unsigned char)((to[i] = from[i]) - ' ') <= '~' - ' ';
		return is_printable;
	}

	size_t last = len - sizeof(uint32_t);

	for (size_t i = 0; i < last; i += sizeof(uint32_t))
		is_printable &= copy_word(to + i, from + i);
	return copy_word(to + last, from + last) && is_printable;
}

void proto_whole_text(struct buf *out, uint32_t field, const char *text, size_t len)
{
	char *at = buf_reserve(out, NUMBER_ROOM + len);

	if (!at)
		return;
	at = put_varint(put_tag(at, field, WIRE_BYTES), len);
	if (likely(copy_if_printable(at, text, len))) {
		buf_commit(out, at + len);
		return;
	}

	struct nested string = proto_open(out, field);

	buf_append_visible(out, text, len, "");
	proto_close(out, string);
}
