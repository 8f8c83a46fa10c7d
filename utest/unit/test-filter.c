// SPDX-License-Identifier: MIT
#include <stdio.h>

#include "event/filter.h"
#include "unit.h"

static const char format_text[] =
	"name: tick\nID: 9\nformat:\n"
	"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
	"\tfield:short n;\toffset:2;\tsize:2;\tsigned:1;\n"
	"\tfield:__data_loc char[] path;\toffset:4;\tsize:4;\tsigned:0;\n"
	"\tfield:u64 big;\toffset:8;\tsize:8;\tsigned:0;\n"
	"\tfield:s64 least;\toffset:16;\tsize:8;\tsigned:1;\n"
	"\tfield:int zero;\toffset:24;\tsize:4;\tsigned:1;\n"
	"\tfield:char tag[4];\toffset:28;\tsize:4;\tsigned:0;\n"
	"\nprint fmt: \"n=%d sign=%s bits=%s%s dev=%u,%u\", REC->n, "
	"__print_symbolic(REC->n, { -7, \"SEVEN\" }, { 1, \"ONE\" }), "
	"REC->zero ? __print_flags(REC->zero, \"|\", { 1, \"A\" }, { 2, \"X\" }) : \"none\", "
	"REC->zero & 4 ? \"+\" : \"\", (u32)(REC->least >> 60 & 15), (u32)REC->least\n";

static const struct tick {
	uint16_t type;
	int16_t n;
	uint32_t path;
	uint64_t big;
	int64_t least;
	int32_t zero;
	char tag[4];
	char tail[8];
} tick = { 9, -7, 8 << 16 | 32, UINT64_MAX, INT64_MIN, 0, { 'f', 'u', 'l', 'l' }, "/a\"b" };

static struct catalog *make_catalog(void)
{
	struct catalog *catalog;

	CHECK_OK(catalog_create((struct trace_abi){ .long_size = 8 }, "", "", &catalog));
	CHECK_OK(catalog_add_format(catalog, "test", format_text, strlen(format_text)));
	return catalog;
}

static char warning[256];

static void keep_warning(void *context, enum notice_level level, const char *message)
{
	(void)context;
	(void)level;
	snprintf(warning, sizeof(warning), "%s", message);
}

/* The event is copied, so that the sanitizer sees a read past @size. */
static struct error *run(const char *text, const void *event, size_t size, bool *shows)
{
	scoped(catalog) struct catalog *catalog = make_catalog();
	scoped(filter) struct filter *filter = NULL;
	auto_free uint8_t *copy = malloc(size);
	struct record record = { .data = copy, .size = size, .cpu = 3 };

	CHECK(copy);
	memcpy(copy, event, size);
	CHECK_OK(filter_create(catalog, &filter));
	*warning = '\0';
	TRY(filter_check(text, &catalog, 1, &(struct notifier){ keep_warning }));
	CHECK_OK(filter_add(filter, text, false));
	*shows = filter_shows(filter, catalog_format_by_id(catalog, 9), &record, "bash");
	return NULL;
}

static bool holds_when_cut(const char *condition, size_t size)
{
	auto_buf struct buf text = { 0 };
	bool shows = false;

	buf_printf(&text, "tick: %s", condition);
	CHECK_OK(run(buf_string(&text), &tick, size, &shows));
	return shows;
}

static bool holds(const char *condition)
{
	return holds_when_cut(condition, sizeof(tick));
}

TEST(filter_arithmetic)
{
	CHECK(holds("n == -7 && n < 0 && n <= -7 && n >= -7 && !(n > -7) && n != 7"));
	CHECK(holds("n / 2 == -3 && n % 2 == -1 && n >> 1 == -4 && -n == 7 && ~n == 6"));
	CHECK(holds("10 - 3 - 2 == 5 && 2 + 3 * 4 == 14 && 1 << 2 + 1 == 8 && 010 == 0x8"));
	CHECK(holds("6 & 3 == 2 && 1 | 6 ^ 3 & 2 == 5"));
	CHECK(holds("big > 0 && big == -1 && big / 2 == 0x7fffffffffffffff && big >> 63 == 1"));
	CHECK(holds("least / -1 == least && least % -1 == 0"));
	CHECK(holds("1 << 64 == 0 && n >> 64 == -1 && big >> 64 == 0"));
	CHECK(holds("CPU == 3 || CPU == 4 && zero"));
	CHECK(!holds("zero"));
}

