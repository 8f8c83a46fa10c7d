/* SPDX-License-Identifier: MIT */
/* --line-format, which report and stream share, and the variable that gives its default. */
#pragma once

#include "base/option.h"
#include "output/report/report.h"

extern const struct cli_type cli_line_format; /* enum line_format */

#define LINE_FORMAT_OPTION(offset)                                       \
	{                                                                \
		0, "line-format", &cli_line_format, offset, "3.1|3.4",   \
			"print this trace-cmd's lines; 3.1 has no flags" \
	}

/* Unless the option has set *@format, takes it from the environment. */
must_check struct error *line_format_settle(enum line_format *format);
