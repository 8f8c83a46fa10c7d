// SPDX-License-Identifier: MIT
#include "base/expression.h"

#include <errno.h>
#include <string.h>

#include "base/headroom.h"

struct error *expression_compile(regex_t *regex, const char *text, int flags)
{
	/* If it cannot allocate, glibc's regcomp() may free a block twice. */
	TRY(headroom_check());

	int code = regcomp(regex, text, flags);
	char reason[128];

	if (!code)
		return NULL;
	if (code == REG_ESPACE)
		return error_nomem();
	regerror(code, regex, reason, sizeof(reason));
	return error_new(ERR_USAGE, "'%s' is not a regular expression: %s", text, reason);
}

/* The ']' that closes the set at @open, or else the last byte of the text. */
static const char *end_of_set(const char *open)
{
	const char *at = open + 1 + (open[1] == '^');

	for (at += *at == ']'; *at && *at != ']'; at++)
		if (at[0] == '[' && at[1] == ':' && strstr(at, ":]"))
			at = strstr(at, ":]") + 1;
	return *at ? at : at - 1;
}

struct error *expression_compile_either(regex_t *regex, const char *text, int flags)
{
	bool is_extended = false, is_basic = false;
	char previous = '|'; /* the last operator, or 'a' after an ordinary character */

	for (const char *at = text; *at; at++) {
		if (at[0] == '\\' && at[1]) {
			is_basic |= at[1] == '|' || (at[1] == '(' && strstr(at, "\\)"));
			previous = 'a';
			at++;
			continue;
		}
		if (*at == '[')
			at = end_of_set(at);
		/* "c++" and "||" are text. */
		is_extended |= *at == '|' && previous != '|' && at[1] && at[1] != '|';
		is_extended |= strchr("+?{", *at) && strchr(".])", previous);
		previous = *at;
	}
	if (is_extended && is_basic)
		return error_new(ERR_USAGE,
				 "'%s' mixes two kinds of regular expression; write (a|b)+ or "
				 "\\(a\\|b\\)\\+, and [|] or [(] for that character itself",
				 text);
	return expression_compile(regex, text, flags | (is_extended ? REG_EXTENDED : 0));
}

struct error *expression_match(const regex_t *regex, const char *text, regmatch_t *where,
			       bool *matches)
{
	/* glibc returns REG_NOMATCH for every failure. */
	errno = 0;
	*matches = !regexec(regex, text, !!where, where, 0);
	return !*matches && errno == ENOMEM ? error_nomem() : NULL;
}
