// SPDX-License-Identifier: MIT
#include "format/chunks.h"

#include "format/file-internal.h"
#include "format/page.h"
#include "format/time-index.h"

#define PLAIN_PIECE_SIZE (64 * KiB)

struct error *chunk_reader_init(struct chunk_reader *reader, struct trace_file *file,
				const struct extent *extent, uint32_t unit)
{
	struct scanner s = { file, extent->offset };

	*reader = (struct chunk_reader){ file, *extent, roundup(PLAIN_PIECE_SIZE, unit) };
	reader->cpu = map_get(&file->cpus_by_offset, extent->offset);
	if (extent->compressed && extent->size)
		reader->chunk_count = scan_uint(&s, 4, "the count of chunks");
	reader->next.offset = s.pos;
	reader->ended = s.err || !extent->size || extent->is_repeat;
	return scan_check(&s);
}

static uint64_t bytes_left(const struct chunk_reader *reader)
{
	uint64_t done = reader->next.offset - reader->extent.offset;

	return done < reader->extent.size ? reader->extent.size - done : 0;
}

static struct error *count_read(struct chunk_reader *reader, uint64_t bytes)
{
	reader->bytes_read += bytes;
	return reader->cpu ? file_count_read(reader->file, reader->cpu, reader->bytes_read) : NULL;
}

static struct error *next_plain(struct chunk_reader *reader, struct buf *out)
{
	uint64_t offset = reader->next.offset, file_size = reader->file->size;
	uint64_t len = MIN(bytes_left(reader), reader->piece_size);

	/* Hand over what comes before a cut; the next call then fails. */
	if (offset < file_size)
		len = MIN(len, file_size - offset);
	reader->ended = true;
	if (!len)
		return NULL;
	if (offset < file_size)
		TRY(count_read(reader, len));
	TRY(file_read(reader->file, offset, len, out));
	reader->next.offset += len;
	reader->ended = false;
	return NULL;
}

/* A live file's latency text lies in a section with room to spare. */
static bool is_at_padding(const struct chunk_reader *reader)
{
	struct scanner s = { reader->file, reader->next.offset };
	bool is_blank = !scan_uint(&s, BLOCK_HEADER_SIZE, "a compressed block") && !s.err;

	error_free(s.err);
	return is_blank;
}

/*
 * After a power cut, a live file's count may be on the disk while its last chunks are blank or past
 * its end. That is no damage: the file's mark already says that its end is missing.
 */
static bool is_unsynced_end(const struct chunk_reader *reader, const struct error *err)
{
	return error_kind(err) == ERR_DAMAGED && reader->extent.size == sizeof(uint32_t) &&
	       trace_file_option(reader->file, ID_CUT);
}

/* Steps over gaps, which are chunks of no plain bytes. Leaves @block empty at the end. */
static struct error *locate_next(struct chunk_reader *reader, struct block *block)
{
	block->plain_size = 0;
	while (!block->plain_size) {
		reader->ended = true;
		/* Writers disagree on whether the size includes the count, or anything more. */
		if (reader->next.chunks_before >= reader->chunk_count) {
			if (bytes_left(reader) <= BLOCK_HEADER_SIZE ||
			    (reader->chunk_count && is_at_padding(reader)))
				return NULL;
			if (reader->chunk_count)
				return error_new(ERR_DAMAGED, "it has more chunks than it counts");
		}

		auto_error struct error *err =
			block_locate(reader->file, reader->next.offset, block);

		if (err && is_unsynced_end(reader, err)) {
			block->plain_size = 0;
			return NULL;
		}
		TRY(take_ptr(&err));
		/* A gap's payload is other CPUs' chunks, and is not read. */
		TRY(count_read(reader,
			       BLOCK_HEADER_SIZE +
				       (block->plain_size ? (uint64_t)block->payload_size : 0)));
		reader->next.offset = block->payload_offset + block->payload_size;
		reader->next.chunks_before++;
		reader->ended = false;
	}
	return NULL;
}

/* Seeking and reading ahead are short cuts: damage that they meet is for the reading to report. */
static bool succeeded(struct error *err)
{
	bool ok = !err;

	error_free(err);
	return ok;
}

/* Damage counts as an event, so that whoever asks goes on to read it and report it. */
static bool holds_events(struct trace_file *file, const struct extent *extent, uint32_t page_size)
{
	REFUND_AT_SCOPE_END(file);
	auto_buf struct buf pages = { 0 };
	struct chunk_reader reader;

	if (!succeeded(chunk_reader_init(&reader, file, extent, page_size)))
		return true;
	while (!reader.ended) {
		if (!succeeded(chunk_reader_next(&reader, &pages)) || pages.len % page_size)
			return true;
		for (size_t at = 0; at < pages.len; at += page_size) {
			struct page_cursor page = page_open(pages.data + at, page_size, file->abi);

			if (page.damaged || page.at != page.end)
				return true;
		}
	}
	return false;
}

bool trace_buffer_has_events(struct trace_file *file, const struct trace_buffer *buffer)
{
	array_for_each(data, &buffer->cpus)
		if (holds_events(file, &data->extent, buffer->info.page_size))
			return true;
	return false;
}

bool trace_file_has_events(struct trace_file *file)
{
	array_for_each(buffer, &file->buffers)
		if (trace_buffer_has_events(file, buffer))
			return true;
	return false;
}

static void offer_next(const struct chunk_reader *reader)
{
	struct chunk_reader scout = *reader;
	struct block block;

	if (succeeded(locate_next(&scout, &block)) && !scout.ended)
		read_ahead_offer(reader->ahead, reader->file, &block);
}

