// SPDX-License-Identifier: MIT
#include "output/query/hints.h"

#include "base/strf.h"
#include "base/words.h"

#define COMPARISONS "< <= > >= = == between"
/* These bind no tighter than a comparison, so a condition with one is left as it is. */
#define LOOSE_OPERATORS "!= <> is not in like glob match regexp isnull notnull escape"
#define CONDITION_ENDS                                                                            \
	") , ; and or on where group having window order limit union intersect except join left " \
	"right full inner cross natural select distinct from as when then else end asc desc nulls"
#define RANDOM_FUNCTIONS "random randomblob"

/* What holds at one place in a statement. It holds again after a group in parentheses. */
struct clause {
	bool is_condition;
	bool follows_outer_join;
	size_t joined; /* in the ON of an outer join, the token that names its table; or else 0 */
};

struct hinter {
	struct sql_tokens tokens;
	struct buf *insertions; /* by token: what is to follow it */
	struct clause clause;
	int sum_count;
};

static void always_true(sqlite3_context *context, int count, sqlite3_value **values)
{
	(void)count;
	(void)values;
	sqlite3_result_int(context, 1);
}

int define_hints(sqlite3 *db)
{
	int code = SQLITE_OK;

	for (int i = 0; !code && i < HINT_COUNT; i++)
		code = sqlite3_create_function(db, strf(HINT_PREFIX "%d", i).text, 2,
					       SQLITE_UTF8 | SQLITE_DETERMINISTIC |
						       SQLITE_INNOCUOUS,
					       NULL, always_true, NULL, NULL);
	return code;
}

int find_hint(sqlite3_vtab *table, int count, const char *name,
	      void (**function)(sqlite3_context *, int, sqlite3_value **), void **context)
{
	(void)table;
	(void)count;
	if (!has_prefix(name, HINT_PREFIX))
		return 0;
	*function = always_true;
	*context = NULL;
	return SQLITE_INDEX_CONSTRAINT_FUNCTION + (int)strtol(name + strlen(HINT_PREFIX), NULL, 10);
}

static bool is_in_parentheses(const struct sql_tokens *tokens, struct token_span span)
{
	return sql_token_is(tokens, span.first, "(") &&
	       tokens->list.items[span.first].group_end + 1 == span.end;
}

/* Whether @side is two columns, each perhaps with its table, and @sign between them. */
static bool is_pair(const struct sql_tokens *tokens, struct token_span side, const char *sign,
		    struct token_span *left, struct token_span *right)
{
	while (is_in_parentheses(tokens, side))
		side = (struct token_span){ side.first + 1, side.end - 1 };

	size_t middle = side.first + (sql_token_is(tokens, side.first + 1, ".") ? 3 : 1);

	*left = (struct token_span){ side.first, middle };
	*right = (struct token_span){ middle + 1, side.end };
	return sql_token_is(tokens, middle, sign) &&
	       side.end == middle + (sql_token_is(tokens, middle + 2, ".") ? 4 : 2);
}

static bool is_sum(const struct sql_tokens *tokens, struct token_span side, struct token_span *ts,
		   struct token_span *dur)
{
	if (!is_pair(tokens, side, "+", ts, dur))
		return false;
	if (sql_token_is(tokens, ts->end - 1, "dur"))
		SWAP(*ts, *dur);
	return sql_token_is(tokens, ts->end - 1, "ts") && sql_token_is(tokens, dur->end - 1, "dur");
}

/* Whether it is arithmetic on literal numbers. */
static bool is_number(const struct sql_tokens *tokens, struct token_span span)
{
	for (size_t i = span.first; i < span.end; i++)
		if (!isdigit((unsigned char)*tokens->list.items[i].text) &&
		    !sql_token_is(tokens, i, "+ - * / ( ) ."))
			return false;
	return span.first < span.end;
}

static void put_span(const struct sql_tokens *tokens, struct token_span span, struct buf *out)
{
	const struct sql_token *first = &tokens->list.items[span.first];
	const struct sql_token *last = &tokens->list.items[span.end - 1];

	buf_append(out, first->text, last->text + last->len - first->text);
}

