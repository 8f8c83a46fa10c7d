// SPDX-License-Identifier: MIT
#include "output/export/parquet/row-group.h"

#include "base/bytes.h"
#include "output/export/parquet/thrift.h"

/* Tables have their large columns in different places, so a thread does not keep all its memory. */
#define MOST_KEPT_VECTORS (32 * MiB)

/* These names and numbers are those of parquet.thrift. */
enum page_type {
	DATA_PAGE = 0,
	DICTIONARY_PAGE = 2
};
enum {
	PAGE_TYPE = 1,
	PAGE_UNCOMPRESSED_SIZE,
	PAGE_COMPRESSED_SIZE,
	PAGE_DATA_HEADER = 5,
	PAGE_DICTIONARY_HEADER = 7,
};
/* Of both kinds of header, which differ in that a dictionary's has no levels. */
enum {
	HEADER_NUM_VALUES = 1,
	HEADER_ENCODING,
	HEADER_DEFINITIONS,
	HEADER_REPETITIONS
};

/* Compresses the group's page, appends it with its header, and empties it. */
static struct error *add_page(struct row_group *group, struct chunk *chunk, enum page_type type,
			      uint32_t count)
{
	struct thrift thrift = { &group->bytes };
	size_t start = group->bytes.len;
	/* Packed deltas are close to random bytes, on which more effort gains about 1%. */
	enum compression_effort effort =
		chunk->encoding == ENCODING_DELTA_BINARY_PACKED ? EFFORT_HURRIED : EFFORT_USUAL;

	TRY(buf_check(&group->page));
	group->packed.len = 0;
	TRY(codec_compress(&group->codec, effort, group->page.data, group->page.len,
			   &group->packed));
	thrift_begin(&thrift, NO_FIELD);
	thrift_i32(&thrift, PAGE_TYPE, type);
	thrift_i32(&thrift, PAGE_UNCOMPRESSED_SIZE, (int32_t)group->page.len);
	thrift_i32(&thrift, PAGE_COMPRESSED_SIZE, (int32_t)group->packed.len);
	thrift_begin(&thrift, type == DATA_PAGE ? PAGE_DATA_HEADER : PAGE_DICTIONARY_HEADER);
	thrift_i32(&thrift, HEADER_NUM_VALUES, (int32_t)count);
	thrift_i32(&thrift, HEADER_ENCODING, type == DATA_PAGE ? chunk->encoding : ENCODING_PLAIN);
	if (type == DATA_PAGE) {
		thrift_i32(&thrift, HEADER_DEFINITIONS, ENCODING_RLE);
		thrift_i32(&thrift, HEADER_REPETITIONS, ENCODING_RLE);
	}
	thrift_end(&thrift);
	thrift_end(&thrift);
	chunk->plain_size += group->bytes.len - start + group->page.len;
	buf_append(&group->bytes, group->packed.data, group->packed.len);
	group->page.len = 0;
	return buf_check(&group->bytes);
}

static always_inline void keep_valid(char *items, size_t size, const struct vector *vector)
{
	const uint8_t *validity = (const uint8_t *)vector->validity.data;
	uint32_t count = vector->count;

	for (size_t row = 0, kept = 0; row < count; row++) {
		memmove(items + kept * size, items + row * size, size);
		kept += validity[row / 8] >> row % 8 & 1;
	}
}

/* Arrow has a value in the place of a null, and Parquet has none. That of a text is empty. */
static void drop_nulls(struct vector *vector, const struct column *column)
{
	if (column->is_list || !vector->null_count)
		return;
	vector->value_count -= vector->null_count;
	if (!vector->value_count)
		return;
	if (column->type == COLUMN_TEXT)
		keep_valid(vector->text_offsets.data + sizeof(int32_t), sizeof(int32_t), vector);
	else if (column->type == COLUMN_INT32)
		keep_valid(vector->values.data, sizeof(int32_t), vector);
	else
		keep_valid(vector->values.data, sizeof(int64_t), vector);
}

static void set_number(struct bound *bound, enum column_type type, uint64_t bits)
{
	store_u64(bound->bytes, bits, HOST_IS_BIG_ENDIAN);
	bound->len = type == COLUMN_INT32 ? sizeof(int32_t) : sizeof(int64_t);
}

static bool find_integer_bounds(const struct vector *vector, enum column_type type,
				struct chunk *chunk)
{
	/* With the top bit flipped, unsigned numbers are in order as signed ones. */
	int64_t flip = type == COLUMN_UINT64 ? INT64_MIN : 0, min = INT64_MAX, max = INT64_MIN;

	for (uint32_t i = 0; i < vector->value_count; i++) {
		int64_t value = vector_integer(vector, type, i) ^ flip;

		min = MIN(min, value);
		max = MAX(max, value);
	}
	set_number(&chunk->min, type, min ^ flip);
	set_number(&chunk->max, type, max ^ flip);
	return true;
}

static bool find_real_bounds(const struct vector *vector, struct chunk *chunk)
{
	double min = vector_real(vector, 0), max = min;

	for (uint32_t i = 1; i < vector->value_count; i++) {
		min = MIN(min, vector_real(vector, i));
		max = MAX(max, vector_real(vector, i));
	}
	/* The format wants bounds that take in both zeroes. */
	set_number(&chunk->min, COLUMN_REAL, load_u64(&(double){ min == 0 ? -0.0 : min }, false));
	set_number(&chunk->max, COLUMN_REAL, load_u64(&(double){ max == 0 ? 0.0 : max }, false));
	return true;
}