struct error *chunk_reader_next(struct chunk_reader *reader, struct buf *out)
{
	struct block block;

	out->len = 0;
	if (reader->ended)
		return NULL;
	if (!reader->extent.compressed)
		return next_plain(reader, out);
	TRY(locate_next(reader, &block));
	if (reader->ended)
		return NULL;

	bool is_read = reader->ahead && read_ahead_take(reader->ahead, &block, out);

	if (reader->ahead)
		offer_next(reader);
	return is_read ? NULL : block_read(reader->file, &block, MAX_CHUNK_SIZE, out);
}

struct error *chunk_reader_measure(struct chunk_reader *reader, uint64_t *plain_size)
{
	struct block block;

	*plain_size = reader->extent.compressed ? 0 : reader->extent.size;
	while (reader->extent.compressed && !reader->ended) {
		TRY(locate_next(reader, &block));
		*plain_size += block.plain_size;
	}
	return NULL;
}

struct chunk_search {
	struct chunk_reader *reader;
	stamp_test *stamp_is_early;
	chunk_test *chunk_is_early;
	void *context;
	struct buf *scratch;
};

static bool move_if_early(const struct chunk_search *search, struct chunk_position position)
{
	struct chunk_reader probe = *search->reader;

	probe.next = position;
	if (!succeeded(chunk_reader_next(&probe, search->scratch)) ||
	    !search->chunk_is_early(search->context, search->scratch))
		return false;
	search->reader->next = position;
	return true;
}

/* With no @positions, the pieces are of equal size. */
static void bisect(const struct chunk_search *search, const struct chunk_position *positions,
		   uint64_t count)
{
	const struct chunk_reader *reader = search->reader;

	for (uint64_t low = 0, high = count; high - low > 1;) {
		uint64_t middle = low + (high - low) / 2;
		struct chunk_position even = { reader->extent.offset +
					       middle * reader->piece_size };

		if (move_if_early(search, positions ? positions[middle] : even))
			low = middle;
		else
			high = middle;
	}
}

uint64_t time_index_offset(struct trace_file *file)
{
	struct scanner s = { file, file->size - TIME_INDEX_TRAILER_SIZE };
	uint64_t section = scan_uint(&s, 8, "the time index");
	char magic[TIME_INDEX_MAGIC_SIZE];

	scan_bytes(&s, magic, sizeof(magic), "the time index");
	return succeeded(scan_check(&s)) && !memcmp(magic, TIME_INDEX_MAGIC, sizeof(magic))
		       ? section
		       : 0;
}

/* Tells each CPU where its entries in our index are. */
static struct error *read_index(struct trace_file *file)
{
	const char *what = "the time index";
	uint64_t section = time_index_offset(file), end = file->size - TIME_INDEX_TRAILER_SIZE;
	struct scanner s = { file };

	file->has_read_index = true;
	if (!section)
		return NULL;
	for (s.pos = section + SECTION_HEADER_SIZE; s.pos < end;) {
		struct cpu_data *cpu = map_get(&file->cpus_by_offset, scan_uint(&s, 8, what));
		uint32_t count = scan_uint(&s, 4, what);

		if (!count)
			break;
		if (cpu) {
			cpu->index_offset = s.pos;
			cpu->index_count = count;
		}
		scan_skip(&s, (uint64_t)count * TIME_INDEX_ENTRY_SIZE, what);
	}
	return scan_check(&s);
}

static bool seek_by_index(const struct chunk_search *search)
{
	const char *what = "the time index";
	const struct cpu_data *cpu = search->reader->cpu;
	struct scanner s = { search->reader->file };

	if (!s.file->has_read_index)
		error_free(read_index(s.file));

	uint32_t count = cpu ? cpu->index_count : 0;
	struct chunk_position best = { 0 };

	for (uint32_t low = 0, high = count; low < high;) {
		uint32_t middle = low + (high - low) / 2;

		s.pos = cpu->index_offset + (uint64_t)middle * TIME_INDEX_ENTRY_SIZE;
		if (search->stamp_is_early(search->context, scan_uint(&s, 8, what))) {
			best.offset = scan_uint(&s, 8, what);
			best.chunks_before = scan_uint(&s, 4, what);
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	if (!succeeded(scan_check(&s)) || !count)
		return false;
	/* The index is no more trusted than the rest. */
	return !best.offset ||
	       (best.offset > search->reader->extent.offset &&
		best.chunks_before < search->reader->chunk_count && move_if_early(search, best));
}

/* With no index, hop over the chunks' headers, and decompress only those that bisection visits. */
static struct error *seek_by_headers(const struct chunk_search *search)
{
	ARRAY(struct chunk_position) positions = { 0 };
	struct chunk_reader hopper = *search->reader;
	struct block block;

	do {
		struct chunk_position *position = array_push(&positions);

		if (!position) {
			free(positions.items);
			return error_nomem();
		}
		*position = hopper.next;
	} while (succeeded(locate_next(&hopper, &block)) && !hopper.ended);
	bisect(search, positions.items, positions.count - 1);
	free(positions.items);
	return NULL;
}

struct error *chunk_reader_seek(struct chunk_reader *reader, stamp_test *stamp_is_early,
				chunk_test *chunk_is_early, void *context, struct buf *scratch)
{
	struct chunk_search search = { reader, stamp_is_early, chunk_is_early, context, scratch };

	if (reader->ended)
		return NULL;
	if (reader->extent.compressed)
		return seek_by_index(&search) ? NULL : seek_by_headers(&search);
	bisect(&search, NULL, MIN(reader->extent.size, reader->file->size) / reader->piece_size);
	return NULL;
}
