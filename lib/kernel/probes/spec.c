// SPDX-License-Identifier: MIT
#include "kernel/probes/spec.h"

#include "base/words.h"

#define SPACES " \t\r\n"
#define DIGITS "0123456789"
#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS
#define TYPES "u8 u16 u32 u64 s8 s16 s32 s64 x8 x16 x32 x64 string ustring symbol"

const char *probe_kind_flag(struct probe_kind kind)
{
	if (kind.is_usdt)
		return "--usdt";
	if (kind.is_user)
		return kind.is_return ? "--uretprobe" : "--uprobe";
	return kind.is_return ? "--kretprobe" : "--kprobe";
}

unsigned int probe_argument_position(const struct probe_argument *argument)
{
	if (!has_prefix(argument->root, "arg"))
		return 0;

	const char *digits = argument->root + strlen("arg");
	size_t len = strspn(digits, DIGITS);

	return len <= 2 && !digits[len] ? strtoul(digits, NULL, 10) : 0;
}

static char *trim(char *text)
{
	size_t len = strlen(text);

	while (len && strchr(SPACES, text[len - 1]))
		text[--len] = '\0';
	return text + strspn(text, SPACES);
}

/* Ends @text at the first @mark, and returns what follows that, or NULL. */
static char *cut(char *text, const char *mark)
{
	char *found = strstr(text, mark);

	if (!found)
		return NULL;
	*found = '\0';
	return found + strlen(mark);
}

static char *cut_member(char *text)
{
	return cut(text, text[strcspn(text, ".-")] == '.' ? "." : "->");
}

static struct error *take_name(char *text, const char *letters, const char *what, const char **out)
{
	*out = text = trim(text);
	if (!*text)
		return error_new(ERR_USAGE, "the name of %s is missing", what);
	if (strlen(text) > PROBE_LONGEST_NAME)
		return error_new(ERR_LIMIT, "the name of %s has more than %d characters", what,
				 PROBE_LONGEST_NAME);
	if (text[strspn(text, letters)] || strchr(DIGITS, *text))
		return error_new(ERR_USAGE, "'%s' is not the name of %s; give the name alone", text,
				 what);
	return NULL;
}

static struct error *parse_argument(char *text, struct probe_argument *argument)
{
	char *value = cut(text, "=");

	if (value)
		TRY(take_name(text, WORD, "a field", &argument->field));
	else
		value = text;

	char *type = cut(value, ":"), *member = cut_member(value);

	argument->type = type ? trim(type) : NULL;
	if (type && !words_have(TYPES, argument->type))
		return error_new(ERR_USAGE, "there is no type '%s', only " TYPES, argument->type);
	TRY(take_name(value, WORD, "an argument", &argument->root));
	for (char *next; member; member = next) {
		if (argument->member_count == PROBE_MOST_MEMBERS)
			return error_new(ERR_LIMIT, "an argument may have at most %d '->'",
					 PROBE_MOST_MEMBERS);
		next = cut_member(member);
		TRY(take_name(member, WORD, "a member",
			      &argument->members[argument->member_count++]));
	}
	return NULL;
}

static struct error *parse_list(char *list, struct probe_spec *spec)
{
	list = trim(list);
	spec->has_list = true;
	spec->wants_all = !strcmp(list, "*");
	if (spec->wants_all || !*list || !strcmp(list, "void"))
		return NULL;
	for (char *next; list; list = next) {
		if (spec->argument_count == PROBE_MOST_ARGUMENTS)
			return error_new(ERR_LIMIT, "a probe may have at most %d arguments",
					 PROBE_MOST_ARGUMENTS);
		next = cut(list, ",");
		TRY(parse_argument(list, &spec->arguments[spec->argument_count++]));
	}
	return NULL;
}

static struct error *parse_module(char *text, struct probe_spec *spec)
{
	text = trim(text);
	if (strchr(text, '/'))
		return error_new(ERR_USAGE, "%s is a file; probe a program with --uprobe", text);
	/* modprobe takes either; the kernel knows only the underscore. */
	for (char *dash = text; (dash = strchr(dash, '-'));)
		*dash = '_';
	if (!*text || text[strspn(text, WORD)] || strlen(text) > PROBE_LONGEST_NAME)
		return error_new(ERR_USAGE, "'%s' is not the name of a module", text);
	spec->place = text;
	return NULL;
}

