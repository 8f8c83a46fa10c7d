/* SPDX-License-Identifier: MIT */
/* Recognizes the files that are often given in place of a trace.dat. */
#pragma once

#include "base/error.h"

/* Whether @head is of a known kind. Perfetto's is left out, since a CPU's page can resemble it. */
bool starts_foreign(const void *head, size_t len);
/* Says what a file that starts with @head is, and what to do. @packing is such as "xz", or NULL. */
returns_error struct error *foreign_file_error(const void *head, size_t len, const char *packing);
