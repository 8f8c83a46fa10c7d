// SPDX-License-Identifier: MIT
/*
 * Finds comparisons that are valid SQL but can never match, such as "state = 'Running'". SQLite
 * tells a table of no condition in a result's column, so this reads the text. It goes by names, and
 * stays silent if a name may mean anything that could match.
 */
#include <errno.h>

#include "base/nearest.h"
#include "base/words.h"
#include "output/query/database.h"

#define COMPARISONS "= == != <> < <= > >= is"
#define TIGHTER_OPERATORS "+ - * / % & | ~ << >> -> ->> collate ."
#define JSON_COLUMNS "key value type atom id parent fullkey path"
#define LONGEST_LITERAL 100

struct checker {
	const struct database *database;
	const struct sql_tokens *tokens; /* of the statement */
	const struct sql_tokens *all;	 /* of all the statements, since views give names too */
};

struct literal {
	enum {
		LITERAL_TEXT,
		LITERAL_INTEGER,
		LITERAL_NULL
	} kind;
	char text[LONGEST_LITERAL + 1]; /* without its quotes */
	bool is_limit;			/* it follows < or the like */
};

/* Whether the tokens from @first to @last are all of one side of a comparison. */
static bool is_operand(const struct sql_tokens *tokens, size_t first, size_t last)
{
	return !sql_token_is(tokens, first - 1, TIGHTER_OPERATORS) &&
	       !sql_token_is(tokens, last + 1, TIGHTER_OPERATORS " (");
}

static bool read_literal(const struct sql_tokens *tokens, size_t place, struct literal *out)
{
	if (place >= tokens->list.count || !is_operand(tokens, place, place))
		return false;

	const struct sql_token *token = &tokens->list.items[place];
	size_t quotes = *token->text == '\'';

	/* A blob is two tokens, x and a text. */
	if (token->len < 2 * quotes || token->len > LONGEST_LITERAL ||
	    sql_token_is(tokens, place - 1, "x"))
		return false;
	*(char *)mempcpy(out->text, token->text + quotes, token->len - 2 * quotes) = '\0';
	out->kind = quotes				  ? LITERAL_TEXT
		    : sql_token_is(tokens, place, "null") ? LITERAL_NULL
							  : LITERAL_INTEGER;
	return out->kind != LITERAL_INTEGER || strspn(out->text, "0123456789") == token->len;
}

/* SQLite reads such a literal as a real, but the column has a negative number of the same bits. */
static bool is_past_signed(const struct literal *literal, unsigned long long *out)
{
	errno = 0;
	*out = strtoull(literal->text, NULL, 10);
	return !errno && *out > INT64_MAX;
}

static bool may_match(const struct column *column, const struct literal *literal)
{
	unsigned long long number;

	if (literal->kind == LITERAL_NULL)
		return false;
	if (column->is_list || column->type == COLUMN_TEXT) {
		for (int i = 0; i < column->word_count; i++)
			if (column->words[i] && !strcmp(column->words[i], literal->text))
				return true;
		return !column->words || literal->is_limit;
	}
	if (literal->kind == LITERAL_TEXT)
		return may_be_number(literal->text, strlen(literal->text));
	return column->type != COLUMN_UINT64 || !is_past_signed(literal, &number);
}

static struct error *explain_words(const struct column *column, const char *text)
{
	struct error *err = error_new(ERR_USAGE, "%s is never '%s'", column->name, text);
	struct nearest nearest = { .typed = text };
	auto_buf struct buf words = { 0 };

	for (int i = 0; i < column->word_count; i++) {
		if (!column->words[i])
			continue;
		nearest_offer(&nearest, column->words[i]);
		buf_printf(&words, "%s'%s'", words.len ? ", " : "", column->words[i]);
	}
	return nearest.count ? nearest_advise(&nearest, err)
			     : error_advise(err, "it is one of %s", buf_string(&words));
}

static struct error *explain(const struct table *table, const struct column *column,
			     const struct literal *literal)
{
	const char *name = column->name;
	unsigned long long number;

	if (literal->kind == LITERAL_NULL)
		return error_new(ERR_USAGE,
				 "a comparison with null is never true; write '%s is null' or "
				 "'%s is not null'",
				 name, name);
	if (column->words)
		return explain_words(column, literal->text);
	if (literal->kind == LITERAL_INTEGER && is_past_signed(literal, &number))
		return error_new(ERR_USAGE,
				 "SQLite's integers are signed, so %s is never %llu; write 0x%llx",
				 name, number, number);
	if (!strncasecmp(literal->text, "0x", 2))
		return error_new(ERR_USAGE, "%s holds numbers; write %s without quotes", name,
				 literal->text);
	return error_new(ERR_USAGE,
			 "%s holds numbers, which never match the text '%s'; "
			 "'select distinct %s from %s' shows them",
			 name, literal->text, name, table->name);
}

/* Whether the group at @open lists the columns of a view or a WITH. */
static bool is_list_of_names(const struct sql_tokens *all, size_t open)
{
	size_t close = all->list.items[open].group_end;

	return sql_token_is(all, open, "(") && sql_token_is(all, close + 1, "as") &&
	       sql_token_is(all, close + 2, "( select with values not materialized");
}

