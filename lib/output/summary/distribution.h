/* SPDX-License-Identifier: MIT */
/*
 * Durations, in bounded memory. The first few are kept as they are; beyond that each doubling is
 * cut into 64 buckets, so a percentile is within 1 part in 128. All zeroes is an empty one.
 */
#pragma once

#include "base/error.h"

#define EXACT_VALUES 256
#define BUCKET_BITS 6

struct distribution {
	uint64_t count, total, min, max;
	/* NULL for a few values; then the values; and beyond EXACT_VALUES, the buckets' counts. */
	uint64_t *cells;
	uint32_t first_bucket;
	uint32_t bucket_count;
};

static inline uint32_t bucket_of(uint64_t value)
{
	uint32_t shift = 63 - __builtin_clzll(value | 1 << BUCKET_BITS) - BUCKET_BITS;

	return (shift << BUCKET_BITS) + (value >> shift);
}

must_check struct error *distribution_store(struct distribution *d, uint64_t value);

static inline must_check struct error *distribution_add(struct distribution *d, uint64_t value)
{
	uint32_t at = bucket_of(value) - d->first_bucket;

	if (likely(at < d->bucket_count))
		d->cells[at]++;
	else
		TRY(distribution_store(d, value));
	d->min = d->count++ ? MIN(d->min, value) : value;
	d->max = MAX(d->max, value);
	d->total += value;
	return NULL;
}

must_check struct error *distribution_merge(struct distribution *into,
					    const struct distribution *from);
void distribution_release(struct distribution *d);

/* The value at @rank, from 1 for the least to d->count. It may reorder the cells. */
uint64_t distribution_at_rank(struct distribution *d, uint64_t rank);
/* The least value that @percent of them do not exceed. It may reorder the cells. */
uint64_t distribution_percentile(struct distribution *d, unsigned int percent);
/* The sample variance; 0 for fewer than two values. */
double distribution_variance(const struct distribution *d);

/* Adds to counts[n] the values of n binary digits: 0, 1, 2 to 3, 4 to 7, and so on. */
#define DOUBLING_COUNT 65
void distribution_by_doubling(const struct distribution *d, uint64_t counts[DOUBLING_COUNT]);
