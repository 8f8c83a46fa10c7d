// SPDX-License-Identifier: MIT
#include "output/words.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/utf8.h"

static printf_like(1) struct phrase phrase(const char *format, ...)
{
	struct phrase result;
	va_list args;

	va_start(args, format);
	vsnprintf(result.text, sizeof(result.text), format, args);
	va_end(args);
	return result;
}

struct phrase count_words(uint64_t count)
{
	if (count < 1000)
		return phrase("%" PRIu64, count);
	return phrase("%s,%03" PRIu64, count_words(count / 1000).text, count % 1000);
}

struct phrase counted(uint64_t count, const char *one, const char *many)
{
	return phrase("%s %s", count_words(count).text, count == 1 ? one : many);
}

/* Each of @units is 1000 times the last. */
static struct phrase three_digits(double value, const char *const *units, size_t unit_count)
{
	size_t unit = 0;

	for (; value >= 999.5 && unit + 1 < unit_count; unit++)
		value /= 1000;
	return phrase("%.*f%s",
		      !unit || value >= 99.95 ? 0
		      : value >= 9.995	      ? 1
					      : 2,
		      value, units[unit]);
}

static const char *const multiples[] = { "", "k", "M", "G", "T", "P", "E" };

struct phrase duration_words(uint64_t duration, bool in_seconds)
{
	static const char *const units[] = { " ns", " us", " ms", " s" };

	if (in_seconds)
		return three_digits((double)duration, units, ARRAY_SIZE(units));
	return three_digits((double)duration, multiples, ARRAY_SIZE(multiples));
}

struct phrase time_words(uint64_t ts, bool in_seconds)
{
	if (!in_seconds)
		return phrase("%" PRIu64, ts);
	return phrase("%" PRIu64 ".%06" PRIu64, ts / NSEC_PER_SEC,
		      ts % NSEC_PER_SEC / NSEC_PER_USEC);
}

struct phrase window_options(uint64_t from, uint64_t to, bool in_seconds)
{
	uint64_t rounding = in_seconds ? MIN(NSEC_PER_USEC - 1, UINT64_MAX - to) : 0;

	return phrase(" --from %s --to %s", time_words(from, in_seconds).text,
		      time_words(to + rounding, in_seconds).text);
}

struct phrase real_words(double value)
{
	double size = fabs(value);

	if (size < 9999.5 || size >= 1e21)
		return phrase("%.4g", value);
	return phrase("%s%s", value < 0 ? "-" : "",
		      three_digits(size, multiples, ARRAY_SIZE(multiples)).text);
}

struct phrase priority_words(int64_t priority)
{
	if (priority < 0)
		return phrase("deadline");
	if (priority < 100)
		return phrase("RT %d", (int)(99 - priority));
	return priority == 120 ? phrase("normal") : phrase("nice %d", (int)(priority - 120));
}

void put_name(const char *name, struct buf *out)
{
	buf_append_visible(out, name, strlen(name), "");
}
