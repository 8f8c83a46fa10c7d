/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define LONGEST_REAL 63

/*
 * Whether all of @text is a finite number. Its decimal mark is a point, whatever the locale of the
 * program that uses the library.
 */
bool read_real(const char *text, size_t len, double *out);
