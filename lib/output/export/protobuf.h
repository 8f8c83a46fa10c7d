/* SPDX-License-Identifier: MIT */
/*
 * As much of Protocol Buffers as it takes to write a Perfetto trace or a pprof profile. The put_
 * functions write where the caller has reserved room, and return the end; the proto_ ones append to
 * a buffer.
 */
#pragma once

#include <endian.h>

#include "base/buf.h"

enum wire_type {
	WIRE_VARINT,
	WIRE_DOUBLE,
	WIRE_BYTES,
};

/* What a tag and a number may touch. */
#define NUMBER_ROOM ((size_t)16)
/* A length is written last, so it is padded to a known size, as Perfetto's own writer does. */
#define SHORT_LENGTH 1	/* below 128 */
#define LONG_LENGTH 3	/* below 2 MiB */
#define PACKET_LENGTH 4 /* below 256 MiB */
/* A longer text is cut. Escaping can make it four times as long. */
#define LONGEST_TEXT (64 * KiB)

static always_inline char *put_varint(char *at, uint64_t value)
{
	if (value < 0x80) {
		*at = (char)value;
		return at + 1;
	}

	unsigned int size = (70 - __builtin_clzll(value)) / 7;
	uint64_t bits = (value & 0x0fffffff) | (value & 0x00fffffff0000000) << 4;

	bits = (bits & 0x00003fff00003fff) | (bits & 0x0fffc0000fffc000) << 2;
	bits = (bits & 0x007f007f007f007f) | (bits & 0x3f803f803f803f80) << 1;
	bits = htole64(bits | 0x8080808080808080);
	memcpy(at, &bits, sizeof(bits));
	at[8] = (char)(value >> 56 | 0x80);
	at[9] = 1;
	at[size - 1] &= 0x7f;
	return at + size;
}

static always_inline char *put_tag(char *at, uint32_t field, enum wire_type type)
{
	uint32_t tag = field << 3 | type;

	if (tag >= 0x80) {
		*at++ = (char)(tag | 0x80);
		tag >>= 7;
	}
	*at = (char)tag;
	return at + 1;
}

static always_inline char *put_number(char *at, uint32_t field, uint64_t value)
{
	return put_varint(put_tag(at, field, WIRE_VARINT), value);
}

/* Returns where the contents start, which is what put_close() wants. */
static always_inline char *put_open(char *at, uint32_t field, unsigned int length_size)
{
	return put_tag(at, field, WIRE_BYTES) + length_size;
}

static always_inline void put_close(char *start, const char *end, unsigned int length_size)
{
	size_t len = end - start;
	char *at = start - length_size;

	for (; at < start - 1; len >>= 7)
		*at++ = (char)(len | 0x80);
	*at = (char)len;
}

static inline void proto_number(struct buf *out, uint32_t field, uint64_t value)
{
	char *at = buf_reserve(out, NUMBER_ROOM);

	if (at)
		buf_commit(out, put_number(at, field, value));
}

/* A message that is being appended. */
struct nested {
	size_t start;
	unsigned int length_size;
};

static always_inline struct nested proto_open_sized(struct buf *out, uint32_t field,
						    unsigned int length_size)
{
	char *at = buf_reserve(out, NUMBER_ROOM);

	if (at)
		buf_commit(out, put_open(at, field, length_size));
	return (struct nested){ out->len, length_size };
}

static always_inline struct nested proto_open(struct buf *out, uint32_t field)
{
	return proto_open_sized(out, field, LONG_LENGTH);
}

static always_inline void proto_close(struct buf *out, struct nested message)
{
	if (!out->failed)
		put_close(out->data + message.start, out->data + out->len, message.length_size);
}

void proto_double(struct buf *out, uint32_t field, double value);

/* Invalid UTF-8 and control characters become \xNN. */
void proto_whole_text(struct buf *out, uint32_t field, const char *text, size_t len);

static inline void proto_text(struct buf *out, uint32_t field, const char *text, size_t len)
{
	proto_whole_text(out, field, text, MIN(len, LONGEST_TEXT));
}

static inline void proto_string(struct buf *out, uint32_t field, const char *text)
{
	proto_text(out, field, text, strlen(text));
}
