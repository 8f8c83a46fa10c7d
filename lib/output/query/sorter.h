/* SPDX-License-Identifier: MIT */
/*
 * Records in the order of their keys, in bounded memory. What does not fit goes to a temporary file
 * with no name. Records with equal keys stay in the order in which they were added.
 */
#pragma once

#include "base/array.h"
#include "base/buf.h"

/* What several sorters share. */
struct sort_budget {
	size_t run_size; /* how much is sorted at a time */
	size_t left;	 /* of the memory for sorted records */
};

#define USUAL_SORT_BUDGET ((struct sort_budget){ 16 * MiB, 64 * MiB })

struct sorter;

/*
 * With @has_ends, each record stands for an interval, and its value starts with the int64_t at
 * which that ends.
 */
must_check struct error *sorter_create(struct sort_budget *budget, bool has_ends,
				       struct sorter **out);
void sorter_free(struct sorter *sorter);
DEFINE_SCOPED(sorter, sorter_free);

/* The first @key_len bytes of @record are its key. No key may be the start of a longer one. */
must_check struct error *sorter_add(struct sorter *sorter, const struct buf *record,
				    size_t key_len);
/* After the last record. One that @will_seek often is merged now, to make each seek quick. */
must_check struct error *sorter_finish(struct sorter *sorter, bool will_seek);

/* The keys from those that start with @low to those that start with @high. Empty is no limit. */
struct key_range {
	struct buf low, high;
	int64_t least_end; /* if the records have ends */
};

struct sorted_record {
	const char *key, *value;
	size_t key_len, value_len;
	bool repeats_key; /* if false, it still may */
};

/* All zeroes, before the first seek. */
struct sorted_reader {
	const struct sorter *sorter;
	const struct key_range *range;
	ARRAY(struct run_reader) runs;
	ARRAY(struct run_reader *) heap;
	bool has_started;
};

/* @range is borrowed. NULL is all. */
must_check struct error *sorted_reader_seek(struct sorted_reader *reader,
					    const struct sorter *sorter,
					    const struct key_range *range);
/* *@out is NULL at the end, and otherwise lasts until the next call. */
must_check struct error *sorted_reader_next(struct sorted_reader *reader,
					    const struct sorted_record **out);
void sorted_reader_release(struct sorted_reader *reader);
