// SPDX-License-Identifier: MIT
#include "cli/option-file.h"

#include "base/words.h"

#define BLANKS " \t"
#define LINE_ENDS "\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static bool is_one_of(char c, const char *set)
{
	return c && strchr(set, c);
}

static bool is_line_end(char c)
{
	return !c || is_one_of(c, LINE_ENDS);
}

static bool starts_new_line(const char *at)
{
	return *at == '\n' || (*at == '\r' && at[1] != '\n');
}

static const char *skip_blanks(const char *at)
{
	return at + strspn(at, BLANKS);
}

/* A backslash that was pasted from a script means nothing here. */
static bool is_continuation(const char *at)
{
	if (*at != '\\')
		return false;

	const char *next = skip_blanks(at + 1);

	return is_line_end(*next) || (*next == '#' && next > at + 1);
}

static bool ends_word(const char *at)
{
	return is_line_end(*at) || is_one_of(*at, BLANKS) || is_continuation(at);
}

/* These two are for the start of a word. */
static bool is_rest_idle(const char *at)
{
	return is_line_end(*at) || *at == '#' || is_continuation(at);
}

static bool is_option(const char *at)
{
	return *at == '-' && is_one_of(at[1 + (at[1] == '-')], LETTERS);
}

/* What editors and web pages put in place of ASCII, and could pass for it. */
static const char *impostor_at(const char *at)
{
	static const char *const impostors[][2] = {
		{ "\xc2\xa0", "a no-break space" },
		{ "\xe2\x80\x8b", "a zero-width space" },
		{ "\xe2\x80\x93", "a typographic dash" },
		{ "\xe2\x80\x94", "a typographic dash" },
		{ "\xe2\x80\x98", "a typographic quote" },
		{ "\xe2\x80\x99", "a typographic quote" },
		{ "\xe2\x80\x9c", "a typographic quote" },
		{ "\xe2\x80\x9d", "a typographic quote" },
		{ BYTE_ORDER_MARK, "a byte order mark" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(impostors); i++)
		if (has_prefix(at, impostors[i][0]))
			return impostors[i][1];
	return NULL;
}

static struct error *refuse_impostor(const char *at)
{
	const char *what = impostor_at(at);

	return what ? error_new(ERR_USAGE, "the line has %s; type it again in plain ASCII", what)
		    : NULL;
}

struct error *option_file_open(struct option_file *file, const char *text, size_t len)
{
	*file = (struct option_file){ .at = text, .line = 1 };
	for (const char *at = text; at < text + len; at++) {
		if (!*at)
			return error_new(ERR_USAGE,
					 "it has a NUL byte, so it is UTF-16 or no text at "
					 "all; save it as UTF-8");
		file->line += starts_new_line(at);
	}
	file->line = 1;
	if (has_prefix(text, BYTE_ORDER_MARK))
		file->at += strlen(BYTE_ORDER_MARK);
	return NULL;
}

static void skip_to_word(struct option_file *file)
{
	for (;;) {
		file->at = skip_blanks(file->at);
		if (!is_rest_idle(file->at))
			return;
		file->at += strcspn(file->at, LINE_ENDS);
		if (!*file->at)
			return;
		file->line += starts_new_line(file->at++);
	}
}

static struct error *refuse_word(const char *at)
{
	TRY(refuse_impostor(at));
	return error_new(ERR_USAGE,
			 "'%.*s' is not an option; write those as on the command line, such as "
			 "'--last 10s', and leave the command to run there",
			 (int)strcspn(at, BLANKS LINE_ENDS), at);
}

struct error *option_file_next(struct option_file *file, struct buf *name)
{
	name->len = 0;
	if (!file->is_among_letters) {
		skip_to_word(file);
		if (!*file->at)
			return NULL;
		if (!is_option(file->at))
			return refuse_word(file->at);
		file->at++;
	}

	size_t len = *file->at == '-' ? strspn(file->at, LETTERS "0123456789-_") : 1;

	buf_putc(name, '-');
	buf_append(name, file->at, len);
	file->at += len;
	file->is_among_letters = len == 1 && is_one_of(*file->at, LETTERS);
	if (len > 1 && !ends_word(file->at) && *file->at != '=') {
		TRY(refuse_impostor(file->at));
		return error_new(ERR_USAGE, "%s must be followed by a blank or '='",
				 buf_string(name));
	}
	return buf_check(name);
}

/* From the opening quote at *@at to just past the closing one; NULL if the line has none. */
static const char *skip_quoted(const char *at, struct buf *contents)
{
	char quote = *at++;

	for (; *at != quote; at++) {
		if (is_line_end(*at))
			return NULL;
		if (contents && quote == '"' && *at == '\\' && is_one_of(at[1], "\"\\$`"))
			at++;
		if (contents)
			buf_putc(contents, *at);
	}
	return at + 1;
}

static struct error *unclosed(char quote)
{
	return error_new(ERR_USAGE, "the quote %c is not closed on this line", quote);
}

static bool ends_value(const char *at)
{
	const char *next = skip_blanks(at);

	return ends_word(at) && (is_rest_idle(next) || is_option(next));
}

static struct error *read_quoted(struct option_file *file, struct buf *value)
{
	const char *end = skip_quoted(file->at, value);

	if (!end)
		return unclosed(*file->at);
	if (!ends_value(end))
		return error_new(ERR_USAGE,
				 "text follows the closing quote; put the whole value in one pair, "
				 "of the kind that it does not hold");
	file->at = end;
	return NULL;
}

static struct error *read_bare(struct option_file *file, enum option_value kind, struct buf *value)
{
	const char *at = file->at;

	while (!ends_value(at)) {
		const char *next = at + MAX(strspn(at, BLANKS), 1);

		TRY(refuse_impostor(at));
		if (kind == OPTION_WORD && is_one_of(*at, BLANKS "'\""))
			return error_new(
				ERR_USAGE,
				"the value has a blank or a quote after '%.*s'; if that is "
				"meant, put all of it in quotes",
				(int)(at - file->at), file->at);
		if (kind == OPTION_PHRASE && is_one_of(*at, "'\""))
			next = skip_quoted(at, NULL);
		if (!next)
			return unclosed(*at);
		at = next;
	}
	buf_append(value, file->at, at - file->at);
	file->at = at;
	return NULL;
}

struct error *option_file_value(struct option_file *file, enum option_value kind, struct buf *value,
				bool *is_given)
{
	const char *start = skip_blanks(file->at);

	value->len = 0;
	*is_given = !(kind == OPTION_FLAG && file->is_among_letters) && !ends_value(file->at);
	if (!*is_given)
		return NULL;
	file->is_among_letters = false;
	file->at = start + (*start == '=');
	if (*start == '=' && ends_value(file->at))
		return NULL;
	file->at = skip_blanks(file->at);
	TRY(is_one_of(*file->at, "'\"") ? read_quoted(file, value) : read_bare(file, kind, value));
	return buf_check(value);
}
