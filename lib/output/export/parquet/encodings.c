// SPDX-License-Identifier: MIT
#include "output/export/parquet/encodings.h"

#include "base/bytes.h"
#include "output/export/parquet/thrift.h"

#define MINIBLOCK_VALUES 32
#define MINIBLOCKS 4
#define BLOCK_VALUES (MINIBLOCKS * MINIBLOCK_VALUES)
/* A run of the RLE encoding packs this many at a time. */
#define GROUP_VALUES 8

static void append_u32(struct buf *out, uint32_t value)
{
	buf_append(out, &(uint32_t){ htole32(value) }, sizeof(value));
}

void encode_plain(const struct vector *vector, enum column_type type, struct buf *out)
{
	for (uint32_t i = 0; i < vector->value_count; i++) {
		if (type == COLUMN_TEXT) {
			size_t len;
			const char *text = vector_text(vector, i, &len);

			append_u32(out, len);
			buf_append(out, text, len);
		} else if (type == COLUMN_INT32) {
			append_u32(out, vector_integer(vector, type, i));
		} else {
			buf_append(out, &(uint64_t){ htole64(vector_integer(vector, type, i)) },
				   sizeof(uint64_t));
		}
	}
}

/* Lowest bit first. It may touch eight bytes past the end, which it returns. */
static char *put_miniblock(char *at, const uint64_t *values, unsigned int width)
{
	uint64_t word = 0;
	unsigned int used = 0;

	for (int i = 0; i < MINIBLOCK_VALUES; i++) {
		word |= values[i] << used;
		used += width;
		if (used < 64)
			continue;
		store_u64(at, word, HOST_IS_BIG_ENDIAN);
		at += sizeof(word);
		used -= 64;
		word = used ? values[i] >> (width - used) : 0;
	}
	store_u64(at, word, HOST_IS_BIG_ENDIAN);
	return at + used / 8;
}

/* Differences wrap around at the width of the type, as they do when a reader adds them up. */
static always_inline char *put_block(char *at, const struct vector *vector, enum column_type type,
				     uint32_t first, uint32_t count)
{
	uint64_t deltas[BLOCK_VALUES];
	int64_t least = INT64_MAX;

	for (uint32_t i = 0; i < count; i++) {
		deltas[i] = (uint64_t)vector_integer(vector, type, first + i) -
			    (uint64_t)vector_integer(vector, type, first + i - 1);
		if (type == COLUMN_INT32)
			deltas[i] = sign_extend(deltas[i], sizeof(int32_t));
		least = MIN(least, (int64_t)deltas[i]);
	}
	for (uint32_t i = count; i < BLOCK_VALUES; i++)
		deltas[i] = least;

	char *widths = put_varint(at, zigzag(least));

	at = widths + MINIBLOCKS;
	for (size_t n = 0; n < MINIBLOCKS; n++) {
		uint64_t *values = &deltas[n * MINIBLOCK_VALUES], bits = 0;

		for (int i = 0; i < MINIBLOCK_VALUES; i++)
			bits |= values[i] -= least;
		widths[n] = (char)(bits ? 64 - __builtin_clzll(bits) : 0);
		at = put_miniblock(at, values, (uint8_t)widths[n]);
	}
	return at;
}

void encode_deltas(const struct vector *vector, enum column_type type, struct buf *out)
{
	append_varint(out, (uint64_t)BLOCK_VALUES);
	append_varint(out, MINIBLOCKS);
	append_varint(out, vector->value_count);
	append_varint(out, zigzag(vector_integer(vector, type, 0)));
	for (uint32_t first = 1; first < vector->value_count; first += BLOCK_VALUES) {
		uint32_t count = MIN(vector->value_count - first, BLOCK_VALUES);
		char *at = buf_reserve(out, 2 * NUMBER_ROOM + sizeof(uint64_t[BLOCK_VALUES]));

		if (!at)
			return;
		buf_commit(out, type == COLUMN_INT32
					? put_block(at, vector, COLUMN_INT32, first, count)
					: put_block(at, vector, COLUMN_INT64, first, count));
	}
}

/* A run of the RLE encoding, of one value of up to eight bits. */
static void append_repeated_run(struct buf *out, uint8_t value, uint32_t count)
{
	append_varint(out, (uint64_t)count << 1);
	buf_putc(out, (char)value);
}

