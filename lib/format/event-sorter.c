// SPDX-License-Identifier: MIT
#include "format/event-sorter.h"

#include <errno.h>
#include <fcntl.h>

#include "base/io.h"
#include "format/page-writer.h"

#define SORTED_BLOCK_SIZE (64 * KiB)

/* In a block, each event's data follows one of these. */
struct event_head {
	uint64_t ts;
	int64_t lost;
	uint64_t size;
};

struct stored_block {
	uint64_t offset;
	size_t size;
};

struct sorted_cpu {
	uint32_t buffer;
	uint32_t cpu;
	uint64_t last_ts;
	int64_t lost; /* since its last event */
	ARRAY(struct stored_block) stored;
	struct buf block; /* follows those */
};

static uint64_t key_of(uint32_t buffer, uint32_t cpu)
{
	return (uint64_t)buffer << 32 | cpu;
}

void event_sorter_release(struct event_sorter *sorter)
{
	array_for_each(cpu, &sorter->cpus) {
		free((*cpu)->stored.items);
		buf_release(&(*cpu)->block);
		free(*cpu);
	}
	free((void *)sorter->cpus.items);
	map_release(&sorter->cpus_by_key);
	fd_leave_scope(&sorter->fd);
}

static struct error *find_cpu(struct event_sorter *sorter, uint32_t buffer, uint32_t number,
			      struct sorted_cpu **out)
{
	*out = map_get(&sorter->cpus_by_key, key_of(buffer, number));
	if (likely(*out))
		return NULL;

	auto_free struct sorted_cpu *cpu = malloc(sizeof(*cpu));
	struct sorted_cpu **last = cpu ? array_push(&sorter->cpus) : NULL;

	if (!last)
		return error_nomem();
	*cpu = (struct sorted_cpu){ buffer, number };
	*out = *last = take_ptr(&cpu);
	return map_put(&sorter->cpus_by_key, key_of(buffer, number), *out);
}

static struct error *store_block(struct event_sorter *sorter, struct sorted_cpu *cpu)
{
	if (sorter->fd < 0)
		TRY(open_unnamed_file(sorter->directory, &sorter->fd));
	TRY(write_at(sorter->fd, cpu->block.data, cpu->block.len, sorter->size));
	TRY(array_append(&cpu->stored, (struct stored_block){ sorter->size, cpu->block.len }));
	sorter->size += cpu->block.len;
	cpu->block.len = 0;
	return NULL;
}

struct error *event_sorter_add(struct event_sorter *sorter, uint32_t buffer,
			       const struct record *record)
{
	struct sorted_cpu *cpu;

	TRY(find_cpu(sorter, buffer, record->cpu, &cpu));

	struct event_head head = { record->ts, join_losses(cpu->lost, record->lost), record->size };

	if (cpu->block.len && cpu->block.len + sizeof(head) + head.size >= SORTED_BLOCK_SIZE)
		TRY(store_block(sorter, cpu));
	buf_append(&cpu->block, &head, sizeof(head));
	buf_append(&cpu->block, record->data, record->size);
	cpu->last_ts = record->ts;
	cpu->lost = 0;
	return buf_check(&cpu->block);
}

struct error *event_sorter_add_loss(struct event_sorter *sorter, uint32_t buffer,
				    const struct record *record)
{
	struct sorted_cpu *cpu;

	if (!record->lost)
		return NULL;
	TRY(find_cpu(sorter, buffer, record->cpu, &cpu));
	cpu->lost = join_losses(cpu->lost, record->lost);
	return NULL;
}

uint64_t event_sorter_last_time(const struct event_sorter *sorter, uint32_t buffer, uint32_t number)
{
	const struct sorted_cpu *cpu = map_get(&sorter->cpus_by_key, key_of(buffer, number));

	return cpu ? cpu->last_ts : 0;
}

static struct error *drain_block(const char *block, size_t size, struct page_writer *out)
{
	struct event_head head;

	for (size_t at = 0; at < size; at += sizeof(head) + head.size) {
		memcpy(&head, block + at, sizeof(head));

		struct record record = { head.ts, (const uint8_t *)block + at + sizeof(head),
					 head.size, .lost = head.lost };

		TRY(page_writer_add(out, &record));
	}
	return NULL;
}

static struct error *drain_cpu(const struct event_sorter *sorter, const struct sorted_cpu *cpu,
			       const struct metadata *metadata, struct writer *writer)
{
	scoped_page_writer struct page_writer out = { 0 };
	auto_buf struct buf room = { 0 };

	TRY(page_writer_begin(&out, writer, metadata, cpu->buffer, cpu->cpu));
	array_for_each(stored, &cpu->stored) {
		char *block = buf_reserve(&room, stored->size);

		if (!block)
			return error_nomem();
		TRY(read_at(sorter->fd, block, stored->size, stored->offset));
		TRY(drain_block(block, stored->size, &out));
	}
	TRY(drain_block(cpu->block.data, cpu->block.len, &out));
	return page_writer_end(&out, cpu->lost);
}

static int compare_cpus(const void *left, const void *right)
{
	const struct sorted_cpu *a = *(struct sorted_cpu *const *)left;
	const struct sorted_cpu *b = *(struct sorted_cpu *const *)right;

	return key_of(a->buffer, a->cpu) < key_of(b->buffer, b->cpu) ? -1 : a != b;
}

struct error *event_sorter_drain(struct event_sorter *sorter, const struct metadata *metadata,
				 struct writer *writer)
{
	if (sorter->cpus.count)
		qsort((void *)sorter->cpus.items, sorter->cpus.count, sizeof(struct sorted_cpu *),
		      compare_cpus);
	array_for_each(cpu, &sorter->cpus)
		TRY(drain_cpu(sorter, *cpu, metadata, writer));
	return NULL;
}
