// SPDX-License-Identifier: MIT
/* Which cells may meet a comparison with one of SQLite's values, by its rules of affinity. */
#include <ctype.h>
#include <math.h>

#include "output/query/plan.h"

/* Of a few operations on doubles that stand for 64-bit integers. */
#define MOST_ROUNDING 4096
/* Any number of so many digits fits an int64_t. */
#define MOST_SAFE_DIGITS 18

static struct match match_numbers(enum comparison comparison, int64_t low, int64_t high)
{
	if (comparison == COMPARE_AT_LEAST)
		return (struct match){ MATCH_RANGE, .low = low, .high = INT64_MAX };
	if (comparison == COMPARE_AT_MOST)
		return (struct match){ MATCH_RANGE, .low = INT64_MIN, .high = high };
	return (struct match){ low == high ? MATCH_CELL : MATCH_NONE, number_cell(low), low, high };
}

static int64_t clamp_to_integer(double real)
{
	return real >= 0x1p63 ? INT64_MAX : real <= -0x1p63 ? INT64_MIN : (int64_t)real;
}

static struct match match_number(enum column_type type, enum comparison comparison,
				 sqlite3_value *value)
{
	int value_type = sqlite3_value_type(value);

	/* Every number is less than any text or blob. */
	if (value_type != SQLITE_INTEGER && value_type != SQLITE_FLOAT)
		return comparison == COMPARE_AT_MOST ? match_numbers(comparison, 0, INT64_MAX)
						     : (struct match){ MATCH_NONE };
	if (type != COLUMN_REAL && value_type == SQLITE_INTEGER)
		return match_numbers(comparison, sqlite3_value_int64(value),
				     sqlite3_value_int64(value));

	double real = sqlite3_value_double(value);

	if (type == COLUMN_REAL)
		return match_numbers(comparison, real_to_ordinal(real), real_to_ordinal(real));
	return match_numbers(comparison, clamp_to_integer(ceil(real)),
			     clamp_to_integer(floor(real)));
}

/*
 * A hint stands for a comparison with an expression. That has no affinity, so a text may compare
 * either way, and reals have been rounded in another order.
 */
static struct match match_loosely(enum comparison comparison, sqlite3_value *value)
{
	if (sqlite3_value_type(value) != SQLITE_FLOAT)
		return (struct match){ MATCH_RANGE, .low = INT64_MIN, .high = INT64_MAX };
	return match_numbers(comparison,
			     clamp_to_integer(sqlite3_value_double(value) - MOST_ROUNDING),
			     clamp_to_integer(sqlite3_value_double(value) + MOST_ROUNDING));
}

static struct error *match_text(sqlite3_value *value, struct match *out)
{
	/* Either side may be converted, by the affinity of an expression that we cannot see. */
	if (sqlite3_value_type(value) != SQLITE_TEXT) {
		*out = (struct match){ MATCH_ANY };
		return NULL;
	}

	const char *text = (const char *)sqlite3_value_text(value);
	size_t len = sqlite3_value_bytes(value);

	if (!text)
		return error_nomem();
	*out = (struct match){ strlen(text) == len ? MATCH_CELL : MATCH_NONE,
			       { CELL_TEXT, len, .text = text } };
	return NULL;
}

bool may_be_number(const char *text, size_t len)
{
	bool has_digit = false;

	for (size_t i = 0; i < len && text[i]; i++) {
		has_digit |= !!isdigit((unsigned char)text[i]);
		if (!strchr("0123456789+-.eE \t\n\v\f\r", text[i]))
			return false;
	}
	return has_digit;
}

/*
 * SQLite's own conversion would change @value, which the statement may use again, and in 3.53 it
 * crashes on a copy. So only plain integers are converted here.
 */
