/* SPDX-License-Identifier: MIT */
/* Finds a program or a shared library by a short name, such as "bash", "libc" or "libssl.so.3". */
#pragma once

#include "base/buf.h"

/* Appends the file's path. A @name that has a '/', or is a file here, stands for itself. */
must_check struct error *locate_binary(const char *name, struct buf *path);
