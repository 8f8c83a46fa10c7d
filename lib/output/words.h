/* SPDX-License-Identifier: MIT */
/* Numbers and names as people read them. */
#pragma once

#include "base/buf.h"

struct phrase {
	char text[96];
};

/* "1,234,567" */
struct phrase count_words(uint64_t count);
/* "1 gap", "2 gaps" */
struct phrase counted(uint64_t count, const char *one, const char *many);
/* Three digits: "83.3 ms", or "83.3M" for a clock that does not count seconds. */
struct phrase duration_words(uint64_t duration, bool in_seconds);
/* A timestamp as the report shows it, rounded down. */
struct phrase time_words(uint64_t ts, bool in_seconds);
/* " --from 1.000000 --to 1.500000", rounded outwards. */
struct phrase window_options(uint64_t from, uint64_t to, bool in_seconds);
/* "12", "0.125", "4.56G" */
struct phrase real_words(double value);
/* Of the kernel's priority: "RT 90", "deadline", "normal" or "nice 5". */
struct phrase priority_words(int64_t priority);

/* Appends text from a trace, with its control characters escaped. */
void put_name(const char *name, struct buf *out);
