/* SPDX-License-Identifier: MIT */
/* How a function's name is written in a call chain. */
#pragma once

#include "base/buf.h"

#define PLT_SUFFIX "@plt"
/* A longer name ends in "...". */
#define LONGEST_SYMBOL 512

/* Appends @len bytes of @name, which may be anyone's, so that they stay one frame on one line. */
void frame_name_put(struct buf *out, const char *name, size_t len);
/* The same for an ELF symbol: demangled, without its version, and with long templates elided. */
void frame_name_put_symbol(struct buf *out, const char *symbol);
/* Of a symbol, or of a frame. */
bool is_plt_name(const char *name);
