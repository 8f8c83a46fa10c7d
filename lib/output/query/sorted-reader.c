// SPDX-License-Identifier: MIT
/* Seeks in each of a sorter's runs, and merges what follows. */
#include "base/io.h"
#include "output/query/sorted-runs.h"

struct run_reader {
	const struct run *run;
	size_t next_block;
	const char *at, *end; /* what is left of the block before that */
	bool is_below_range;
	struct sorted_record record;
	struct buf buffer; /* a block of the file */
	uint64_t buffered_offset;
};

static const struct key_range all_keys = { .least_end = INT64_MIN };

static int compare_to_limit(const char *key, size_t len, const struct buf *limit)
{
	return compare_keys(key, len, limit->data, limit->len);
}

/* The last block that starts below @low, or else the first. */
static size_t find_block(const struct run *run, const struct buf *low)
{
	size_t first = 0, past = low->len ? run->blocks.count : 0;

	while (first + 1 < past) {
		size_t middle = first + (past - first) / 2;
		const struct run_block *block = &run->blocks.items[middle];
		const char *key = run->first_keys.data + block->key_offset;

		*(compare_to_limit(key, block->key_len, low) < 0 ? &first : &past) = middle;
	}
	return first;
}

/* The first block from @block on with an end of at least @least_end, or one past the last. */
static size_t skip_ended_blocks(const struct run *run, size_t block, int64_t least_end)
{
	const int64_t *tree = run->ends.items;
	size_t leaves = run->ends.count / 2, node = leaves + block;

	if (!leaves || block >= run->blocks.count)
		return block;
	while (tree[node] < least_end) {
		while (node & 1)
			node /= 2;
		if (!node++)
			return run->blocks.count;
	}
	while (node < leaves)
		node = 2 * node + (tree[2 * node] < least_end);
	return node - leaves;
}

static struct error *load_block(const struct sorter *sorter, struct run_reader *reader)
{
	const struct run_block *block = &reader->run->blocks.items[reader->next_block++];
	struct buf *buffer = &reader->buffer;

	if (reader->run->is_in_file && (!buffer->len || reader->buffered_offset != block->offset)) {
		buffer->len = 0;
		if (!buf_reserve(buffer, block->len))
			return error_nomem();
		TRY(error_wrap(read_at(sorter->fd, buffer->data, block->len, block->offset),
			       "a temporary file for sorting"));
		buffer->len = block->len;
		reader->buffered_offset = block->offset;
	}
	reader->at =
		reader->run->is_in_file ? buffer->data : reader->run->data.data + block->offset;
	reader->end = reader->at + block->len;
	return NULL;
}

static size_t take_length(const char **at)
{
	size_t len = 0;

	for (int shift = 0;; shift += 7) {
		uint8_t byte = *(*at)++;

		len |= (size_t)(byte & 0x7f) << shift;
		if (likely(byte < 0x80))
			return len;
	}
}

/* Returns whether the record has a key of its own. */
static bool take_record(struct run_reader *reader)
{
	struct sorted_record *record = &reader->record;
	size_t key_len = take_length(&reader->at);

	record->value_len = take_length(&reader->at);
	if (key_len) {
		record->key = reader->at;
		record->key_len = key_len - 1;
		reader->at += record->key_len;
	}
	record->value = reader->at;
	reader->at += record->value_len;
	return key_len;
}

/* Moves to the run's next record in the range. */
static struct error *advance(const struct sorted_reader *all, struct run_reader *reader,
			     bool *has_record)
{
	const struct key_range *range = all->range;
	struct sorted_record *record = &reader->record;

	*has_record = false;
	record->repeats_key = true;
	while (!*has_record) {
		if (reader->at == reader->end) {
			reader->next_block = skip_ended_blocks(reader->run, reader->next_block,
							       range->least_end);
			if (reader->next_block >= reader->run->blocks.count)
				return NULL;
			TRY(load_block(all->sorter, reader));
		}
		if (take_record(reader)) {
			record->repeats_key = false;
			reader->is_below_range =
				reader->is_below_range &&
				compare_to_limit(record->key, record->key_len, &range->low) < 0;
			if (!reader->is_below_range &&
			    compare_to_limit(record->key, record->key_len, &range->high) > 0)
				return NULL;
		}
		*has_record = !reader->is_below_range &&
			      (!all->sorter->has_ends || record_end(record) >= range->least_end);
	}
	return NULL;
}

static bool precedes(const struct run_reader *a, const struct run_reader *b)
{
	int order =
		compare_keys(a->record.key, a->record.key_len, b->record.key, b->record.key_len);

	return order ? order < 0 : a < b;
}

static void sift_down(struct sorted_reader *reader, size_t at)
{
	struct run_reader **heap = reader->heap.items;

	for (size_t child; (child = 2 * at + 1) < reader->heap.count; at = child) {
		child += child + 1 < reader->heap.count && precedes(heap[child + 1], heap[child]);
		if (precedes(heap[at], heap[child]))
			break;
		SWAP(heap[at], heap[child]);
	}
}

struct error *sorted_reader_seek(struct sorted_reader *reader, const struct sorter *sorter,
				 const struct key_range *range)
{
	if (reader->sorter != sorter)
		sorted_reader_release(reader);
	reader->sorter = sorter;
	reader->range = range ?: &all_keys;
	reader->heap.count = 0;
	reader->has_started = false;
	TRY(array_grow_to(&reader->runs, sorter->runs.count));
	for (size_t i = 0; i < sorter->runs.count; i++) {
		struct run_reader *run = &reader->runs.items[i];
		bool has_record;

		run->run = &sorter->runs.items[i];
		run->next_block = find_block(run->run, &reader->range->low);
		run->at = run->end = NULL;
		run->is_below_range = true;
		TRY(advance(reader, run, &has_record));
		if (has_record)
			TRY(array_append(&reader->heap, run));
	}
	for (size_t i = reader->heap.count / 2; i--;)
		sift_down(reader, i);
	return NULL;
}

struct error *sorted_reader_next(struct sorted_reader *reader, const struct sorted_record **out)
{
	struct run_reader **heap = reader->heap.items;

	if (reader->has_started && reader->heap.count) {
		bool has_record;

		TRY(advance(reader, heap[0], &has_record));
		if (!has_record)
			heap[0] = heap[--reader->heap.count];
		if (!has_record || !heap[0]->record.repeats_key) {
			sift_down(reader, 0);
			heap[0]->record.repeats_key = false;
		}
	}
	reader->has_started = true;
	*out = reader->heap.count ? &heap[0]->record : NULL;
	return NULL;
}

void sorted_reader_release(struct sorted_reader *reader)
{
	array_for_each(run, &reader->runs)
		buf_release(&run->buffer);
	free(reader->runs.items);
	free((void *)reader->heap.items);
	*reader = (struct sorted_reader){ 0 };
}