/*
 * The ON of an outer join removes no rows of the earlier tables. But SQLite 3.40 offers them its
 * hints all the same, so only a column that is named with the joined table may have one.
 */
static bool may_hint(const struct hinter *self, struct token_span column)
{
	const struct sql_token *table = &self->tokens.list.items[column.first];
	const struct sql_token *joined = &self->tokens.list.items[self->clause.joined];

	return !self->clause.joined ||
	       (column.end - column.first > 1 && table->len == joined->len &&
		!strncasecmp(table->text, joined->text, table->len));
}

/* If @side is a sum, adds the hints that it is at least or at most @limit. */
static void hint_side(struct hinter *self, struct token_span side, enum hint_kind kind,
		      struct token_span limit, struct buf *out)
{
	const struct sql_tokens *tokens = &self->tokens;
	struct token_span ts, dur;

	if (self->sum_count == MOST_HINTED_SUMS || limit.first >= limit.end ||
	    !is_sum(tokens, side, &ts, &dur) || !may_hint(self, dur) ||
	    sql_has_keyword(tokens, limit, RANDOM_FUNCTIONS))
		return;

	int first = HINT_KINDS * self->sum_count++;

	buf_printf(out, " AND " HINT_PREFIX "%d(", first + HINT_TS);
	put_span(tokens, ts, out);
	buf_printf(out, ", 0) AND " HINT_PREFIX "%d(", first + (int)kind);
	put_span(tokens, dur, out);
	buf_puts(out, ", ");
	put_span(tokens, limit, out);
	buf_puts(out, ") ");
}

static void put_time_hint(const struct hinter *self, int hint, struct token_span column,
			  struct token_span other, char sign, struct token_span limit,
			  struct buf *out)
{
	const struct sql_tokens *tokens = &self->tokens;

	if (!may_hint(self, column))
		return;
	buf_printf(out, " AND " HINT_PREFIX "%d(", hint);
	put_span(tokens, column, out);
	buf_puts(out, ", ");
	put_span(tokens, other, out);
	buf_printf(out, " %c (", sign);
	put_span(tokens, limit, out);
	buf_puts(out, ")) ");
}

/* The same if @side is "b.ts - a.ts", or its abs(). */
static void hint_difference(const struct hinter *self, struct token_span side, bool is_at_most,
			    struct token_span limit, struct buf *out)
{
	const struct sql_tokens *tokens = &self->tokens;
	bool is_absolute =
		is_at_most && sql_token_is(tokens, side.first, "abs") &&
		is_in_parentheses(tokens, (struct token_span){ side.first + 1, side.end });
	int same = is_at_most ? HINT_TS_AT_MOST : HINT_TS_AT_LEAST;
	int opposite = is_at_most ? HINT_TS_AT_LEAST : HINT_TS_AT_MOST;
	struct token_span b, a;

	side.first += is_absolute;
	if (!is_pair(tokens, side, "-", &b, &a) || !is_number(tokens, limit) ||
	    !(sql_token_is(tokens, b.end - 1, "ts") || sql_token_is(tokens, a.end - 1, "ts")))
		return;
	for (int turn = 0; turn <= is_absolute; turn++) {
		put_time_hint(self, same, b, a, '+', limit, out);
		put_time_hint(self, opposite, a, b, '-', limit, out);
		SWAP(a, b);
	}
}

static void hint_order(struct hinter *self, struct token_span lesser, struct token_span greater,
		       struct buf *out)
{
	hint_side(self, greater, HINT_END_AT_LEAST, lesser, out);
	hint_side(self, lesser, HINT_END_AT_MOST, greater, out);
	hint_difference(self, greater, false, lesser, out);
	hint_difference(self, lesser, true, greater, out);
}

