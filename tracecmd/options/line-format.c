// SPDX-License-Identifier: MIT
#include "options/line-format.h"

#include <stdio.h>

#define VARIABLE "FLYREC_LINE_FORMAT"

static struct error *parse_line_format(const char *text, void *field)
{
	enum line_format *format = field;
	char version[8], more;
	bool is_one_word = sscanf(text, "%7s %c", version, &more) == 1;

	if (is_one_word && !strcmp(version, "3.1"))
		*format = LINES_3_1;
	else if (is_one_word && !strcmp(version, "3.4"))
		*format = LINES_3_4;
	else
		return error_new(ERR_USAGE,
				 "'%s' is not a line format; write 3.1, which has no flags, or 3.4",
				 text);
	return NULL;
}

const struct cli_type cli_line_format = { CLI_VALUE, parse_line_format };

struct error *line_format_settle(enum line_format *format)
{
	const char *text = getenv(VARIABLE);

	if (*format != LINES_DEFAULT || !text || !*text)
		return NULL;
	return error_wrap(parse_line_format(text, format), VARIABLE);
}
