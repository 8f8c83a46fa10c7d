// SPDX-License-Identifier: MIT
/* The table of tasks, and taking events out of a page. */
#include "session/task-table.h"
#include "sources/ftrace/page-filter.h"
#include "unit.h"

#define PAGE 1024

TEST(task_table_keeps_the_latest_name_in_a_form_that_trace_cmd_reads)
{
	struct task_table table = { 0 };
	auto_buf struct buf saved = { 0 };
	auto_task_lists struct task_lists out = { 0 };

	CHECK_OK(task_table_name(&table, 7, 20, "after exec", 10));
	CHECK_OK(task_table_name(&table, 7, 10, "at birth", 8));
	CHECK_OK(task_table_name(&table, 8, 10, "a\nb", 3));
	CHECK_OK(task_table_name(&table, 9, 10, "", 0));
	CHECK_OK(task_table_name(&table, 10, 10, "0123456789abcdef", 16));
	buf_puts(&saved, "11 before exec\n");
	CHECK_OK(task_table_fill_gaps(&table, &saved));
	saved.len = 0;
	buf_puts(&saved, "7 stale\nrest of a name\n11 two words\n12 \nsecond line\n");
	CHECK_OK(task_table_fill_gaps(&table, &saved));
	task_table_print(&table, TASKS_ALL, &out);
	CHECK_TEXT(buf_string(&out.names),
		   "7 after exec\n8 a?b\n9 ?\n10 0123456789abcde\n11 two words\n12 ?\n");
	task_table_release(&table);
}

TEST(task_table_tells_threads_from_children_in_any_order)
{
	auto_pid_list struct pid_list roots = { 0 };
	struct task_table table = { 0 };

	CHECK_OK(pid_list_add(&roots, 1));
	CHECK_OK(task_table_born(&table, 3, 2, true));
	CHECK_OK(task_table_born(&table, 2, 1, true));
	CHECK_OK(task_table_born(&table, 4, 1, false));
	CHECK_OK(task_table_born(&table, 5, 4, true));
	for (pid_t pid = 1; pid <= 6; pid++)
		CHECK_EQ(task_table_is_within(&table, pid, &roots), pid <= 3);
	/* Each thread starts the next. */
	for (pid_t pid = 100; pid < 5000; pid++)
		CHECK_OK(task_table_born(&table, pid, pid == 100 ? 3 : pid - 1, true));
	CHECK(task_table_is_within(&table, 4999, &roots));
	CHECK_OK(task_table_born(&table, 2, 1, false));
	CHECK(!task_table_is_within(&table, 2, &roots));
	task_table_release(&table);
}

static uint8_t *put_word(uint8_t *at, uint32_t word)
{
	store_u32(at, word, false);
	return at + 4;
}

static uint8_t *put_header(uint8_t *at, uint32_t type, uint32_t delta)
{
	return put_word(at, HOST_IS_BIG_ENDIAN ? type << 27 | delta : delta << 5 | type);
}

/* Fills a page to the brim with events of random bytes, with large gaps in time. */
static void make_page(uint8_t *page, struct trace_abi abi, uint32_t lost)
{
	uint8_t *events = page + page_header_size(abi), *at = events;
	const uint8_t *end = page + PAGE - (lost ? abi.long_size : 0);

	for (size_t i = 0; i < PAGE; i++)
		page[i] = unit_random();
	store_u64(page, unit_random() >> 8, false);
	for (;;) {
		uint32_t size = 4 + 4 * unit_random_below(unit_random_below(4) ? 4 : 40);

		if (end - at < (ptrdiff_t)size + 16)
			break;
		if (!unit_random_below(8))
			at = put_word(put_header(at, ENTRY_TIME_EXTEND, 5), unit_random_below(99));
		at = put_header(at, size > 112 ? 0 : size / 4, unit_random_below(1 << 27));
		at = (size > 112 ? put_word(at, size + 4) : at) + size;
	}

	uint32_t commit = (at - events) | (lost ? PAGE_LOSS | PAGE_LOSS_COUNTED : 0);

	if (abi.long_size == 8)
		store_u64(page + 8, commit, false);
	else
		store_u32(page + 8, commit, false);
	if (lost && abi.long_size == 8)
		store_u64(at, lost, false);
	else if (lost)
		store_u32(at, lost, false);
}

static bool is_below(void *threshold, const struct record *record)
{
	return record->data[0] < *(unsigned int *)threshold;
}

TEST(page_filter_keeps_the_chosen_events_their_times_and_the_loss)
{
	for (int round = 0; round < 5000; round++) {
		struct trace_abi abi = { .long_size = round % 2 ? 4 : 8 };
		unsigned int threshold = 32 * unit_random_below(9);
		uint32_t lost = unit_random_below(2) * 42;
		uint64_t dropped = 0, kept = 0;
		uint8_t page[PAGE], out[PAGE];
		struct record want, got;

		make_page(page, abi, lost);

		bool has_any = page_filter(page, out, PAGE, abi, is_below, &threshold, &dropped);
		struct page_cursor before = page_open(page, PAGE, abi);
		struct page_cursor after = page_open(out, PAGE, abi);

		CHECK_EQ(after.lost, lost);
		while (page_next(&before, &want)) {
			if (!is_below(&threshold, &want)) {
				dropped--;
				continue;
			}
			kept++;
			CHECK(page_next(&after, &got));
			CHECK_EQ(got.ts, want.ts);
			CHECK_EQ(got.size, want.size);
			CHECK(!memcmp(got.data, want.data, want.size));
		}
		CHECK(!page_next(&after, &got) && !after.damaged);
		CHECK_EQ(dropped, 0);
		CHECK_EQ(has_any, kept || lost);
	}
}

static bool is_short(void *context, const struct record *record)
{
	(void)context;
	return record->size < 12;
}

TEST(page_filter_survives_damage)
{
	for (int round = 0; round < 5000; round++) {
		struct trace_abi abi = { .long_size = 8 };
		uint8_t page[PAGE], out[PAGE];
		uint64_t dropped = 0;

		make_page(page, abi, 0);
		unit_mutate(page, PAGE);
		page_filter(page, out, PAGE, abi, is_short, NULL, &dropped);
		CHECK(!page_open(out, PAGE, abi).damaged || !memcmp(page, out, PAGE));
	}
}
