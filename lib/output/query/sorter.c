// SPDX-License-Identifier: MIT
/* Sorts records a run at a time, by radix, and writes the runs. */
#include <endian.h>

#include "base/io.h"
#include "output/query/sorted-runs.h"

/* A seek reads through half a block, but each block of the file costs a system call. */
#define MEMORY_BLOCK_SIZE 512
#define FILE_BLOCK_SIZE (4 * KiB)
#define WRITE_SIZE (256 * KiB)
/* Comparing is quicker for fewer entries, and bounds the recursion for longer keys. */
#define LEAST_RADIX_COUNT 24
#define MOST_RADIX_DEPTH 64

struct sort_entry {
	uint64_t digits; /* the eight bytes of the key that are being sorted by */
	uint32_t offset, key_len;
};

struct error *sorter_create(struct sort_budget *budget, bool has_ends, struct sorter **out)
{
	*out = malloc(sizeof(**out));
	if (!*out)
		return error_nomem();
	**out = (struct sorter){ budget, .has_ends = has_ends, .fd = -1 };
	return NULL;
}

void sorter_free(struct sorter *sorter)
{
	if (!sorter)
		return;
	array_for_each(run, &sorter->runs) {
		buf_release(&run->data);
		buf_release(&run->first_keys);
		free(run->blocks.items);
		free(run->ends.items);
	}
	free(sorter->runs.items);
	free(sorter->entries.items);
	buf_release(&sorter->unsorted);
	sorter->budget->left += sorter->memory;
	if (sorter->fd >= 0)
		close(sorter->fd);
	free(sorter);
}

static uint64_t key_digits(const char *key, size_t len, size_t depth)
{
	uint64_t digits = 0;

	if (len >= depth + sizeof(digits))
		memcpy(&digits, key + depth, sizeof(digits));
	else if (len > depth)
		memcpy(&digits, key + depth, len - depth);
	return be64toh(digits);
}

static int compare_entries(const void *one, const void *other, void *data)
{
	const struct sort_entry *a = one, *b = other;

	if (a->digits != b->digits)
		return a->digits < b->digits ? -1 : 1;
	return compare_keys((char *)data + a->offset, a->key_len, (char *)data + b->offset,
			    b->key_len)
		       ?: (a->offset > b->offset) - (a->offset < b->offset);
}

