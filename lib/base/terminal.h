#pragma once

#include "base/buf.h"

/*
 * Appends @text so that a terminal shows it and obeys none of it. Newlines, tabs and what is
 * printable in the current locale pass; every other byte becomes \xNN.
 */
void buf_append_for_terminal(struct buf *out, const char *text, size_t len);