static struct error *match_text_as_number(enum column_type type, enum comparison comparison,
					  sqlite3_value *value, struct match *out)
{
	const char *text = (const char *)sqlite3_value_text(value);
	size_t len = sqlite3_value_bytes(value);

	if (!text)
		return error_nomem();
	if (!may_be_number(text, len))
		*out = match_number(type, comparison, value);
	else if (type != COLUMN_REAL && len <= MOST_SAFE_DIGITS &&
		 strspn(text, "0123456789") == len)
		*out = match_numbers(comparison, sqlite3_value_int64(value),
				     sqlite3_value_int64(value));
	else
		*out = (struct match){ MATCH_ANY };
	return NULL;
}

struct error *match_value(const struct virtual_table *table, const struct term *term,
			  sqlite3_value *value, struct match *out)
{
	enum column_type type = type_in_sql(table, term->column);

	if (sqlite3_value_type(value) == SQLITE_NULL) {
		*out = (struct match){ term->comparison == COMPARE_IS ? MATCH_CELL : MATCH_NONE };
		return NULL;
	}
	if (type == COLUMN_TEXT)
		return match_text(value, out);
	if (term->is_hint && sqlite3_value_type(value) != SQLITE_INTEGER) {
		*out = match_loosely(term->comparison, value);
		return NULL;
	}
	if (sqlite3_value_type(value) == SQLITE_TEXT)
		return match_text_as_number(type, term->comparison, value, out);
	*out = match_number(type, term->comparison, value);
	return NULL;
}

static int compare_matches(const void *one, const void *other)
{
	const struct cell *a = &((const struct match *)one)->cell;
	const struct cell *b = &((const struct match *)other)->cell;

	if (a->kind != b->kind || a->kind == CELL_NULL)
		return (int)a->kind - (int)b->kind;
	if (a->kind == CELL_NUMBER)
		return (a->number > b->number) - (a->number < b->number);
	return a->len != b->len ? (a->len < b->len ? -1 : 1) : memcmp(a->text, b->text, a->len);
}

static struct error *add_match(const struct virtual_table *table, const struct term *term,
			       sqlite3_value *value, struct arena *arena, struct match_list *list)
{
	struct match match;

	TRY(match_value(table, term, value, &match));
	list->has_any |= match.kind == MATCH_ANY;
	if (match.kind == MATCH_NONE || match.kind == MATCH_ANY)
		return NULL;
	if (match.cell.kind == CELL_TEXT &&
	    !(match.cell.text = arena_string(arena, match.cell.text, match.cell.len)))
		return error_nomem();
	return array_append(&list->matches, match);
}

struct error *match_values(const struct virtual_table *table, const struct term *term,
			   sqlite3_value *values, struct arena *arena, struct match_list *out)
{
	sqlite3_value *value;
	size_t kept = 0;
	int code;

	out->matches.count = 0;
	out->has_any = false;
	if (term->comparison != COMPARE_IN)
		return add_match(table, term, values, arena, out);
	for (code = sqlite3_vtab_in_first(values, &value); code == SQLITE_OK;
	     code = sqlite3_vtab_in_next(values, &value))
		TRY(add_match(table, term, value, arena, out));
	if (code != SQLITE_DONE)
		return error_new(ERR_OS, "cannot read the list of an IN: %s", sqlite3_errstr(code));
	if (out->matches.count)
		qsort(out->matches.items, out->matches.count, sizeof(struct match),
		      compare_matches);
	array_for_each(match, &out->matches)
		if (!kept || compare_matches(match, &out->matches.items[kept - 1]))
			out->matches.items[kept++] = *match;
	out->matches.count = kept;
	return NULL;
}

bool match_list_has(const struct match_list *list, struct cell cell)
{
	const struct match *first = list->matches.items;

	if (list->has_any || !list->matches.count)
		return list->has_any;
	if (first->kind == MATCH_RANGE)
		return cell.kind == CELL_NUMBER && cell.number >= first->low &&
		       cell.number <= first->high;
	return bsearch(&(struct match){ .cell = cell }, first, list->matches.count, sizeof(*first),
		       compare_matches);
}
