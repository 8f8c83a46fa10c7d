/* SPDX-License-Identifier: MIT */
/* Whole reads and writes. Errors carry errno but no file name: the caller knows it. */
#pragma once

#include "base/buf.h"

/* Fails with ERR_DAMAGED if the file ends first. */
must_check struct error *read_at(int fd, void *data, size_t len, uint64_t offset);
must_check struct error *write_at(int fd, const void *data, size_t len, uint64_t offset);
must_check struct error *write_all(int fd, const void *data, size_t len);

/* Appends all that is left of @fd, in one pass: a pseudo-file may change between two. */
must_check struct error *read_rest(int fd, struct buf *out);
/* The same for @path under the directory @dir (or AT_FDCWD). Its errors name @path. */
must_check struct error *read_file(int dir, const char *path, struct buf *out);
/*
 * Opens for reading a path that anyone may have made, or returns -1. A device or a pipe is never
 * opened, since that alone has effects. @flags may be O_NOFOLLOW.
 */
int open_regular_file(const char *path, int flags);

/* Makes an empty file with no name in @directory, for reading and writing. */
must_check struct error *open_unnamed_file(const char *directory, int *fd);
/* TMPDIR, or else /var/tmp, since /tmp is often in memory. */
const char *temp_directory(void);
/* Makes a file with no name there. */
must_check struct error *open_temp_file(int *fd);
