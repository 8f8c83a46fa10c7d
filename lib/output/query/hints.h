/* SPDX-License-Identifier: MIT */
/*
 * SQLite tells a virtual table only of conditions on plain columns. But to find the intervals
 * around a time, an index needs the condition on "ts + dur", or each seek would read all earlier
 * ones. So a statement gains hints, which are functions that are always true. To "a.ts + a.dur > X"
 * it adds "AND hint_0(a.ts, 0) AND hint_1(a.dur, X)". SQLite passes each hint to the table that its
 * column comes from, even through views. If one table gets both, the sum is the end of its own
 * interval.
 * Likewise, "b.ts - a.ts < 100" gains a hint that limits each of the two times by the other.
 */
#pragma once

#include "output/query/database.h"

/* A hint's number is that of its sum times HINT_KINDS, plus its kind. */
enum hint_kind {
	HINT_TS,
	HINT_END_AT_LEAST,
	HINT_END_AT_MOST,
	HINT_KINDS
};

#define HINT_PREFIX "flyrec_hint_"
/* A table gets a hint in one byte, as SQLITE_INDEX_CONSTRAINT_FUNCTION plus its number. */
#define MOST_HINTED_SUMS 32
/* The hints of differences need no pairing, so two numbers serve them all. */
enum {
	HINT_TS_AT_LEAST = MOST_HINTED_SUMS * HINT_KINDS,
	HINT_TS_AT_MOST,
	HINT_COUNT
};

/* Returns SQLite's code. */
int define_hints(sqlite3 *db);
/* Appends @statement, which has @tokens, with its hints. Its sums are numbered from *@sum_count on.
 */
must_check struct error *add_hints(const struct sql_tokens *tokens, const char *statement,
				   int *sum_count, struct buf *out);
/* The module's xFindFunction. */
int find_hint(sqlite3_vtab *table, int count, const char *name,
	      void (**function)(sqlite3_context *, int, sqlite3_value **), void **context);
