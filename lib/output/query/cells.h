/* SPDX-License-Identifier: MIT */
/*
 * One value of a table, and an encoding of it in which memcmp() gives SQL's order. No encoded cell
 * is the start of another, so a key is just one cell after another.
 */
#pragma once

#include <endian.h>

#include "base/buf.h"

enum cell_kind {
	CELL_NULL,
	CELL_NUMBER,
	CELL_TEXT
};

struct cell {
	enum cell_kind kind;
	uint32_t len;
	union {
		int64_t number;	  /* an integer, or from real_to_ordinal() */
		const char *text; /* with no NUL */
	};
};

/* A number's tag is TAG_POSITIVE plus its count of bytes, or TAG_NEGATIVE minus that. */
enum {
	TAG_NULL = 0,
	TAG_NEGATIVE = 0x0f,
	TAG_POSITIVE = 0x10,
	TAG_TEXT = 0x20
};

static inline struct cell number_cell(int64_t number)
{
	return (struct cell){ CELL_NUMBER, .number = number };
}

/* Integers that are in the same order as the reals. */
static inline int64_t real_to_ordinal(double real)
{
	int64_t bits;

	memcpy(&bits, &real, sizeof(bits));
	return bits < 0 ? -(bits & INT64_MAX) : bits;
}

static inline double ordinal_to_real(int64_t ordinal)
{
	int64_t bits = ordinal < 0 ? -ordinal | INT64_MIN : ordinal;
	double real;

	memcpy(&real, &bits, sizeof(real));
	return real;
}

static inline void cell_encode(struct cell cell, bool descends, struct buf *out)
{
	char *start = buf_reserve(out, cell.len + 1 + sizeof(uint64_t)), *at = start;

	if (unlikely(!at))
		return;
	if (cell.kind == CELL_NUMBER) {
		uint64_t size = cell.number < 0 ? ~cell.number : cell.number;
		int count = (71 - __builtin_clzll(size | 1)) / 8;
		uint64_t bytes = htobe64((uint64_t)cell.number << (64 - 8 * count));

		*at++ = (char)(cell.number < 0 ? TAG_NEGATIVE - count : TAG_POSITIVE + count);
		memcpy(at, &bytes, sizeof(bytes));
		at += count;
	} else if (cell.kind == CELL_TEXT) {
		*at++ = TAG_TEXT;
		at = mempcpy(at, cell.text, cell.len);
		*at++ = '\0';
	} else {
		*at++ = TAG_NULL;
	}
	for (; descends && start < at; start++)
		*start = (char)~*start;
	buf_commit(out, at);
}

/* Reads the ascending cell at *@from, and moves that past it. */
static inline struct cell cell_decode(const char **from)
{
	const char *at = *from + 1;
	int tag = (uint8_t)at[-1];

	if (tag == TAG_TEXT) {
		size_t len = strlen(at);

		*from = at + len + 1;
		return (struct cell){ CELL_TEXT, len, .text = at };
	}
	*from = at;
	if (tag == TAG_NULL)
		return (struct cell){ CELL_NULL };

	uint64_t number = tag < TAG_POSITIVE ? UINT64_MAX : 0;

	*from += tag < TAG_POSITIVE ? TAG_NEGATIVE - tag : tag - TAG_POSITIVE;
	for (; at < *from; at++)
		number = number << 8 | (uint8_t)*at;
	return number_cell((int64_t)number);
}

/* Turns the descending cell at @at into an ascending one. */
static inline void cell_make_ascending(char *at)
{
	int tag = (uint8_t)(*at = (char)~*at);

	if (tag == TAG_TEXT) {
		do {
			at++;
			*at = (char)~*at;
		} while (*at);
	} else if (tag != TAG_NULL) {
		for (int i = tag < TAG_POSITIVE ? TAG_NEGATIVE - tag : tag - TAG_POSITIVE; i; i--)
			at[i] = (char)~at[i];
	}
}
