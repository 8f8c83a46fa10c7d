// SPDX-License-Identifier: MIT
#include "output/summary/distribution.h"

#include <math.h>
#include <string.h>

/* So many need no cells, since the least, the greatest and the total give them all. */
#define FEW_VALUES 3
#define BUCKETS_PER_DOUBLING (1u << BUCKET_BITS)

static uint64_t middle_of(uint32_t bucket)
{
	uint32_t shift = MAX(bucket >> BUCKET_BITS, 1) - 1;

	return ((uint64_t)(bucket - (shift << BUCKET_BITS)) << shift) + (UINT64_C(1) << shift) / 2;
}

/* One of the values of @d, which has no buckets. A few are in ascending order. */
static uint64_t exact_value(const struct distribution *d, uint64_t index)
{
	if (d->cells)
		return d->cells[index];
	if (index == d->count - 1)
		return d->max;
	return index ? d->total - d->min - d->max : d->min;
}

/* Makes sure of buckets for @low to @high, and moves exact values into them. */
static struct error *cover(struct distribution *d, uint64_t low, uint64_t high)
{
	uint32_t first = bucket_of(d->count ? MIN(low, d->min) : low) & -BUCKETS_PER_DOUBLING;
	uint32_t count = roundup(bucket_of(MAX(high, d->max)) + 1, BUCKETS_PER_DOUBLING) - first;

	if (count == d->bucket_count)
		return NULL;

	uint64_t *cells = calloc(count, sizeof(*cells));

	if (!cells)
		return error_nomem();
	if (d->bucket_count)
		memcpy(cells + (d->first_bucket - first), d->cells,
		       d->bucket_count * sizeof(*cells));
	for (uint64_t i = 0; !d->bucket_count && i < d->count; i++)
		cells[bucket_of(exact_value(d, i)) - first]++;
	free(d->cells);
	d->cells = cells;
	d->first_bucket = first;
	d->bucket_count = count;
	return NULL;
}

struct error *distribution_store(struct distribution *d, uint64_t value)
{
	if (d->count >= EXACT_VALUES) {
		TRY(cover(d, value, value));
		d->cells[bucket_of(value) - d->first_bucket]++;
		return NULL;
	}
	if (d->count < FEW_VALUES)
		return NULL;
	/* The room doubles whenever the count reaches a power of two. */
	if (!d->cells || !(d->count & (d->count - 1))) {
		uint64_t *cells = reallocarray(d->cells, d->cells ? 2 * d->count : FEW_VALUES + 1,
					       sizeof(*cells));

		if (!cells)
			return error_nomem();
		for (uint64_t i = 0; !d->cells && i < FEW_VALUES; i++)
			cells[i] = exact_value(d, i);
		d->cells = cells;
	}
	d->cells[d->count] = value;
	return NULL;
}

struct error *distribution_merge(struct distribution *into, const struct distribution *from)
{
	if (!from->bucket_count) {
		for (uint64_t i = 0; i < from->count; i++)
			TRY(distribution_add(into, exact_value(from, i)));
		return NULL;
	}
	TRY(cover(into, from->min, from->max));
	for (uint32_t i = 0; i < from->bucket_count; i++)
		into->cells[from->first_bucket - into->first_bucket + i] += from->cells[i];
	into->min = into->count ? MIN(into->min, from->min) : from->min;
	into->max = MAX(into->max, from->max);
	into->count += from->count;
	into->total += from->total;
	return NULL;
}

void distribution_release(struct distribution *d)
{
	free(d->cells);
	*d = (struct distribution){ 0 };
}

static int compare_values(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

uint64_t distribution_at_rank(struct distribution *d, uint64_t rank)
{
	uint64_t below = 0;
	uint32_t at = 0;

	if (rank == d->count)
		return d->max;
	if (!d->bucket_count) {
		if (d->cells)
			qsort(d->cells, d->count, sizeof(*d->cells), compare_values);
		return exact_value(d, rank - 1);
	}
	while ((below += d->cells[at]) < rank)
		at++;
	return MIN(MAX(middle_of(d->first_bucket + at), d->min), d->max);
}

uint64_t distribution_percentile(struct distribution *d, unsigned int percent)
{
	return distribution_at_rank(d, howmany(d->count * percent, 100));
}

double distribution_variance(const struct distribution *d)
{
	if (d->count < 2)
		return 0;

	double mean = (double)d->total / (double)d->count, sum = 0;

	for (uint64_t i = 0; !d->bucket_count && i < d->count; i++)
		sum += pow((double)exact_value(d, i) - mean, 2);
	for (uint32_t i = 0; i < d->bucket_count; i++)
		sum += (double)d->cells[i] * pow((double)middle_of(d->first_bucket + i) - mean, 2);
	return sum / (double)(d->count - 1);
}

static unsigned int binary_digits(uint64_t value)
{
	return value ? 64 - __builtin_clzll(value) : 0;
}

void distribution_by_doubling(const struct distribution *d, uint64_t counts[DOUBLING_COUNT])
{
	for (uint64_t i = 0; !d->bucket_count && i < d->count; i++)
		counts[binary_digits(exact_value(d, i))]++;
	for (uint32_t i = 0; i < d->bucket_count; i++)
		counts[binary_digits(middle_of(d->first_bucket + i))] += d->cells[i];
}
