/* SPDX-License-Identifier: MIT */
/* The distinct values of a column chunk, and the place of each value among them. */
#pragma once

#include "analysis/tables/vectors.h"

/* All zeroes is ready for use. It keeps its memory from one chunk to the next. */
struct dictionary {
	struct vector distinct; /* in the order in which they were met */
	struct buf indices;	/* a uint16_t for each value, unless they are all the same */
	struct buf slots, keys; /* the hash table */
};

/*
 * @vector has one value or more, and no nulls. Sets *@is_useful to false, and gives up, if too few
 * of them repeat.
 */
must_check struct error *dictionary_build(struct dictionary *dictionary, struct vector *vector,
					  enum column_type type, bool *is_useful);
void dictionary_release(struct dictionary *dictionary);
