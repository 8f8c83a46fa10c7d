// SPDX-License-Identifier: MIT
#include "sources/annotations/span-args.h"

#include <inttypes.h>
#include <stdio.h>

#include <flyrec/annotate.h>

#include "annotate/layout.h"
#include "base/json.h"

/* Of a JSON string, in which one byte may take six. */
#define KEY_ROOM 48
#define TEXT_ROOM 384

_Static_assert((MAX_VALUES + 1) * (KEY_ROOM + TEXT_ROOM + sizeof(":,")) + sizeof(" {}") <=
		       LONGEST_SPAN_ARGS,
	       "the values may not fit an event");

void print_double(char *digits, size_t size, uint64_t bits)
{
	double value;

	memcpy(&value, &bits, sizeof(value));
	snprintf(digits, size, "%.15g", value);
	if (strtod(digits, NULL) != value)
		snprintf(digits, size, "%.17g", value);
}

static void put_string(struct buf *out, const char *text, size_t len, size_t room)
{
	const size_t start = out->len;

	buf_append_json(out, text, len);
	while (!out->failed && out->len - start > room) {
		len = len * 3 / 4;
		for (int i = 0; i < 3 && len && (text[len] & 0xc0) == 0x80; i++)
			len--;
		out->len = start;
		buf_append_json(out, text, len);
		out->len -= !out->failed;
		buf_puts(out, CUT_ENDING "\"");
	}
}

/* These return what follows, or NULL if it does not end before @end. */
static const char *put_text(struct buf *out, const char *at, const char *end, size_t room)
{
	const char *nul = memchr(at, '\0', end - at);

	if (!nul)
		return NULL;
	put_string(out, at, nul - at, room);
	return nul + 1;
}

static const char *put_number(struct buf *out, char type, const char *at, const char *end)
{
	char digits[32];
	uint64_t bits;

	if (end - at < (ptrdiff_t)sizeof(bits))
		return NULL;
	memcpy(&bits, at, sizeof(bits));
	if (type == FLYREC_SPAN_INT) {
		buf_printf(out, "%" PRId64, (int64_t)bits);
	} else if (type == FLYREC_SPAN_BOOL) {
		buf_puts(out, bits ? "true" : "false");
	} else {
		print_double(digits, sizeof(digits), bits);
		/* JSON has no number for an infinity or a NaN. A whole one stays a real. */
		buf_printf(out,
			   !is_json_number(digits, strlen(digits)) ? "\"%s\""
			   : strpbrk(digits, ".e")		   ? "%s"
								   : "%s.0",
			   digits);
	}
	return at + sizeof(bits);
}

static const char *put_value(struct buf *out, const char *at, const char *end)
{
	char type = *at++;

	if (type < FLYREC_SPAN_TEXT || type > FLYREC_SPAN_BOOL)
		return NULL;
	at = put_text(out, at, end, KEY_ROOM);
	if (!at)
		return NULL;
	buf_putc(out, ':');
	return type == FLYREC_SPAN_TEXT ? put_text(out, at, end, TEXT_ROOM)
					: put_number(out, type, at, end);
}

bool span_args_append(struct buf *out, const char *values, size_t size)
{
	const char *at = values, *end = values + size;
	const size_t start = out->len;

	buf_puts(out, " {");
	for (int count = 0; at < end && *at; count++) {
		buf_puts(out, count ? "," : "");
		at = count <= MAX_VALUES ? put_value(out, at, end) : NULL;
		if (!at) {
			out->len = start;
			return false;
		}
	}
	buf_append(out, "}", sizeof("}"));
	return true;
}
