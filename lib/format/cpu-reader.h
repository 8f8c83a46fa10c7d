/* SPDX-License-Identifier: MIT */
/* The events of one CPU of one buffer, in the order stored, with their raw timestamps. */
#pragma once

#include "format/chunks.h"
#include "format/page.h"

/* Pages that come from elsewhere than a file, and may go on coming. */
struct page_supply {
	/* Replaces @pages with some more; false, with no change, if there are none just now. */
	bool (*next)(struct page_supply *supply, struct buf *pages);
};

struct cpu_reader {
	struct record record; /* its data lasts until the next is read */
	struct page_cursor page;
	struct error *failure; /* why cpu_reader_next() gave up early; the caller's to take */

	const struct trace_buffer *buffer;
	struct chunk_reader chunks;
	struct page_supply *supply; /* if set, it takes the place of the chunks */
	struct buf pages;
	size_t next_page;
	const uint8_t *first_of_page; /* the data of the first event there */
	uint32_t flaws;
};

must_check struct error *cpu_reader_init(struct cpu_reader *reader, struct trace_file *file,
					 const struct trace_buffer *buffer,
					 const struct cpu_data *data);
void cpu_reader_release(struct cpu_reader *reader);
#define scoped_cpu_reader __attribute__((cleanup(cpu_reader_release)))

/* Before the first event is read: skips most of those that are early, and no others. */
must_check struct error *cpu_reader_seek(struct cpu_reader *reader, stamp_test *is_early,
					 void *context);

/* Where an event lies. */
struct record_place {
	uint64_t page_ts;     /* as stored */
	uint64_t page_offset; /* in the file; 0 if the page is compressed, or not from a file */
	uint32_t offset;      /* of the event's header, in the page */
	uint32_t delta;	      /* the time in that header */
	bool is_first;	      /* of its page */
};

/* Of the event that was read last. */
struct record_place cpu_reader_place(const struct cpu_reader *reader);

/* With a supply, call it after a false to go on; a loss that had no event yet is kept. */
bool cpu_reader_turn_page(struct cpu_reader *reader);

/* False at the end. Damage is reported through the file, and marked as a loss. */
static always_inline bool cpu_reader_next(struct cpu_reader *reader)
{
	reader->record.lost = 0;
	return likely(page_next(&reader->page, &reader->record)) || cpu_reader_turn_page(reader);
}