/* Whether the SQL may give @name to a column of its own. */
static bool may_be_alias(const struct sql_tokens *all, const char *name)
{
	size_t list_end = 0;

	for (size_t i = 1; i < all->list.count; i++) {
		if (is_list_of_names(all, i))
			list_end = all->list.items[i].group_end;
		if (sql_token_is(all, i, "json_each json_tree") && words_have(JSON_COLUMNS, name))
			return true;
		if (!sql_token_is_name(all, i, name))
			continue;
		if (i < list_end || sql_token_is(all, i - 1, "as") ||
		    (sql_token_is(all, i + 1, ", from ) union") &&
		     !sql_token_is(all, i - 1, "select distinct by , . (")))
			return true;
	}
	return false;
}

static bool names_table(const struct sql_tokens *tokens, const struct table *table)
{
	for (size_t i = 0; i < tokens->list.count; i++)
		if (sql_token_is_name(tokens, i, table->name))
			return true;
	return false;
}

static void check_literal(const struct checker *self, size_t name, size_t place, bool is_limit)
{
	const struct table *blamed_table = NULL;
	const struct column *blamed = NULL;
	struct literal literal = { .is_limit = is_limit };

	if (!read_literal(self->tokens, place, &literal))
		return;
	array_for_each(each, &self->database->tables) {
		const struct table *table = each->table;

		for (uint32_t i = 0; i < table->column_count; i++) {
			if (!sql_token_is_name(self->tokens, name, table->columns[i].name))
				continue;
			if (may_match(&table->columns[i], &literal))
				return;
			if (!blamed || names_table(self->tokens, table)) {
				blamed_table = table;
				blamed = &table->columns[i];
			}
		}
	}
	if (blamed && !may_be_alias(self->all, blamed->name))
		warn_if_failed(self->database->request->notifier,
			       explain(blamed_table, blamed, &literal));
}

/* Checks each item that follows one of @separators in the group at @open. */
static void check_group(const struct checker *self, size_t name, size_t open,
			const char *separators)
{
	const struct sql_token *items = self->tokens->list.items;

	for (size_t at = open; at < items[open].group_end;
	     at = at == open ? at + 1 : items[at].group_end + 1)
		if (sql_token_is(self->tokens, at, separators) &&
		    sql_token_is(self->tokens, at + 2, ", ) then") &&
		    !sql_token_is(self->tokens, at + 1, "null"))
			check_literal(self, name, at + 1, false);
}

/* A time with a fraction, as in "ts > 8.5", is in seconds, as report prints it. */
static void check_seconds(const struct checker *self, size_t name, size_t place)
{
	const struct sql_tokens *tokens = self->tokens;

	if (!sql_token_is(tokens, name, "ts dur") || !sql_token_is(tokens, place + 1, ".") ||
	    place + 2 >= tokens->list.count || !is_operand(tokens, place, place + 2))
		return;

	const struct sql_token *items = tokens->list.items;
	const char *column = sql_token_is(tokens, name, "ts") ? "ts" : "dur";
	int len = items[place + 2].text + items[place + 2].len - items[place].text;

	if (strspn(items[place].text, "0123456789.") == (size_t)len &&
	    !may_be_alias(self->all, column))
		notify(self->database->request->notifier, NOTICE_WARNING,
		       "%s is in nanoseconds; for %.*s seconds, write %.*se9", column, len,
		       items[place].text, len, items[place].text);
}

static void check_sign(const struct checker *self, size_t name, size_t sign, size_t place)
{
	const struct sql_tokens *tokens = self->tokens;

	if (sql_token_is(tokens, sign, COMPARISONS) &&
	    !(sql_token_is(tokens, sign, "is") && sql_token_is(tokens, place, "null")))
		check_literal(self, name, place, sql_token_is(tokens, sign, "< <= > >="));
}

/* The token at @name is a whole operand, which starts at @first. */
static void check_operand(const struct checker *self, size_t first, size_t name)
{
	const struct sql_tokens *tokens = self->tokens;
	size_t next = name + 1 + sql_token_is(tokens, name + 1, "not");

	check_sign(self, name, next, next + 1 + sql_token_is(tokens, next + 1, "not"));
	check_sign(self, name, first - 1, first - 2);
	if (sql_token_is(tokens, next, COMPARISONS " between"))
		check_seconds(self, name, next + 1);
	if (sql_token_is(tokens, next, "in") && sql_token_is(tokens, next + 1, "(") &&
	    !sql_token_is(tokens, next + 2, "select with values"))
		check_group(self, name, next + 1, "( ,");
	if (sql_token_is(tokens, first - 1, "case") && sql_token_is(tokens, next, "when"))
		check_group(self, name, first - 1, "when");
}

void warn_of_literals(const struct database *database, const struct sql_tokens *statement,
		      const struct sql_tokens *all)
{
	const struct checker self = { database, statement, all };

	for (size_t name = 0; name < statement->list.count; name++) {
		size_t first = sql_token_is(statement, name - 1, ".") ? name - 2 : name;

		if (sql_token_is_word(statement, name) && is_operand(statement, first, name))
			check_operand(&self, first, name);
	}
}
