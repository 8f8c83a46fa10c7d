// SPDX-License-Identifier: MIT
/* The parser of -H. */
#include "base/buf.h"
#include "event/hook.h"
#include "unit.h"

#define ROUNDS 3000
#define auto_hooks __attribute__((cleanup(event_hooks_release)))

/* A hook's parts, each of which is empty if it is left out. */
struct parts {
	char systems[2][8], events[2][8], fields[2][8], pid_field[8], flags[8];
};

static void fill(char text[8], const char *letters, bool may_be_empty)
{
	size_t len = may_be_empty && unit_random_below(2) ? 0 : 1 + unit_random_below(7);

	text[len] = '\0';
	while (len--)
		text[len] = letters[unit_random_below(strlen(letters))];
}

static struct parts random_parts(void)
{
	static const char letters[] = "abgpsXZ09_-.";
	struct parts parts;

	for (int side = 0; side < 2; side++) {
		fill(parts.systems[side], letters, true);
		fill(parts.events[side], letters, false);
		fill(parts.fields[side], letters, false);
	}
	fill(parts.pid_field, letters, true);
	fill(parts.flags, "psgPSG", true);
	return parts;
}

static void put_word(const char *before, const char *word, const char *after, bool with_blanks,
		     struct buf *out)
{
	const char *const pieces[] = { before, word, after };

	for (size_t i = 0; *word && i < ARRAY_SIZE(pieces); i++)
		buf_printf(out, "%s%s", with_blanks && !unit_random_below(3) ? " \t" : "",
			   pieces[i]);
}

static const char *spell(const struct parts *parts, bool with_blanks, struct buf *out)
{
	for (int side = 0; side < 2; side++) {
		buf_puts(out, side ? "/" : "");
		put_word("", parts->systems[side], ":", with_blanks, out);
		put_word("", parts->events[side], "", with_blanks, out);
		put_word(",", parts->fields[side], "", with_blanks, out);
		put_word(",", side ? parts->flags : parts->pid_field, "", with_blanks, out);
	}
	return buf_string(out);
}

static void check_side(const struct hook_side *got, const struct parts *parts, int side)
{
	CHECK(!got->system == !*parts->systems[side]);
	CHECK_TEXT(got->system ?: "", parts->systems[side]);
	CHECK_TEXT(got->event, parts->events[side]);
	CHECK_TEXT(got->field, parts->fields[side]);
}

TEST(a_hook_gives_back_its_parts_whatever_blanks_it_has)
{
	for (int round = 0; round < ROUNDS; round++) {
		auto_hooks struct event_hooks hooks = { 0 };
		auto_buf struct buf typed = { 0 };
		auto_buf struct buf clean = { 0 };
		struct parts parts = random_parts();

		CHECK_OK(event_hooks_add(&hooks, spell(&parts, true, &typed)));

		const struct event_hook *hook = hooks.list.items;

		CHECK_TEXT(hook->text, spell(&parts, false, &clean));
		check_side(&hook->start, &parts, 0);
		check_side(&hook->end, &parts, 1);
		CHECK_EQ(hook->is_pinned, !!strcasestr(parts.flags, "p"));
		CHECK_EQ(hook->wants_stack, !!strcasestr(parts.flags, "s"));
		CHECK_EQ(hook->is_global, !!strcasestr(parts.flags, "g"));
		CHECK_TEXT(hook->pid_field ?: "", hook->is_global ? "" : parts.pid_field);
	}
}

TEST(a_damaged_hook_is_refused_or_is_stored_in_a_form_that_reads_the_same)
{
	size_t refused = 0;

	for (int round = 0; round < ROUNDS; round++) {
		auto_hooks struct event_hooks hooks = { 0 };
		auto_buf struct buf text = { 0 };
		struct parts parts = random_parts();

		spell(&parts, true, &text);
		if (round % 2)
			unit_mutate(text.data, text.len);
		else
			text.data[unit_random_below(text.len)] = ",/: "[unit_random_below(4)];

		auto_error struct error *err = event_hooks_add(&hooks, buf_string(&text));

		CHECK_EQ(hooks.list.count, !err);
		if (err) {
			CHECK_EQ(error_kind(err), ERR_USAGE);
			refused++;
			continue;
		}
		CHECK_OK(event_hooks_add(&hooks, hooks.list.items[0].text));

		const struct event_hook *first = &hooks.list.items[0], *again = first + 1;

		CHECK(*first->start.event && *first->start.field);
		CHECK(*first->end.event && *first->end.field);
		CHECK_TEXT(again->text, first->text);
		CHECK_TEXT(again->start.pattern, first->start.pattern);
		CHECK_TEXT(again->end.pattern, first->end.pattern);
	}
	CHECK(refused && refused < ROUNDS);
}

TEST(hooks_are_limited_in_length_and_in_number)
{
	auto_hooks struct event_hooks hooks = { 0 };
	auto_buf struct buf text = { 0 };

	buf_puts(&text, "a,b/c,");
	buf_fill(&text, 'd', LONGEST_HOOK - text.len);
	for (int i = 1; i < MAX_HOOKS; i++)
		CHECK_OK(event_hooks_add(&hooks, buf_string(&text)));
	buf_putc(&text, 'd');
	CHECK_FAILS(event_hooks_add(&hooks, buf_string(&text)), "at most 1024 bytes");
	CHECK_OK(event_hooks_add(&hooks, "a,b/c,d"));
	CHECK_FAILS(event_hooks_add(&hooks, "a,b/c,d"), "at most 32 hooks");
}