TEST(filter_absent_values_compare_false)
{
	CHECK(!holds("n / zero == 0"));
	CHECK(!holds("n % zero != 0"));
	CHECK(holds("!(n / zero == 0)"));
	CHECK(holds_when_cut("zero == 0", 28));
	CHECK(!holds_when_cut("zero == 0", 27));
	CHECK(!holds_when_cut("zero != 0", 27));
	CHECK(!holds_when_cut("tag != 'x'", 31));
}

TEST(filter_text)
{
	CHECK(holds("tag == 'full' && tag != 'ful' && tag != path && tag == tag"));
	CHECK(holds("path == '/a\"b' && path == \"/a\\\"b\""));
	CHECK(holds("COMM =~ '^BA' && COMM !~ 'zsh' && COMM ~ 'b?s*' && !(COMM ~ 'as')"));
	CHECK(holds("big == '0xffffffffffffffff'"));
	CHECK(holds_when_cut("path == '/a'", 34));
	CHECK(holds_when_cut("path == ''", 8));
}

TEST(filter_number_as_it_is_printed)
{
	CHECK(holds("n == 'SEVEN' && n == '-7' && n != 'ONE' && !(n != 'SEVEN') && n ~ 'S*'"));
	CHECK(holds("zero == 'none' && zero !~ 'x' && zero == '0x0' && least == '8,0'"));
	CHECK(!*warning);
	CHECK(!holds_when_cut("zero != 'A'", 27));
}

TEST(filter_takes_both_kinds_of_regular_expression)
{
	CHECK(holds("tag =~ 'x|ull' && tag =~ 'x\\|ull' && tag =~ '^(x|full)$' && tag !~ 'x|y'"));
	CHECK(holds("tag =~ '^[a-z]+$' && tag =~ '^.{4}$' && tag =~ '^\\(f\\)u'"));
	CHECK(holds(
		"tag !~ 'l+' && tag !~ '|' && tag !~ 'f||x' && tag !~ 'f[|]x' && tag !~ '(f)'"));
}

static bool warns(const char *condition, const char *message)
{
	holds(condition);
	return strstr(warning, message);
}

TEST(filter_warns_of_what_is_never_true)
{
	CHECK(warns("n == 'SEVN'", "n is never \"SEVN\"; did you mean SEVEN?"));
	CHECK(warns("n == 1 || !(zero != 'Q')", "names such as A, X, none"));
	CHECK(warns("zero =~ 'Q|W'", "zero never matches \"Q|W\""));
	CHECK(warns("big == 'vfs_read'", "no such symbol"));
	CHECK(warns("n == 40000", "a signed number of 16 bits"));
	CHECK(warns("big < 0", "an unsigned number of 64 bits"));
	CHECK(warns("n & 4 == 3", "its mask"));
	CHECK(warns("tag == 'fuller'", "cut at 4 bytes"));
	CHECK(warns("COMM == 'systemd-journald'", "cut at 15 bytes"));
	CHECK(warns("tag == n", "two numbers or two texts"));
	CHECK(warns("n == 1 && zero && n == 2", "use ||"));
	holds("zero == 'A|X+' || zero =~ 'a.*x' || n < -32767 || n & 4 > 3 || n == 1 || n == 2");
	CHECK(!*warning);
}

/* A comparison that some event satisfies gets no warning. */
TEST(filter_warns_only_of_what_is_never_true)
{
	static const char *const names[] = { "n", "zero", "big", "least", "n & 6", "big & -2" };
	static const char *const infixes[] = { "==", "!=", "<", "<=", ">", ">=" };
	static const char *const numbers[] = { "0", "-7", "6", "32767", "-32768", "65535", "-1" };
	static const char *const texts[] = { "none", "A", "A|X", "X+", "SEVEN", "0x8", "8,0", "Q" };

	for (int round = 0; round < 500; round++) {
		auto_buf struct buf text = { 0 };
		struct tick event = tick;
		bool shows = false;

		event.zero = unit_random_below(10);
		if (round % 4 == 1)
			unit_mutate(&event, sizeof(event));
		if (round % 2)
			buf_printf(&text, "tick: %s %s %s",
				   names[unit_random_below(ARRAY_SIZE(names))],
				   infixes[unit_random_below(ARRAY_SIZE(infixes))],
				   numbers[unit_random_below(ARRAY_SIZE(numbers))]);
		else
			buf_printf(&text, "tick: %s %s '%s'", names[unit_random_below(4)],
				   round % 4 ? "==" : "=~",
				   texts[unit_random_below(ARRAY_SIZE(texts))]);
		CHECK_OK(run(buf_string(&text), &event, sizeof(event), &shows));
		CHECK(!shows || !*warning);
	}
}

