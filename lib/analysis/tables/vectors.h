/* SPDX-License-Identifier: MIT */
/* The values of one column, laid out as in Apache Arrow, so that they can be handed on as they are.
 */
#pragma once

#include "analysis/tables/tables.h"

/* All zeroes is an empty one. */
struct vector {
	uint32_t count, null_count; /* of rows */
	struct buf validity; /* if the column is nullable: a set bit for each row with a value */
	struct buf list_offsets; /* of a list: count + 1 int32_t, places among the values */
	uint32_t value_count;	 /* one for each row, even a null; or all the lists' elements */
	struct buf text_offsets; /* of text: value_count + 1 int32_t, places in the bytes */
	struct buf values;	 /* numbers in this machine's byte order, or the texts' bytes */
};

/* Empties it, and keeps its memory. */
void vector_clear(struct vector *vector);
void vector_release(struct vector *vector);

static inline bool vector_is_null(const struct vector *vector, uint32_t row)
{
	return vector->null_count && !(vector->validity.data[row / 8] >> row % 8 & 1);
}

/* Of an integer column. A COLUMN_UINT64 keeps its bits. */
static inline int64_t vector_integer(const struct vector *vector, enum column_type type,
				     uint32_t index)
{
	return type == COLUMN_INT32 ? ((const int32_t *)vector->values.data)[index]
				    : ((const int64_t *)vector->values.data)[index];
}

static inline double vector_real(const struct vector *vector, uint32_t index)
{
	return ((const double *)vector->values.data)[index];
}

/* Not NUL-terminated. */
static inline const char *vector_text(const struct vector *vector, uint32_t index, size_t *len)
{
	const int32_t *offsets = (const int32_t *)vector->text_offsets.data;

	*len = offsets[index + 1] - offsets[index];
	return vector->values.data + offsets[index];
}

/* The list of @row has the values from vector_list_start(@row) up to that of @row + 1. */
static inline uint32_t vector_list_start(const struct vector *vector, uint32_t row)
{
	return ((const int32_t *)vector->list_offsets.data)[row];
}

/* Some rows of one table, as a scan has gathered them. */
struct table_rows {
	const struct table *table;
	uint32_t count;
	struct buf structs; /* see rows.h */
	struct buf data;    /* what those refer to */
};

/*
 * Appends @rows to @vectors, which has one for each of the table's columns. Only those that are
 * @wanted get any; NULL wants all. Too large a result fails with ERR_LIMIT. For any thread.
 */
must_check struct error *table_rows_to_vectors(const struct table_rows *rows, const bool *wanted,
					       struct vector *vectors);
