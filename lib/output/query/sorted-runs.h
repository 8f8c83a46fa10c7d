/* SPDX-License-Identifier: MIT */
/*
 * What a sorter writes and its readers read. A run is a sorted series of records, in memory or in
 * the sorter's file. It is cut into blocks, whose first keys stay in memory for seeking. A record
 * is the length of its key plus 1, that of its value, the key and the value. A record that repeats
 * the key before it in its block has a 0, and no key.
 */
#pragma once

#include "output/query/sorter.h"

struct run_block {
	uint64_t offset;   /* in the run's data, or in the file */
	size_t key_offset; /* in first_keys */
	uint32_t len, key_len;
};

struct run {
	bool is_in_file;
	struct buf data; /* of a run in the file, what is yet to be written */
	struct buf first_keys;
	ARRAY(struct run_block) blocks;
	/*
	 * If the records have ends: a binary tree of the latest end, whose root is item 1 and whose
	 * second half has a leaf for each block. Until the run is whole, just the leaves.
	 */
	ARRAY(int64_t) ends;
};

struct sorter {
	struct sort_budget *budget;
	size_t memory; /* taken from that */
	bool has_ends;
	struct buf unsorted; /* for each record: its key, a uint32_t length, and its value */
	ARRAY(struct sort_entry) entries;
	ARRAY(struct run) runs;
	int fd; /* or -1 */
	uint64_t file_size;
};

static inline int64_t record_end(const struct sorted_record *record)
{
	int64_t end;

	memcpy(&end, record->value, sizeof(end));
	return end;
}

static inline int compare_keys(const char *a, size_t a_len, const char *b, size_t b_len)
{
	return a_len && b_len ? memcmp(a, b, MIN(a_len, b_len)) : 0;
}
