/* SPDX-License-Identifier: MIT */
/* Counts of numbers by bucket, as the JSON text that histogram() gives in SQL. */
#pragma once

#include "base/array.h"
#include "base/buf.h"
#include "base/map.h"

#define MOST_BUCKETS 10000

/* All zeroes is an empty one whose buckets double in width. */
struct histogram {
	double width; /* of every bucket; or 0 */
	struct map by_start;
	ARRAY(struct histogram_bucket *) buckets;
};

must_check struct error *histogram_add(struct histogram *histogram, long double value);
/* [{"from":4,"to":8,"count":1},...], with the buckets that have any. "to" is not in the bucket. */
void histogram_put_json(struct histogram *histogram, struct buf *out);
void histogram_release(struct histogram *histogram);

/* Whether @text has exactly that form. */
bool is_histogram(const char *text, size_t len);
/* For such a text: appends the count of its values to @total, and a line for each bucket to @bars.
 */
void histogram_draw(const char *text, size_t len, struct buf *total, struct buf *bars);
