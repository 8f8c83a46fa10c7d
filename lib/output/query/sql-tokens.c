// SPDX-License-Identifier: MIT
#include "output/query/sql-tokens.h"

#include "base/words.h"

static bool is_word_byte(char c)
{
	return !isascii(c) || isalnum((unsigned char)c) || c == '_' || c == '$';
}

static bool is_comment(const char *at)
{
	return has_prefix(at, "--") || has_prefix(at, "/*");
}

static const char *past(const char *at, const char *closer)
{
	const char *found = strstr(at, closer);

	return found ? found + strlen(closer) : at + strlen(at);
}

/* A quote that is doubled stands for itself. */
static const char *past_quoted(const char *at)
{
	const char quote[] = { *at, '\0' };

	while (*at == *quote)
		at = past(at + 1, quote);
	return at;
}

static const char *token_end(const char *at)
{
	const char *end = at + 1;

	if (is_comment(at))
		return past(at + 2, *at == '-' ? "\n" : "*/");
	if (*at == '[')
		return past(end, "]");
	if (strchr("'\"`", *at))
		return past_quoted(at);
	if (has_prefix(at, "->") || strchr("<>=!", *at))
		return end + strspn(end, "<>=");
	while (is_word_byte(*at) && is_word_byte(*end))
		end++;
	return end;
}

/* While a group is open, its group_end is the place of the group around it. */
static void pair_groups(struct sql_tokens *tokens)
{
	struct sql_token *items = tokens->list.items;
	size_t open = SIZE_MAX;

	for (size_t i = 0; i < tokens->list.count; i++) {
		items[i].group_end = i;
		if (sql_token_is(tokens, i, "( case")) {
			items[i].group_end = open;
			open = i;
		} else if (open != SIZE_MAX &&
			   sql_keyword_is(tokens, i,
					  sql_token_is(tokens, open, "(") ? ")" : "end")) {
			size_t closed = open;

			open = items[closed].group_end;
			items[closed].group_end = i;
		}
	}
	while (open != SIZE_MAX) {
		size_t unclosed = open;

		open = items[unclosed].group_end;
		items[unclosed].group_end = tokens->list.count - 1;
	}
}

struct error *sql_tokens_split(struct sql_tokens *tokens, const char *sql)
{
	for (const char *at = sql, *end; *at; at = end) {
		end = token_end(at);
		if (!strchr(" \t\n\r\f", *at) && !is_comment(at))
			TRY(array_append(&tokens->list, (struct sql_token){ at, end - at }));
	}
	pair_groups(tokens);
	return NULL;
}

bool sql_token_is(const struct sql_tokens *tokens, size_t place, const char *words)
{
	if (place >= tokens->list.count)
		return false;

	const struct sql_token *token = &tokens->list.items[place];

	for (size_t len; *words; words += len + !!words[len]) {
		len = strcspn(words, " ");
		if (len == token->len && !strncasecmp(words, token->text, len))
			return true;
	}
	return false;
}

bool sql_keyword_is(const struct sql_tokens *tokens, size_t place, const char *words)
{
	return sql_token_is(tokens, place, words) &&
	       !(sql_token_is(tokens, place - 1, ".") && sql_token_is_word(tokens, place) &&
		 place >= 2 && !isdigit((unsigned char)*tokens->list.items[place - 2].text));
}

bool sql_has_keyword(const struct sql_tokens *tokens, struct token_span span, const char *words)
{
	for (size_t i = span.first; i < span.end; i++)
		if (sql_keyword_is(tokens, i, words))
			return true;
	return false;
}

bool sql_token_is_name(const struct sql_tokens *tokens, size_t place, const char *name)
{
	if (!sql_token_is_word(tokens, place))
		return false;

	const struct sql_token *token = &tokens->list.items[place];
	size_t len = strlen(name), quotes = !is_word_byte(*token->text);

	return token->len == len + 2 * quotes && !strncasecmp(token->text + quotes, name, len);
}

bool sql_token_is_word(const struct sql_tokens *tokens, size_t place)
{
	if (place >= tokens->list.count)
		return false;

	char first = *tokens->list.items[place].text;

	return is_word_byte(first) || strchr("\"`[", first);
}
