// SPDX-License-Identifier: MIT
/* A span's values, from a ring to the file and back, whatever is in either. */
#include <flyrec/annotate.h>

#include "analysis/span-values.h"
#include "annotate/layout.h"
#include "sources/annotations/span-args.h"
#include "unit.h"

static void put_random_text(struct buf *out, size_t longest)
{
	for (size_t i = unit_random_below(longest); i--;)
		buf_putc(out, (char)(1 + unit_random_below(127)));
	buf_putc(out, '\0');
}

/* In a block of its exact size, so that ASan sees any read past it. */
static size_t count_values(const char *text)
{
	auto_free char *copy = strdup(text);
	struct span_values values = { copy };
	size_t count = 0;

	for (struct span_value value; span_values_next(&values, &value); count++)
		CHECK(strlen(value.key) + strlen(value.text) <= strlen(text) + strlen("args"));
	return count;
}

TEST(short_texts_come_back_as_they_were)
{
	for (int run = 0; run < 2000; run++) {
		auto_buf struct buf ring = { 0 };
		auto_buf struct buf args = { 0 };
		struct span_value value;

		buf_putc(&ring, FLYREC_SPAN_TEXT);
		put_random_text(&ring, 7);
		put_random_text(&ring, 60);
		CHECK(span_args_append(&args, ring.data, ring.len));

		struct span_values values = { args.data };

		CHECK(span_values_next(&values, &value) && value.type == SPAN_VALUE_TEXT);
		CHECK(!strcmp(value.key, ring.data + 1));
		CHECK(!strcmp(value.text, ring.data + 2 + strlen(value.key)));
		CHECK(!span_values_next(&values, &value));
	}
}

TEST(any_values_fit_an_event_and_any_args_are_read)
{
	for (int run = 0; run < 2000; run++) {
		auto_buf struct buf ring = { 0 };
		auto_buf struct buf args = { 0 };
		size_t count = 1 + unit_random_below(MAX_VALUES + 1);

		for (size_t i = 0; i < count; i++) {
			char type = (char)(FLYREC_SPAN_TEXT + unit_random_below(4));

			buf_putc(&ring, type);
			put_random_text(&ring, 60);
			if (type == FLYREC_SPAN_TEXT)
				put_random_text(&ring, 400);
			else
				buf_append(&ring, &(uint64_t){ unit_random() }, sizeof(uint64_t));
		}
		CHECK(span_args_append(&args, ring.data, ring.len));
		CHECK(args.len <= LONGEST_SPAN_ARGS);
		CHECK_EQ(count_values(args.data), count);
		unit_mutate(args.data, args.len - 1);
		args.data[unit_random_below(args.len)] = '\0';
		count_values(args.data);

		args.len = 0;
		unit_mutate(ring.data, ring.len);
		if (span_args_append(&args, ring.data, unit_random_below(ring.len + 1)))
			CHECK(args.len <= LONGEST_SPAN_ARGS && !args.data[args.len - 1]);
		else
			CHECK_EQ(args.len, 0);
	}
}
