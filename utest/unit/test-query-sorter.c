// SPDX-License-Identifier: MIT
/* The sorter of queries, with budgets so small that it merges runs and uses its file. */
#include "output/query/cells.h"
#include "output/query/sorter.h"
#include "unit.h"

#define MOST_ROWS 3000
#define LONGEST_TEXT 100

struct row {
	int64_t end; /* first, as a sorter with ends needs */
	int64_t number;
	uint32_t serial, text_len;
};

/* The texts differ only in length, so that long keys start alike. */
static struct cell text_cell(uint32_t len)
{
	static const char text[] = { [0 ... LONGEST_TEXT] = 'x' };

	return len ? (struct cell){ CELL_TEXT, len - 1, .text = text } : (struct cell){ CELL_NULL };
}

static int64_t random_number(void)
{
	return (int64_t)unit_random() >> (unit_random_below(2) ? unit_random_below(64) : 61);
}

/* By text, and then by descending number. */
static int compare_rows(const void *one, const void *other)
{
	const struct row *a = one, *b = other;

	if (a->text_len != b->text_len)
		return a->text_len < b->text_len ? -1 : 1;
	if (a->number != b->number)
		return a->number > b->number ? -1 : 1;
	return a->serial < b->serial ? -1 : 1;
}

static void put_key(uint32_t text_len, int64_t number, struct buf *out)
{
	out->len = 0;
	cell_encode(text_cell(text_len), false, out);
	cell_encode(number_cell(number), true, out);
}

static void check_next(struct sorted_reader *reader, const struct row *row)
{
	const struct sorted_record *record;
	auto_buf struct buf key = { 0 };

	CHECK_OK(sorted_reader_next(reader, &record));
	CHECK_EQ(!record, !row);
	if (!row)
		return;
	CHECK(record->value_len == sizeof(*row) && !memcmp(record->value, row, sizeof(*row)));
	buf_append(&key, record->key, record->key_len);

	const char *at = key.data;
	struct cell text = cell_decode(&at);

	CHECK_EQ(text.kind == CELL_TEXT ? text.len + 1 : 0, row->text_len);
	cell_make_ascending(key.data + (at - key.data));
	CHECK_EQ(cell_decode(&at).number, row->number);
}

static void check_seeks(const struct sorter *sorter, const struct row *rows, size_t count,
			bool has_ends)
{
	struct sorted_reader reader = { 0 };
	struct key_range range = { 0 };

	CHECK_OK(sorted_reader_seek(&reader, sorter, NULL));
	for (size_t i = 0; i <= count; i++)
		check_next(&reader, i < count ? &rows[i] : NULL);
	for (int seek = 0; count && seek < 20; seek++) {
		const struct row *some = &rows[unit_random_below(count)];
		int64_t least = random_number();

		put_key(some->text_len, some->number, &range.low);
		put_key(some->text_len, least, &range.high);
		range.least_end = has_ends ? random_number() : INT64_MIN;
		CHECK_OK(sorted_reader_seek(&reader, sorter, &range));
		for (const struct row *row = rows; row < rows + count; row++)
			if (row->text_len == some->text_len && row->number <= some->number &&
			    row->number >= least && row->end >= range.least_end)
				check_next(&reader, row);
		check_next(&reader, NULL);
	}
	sorted_reader_release(&reader);
	buf_release(&range.low);
	buf_release(&range.high);
}

TEST(sorter_gives_what_a_stable_sort_would)
{
	static struct row rows[MOST_ROWS];

	for (int round = 0; round < 48; round++) {
		size_t memory = unit_random_below(3) * 100 * KiB,
		       count = unit_random_below(MOST_ROWS);
		struct sort_budget budget = { 4 * KiB << unit_random_below(9), memory };
		auto_buf struct buf record = { 0 };
		struct sorter *sorter;

		count = round < 4 ? (size_t)round : count;
		CHECK_OK(sorter_create(&budget, round & 1, &sorter));
		for (uint32_t i = 0; i < count; i++) {
			rows[i] = (struct row){ random_number(), random_number(), i,
						unit_random_below(5) * (round & 4 ? 25 : 1) };
			put_key(rows[i].text_len, rows[i].number, &record);

			size_t key_len = record.len;

			buf_append(&record, &rows[i], sizeof(rows[i]));
			CHECK_OK(sorter_add(sorter, &record, key_len));
		}
		CHECK_OK(sorter_finish(sorter, round & 2));
		qsort(rows, count, sizeof(*rows), compare_rows);
		check_seeks(sorter, rows, count, round & 1);
		sorter_free(sorter);
		CHECK_EQ(budget.left, memory);
	}
}
