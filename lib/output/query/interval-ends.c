// SPDX-License-Identifier: MIT
/*
 * SQLite tells a virtual table only of conditions on plain columns. To find the interval around a
 * time, an index needs the condition on "ts + dur" too, or each seek would read all the earlier
 * intervals. So where a statement compares that sum, a hidden column with the same value takes its
 * place. SQLite then checks each replacement, which is dropped unless it names the same table.
 */
#include <ctype.h>

#include "output/query/database.h"

/* Each costs a parse of the statement. */
#define MOST_REPLACEMENTS 64

struct token {
	const char *text;
	size_t len;
};

struct token_list {
	ARRAY(struct token) tokens;
};

static bool is_word_byte(char c)
{
	return c & 0x80 || isalnum(c) || c == '_' || c == '$';
}

static const char *past(const char *at, const char *closer)
{
	const char *found = strstr(at, closer);

	return found ? found + strlen(closer) : at + strlen(at);
}

static const char *token_end(const char *at)
{
	const char *end = at + 1;

	if (!strncmp(at, "--", 2) || !strncmp(at, "/*", 2))
		return past(at + 2, *at == '-' ? "\n" : "*/");
	if (strchr("'\"`[", *at))
		return past(end, (char[]){ (char)(*at == '[' ? ']' : *at), '\0' });
	if (!strncmp(at, "->", 2) || strchr("<>=!", *at))
		return end + strspn(end, "<>=");
	while (is_word_byte(*at) && is_word_byte(*end))
		end++;
	return end;
}

static struct error *split(const char *sql, struct token_list *list)
{
	for (const char *at = sql, *end; *at; at = end) {
		end = token_end(at);
		if (!strchr(" \t\n\r\f", *at) && strncmp(at, "--", 2) && strncmp(at, "/*", 2))
			TRY(array_append(&list->tokens, (struct token){ at, end - at }));
	}
	return NULL;
}

/* Whether the token at @place, which may be out of range, is one of @words. */
static bool is(const struct token_list *list, size_t place, const char *words)
{
	if (place >= list->tokens.count)
		return false;

	const struct token *token = &list->tokens.items[place];

	for (size_t len; *words; words += len + !!words[len]) {
		len = strcspn(words, " ");
		if (len == token->len && !strncasecmp(words, token->text, len))
			return true;
	}
	return false;
}

/* The count of tokens in "ts + dur" or "a.ts + a.dur" at @place, in either order; or 0. */
static size_t sum_length(const struct token_list *list, size_t place)
{
	size_t prefix = is(list, place + 1, ".") ? 2 : 0;
	size_t first = place + prefix, second = first + 2 + prefix;
	const struct token *tokens = list->tokens.items;

	if (!is(list, first + 1, "+") || !((is(list, first, "ts") && is(list, second, "dur")) ||
					   (is(list, first, "dur") && is(list, second, "ts"))))
		return 0;
	if (prefix && (!is(list, second - 1, ".") || tokens[place].len != tokens[first + 2].len ||
		       strncasecmp(tokens[place].text, tokens[first + 2].text, tokens[place].len)))
		return 0;
	return second + 1 - place;
}

/* Whether the tokens from @first to before @end are one whole side of a comparison. */
static bool is_compared(const struct token_list *list, size_t first, size_t end)
{
	const char *comparisons = "< <= > >= = == between";

	while (is(list, first - 1, "(") && is(list, end, ")")) {
		first--;
		end++;
	}
	if (is(list, end, "* / % || -> ->> collate . ( + -"))
		return false;
	return is(list, first - 1, comparisons) || is(list, first - 1, "and") ||
	       (is(list, first - 1, "( on where or") && is(list, end, comparisons));
}

/* For each table of intervals, how often @sql names its dur or its end. False if it is invalid. */
static bool count_reads(struct database *database, const char *sql, struct buf *counts)
{
	auto_statement sqlite3_stmt *statement = NULL;

	counts->len = 0;
	if (database_prepare(database, sql, &statement, NULL))
		return false;
	array_for_each(table, &database->tables)
		if (table->dur_column >= 0)
			buf_printf(counts, "%u ", table->dur_reads + table->end_reads);
	return true;
}

static struct error *replace_sums(struct database *database, const char *sql,
				  const struct token_list *list, struct buf *out)
{
	auto_buf struct buf before = { 0 };
	auto_buf struct buf now = { 0 };
	const char *rest = sql;

	for (size_t i = 0, tries = 0; i < list->tokens.count && tries < MOST_REPLACEMENTS; i++) {
		size_t len = sum_length(list, i), kept = out->len;

		if (!len || !is_compared(list, i, i + len))
			continue;
		if (!tries++ && !count_reads(database, sql, &before))
			break;

		const struct token *name = &list->tokens.items[i + (len > 3 ? 2 : 0)];
		const struct token *last = &list->tokens.items[i + len - 1];

		buf_append(out, rest, name->text - rest);
		buf_puts(out, "[" END_COLUMN_NAME "]");

		size_t replaced = out->len;

		buf_puts(out, last->text + last->len);
		if (count_reads(database, buf_string(out), &now) &&
		    !strcmp(buf_string(&before), buf_string(&now))) {
			rest = last->text + last->len;
			kept = replaced;
		}
		out->len = kept;
		i += len - 1;
	}
	buf_puts(out, rest);
	return buf_check(&before) ?: buf_check(&now) ?: buf_check(out);
}

struct error *use_end_columns(struct database *database, const char *sql, const char *end,
			      struct buf *out)
{
	auto_free char *statement = strndup(sql, end - sql);
	struct token_list list = { 0 };
	struct error *err = statement ? split(statement, &list) : error_nomem();

	/* A view's columns are named after its text, and SQLite resolves its names only when used.
	 */
	if (!err && is(&list, 0, "create"))
		list.tokens.count = 0;
	err = err ?: replace_sums(database, statement, &list, out);
	free(list.tokens.items);
	return err;
}
