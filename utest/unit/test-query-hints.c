// SPDX-License-Identifier: MIT
/* The tokens and hints of queries. test_query_plans.py tests that hints change no answer. */
#include "output/query/hints.h"
#include "unit.h"

#define MOST_PIECES 40

static void put_random_sql(struct buf *sql)
{
	static const char *const pieces[] = {
		"select ",   " where ",	    " left join t b on ",
		" on ",	     " and ",	    " or ",
		" between ", " case ",	    " end ",
		" as (",     "(",	    "(",
		")",	     ")",	    "b.ts + b.dur",
		"ts + dur",  "a.ts - b.ts", "abs(",
		" < ",	     ">=",	    "=",
		"5",	     "1.",	    ".",
		",",	     "-",	    "*",
		" from ",    "'",	    "''",
		"\"",	     "[",	    "]",
		"`",	     "--",	    "\n",
		"/*",	     "*/",	    "->>",
		"\xc3",
	};

	for (size_t left = unit_random_below(MOST_PIECES); left; left--)
		buf_puts(sql, pieces[unit_random_below(ARRAY_SIZE(pieces))]);
}

static void check_tokens(const struct sql_tokens *tokens, const char *sql)
{
	const char *end = sql;

	for (size_t i = 0; i < tokens->list.count; i++) {
		const struct sql_token *token = &tokens->list.items[i];

		CHECK(token->text >= end && token->len && token->len <= strlen(token->text));
		CHECK(token->group_end >= i && token->group_end < tokens->list.count);
		for (size_t inner = i; inner < token->group_end; inner++)
			CHECK(tokens->list.items[inner].group_end <= token->group_end);
		end = token->text + token->len;
	}
}

/* Every token is still there, in its order. */
static void check_only_adds(const struct sql_tokens *tokens, const char *hinted)
{
	array_for_each(token, &tokens->list) {
		hinted = memmem(hinted, strlen(hinted), token->text, token->len);
		CHECK(hinted);
		hinted += token->len;
	}
}

TEST(hints_only_add_to_any_text)
{
	int sums = 0;

	for (int round = 0; round < 20000; round++) {
		auto_tokens struct sql_tokens tokens = { 0 };
		auto_buf struct buf text = { 0 };
		auto_buf struct buf hinted = { 0 };
		int sum_count = 0;

		put_random_sql(&text);

		/* With no room after it, so that ASan sees a read past its end. */
		auto_free char *sql = strdup(buf_string(&text));

		CHECK(sql);
		CHECK_OK(sql_tokens_split(&tokens, sql));
		check_tokens(&tokens, sql);
		CHECK_OK(add_hints(&tokens, sql, &sum_count, &hinted));
		check_only_adds(&tokens, buf_string(&hinted));
		sums += sum_count;
	}
	CHECK(sums > 0);
}

static int count_hinted_sums(const char *sql)
{
	auto_tokens struct sql_tokens tokens = { 0 };
	auto_buf struct buf hinted = { 0 };
	int count = 0;

	CHECK_OK(sql_tokens_split(&tokens, sql));
	CHECK_OK(add_hints(&tokens, sql, &count, &hinted));
	return count;
}

TEST(an_outer_join_hints_only_its_own_table)
{
	CHECK_EQ(count_hinted_sums("select 1 from a join b on a.ts + a.dur > 1"), 1);
	CHECK_EQ(count_hinted_sums("select 1 from a left join b on b.ts + b.dur > 1"), 1);
	CHECK_EQ(count_hinted_sums("select 1 from a left join b on a.ts + a.dur > 1"), 0);
	CHECK_EQ(count_hinted_sums("select 1 from a left outer join b on (ts + dur > 1)"), 0);
	CHECK_EQ(count_hinted_sums("select 1 from a left join (select 1 from c join d) b "
				   "on (select 1 where 1) and (a.ts + a.dur > 1)"),
		 0);
	CHECK_EQ(count_hinted_sums("select 1 from a left join b on 1 where a.ts + a.dur > 1"), 1);
}