static struct error *try_filter(const char *text)
{
	bool shows;

	return run(text, &tick, sizeof(tick), &shows);
}

TEST(filter_errors)
{
	CHECK_FAILS(try_filter(""), "an event's name is missing");
	CHECK_FAILS(try_filter("ti*x"), "write .* for *");
	CHECK_FAILS(try_filter("[a"), "'[a' is not a regular expression");
	CHECK_FAILS(try_filter("tick: tag =~ '\\(a|b\\)'"), "mixes two kinds");
	CHECK_FAILS(try_filter("test/tock"), "no event matches 'test/tock'; did you mean tick?");
	CHECK_FAILS(try_filter("tick: zer == 1"), "did you mean zero?");
	CHECK_FAILS(try_filter("tick: (n == 1"), "')' is missing");
	CHECK_FAILS(try_filter("tick: n == 1 n == 2"), "expected an operator before 'n == 2'");
	CHECK_FAILS(try_filter("tick: 1 < n < 5"), "expected && or || before '< 5'");
	CHECK_FAILS(try_filter("tick: n == 08"), "'08' is not a 64-bit number");
	CHECK_FAILS(try_filter("tick: n == 18446744073709551616"), "is not a 64-bit number");
	CHECK_FAILS(try_filter("tick: tag == 'a"), "a closing quote is missing");
	CHECK_FAILS(try_filter("tick: tag < 'a'"), "\"a\" is text");
	CHECK_FAILS(try_filter("tick: tag =~ 5"), "=~ goes between a field and a pattern");
	CHECK_FAILS(try_filter("tick: tag =~ '\\('"), "'\\(' is not a regular expression");
	CHECK_FAILS(try_filter("tick: COMM == 1"), "'COMM' is not a number");
	CHECK_FAILS(try_filter("tick: CPU == '1'"), "'CPU' is a number");
}

TEST(filter_limits)
{
	auto_buf struct buf deep = { 0 }, wide = { 0 };

	buf_puts(&deep, "tick:");
	buf_fill(&deep, '(', 100000);
	CHECK_FAILS(try_filter(buf_string(&deep)), "nested over 64 deep");
	buf_puts(&wide, "tick: n == 0");
	for (int i = 0; i < 1000; i++)
		buf_printf(&wide, " || n == %d", i);
	CHECK_OK(try_filter(buf_string(&wide)));
	for (int i = 0; i < 100; i++)
		buf_puts(&wide, " || n == 1");
	CHECK_FAILS(try_filter(buf_string(&wide)), "over 4096 parts");
}

static void append_random_expression(struct buf *text, int depth)
{
	static const char *const operands[] = { "n", "big", "least", "zero", "CPU", "-1", "64" };
	static const char *const texts[] = { "path == tag", "path =~ 'a'",   "tag ~ '*'",
					     "n == 'x'",    "zero =~ 'A|X'", "n != 'ONE'" };
	static const char *const infixes[] = { "||", "&&", "==", "<", "<<", ">>",
					       "+",  "-",  "*",	 "/", "%",  "&" };

	buf_putc(text, '(');
	if (depth) {
		append_random_expression(text, unit_random_below(depth));
		buf_puts(text, infixes[unit_random_below(ARRAY_SIZE(infixes))]);
		append_random_expression(text, unit_random_below(depth));
	} else if (unit_random_below(4)) {
		buf_puts(text, operands[unit_random_below(ARRAY_SIZE(operands))]);
	} else {
		buf_puts(text, texts[unit_random_below(ARRAY_SIZE(texts))]);
	}
	buf_putc(text, ')');
}

TEST(filter_any_condition_on_any_event)
{
	for (int round = 0; round < 300; round++) {
		auto_buf struct buf plain = { 0 }, negated = { 0 };
		size_t size = 1 + unit_random_below(sizeof(tick));
		struct tick event = tick;
		bool shows = false, negation_shows = false;

		unit_mutate(&event, sizeof(event));
		buf_puts(&plain, "tick:");
		append_random_expression(&plain, 5);
		buf_printf(&negated, "tick:!%s", buf_string(&plain) + strlen("tick:"));
		CHECK_OK(run(buf_string(&plain), &event, size, &shows));
		CHECK_OK(run(buf_string(&negated), &event, size, &negation_shows));
		CHECK(shows != negation_shows);

		unit_mutate(plain.data, plain.len);
		error_free(run(buf_string(&plain), &event, size, &shows));
	}
}
