/* SPDX-License-Identifier: MIT */
/* Recognizes the files that are often given in place of a trace.dat. */
#pragma once

#include "base/error.h"

/* Says what a file that starts with @head is, and what to do. @packing is such as "xz", or NULL. */
returns_error struct error *foreign_file_error(const void *head, size_t len, const char *packing);
