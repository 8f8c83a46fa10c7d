/* SPDX-License-Identifier: MIT */
/* Lays text out for a terminal. */
#pragma once

#include "base/buf.h"

/* How many characters the UTF-8 in @text has. */
size_t characters_in(const struct buf *text);
/*
 * Appends a function's @name, made safe for a terminal. If it is long, its template
 * arguments become "<...>", and then its parameters "(...)".
 */
void put_function_name(const char *name, struct buf *out);
/* Moves @words to @out as whole lines of up to 100 bytes, broken between words. */
void put_paragraph(struct buf *words, size_t indent, struct buf *out);
