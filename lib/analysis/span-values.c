// SPDX-License-Identifier: MIT
#include "analysis/span-values.h"

#include <errno.h>

#include "base/json.h"
#include "base/real.h"

struct error *span_values_copy(struct field_bytes values, char **out)
{
	*out = values.len ? strndup((const char *)values.data, values.len) : NULL;
	return *out || !values.len ? NULL : error_nomem();
}

/* The next three return what follows in the object, or NULL. @at is after a backslash here. */
static const char *read_escape(const char *at, char **to)
{
	static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
	const char *letter = *at ? strchr(letters, *at) : NULL;
	char digits[5] = "";

	if (letter) {
		*(*to)++ = meanings[letter - letters];
		return at + 1;
	}
	if (*at != 'u' || strspn(at + 1, "0123456789abcdefABCDEF") < 4)
		return NULL;

	unsigned long code = strtoul(memcpy(digits, at + 1, 4), NULL, 16);

	if (code >= 0x800) {
		*(*to)++ = (char)(0xe0 | code >> 12);
		*(*to)++ = (char)(0x80 | (code >> 6 & 0x3f));
	} else if (code >= 0x80) {
		*(*to)++ = (char)(0xc0 | code >> 6);
	}
	*(*to)++ = (char)(code < 0x80 ? code : 0x80 | (code & 0x3f));
	return code ? at + 5 : NULL;
}

static const char *read_string(const char *at, char **to)
{
	if (*at++ != '"')
		return NULL;
	while (at && *at && *at != '"') {
		if (*at == '\\')
			at = read_escape(at + 1, to);
		else
			*(*to)++ = *at++;
	}
	*(*to)++ = '\0';
	return at && *at ? at + 1 : NULL;
}

static const char *read_word(const char *at, char *to, struct span_value *out)
{
	size_t len = strcspn(at, ",}");
	char *end;

	*(char *)mempcpy(to, at, len) = '\0';
	if (!strcmp(to, "true") || !strcmp(to, "false")) {
		out->type = SPAN_VALUE_BOOL;
		out->integer = *to == 't';
		return at + len;
	}
	if (!is_json_number(to, len) || !read_real(to, len, &out->real))
		return NULL;
	errno = 0;
	out->integer = strtoll(to, &end, 10);
	out->type = *end || errno ? SPAN_VALUE_REAL : SPAN_VALUE_INTEGER;
	return at + len;
}

bool span_values_next(struct span_values *values, struct span_value *out)
{
	const char *start = values->at + strspn(values->at, " {,"), *at;
	char *to = values->strings;

	if (!*start || !strcmp(start, "}"))
		return false;
	at = read_string(start, &to);
	*out = (struct span_value){ SPAN_VALUE_TEXT, values->strings, to };
	if (at && *at == ':')
		at = at[1] == '"' ? read_string(at + 1, &to) : read_word(at + 1, to, out);
	else
		at = NULL;
	if (!at)
		*out = (struct span_value){ SPAN_VALUE_TEXT, "args", start };
	values->at = at ?: "";
	return true;
}
