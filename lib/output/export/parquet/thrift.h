/* SPDX-License-Identifier: MIT */
/* As much of Thrift's compact protocol as it takes to write Parquet's page headers and footer. */
#pragma once

#include "output/export/protobuf.h"

enum thrift_type {
	THRIFT_TRUE = 1,
	THRIFT_FALSE = 2,
	THRIFT_I8 = 3,
	THRIFT_I32 = 5,
	THRIFT_I64 = 6,
	THRIFT_BINARY = 8,
	THRIFT_LIST = 9,
	THRIFT_STRUCT = 12,
};

/* In place of a field's id, for an element of a list and for the outermost struct. */
#define NO_FIELD 0
#define THRIFT_DEPTH 8
/* A list this long has its length after its header, and not in it. */
#define THRIFT_LONG_LIST 15

/* Start from { out }. The ids of a struct's fields must ascend, by at most 15 at a time. */
struct thrift {
	struct buf *out;
	unsigned int depth;
	uint8_t last_field[THRIFT_DEPTH];
};

static inline void append_varint(struct buf *out, uint64_t value)
{
	char *at = buf_reserve(out, NUMBER_ROOM);

	if (at)
		buf_commit(out, put_varint(at, value));
}

static inline uint64_t zigzag(int64_t value)
{
	return (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
}

/* A boolean field is only this. */
static inline void thrift_field(struct thrift *thrift, uint8_t field, enum thrift_type type)
{
	if (field == NO_FIELD)
		return;
	buf_putc(thrift->out, (char)((field - thrift->last_field[thrift->depth]) << 4 | type));
	thrift->last_field[thrift->depth] = field;
}

static inline void thrift_i32(struct thrift *thrift, uint8_t field, int32_t value)
{
	thrift_field(thrift, field, THRIFT_I32);
	append_varint(thrift->out, zigzag(value));
}

static inline void thrift_i64(struct thrift *thrift, uint8_t field, int64_t value)
{
	thrift_field(thrift, field, THRIFT_I64);
	append_varint(thrift->out, zigzag(value));
}

static inline void thrift_binary(struct thrift *thrift, uint8_t field, const void *bytes,
				 size_t len)
{
	thrift_field(thrift, field, THRIFT_BINARY);
	append_varint(thrift->out, len);
	buf_append(thrift->out, bytes, len);
}

static inline void thrift_string(struct thrift *thrift, uint8_t field, const char *text)
{
	thrift_binary(thrift, field, text, strlen(text));
}

/* The elements follow, and nothing ends it. */
static inline void thrift_list(struct thrift *thrift, uint8_t field, enum thrift_type type,
			       uint64_t count)
{
	thrift_field(thrift, field, THRIFT_LIST);
	buf_putc(thrift->out, (char)(MIN(count, THRIFT_LONG_LIST) << 4 | type));
	if (count >= THRIFT_LONG_LIST)
		append_varint(thrift->out, count);
}

/* Of a struct or a union. */
static inline void thrift_begin(struct thrift *thrift, uint8_t field)
{
	thrift_field(thrift, field, THRIFT_STRUCT);
	thrift->last_field[++thrift->depth] = 0;
}

static inline void thrift_end(struct thrift *thrift)
{
	buf_putc(thrift->out, 0);
	thrift->depth--;
}
