// SPDX-License-Identifier: MIT
#include "analysis/probe-spans.h"

#include "format/soft-names.h"

struct field_bytes probe_function_name(const struct event_format *format, bool is_return)
{
	const char *print = format->print_fmt, *name = format->name;
	size_t len = strlen(print), suffix = strlen(PROBE_RETURN_SUFFIX);
	const char *quote = len && print[len - 1] == '"' ? memrchr(print, '"', len - 1) : NULL;

	/* A name that the event's cannot spell is a string at the end of the print format. */
	if (quote && quote - print >= 2 && !memcmp(quote - 2, ", ", 2))
		return (struct field_bytes){ (const uint8_t *)quote + 1, print + len - quote - 2 };
	len = strlen(name);
	if (is_return && len > suffix && !strcmp(name + len - suffix, PROBE_RETURN_SUFFIX))
		len -= suffix;
	return (struct field_bytes){ (const uint8_t *)name, len };
}