/* Hints the condition at @first, if it is one comparison. Returns the place after it. */
static size_t hint_condition(struct hinter *self, size_t first)
{
	const struct sql_tokens *tokens = &self->tokens;
	size_t at = first, sign = 0, and = 0, operators = 0, open_betweens = 0;

	for (; at < tokens->list.count; at = tokens->list.items[at].group_end + 1) {
		if (open_betweens && sql_token_is(tokens, at, "and")) {
			open_betweens--;
			and = at;
		} else if (sql_keyword_is(tokens, at, CONDITION_ENDS)) {
			break;
		} else if (sql_keyword_is(tokens, at, COMPARISONS " " LOOSE_OPERATORS)) {
			open_betweens += sql_token_is(tokens, at, "between");
			operators++;
			sign = at;
		}
	}
	if (operators != 1 || open_betweens)
		return at;

	struct token_span left = { first, sign }, right = { sign + 1, and?: at };
	struct buf *out = &self->insertions[at - 1];

	if (sql_token_is(tokens, sign, "> >= = == between"))
		hint_order(self, right, left, out);
	if (sql_token_is(tokens, sign, "< <= = =="))
		hint_order(self, left, right, out);
	if (and)
		hint_order(self, left, (struct token_span){ and+1, at }, out);
	return at;
}

/*
 * SQLite copies the rows of a WITH that is used twice, and then has no index for a range. One that
 * only picks rows and columns of a table is better read through the table's own index.
 */
static bool only_picks(const struct sql_tokens *tokens, size_t open)
{
	struct token_span body = { open + 2, tokens->list.items[open].group_end };
	size_t at = body.first;

	if (!sql_token_is(tokens, open + 1, "select"))
		return false;
	for (; at < body.end && !sql_token_is(tokens, at, "from"); at++)
		if (!sql_token_is_word(tokens, at) && !sql_token_is(tokens, at, ", .") &&
		    !(sql_token_is(tokens, at, "*") && sql_token_is(tokens, at + 1, ", from")))
			return false;
	return at < body.end &&
	       !sql_has_keyword(tokens, body, "select distinct join group limit " RANDOM_FUNCTIONS);
}

/* The columns of a view are named after their text, so only conditions are hinted. */
static void follow_clause(const struct sql_tokens *tokens, size_t place, struct clause *clause)
{
	if (sql_token_is(tokens, place, "select where"))
		*clause = (struct clause){ sql_token_is(tokens, place, "where") };
	else if (sql_token_is(tokens, place, "join"))
		*clause = (struct clause){ .follows_outer_join = sql_token_is(
						   tokens, place - 1, "left right full outer") };
	else if (sql_token_is(tokens, place, "on"))
		*clause = (struct clause){ true, clause->follows_outer_join,
					   clause->follows_outer_join ? place - 1 : 0 };
}

static struct error *find_insertions(struct hinter *self)
{
	const struct sql_tokens *tokens = &self->tokens;
	/* By the token that closes a group: the clause that the group is in. */
	auto_free struct clause *outer = calloc(tokens->list.count + 1, sizeof(*outer));

	if (!outer)
		return error_nomem();
	for (size_t i = 0; i < tokens->list.count; i++) {
		if (sql_token_is(tokens, i, "as") && sql_token_is(tokens, i + 1, "(") &&
		    only_picks(tokens, i + 1))
			buf_puts(&self->insertions[i], " NOT MATERIALIZED ");
		if (sql_token_is(tokens, i, "("))
			outer[tokens->list.items[i].group_end] = self->clause;
		if (sql_token_is(tokens, i, ")"))
			self->clause = outer[i];
		follow_clause(tokens, i, &self->clause);
		if (!self->clause.is_condition || !sql_token_is(tokens, i, "where on or ("))
			continue;
		for (size_t at = hint_condition(self, i + 1); sql_token_is(tokens, at, "and");)
			at = hint_condition(self, at + 1);
	}
	return NULL;
}

struct error *add_hints(const struct sql_tokens *tokens, const char *statement, int *sum_count,
			struct buf *out)
{
	auto_free struct buf *insertions = calloc(tokens->list.count + 1, sizeof(*insertions));
	struct hinter self = { *tokens, insertions, .sum_count = *sum_count };

	if (!insertions)
		return error_nomem();
	TRY(find_insertions(&self));
	for (size_t i = 0; i < tokens->list.count; i++) {
		const char *end = tokens->list.items[i].text + tokens->list.items[i].len;

		buf_append(out, statement, end - statement);
		buf_append(out, insertions[i].data, insertions[i].len);
		out->failed |= insertions[i].failed;
		buf_release(&insertions[i]);
		statement = end;
	}
	*sum_count = self.sum_count;
	return buf_check(out);
}
