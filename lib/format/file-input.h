/* SPDX-License-Identifier: MIT */
/*
 * Where a trace's bytes come from. Readers seek, so standard input, a pipe or a packed file is
 * copied, unpacked, into a temporary file that has no name. A plain file is read where it is.
 */
#pragma once

#include "format/file.h"

#define STANDARD_INPUT_PATH "-"

bool path_is_standard_input(const char *path);
/* What messages and results call the trace at @path. */
const char *trace_name_of_path(const char *path);

/* Whether @head is the start of a trace.dat, or all of a shorter file that may be a cut one. */
bool starts_as_trace(const void *head, size_t len);
/* Whether @fd is a regular file with a trace, packed or not. */
bool file_holds_trace(int fd);
/* For a file of a format that has no signature, such as a CPU's pages. */
must_check struct error *refuse_foreign_or_packed(int fd);

/* For file.c: sets the descriptors and sizes of @file, and reports damaged packing. */
must_check struct error *file_open_input(struct trace_file *file, const char *path);