/* The other kind of run. Returns zeroes for the caller to put the values in; or NULL. */
static uint8_t *append_packed_run(struct buf *out, unsigned int width, uint32_t count)
{
	size_t groups = howmany((size_t)count, GROUP_VALUES);

	append_varint(out, groups << 1 | 1);
	buf_fill(out, 0, groups * width);
	return out->failed ? NULL : (uint8_t *)out->data + out->len - groups * width;
}

/* At -O2, compilers vectorize only a loop that has no remainder. */
static never_inline void narrow_indices(uint8_t *restrict out, const uint16_t *restrict indices,
					size_t count)
{
	size_t whole = count & ~(size_t)15;

	for (size_t i = 0; i < whole; i++)
		out[i] = indices[i];
	for (size_t i = whole; i < count; i++)
		out[i] = indices[i];
}

/* Indices get whole bytes, in which zstd finds repeats that it would miss among packed bits. */
void encode_indices(const uint16_t *indices, uint32_t count, uint32_t distinct, struct buf *out)
{
	unsigned int width = distinct <= UINT8_MAX + 1 ? 8 : 16;

	buf_putc(out, (char)width);
	if (distinct == 1) {
		append_repeated_run(out, 0, count);
		return;
	}

	uint8_t *at = append_packed_run(out, width, count);

	if (at && width == 8)
		narrow_indices(at, indices, count);
	for (size_t i = 0; at && width == 16 && i < count; i++)
		store_u16(at + 2 * i, indices[i], HOST_IS_BIG_ENDIAN);
}

static uint32_t list_length(const struct vector *vector, uint32_t row)
{
	return vector_list_start(vector, row + 1) - vector_list_start(vector, row);
}

/* 0 for the first entry of a row, and 1 for the others. */
static void append_list_repetitions(const struct vector *vector, uint32_t entries, struct buf *out)
{
	uint8_t *bits = append_packed_run(out, 1, entries);

	for (uint32_t row = 0, at = 0; bits && row < vector->count; row++) {
		at++;
		for (uint32_t i = 1; i < list_length(vector, row); i++, at++)
			bits[at / 8] |= 1 << at % 8;
	}
}

/* One level for being there, if the list may be null, and one more for having an element. */
static void append_list_definitions(const struct vector *vector, bool is_nullable, uint32_t entries,
				    struct buf *out)
{
	unsigned int width = 1 + is_nullable;
	uint8_t *bits = append_packed_run(out, width, entries);
	size_t at = 0;

	for (uint32_t row = 0; bits && row < vector->count; row++) {
		uint32_t length = list_length(vector, row);
		unsigned int level = (is_nullable && !vector_is_null(vector, row)) + !!length;

		for (uint32_t i = 0; i < MAX(length, 1); i++, at += width)
			bits[at / 8] |= level << at % 8;
	}
}

/* The validity bitmap is a packed run already. */
static void append_definitions(const struct vector *vector, struct buf *out)
{
	if (!vector->null_count || vector->null_count == vector->count) {
		append_repeated_run(out, !vector->null_count, vector->count);
		return;
	}

	uint8_t *bits = append_packed_run(out, 1, vector->count);

	if (bits)
		memcpy(bits, vector->validity.data, howmany(vector->count, 8));
}

/* Each kind of level has its size before it. Returns what end_levels() wants. */
static size_t begin_levels(struct buf *out)
{
	append_u32(out, 0);
	return out->len;
}

static void end_levels(struct buf *out, size_t start)
{
	if (!out->failed)
		store_u32(out->data + start - sizeof(uint32_t), out->len - start,
			  HOST_IS_BIG_ENDIAN);
}

uint32_t encode_levels(const struct vector *vector, const struct column *column, struct buf *out)
{
	uint32_t entries = column->is_list ? vector->value_count : vector->count;
	size_t start;

	if (column->is_list) {
		for (uint32_t row = 0; row < vector->count; row++)
			entries += !list_length(vector, row);
		start = begin_levels(out);
		append_list_repetitions(vector, entries, out);
		end_levels(out, start);
		start = begin_levels(out);
		append_list_definitions(vector, column->is_nullable, entries, out);
		end_levels(out, start);
	} else if (column->is_nullable) {
		start = begin_levels(out);
		append_definitions(vector, out);
		end_levels(out, start);
	}
	return entries;
}