/* It is only compared with the file's names, and never reaches the kernel. */
static struct error *parse_symbol(char *text, struct probe_spec *spec)
{
	spec->function = text = trim(text);
	if (!*text)
		return error_new(ERR_USAGE, "the name of a function is missing");
	if (strlen(text) > PROBE_LONGEST_SYMBOL)
		return error_new(ERR_LIMIT, "the name of a function has more than %d characters",
				 PROBE_LONGEST_SYMBOL);
	return NULL;
}

/* The last ':' that is no part of a C++ name, as those in "a::b" and "f[abi:cxx11]" are; or NULL.
 */
static char *find_separator(char *text)
{
	for (char *at = text + strlen(text); at-- > text;) {
		if (*at != ':' || at[1] == ':' || (at > text && at[-1] == ':'))
			continue;
		if (at - text < 4 || !has_prefix(at - 4, "[abi"))
			return at;
	}
	return NULL;
}

static struct error *parse_in_file(char *text, struct probe_spec *spec)
{
	char *colon = find_separator(text), *name = colon ? colon + 1 : NULL;

	if (colon)
		*colon = '\0';
	if (spec->kind.is_usdt) {
		colon = name ? strrchr(text, ':') : NULL;
		if (!colon || colon == text || !colon[1] || !*name)
			return error_new(
				ERR_USAGE,
				"write FILE:PROVIDER:NAME, as in "
				"python3:python:gc__start; 'flyrec list --usdt FILE' shows them");
		*colon = '\0';
		spec->provider = colon + 1;
	}
	if (!colon || colon == text)
		return error_new(ERR_USAGE, "write FILE:FUNCTION, as in /bin/bash:readline");
	spec->place = text;
	return parse_symbol(name, spec);
}

/*
 * Whether the last parentheses of a program's function, from @opening on, are C++'s, as in
 * "f(char const*)", and not a list of what to record.
 */
static bool is_signature(const char *text, const char *opening)
{
	const char *first = opening + 1 + strspn(opening + 1, SPACES);
	const char *after = first + word_length(first);

	if (*first == ')')
		return opening - text >= 8 && has_prefix(opening - 8, "operator");
	after += strspn(after, SPACES);
	if (*first == '*' || *after == '=' || has_prefix(after, "->") ||
	    (*after == ':' && after[1] != ':'))
		return false;
	if (has_prefix(first, "arg") && strchr(DIGITS, first[3]))
		return false;
	return !words_have_text(PROBE_RESULT " void", first, word_length(first));
}

/* The '(' that goes with the last character, if that is a ')'; or else the last '('. */
static char *find_opening(char *text)
{
	size_t len = strlen(text), depth = 0;

	for (size_t i = len; len && text[len - 1] == ')' && i--;) {
		depth += text[i] == ')';
		if (text[i] == '(' && !--depth)
			return text + i;
	}
	return strrchr(text, '(');
}

/* From the end, since a path may hold any character. */
static struct error *parse(char *text, struct probe_spec *spec)
{
	char *opening = find_opening(text);

	if (opening && text[strlen(text) - 1] == ')') {
		if (spec->kind.is_user && !spec->kind.is_usdt && is_signature(text, opening))
			return parse_in_file(text, spec);
		text[strlen(text) - 1] = '\0';
		*opening = '\0';
		TRY(parse_list(opening + 1, spec));
	} else if (opening && !strchr(opening, '/') && !strchr(opening, ')')) {
		return error_new(ERR_USAGE, "the list of arguments lacks its ')'");
	}
	if (spec->kind.is_user)
		return parse_in_file(text, spec);

	char *colon = strrchr(text, ':');

	if (colon)
		*colon = '\0';
	if (colon)
		TRY(parse_module(text, spec));
	if (strpbrk(colon ? colon + 1 : text, "*?"))
		return error_new(ERR_USAGE, "a probe takes one function; for a pattern, use "
					    "-p function -l PATTERN");
	return take_name(colon ? colon + 1 : text, WORD ".", "a function", &spec->function);
}

struct error *probe_spec_parse(const char *text, struct probe_kind kind, struct probe_spec **out)
{
	scoped(probe_spec) struct probe_spec *spec = calloc(1, sizeof(*spec));
	char *copy = spec ? arena_string(&spec->strings, text, strlen(text)) : NULL;

	if (!copy)
		return error_nomem();
	spec->kind = kind;
	TRY(parse(trim(copy), spec));
	*out = take_ptr(&spec);
	return NULL;
}

void probe_spec_free(struct probe_spec *spec)
{
	if (spec)
		arena_release(&spec->strings);
	free(spec);
}
