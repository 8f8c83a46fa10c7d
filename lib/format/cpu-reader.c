// SPDX-License-Identifier: MIT
#include "format/cpu-reader.h"

#include <inttypes.h>

/* More would bury the first, which is usually the cause of the rest. */
#define FLAWS_REPORTED 3

static struct error *name_cpu(const struct cpu_reader *reader, struct error *err)
{
	const char *instance = reader->buffer->info.name;

	return error_wrap(err, "%s%sCPU %u", instance, *instance ? ", " : "", reader->record.cpu);
}

/* False if reading cannot go on. */
static bool survive(struct cpu_reader *reader, struct error *err)
{
	if (!err)
		return true;
	reader->record.lost = LOST_UNCOUNTED;
	if (++reader->flaws > FLAWS_REPORTED && error_kind(err) != ERR_NOMEM) {
		error_free(err);
		return true;
	}
	err = name_cpu(reader, err);
	if (reader->flaws == FLAWS_REPORTED)
		err = error_advise(err, "further damage to this CPU is not listed");
	reader->failure = trace_file_lost(reader->chunks.file, err);
	return !reader->failure;
}

struct error *cpu_reader_init(struct cpu_reader *reader, struct trace_file *file,
			      const struct trace_buffer *buffer, const struct cpu_data *data)
{
	*reader = (struct cpu_reader){ .record.cpu = data->cpu, .buffer = buffer };
	survive(reader,
		chunk_reader_init(&reader->chunks, file, &data->extent, buffer->info.page_size));
	return take_ptr(&reader->failure);
}

void cpu_reader_release(struct cpu_reader *reader)
{
	buf_release(&reader->pages);
	error_free(take_ptr(&reader->failure));
}

/* The last page may be cut; its first events are still good. */
static void open_page(struct cpu_reader *reader)
{
	struct trace_abi abi = reader->chunks.file->abi;
	const char *page = reader->pages.data + reader->next_page;
	size_t size = reader->buffer->info.page_size;
	size_t present = MIN(size, reader->pages.len - reader->next_page);

	reader->next_page += present;
	reader->page = present < page_header_size(abi) ? (struct page_cursor){ .damaged = true }
						       : page_open_part(page, size, present, abi);
	reader->record.lost = join_losses(reader->record.lost, reader->page.lost);
}

/* There is no event left to carry the mark. */
static void warn_of_last_loss(struct cpu_reader *reader)
{
	int64_t lost = reader->record.lost;

	if (!lost || reader->flaws)
		return;

	struct error *err =
		lost == LOST_UNCOUNTED
			? error_new(ERR_DAMAGED, "events were lost after its last")
			: error_new(ERR_DAMAGED, "%" PRId64 " events were lost after its last",
				    lost);

	reader->failure = trace_file_flawed(reader->chunks.file, name_cpu(reader, err));
}

static bool fetch_pages(struct cpu_reader *reader)
{
	if (reader->supply) {
		if (!reader->supply->next(reader->supply, &reader->pages))
			return false;
	} else if (reader->chunks.ended) {
		warn_of_last_loss(reader);
		return false;
	} else if (!survive(reader, chunk_reader_next(&reader->chunks, &reader->pages))) {
		return false;
	}
	reader->next_page = 0;
	return true;
}

bool cpu_reader_turn_page(struct cpu_reader *reader)
{
	do {
		if (reader->page.damaged &&
		    !survive(reader, error_new(ERR_DAMAGED, "a page is damaged or cut short")))
			return false;
		reader->page.damaged = false;
		while (reader->next_page >= reader->pages.len)
			if (!fetch_pages(reader))
				return false;
		open_page(reader);
	} while (!page_next(&reader->page, &reader->record));
	reader->first_of_page = reader->record.data;
	return true;
}

/* Whether @at lies between two entries of @page, and not inside one. */
static bool is_entry_start(const uint8_t *page, size_t size, struct trace_abi abi,
			   const uint8_t *at)
{
	struct page_cursor cursor = page_open(page, size, abi);

	cursor.end = at;
	cursor.damaged = false;
	for (struct record record; page_next(&cursor, &record);)
		;
	return !cursor.damaged;
}

struct record_place cpu_reader_place(const struct cpu_reader *reader)
{
	const struct chunk_reader *chunks = &reader->chunks;
	struct trace_abi abi = chunks->file->abi;
	size_t size = reader->buffer->info.page_size, start = (reader->next_page - 1) / size * size;
	const uint8_t *page = (const uint8_t *)reader->pages.data + start;
	const uint8_t *data = reader->record.data;
	bool is_big = abi_is_big_endian(abi);
	uint32_t last = load_u32(data - 4, abi.swap), before = load_u32(data - 8, abi.swap);
	/* A long event has its length after its header. A short one's header can look the same. */
	bool is_long = reader->record.size > 4 * ENTRY_LONGEST_SHORT_DATA ||
		       (roundup(last, 4) == reader->record.size + 4 &&
			!is_entry_start(page, size, abi, data - 4));
	uint32_t header = is_long ? before : last;
	bool is_plain = !reader->supply && !chunks->extent.compressed;

	return (struct record_place){
		.page_ts = load_u64(page, abi.swap),
		.page_offset = is_plain ? chunks->next.offset - reader->pages.len + start : 0,
		.offset = data - page - (is_long ? 8 : 4),
		.delta = is_big ? header % (UINT32_C(1) << ENTRY_DELTA_BITS) : header >> 5,
		.is_first = data == reader->first_of_page,
	};
}

struct seek {
	struct cpu_reader *reader;
	stamp_test *is_early;
	void *context;
};

static bool stamp_is_early(void *context, uint64_t ts)
{
	const struct seek *seek = context;

	return seek->is_early(seek->context, ts);
}

/* An empty page may hold any timestamp, so go by the first that is not. */
static bool chunk_is_early(void *context, const struct buf *chunk)
{
	const struct cpu_reader *reader = ((const struct seek *)context)->reader;
	size_t size = reader->buffer->info.page_size;
	struct record first;

	for (size_t at = 0; chunk->len - at >= size; at += size) {
		struct page_cursor page =
			page_open(chunk->data + at, size, reader->chunks.file->abi);

		if (page_next(&page, &first))
			return stamp_is_early(context, first.ts);
	}
	return false;
}

struct error *cpu_reader_seek(struct cpu_reader *reader, stamp_test *is_early, void *context)
{
	struct seek seek = { reader, is_early, context };
	struct error *err = chunk_reader_seek(&reader->chunks, stamp_is_early, chunk_is_early,
					      &seek, &reader->pages);

	reader->pages.len = 0;
	return err;
}