static bool text_precedes(const struct vector *vector, uint32_t one, uint32_t other)
{
	size_t len, other_len;
	const char *text = vector_text(vector, one, &len);
	const char *other_text = vector_text(vector, other, &other_len);
	int order = memcmp(text, other_text, MIN(len, other_len));

	return order ? order < 0 : len < other_len;
}

static bool set_text(struct bound *bound, const struct vector *vector, uint32_t index)
{
	size_t len;
	const char *text = vector_text(vector, index, &len);

	bound->len = MIN(len, LONGEST_BOUND);
	memcpy(bound->bytes, text, bound->len);
	return len == bound->len;
}

static bool find_text_bounds(const struct vector *vector, struct chunk *chunk)
{
	uint32_t min = 0, max = 0;

	for (uint32_t i = 1; i < vector->value_count; i++) {
		if (text_precedes(vector, i, min))
			min = i;
		else if (text_precedes(vector, max, i))
			max = i;
	}
	return set_text(&chunk->min, vector, min) && set_text(&chunk->max, vector, max);
}

static void find_bounds(const struct vector *vector, enum column_type type, struct chunk *chunk)
{
	if (vector->value_count)
		chunk->has_bounds = type == COLUMN_TEXT ? find_text_bounds(vector, chunk)
				    : type == COLUMN_REAL
					    ? find_real_bounds(vector, chunk)
					    : find_integer_bounds(vector, type, chunk);
}

static struct error *choose_encoding(struct row_group *group, struct vector *vector,
				     const struct column *column, enum encoding *encoding)
{
	bool has_dictionary = false;

	/* Times hardly repeat, so it would be a waste to try. */
	if (vector->value_count && column->condition != CONDITION_TS)
		TRY(dictionary_build(&group->dictionary, vector, column->type, &has_dictionary));
	if (has_dictionary)
		*encoding = ENCODING_RLE_DICTIONARY;
	else if (vector->value_count && column->type != COLUMN_TEXT && column->type != COLUMN_REAL)
		*encoding = ENCODING_DELTA_BINARY_PACKED;
	else
		*encoding = ENCODING_PLAIN;
	return NULL;
}

static struct error *add_chunk(struct row_group *group, struct vector *vector,
			       const struct column *column, struct chunk *chunk)
{
	const struct vector *distinct = &group->dictionary.distinct;

	*chunk = (struct chunk){ .start = group->bytes.len };
	drop_nulls(vector, column);
	TRY(choose_encoding(group, vector, column, &chunk->encoding));
	find_bounds(chunk->encoding == ENCODING_RLE_DICTIONARY ? distinct : vector, column->type,
		    chunk);
	if (chunk->encoding == ENCODING_RLE_DICTIONARY) {
		encode_plain(distinct, column->type, &group->page);
		TRY(add_page(group, chunk, DICTIONARY_PAGE, distinct->value_count));
	}
	chunk->data_page = group->bytes.len;
	chunk->entries = encode_levels(vector, column, &group->page);
	chunk->nulls = chunk->entries - vector->value_count;
	if (chunk->encoding == ENCODING_RLE_DICTIONARY)
		encode_indices((const uint16_t *)group->dictionary.indices.data,
			       vector->value_count, distinct->value_count, &group->page);
	else if (chunk->encoding == ENCODING_DELTA_BINARY_PACKED)
		encode_deltas(vector, column->type, &group->page);
	else
		encode_plain(vector, column->type, &group->page);
	TRY(add_page(group, chunk, DATA_PAGE, chunk->entries));
	chunk->end = group->bytes.len;
	return NULL;
}

static void clear_vectors(struct row_group *group)
{
	size_t kept = 0;

	array_for_each(vector, &group->vectors) {
		kept += vector->values.capacity + vector->text_offsets.capacity;
		if (kept > MOST_KEPT_VECTORS)
			vector_release(vector);
		vector_clear(vector);
	}
}

struct error *row_group_encode(struct row_group *group, const struct table_rows *rows)
{
	const struct table *table = rows->table;

	group->codec.compression = COMPRESSION_ZSTD;
	group->row_count = rows->count;
	group->bytes.len = 0;
	clear_vectors(group);
	TRY(array_grow_to(&group->vectors, table->column_count));
	TRY(array_grow_to(&group->chunks, table->column_count));
	TRY(table_rows_to_vectors(rows, NULL, group->vectors.items));
	for (uint32_t i = 0; i < table->column_count; i++)
		TRY(add_chunk(group, &group->vectors.items[i], &table->columns[i],
			      &group->chunks.items[i]));
	return NULL;
}

void row_group_release(struct row_group *group)
{
	array_for_each(vector, &group->vectors)
		vector_release(vector);
	free(group->vectors.items);
	free(group->chunks.items);
	dictionary_release(&group->dictionary);
	buf_release(&group->bytes);
	buf_release(&group->page);
	buf_release(&group->packed);
	codec_release(&group->codec);
}
