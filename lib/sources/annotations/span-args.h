/* SPDX-License-Identifier: MIT */
/* Turns a span's values, as its program wrote them, into the field "args" of its begin. */
#pragma once

#include "base/buf.h"

/* With its NUL. An event with so much still fits a page of 4 KiB. */
#define LONGEST_SPAN_ARGS 3968

/*
 * Appends a space, a JSON object and a NUL. The space parts it from the name when the event is
 * printed. @values is not trusted; if it is malformed, appends nothing and returns false.
 */
bool span_args_append(struct buf *out, const char *values, size_t size);
/* 15 digits print 0.1 as such, but only 17 tell all doubles apart. */
void print_double(char *digits, size_t size, uint64_t bits);