/* The bits in which the digits differ, at the first *@depth where some do; 0 if all are equal. */
static uint64_t find_difference(const char *data, struct sort_entry *entries, size_t count,
				size_t *depth)
{
	for (;;) {
		uint64_t difference = 0;

		for (size_t i = 1; i < count; i++)
			difference |= entries[i].digits ^ entries[0].digits;
		*depth += difference ? 0 : sizeof(difference);
		if (difference || entries[0].key_len <= *depth)
			return difference;
		for (size_t i = 0; i < count; i++)
			entries[i].digits =
				key_digits(data + entries[i].offset, entries[i].key_len, *depth);
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): MOST_RADIX_DEPTH bounds it. */
static void sort_entries(char *data, struct sort_entry *entries, struct sort_entry *spare,
			 size_t count, size_t depth)
{
	if (count < LEAST_RADIX_COUNT || depth > MOST_RADIX_DEPTH) {
		qsort_r(entries, count, sizeof(*entries), compare_entries, data);
		return;
	}

	uint64_t difference = find_difference(data, entries, count, &depth);

	if (!difference)
		return;

	int shift = MAX(56 - __builtin_clzll(difference), 0);
	uint32_t places[UINT8_MAX + 2] = { 0 };

	for (size_t i = 0; i < count; i++)
		places[(uint8_t)(entries[i].digits >> shift) + 1]++;
	for (size_t digit = 1; digit <= UINT8_MAX; digit++)
		places[digit] += places[digit - 1];
	for (size_t i = 0; i < count; i++)
		spare[places[(uint8_t)(entries[i].digits >> shift)]++] = entries[i];
	memcpy(entries, spare, count * sizeof(*entries));
	for (size_t digit = 0, start = 0; digit <= UINT8_MAX; start = places[digit++])
		if (places[digit] - start > 1)
			sort_entries(data, entries + start, spare, places[digit] - start, depth);
}

struct run_writer {
	struct sorter *sorter;
	struct run *run;
	size_t room;		    /* in the last block */
	size_t key_offset, key_len; /* of its last key, in the run's data */
};

/* The run will have about @size bytes. */
static struct error *start_run(struct sorter *sorter, uint64_t size, struct run_writer *writer)
{
	*writer = (struct run_writer){ sorter, array_push(&sorter->runs) };
	if (!writer->run)
		return error_nomem();
	writer->run->is_in_file = size > sorter->budget->left;
	if (writer->run->is_in_file && sorter->fd < 0)
		return open_temp_file(&sorter->fd);
	return NULL;
}

static struct error *write_data(struct sorter *sorter, struct buf *data)
{
	TRY(error_advise(error_wrap(write_all(sorter->fd, data->data, data->len),
				    "a temporary file for sorting"),
			 "set TMPDIR to a directory with more room"));
	sorter->file_size += data->len;
	data->len = 0;
	return NULL;
}

static struct error *start_block(struct run_writer *writer, const struct sorted_record *first)
{
	struct run *run = writer->run;

	if (run->is_in_file && run->data.len >= WRITE_SIZE)
		TRY(write_data(writer->sorter, &run->data));

	uint64_t offset = run->data.len + (run->is_in_file ? writer->sorter->file_size : 0);

	TRY(array_append(&run->blocks,
			 (struct run_block){ offset, run->first_keys.len, 0, first->key_len }));
	buf_append(&run->first_keys, first->key, first->key_len);
	writer->room = run->is_in_file ? FILE_BLOCK_SIZE : MEMORY_BLOCK_SIZE;
	return writer->sorter->has_ends ? array_append(&run->ends, INT64_MIN) : NULL;
}

static char *put_length(char *at, size_t len)
{
	for (; len >= 0x80; len >>= 7)
		*at++ = (char)(len | 0x80);
	*at = (char)len;
	return at + 1;
}

static struct error *write_record(struct run_writer *writer, const struct sorted_record *record)
{
	struct run *run = writer->run;
	bool repeats = writer->room && !compare_keys(run->data.data + writer->key_offset,
						     writer->key_len, record->key, record->key_len);

	if (!writer->room)
		TRY(start_block(writer, record));

	char *start = buf_reserve(&run->data, record->key_len + record->value_len + 16);

	if (!start)
		return error_nomem();

	char *at =
		put_length(put_length(start, repeats ? 0 : record->key_len + 1), record->value_len);

	if (!repeats) {
		writer->key_offset = at - run->data.data;
		writer->key_len = record->key_len;
		at = mempcpy(at, record->key, record->key_len);
	}
	at = mempcpy(at, record->value, record->value_len);
	buf_commit(&run->data, at);
	run->blocks.items[run->blocks.count - 1].len += at - start;
	writer->room -= MIN(writer->room, (size_t)(at - start));
	if (run->ends.count)
		run->ends.items[run->ends.count - 1] =
			MAX(run->ends.items[run->ends.count - 1], record_end(record));
	return NULL;
}

static struct error *make_tree_of_ends(struct run *run)
{
	size_t leaves = 1;

	while (leaves < run->blocks.count)
		leaves *= 2;
	TRY(array_grow_to(&run->ends, 2 * leaves));

	int64_t *tree = run->ends.items;

	for (size_t i = 0; i < leaves; i++)
		tree[leaves + i] = i < run->blocks.count ? tree[i] : INT64_MIN;
	for (size_t i = leaves - 1; i; i--)
		tree[i] = MAX(tree[2 * i], tree[2 * i + 1]);
	return NULL;
}

static struct error *end_run(struct sorter *sorter, struct run *run)
{
	size_t memory = MIN(run->data.len, sorter->budget->left);

	if (run->is_in_file) {
		TRY(write_data(sorter, &run->data));
		buf_release(&run->data);
	} else {
		sorter->budget->left -= memory;
		sorter->memory += memory;
	}
	TRY(buf_check(&run->first_keys));
	return run->ends.count ? make_tree_of_ends(run) : NULL;
}

static struct error *sort_run(struct sorter *sorter)
{
	auto_free struct sort_entry *spare = malloc(sorter->entries.count * sizeof(*spare));
	struct run_writer writer;

	if (!spare)
		return error_nomem();
	sort_entries(sorter->unsorted.data, sorter->entries.items, spare, sorter->entries.count, 0);
	TRY(start_run(sorter, sorter->unsorted.len, &writer));
	array_for_each(entry, &sorter->entries) {
		const char *key = sorter->unsorted.data + entry->offset;
		uint32_t len;

		memcpy(&len, key + entry->key_len, sizeof(len));
		TRY(write_record(&writer,
				 &(struct sorted_record){ key, key + entry->key_len + sizeof(len),
							  entry->key_len, len }));
	}
	sorter->entries.count = sorter->unsorted.len = 0;
	return end_run(sorter, writer.run);
}

struct error *sorter_add(struct sorter *sorter, const struct buf *record, size_t key_len)
{
	struct buf *unsorted = &sorter->unsorted;
	uint32_t value_len = record->len - key_len;
	const char *data = record->data ?: "";
	char *at = buf_reserve(unsorted, record->len + sizeof(value_len));

	if (!at || record->failed)
		return error_nomem();
	TRY(array_append(&sorter->entries, (struct sort_entry){ key_digits(data, key_len, 0),
								unsorted->len, key_len }));
	at = mempcpy(mempcpy(at, data, key_len), &value_len, sizeof(value_len));
	buf_commit(unsorted, mempcpy(at, data + key_len, value_len));
	if (unsorted->len + 2 * sizeof(struct sort_entry) * sorter->entries.count <
	    sorter->budget->run_size)
		return NULL;
	return sort_run(sorter);
}

static struct error *merge_into(const struct sorter *sorter, struct sorter *merged)
{
	__attribute__((cleanup(sorted_reader_release))) struct sorted_reader reader = { 0 };
	const struct sorted_record *record;
	struct run_writer writer;

	TRY(start_run(merged, sorter->memory + sorter->file_size, &writer));
	TRY(sorted_reader_seek(&reader, sorter, NULL));
	for (;;) {
		TRY(sorted_reader_next(&reader, &record));
		if (!record)
			return end_run(merged, writer.run);
		TRY(write_record(&writer, record));
	}
}

struct error *sorter_finish(struct sorter *sorter, bool will_seek)
{
	scoped(sorter) struct sorter *merged = NULL;

	if (sorter->entries.count)
		TRY(sort_run(sorter));
	buf_release(&sorter->unsorted);
	free(sorter->entries.items);
	memset(&sorter->entries, 0, sizeof(sorter->entries));
	if (!will_seek || sorter->runs.count < 2)
		return NULL;
	TRY(sorter_create(sorter->budget, sorter->has_ends, &merged));
	TRY(merge_into(sorter, merged));
	SWAP(*sorter, *merged);
	return NULL;
}
