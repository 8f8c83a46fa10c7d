/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/compiler.h"

/*
 * Writes the contents of an xz stream to @fd. Returns false if it is damaged or holds more than
 * @largest bytes, or if flyrec was built without liblzma.
 */
bool xz_decompress(const void *packed, size_t len, uint64_t largest, int fd);
