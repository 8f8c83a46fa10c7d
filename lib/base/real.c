// SPDX-License-Identifier: MIT
#include "base/real.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

bool read_real(const char *text, size_t len, double *out)
{
	char digits[LONGEST_REAL + 1], *end;

	if (!len || len > LONGEST_REAL)
		return false;

	/* glibc and musl have this locale built in, so it is neither allocated nor looked up. */
	locale_t c_locale = newlocale(LC_ALL_MASK, "C", NULL);

	*(char *)mempcpy(digits, text, len) = '\0';
	*out = strtod_l(digits, &end, c_locale);
	freelocale(c_locale);
	return !*end && isfinite(*out);
}
