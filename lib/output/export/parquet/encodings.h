/* SPDX-License-Identifier: MIT */
/* Values as the bytes of a page, after Encodings.md of Apache's parquet-format. */
#pragma once

#include "analysis/tables/vectors.h"

enum encoding {
	ENCODING_PLAIN = 0,
	ENCODING_RLE = 3,
	ENCODING_DELTA_BINARY_PACKED = 5,
	ENCODING_RLE_DICTIONARY = 8,
};

/* These two take a vector that has no nulls, and read only its values. */
void encode_plain(const struct vector *vector, enum column_type type, struct buf *out);
/* For one integer or more. */
void encode_deltas(const struct vector *vector, enum column_type type, struct buf *out);

/* The places of @count values in a dictionary of @distinct. With one, @indices is not read. */
void encode_indices(const uint16_t *indices, uint32_t count, uint32_t distinct, struct buf *out);

/*
 * Appends the repetition and definition levels, which say where lists begin and where there is no
 * value. Returns how many entries that makes: a null or an empty list is one too.
 */
uint32_t encode_levels(const struct vector *vector, const struct column *column, struct buf *out);
