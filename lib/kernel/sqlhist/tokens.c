// SPDX-License-Identifier: MIT
#include "kernel/sqlhist/tokens.h"

#include <errno.h>
#include <limits.h>

#include "base/words.h"

static bool is_keyword(const char *token)
{
	static const char *const keywords[] = { "select", "as", "cast", "from",
						"join",	  "on", "where" };

	for (size_t i = 0; i < ARRAY_SIZE(keywords); i++)
		if (is(token, keywords[i]))
			return true;
	return false;
}

bool is_name(const char *token)
{
	return word_length(unescaped(token)) && !isdigit(*token) && !is_keyword(token);
}

static size_t token_length(const char *text)
{
	size_t len = *text == '\\';

	if (*text == '"' || *text == '\'')
		return strchrnul(text + 1, *text) - text + !!strchr(text + 1, *text);
	if (!strncasecmp(text, "sym-offset", strlen("sym-offset")))
		return strlen("sym-offset");
	while (word_length(text + len)) {
		len += word_length(text + len);
		if (text[len] != '.' && text[len] != ':')
			return len;
		len++;
	}
	return len ?: words_have_text("== != <= >= <> && ||", text, strnlen(text, 2)) ? 2 : 1;
}

/* libtracefs has only double quotes, and no way to escape one. */
static struct error *check_string(char *token, size_t len)
{
	if (len < 2 || token[len - 1] != *token)
		return error_new(ERR_USAGE, "the string %s lacks its closing quote", token);
	for (size_t i = 1; i < len - 1; i++)
		if (token[i] == '"' || iscntrl((unsigned char)token[i]))
			return error_new(
				ERR_USAGE,
				"the string %s holds a double quote or a control character", token);
	token[0] = token[len - 1] = '"';
	return NULL;
}

/* libtracefs would silently cut such a number short. */
static struct error *check_number(const char *token)
{
	char *end;

	errno = 0;
	if (strtol(token, &end, 0) < 0 || *end)
		return error_new(ERR_USAGE, "'%s' is not a whole number", token);
	return errno ? error_new(ERR_USAGE, "%s is over %ld, the most that libtracefs takes", token,
				 LONG_MAX)
		     : NULL;
}

static const char *usual_spelling(const char *token)
{
	static const char *const pairs[][2] = {
		{ "and", "&&" }, { "or", "||" }, { "not", "!" }, { "<>", "!=" }
	};

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		if (is(token, pairs[i][0]))
			return pairs[i][1];
	return token;
}

struct error *sql_split(const char *sql, struct sql_tokens *out)
{
	TRY(array_append(&out->list, ""));
	for (size_t len; *(sql += strspn(sql, " \t\r\n")); sql += len) {
		len = token_length(sql);

		char *token = arena_string(&out->strings, sql, len);

		if (!token)
			return error_nomem();
		if (*token == '"' || *token == '\'')
			TRY(check_string(token, len));
		else if (isdigit((unsigned char)*token))
			TRY(check_number(token));
		else if (!isascii(*token))
			return error_new(ERR_USAGE,
					 "a character is not ASCII, at '%.20s'; use plain quotes "
					 "and spaces",
					 sql);
		TRY(array_append(&out->list, usual_spelling(token)));
	}
	if (is(out->list.items[out->list.count - 1], ";"))
		out->list.count--;
	return array_append(&out->list, "");
}

void sql_tokens_release(struct sql_tokens *tokens)
{
	free((void *)tokens->list.items);
	arena_release(&tokens->strings);
}
