// SPDX-License-Identifier: MIT
#include "output/query/histogram.h"

#include <math.h>

#include "base/json.h"
#include "output/query/cells.h"

#define BAR_WIDTH 40

struct histogram_bucket {
	long double from, to;
	uint64_t count;
};

/* Doubling buckets are ..., -4 to -2, -2 to -1, -1 to 0, 0 to 1, 1 to 2, 2 to 4, and so on. */
static struct histogram_bucket find_bucket(double width, long double value, double *key)
{
	int exponent;

	if (width) {
		/* In doubles, 0.3 / 0.1 is just under 3. */
		long double place = floorl(value / width + (width == floor(width) ? 0 : 1e-9L));

		*key = (double)place;
		return (struct histogram_bucket){ place * width, (place + 1) * width };
	}
	if (value >= -1 && value < 1) {
		*key = value < 0 ? -1 : 0;
		return (struct histogram_bucket){ *key, *key + 1 };
	}
	if (frexpl(value, &exponent) == -0.5L)
		exponent--;
	*key = value < 0 ? -1 - exponent : exponent;
	return value < 0 ? (struct histogram_bucket){ -ldexpl(1, exponent), -ldexpl(0.5, exponent) }
			 : (struct histogram_bucket){ ldexpl(0.5, exponent), ldexpl(1, exponent) };
}

struct error *histogram_add(struct histogram *histogram, long double value)
{
	double key;
	struct histogram_bucket model = find_bucket(histogram->width, value, &key);
	struct histogram_bucket *bucket = map_get(&histogram->by_start, real_to_ordinal(key));

	if (!bucket) {
		if (histogram->buckets.count == MOST_BUCKETS)
			return error_new(ERR_USAGE,
					 "histogram() would have over %d buckets; make them wider",
					 MOST_BUCKETS);

		auto_free struct histogram_bucket *fresh = bucket = malloc(sizeof(*bucket));

		if (!fresh)
			return error_nomem();
		*fresh = model;
		TRY(array_append(&histogram->buckets, take_ptr(&fresh)));
		TRY(map_put(&histogram->by_start, real_to_ordinal(key), bucket));
	}
	bucket->count++;
	return NULL;
}

static int compare_buckets(const void *one, const void *other)
{
	const struct histogram_bucket *const *a = one, *const *b = other;

	return ((*a)->from > (*b)->from) - ((*a)->from < (*b)->from);
}

void histogram_put_json(struct histogram *histogram, struct buf *out)
{
	int digits = histogram->width == floor(histogram->width) ? 20 : 15;

	if (histogram->buckets.count)
		qsort((void *)histogram->buckets.items, histogram->buckets.count, sizeof(void *),
		      compare_buckets);
	buf_putc(out, '[');
	array_for_each(bucket, &histogram->buckets)
		buf_printf(out, "%s{\"from\":%.*Lg,\"to\":%.*Lg,\"count\":%llu}",
			   bucket == histogram->buckets.items ? "" : ",", digits, (*bucket)->from,
			   digits, (*bucket)->to, (unsigned long long)(*bucket)->count);
	buf_putc(out, ']');
}

void histogram_release(struct histogram *histogram)
{
	array_for_each(bucket, &histogram->buckets)
		free(*bucket);
	free((void *)histogram->buckets.items);
	map_release(&histogram->by_start);
}

struct text_span {
	const char *text;
	int len;
};

struct bucket_text {
	struct text_span from, to, count;
};

/* Takes @before, and then a number that @after ends. */
static bool take_number(const char **at, const char *end, const char *before, char after,
			struct text_span *out)
{
	size_t len = strlen(before);

	if ((size_t)(end - *at) < len || memcmp(*at, before, len))
		return false;
	out->text = *at + len;
	*at = memchr(out->text, after, MIN(end - out->text, 32));
	if (!*at)
		return false;
	out->len = (int)((*at)++ - out->text);
	return is_json_number(out->text, out->len);
}

/* *@at is on the bracket or the comma before the bucket. */
static bool take_bucket(const char **at, const char *end, bool is_first, struct bucket_text *out)
{
	return take_number(at, end, is_first ? "[{\"from\":" : ",{\"from\":", ',', &out->from) &&
	       take_number(at, end, "\"to\":", ',', &out->to) &&
	       take_number(at, end, "\"count\":", '}', &out->count) && out->count.text[0] != '-';
}

bool is_histogram(const char *text, size_t len)
{
	const char *at = text, *last = text + len - !!len;
	struct bucket_text bucket;

	if (!len || *last != ']')
		return false;
	do
		if (!take_bucket(&at, last, at == text, &bucket))
			return false;
	while (at < last);
	return true;
}

void histogram_draw(const char *text, size_t len, struct buf *total, struct buf *bars)
{
	const char *last = text + len - 1;
	struct bucket_text bucket;
	int width = 0, count_width = 0;
	double sum = 0, most = 1;

	for (const char *at = text; take_bucket(&at, last, at == text, &bucket);) {
		width = MAX(width, MAX(bucket.from.len, bucket.to.len));
		count_width = MAX(count_width, bucket.count.len);
		most = MAX(most, strtod(bucket.count.text, NULL));
		sum += strtod(bucket.count.text, NULL);
	}
	buf_printf(total, "%.0f value%s", sum, sum == 1 ? "" : "s");
	for (const char *at = text; take_bucket(&at, last, at == text, &bucket);) {
		double share = fmin(strtod(bucket.count.text, NULL) / most, 1);

		buf_printf(bars, "  %*.*s .. %*.*s  %*.*s  ", width, bucket.from.len,
			   bucket.from.text, width, bucket.to.len, bucket.to.text, count_width,
			   bucket.count.len, bucket.count.text);
		buf_fill(bars, '#', (size_t)ceil(share * BAR_WIDTH));
		buf_putc(bars, '\n');
	}
}
