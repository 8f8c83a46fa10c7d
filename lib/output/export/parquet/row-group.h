/* SPDX-License-Identifier: MIT */
/* Some rows of a table as a row group: for each column a chunk of compressed pages. */
#pragma once

#include "format/compression.h"
#include "output/export/parquet/dictionary.h"
#include "output/export/parquet/encodings.h"

/* A chunk whose least or greatest text is longer has no bounds, which keeps the footer small. */
#define LONGEST_BOUND 128

struct bound {
	uint32_t len;
	char bytes[LONGEST_BOUND];
};

/* A data page, after a dictionary page if its encoding has one. */
struct chunk {
	enum encoding encoding;
	size_t start, data_page, end; /* places in the row group's bytes */
	size_t plain_size;	      /* with the headers, before compression */
	uint32_t entries, nulls;      /* see encode_levels() */
	bool has_bounds;
	struct bound min, max;
};

/* One for each thread. All zeroes is ready for use. */
struct row_group {
	uint32_t row_count;
	struct buf bytes;
	ARRAY(struct chunk) chunks; /* by column */

	/* Working memory. */
	ARRAY(struct vector) vectors;
	struct dictionary dictionary;
	struct buf page, packed;
	struct codec codec;
};

/* Replaces what @group held. */
must_check struct error *row_group_encode(struct row_group *group, const struct table_rows *rows);
void row_group_release(struct row_group *group);
