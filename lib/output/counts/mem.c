// SPDX-License-Identifier: MIT
/* Follows each slab allocation to its free, and adds the bytes up by the function that asked. */
#include <inttypes.h>

#include "base/strf.h"
#include "output/counts/counts.h"
#include "output/wholeness.h"
#include "output/words.h"

/* The kernel's ZERO_SIZE_PTR. A failed allocation gives NULL, which is below it. */
#define LAST_EMPTY_POINTER 16
#define NAME_WIDTH 32

struct bytes {
	uint64_t allocated, requested;
};

struct allocator {
	uint64_t address;
	const char *name; /* NULL if the address has no symbol */
	struct bytes unfreed, total, peak;
	int64_t peak_waste;
};

struct allocation {
	struct allocator *allocator;
	const struct trace_buffer *buffer;
	struct bytes bytes;
	struct allocation *next_spare;
};

struct mem_file {
	struct map by_call_site, by_function; /* of allocators */
	struct map unfreed;		      /* of allocations, by pointer */
};

struct mem {
	const struct count_job *job;
	ARRAY(struct mem_file) files;
	ARRAY(struct allocator *) allocators;
	struct allocation *spare;
	bool has_frees;
	struct marked_losses losses;
	struct arena arena;
};

static int64_t waste_of(struct bytes bytes)
{
	return (int64_t)(bytes.allocated - bytes.requested);
}

static never_inline struct error *add_call_site(struct mem *mem, struct mem_file *file,
						const struct scan_event *event,
						struct allocator **out)
{
	uint64_t call_site = event_bits(event, SLAB_CALL_SITE);
	const struct symbols *symbols;

	TRY(catalog_symbols(event->stream->trace->catalog, &symbols));

	const struct symbol *symbol = symbols_find(symbols, call_site);
	uint64_t address = symbol ? symbol->address : call_site;

	*out = map_get(&file->by_function, address);
	if (!*out) {
		*out = arena_alloc(&mem->arena, sizeof(**out));
		if (!*out)
			return error_nomem();
		**out = (struct allocator){ address, symbol ? symbol->name : NULL };
		TRY(array_append(&mem->allocators, *out));
		TRY(map_put(&file->by_function, address, *out));
	}
	return map_put(&file->by_call_site, call_site, *out);
}

static void free_pointer(struct mem *mem, struct mem_file *file, uint64_t pointer)
{
	struct allocation *allocation = map_get(&file->unfreed, pointer);

	if (!allocation)
		return;
	allocation->allocator->unfreed.allocated -= allocation->bytes.allocated;
	allocation->allocator->unfreed.requested -= allocation->bytes.requested;
	map_remove(&file->unfreed, pointer);
	allocation->next_spare = mem->spare;
	mem->spare = allocation;
}

static void charge(struct allocator *allocator, struct bytes bytes)
{
	allocator->total.allocated += bytes.allocated;
	allocator->total.requested += bytes.requested;
	allocator->unfreed.allocated += bytes.allocated;
	allocator->unfreed.requested += bytes.requested;
	allocator->peak.allocated = MAX(allocator->peak.allocated, allocator->unfreed.allocated);
	allocator->peak.requested = MAX(allocator->peak.requested, allocator->unfreed.requested);
	allocator->peak_waste = MAX(allocator->peak_waste, waste_of(allocator->unfreed));
}

static struct error *add_allocation(struct mem *mem, struct mem_file *file,
				    const struct scan_event *event)
{
	uint64_t pointer = event_bits(event, SLAB_POINTER);
	struct allocator *allocator =
		map_get(&file->by_call_site, event_bits(event, SLAB_CALL_SITE));
	const struct allocation *earlier = map_get(&file->unfreed, pointer);

	if (pointer <= LAST_EMPTY_POINTER)
		return NULL;
	/* Two instances have recorded the same allocation. */
	if (earlier && earlier->allocator == allocator && earlier->buffer != event->stream->buffer)
		return NULL;
	/* Memory that is handed out again was freed, if unseen: a bulk free has no event. */
	if (earlier)
		free_pointer(mem, file, pointer);
	if (!event_counts(mem->job, event))
		return NULL;
	if (unlikely(!allocator))
		TRY(add_call_site(mem, file, event, &allocator));

	struct allocation *allocation = mem->spare ?: arena_alloc(&mem->arena, sizeof(*allocation));

	if (!allocation)
		return error_nomem();
	mem->spare = allocation->next_spare;
	*allocation = (struct allocation){
		allocator,
		event->stream->buffer,
		{ event_bits(event, SLAB_ALLOCATED), event_bits(event, SLAB_REQUESTED) },
	};
	charge(allocator, allocation->bytes);
	return map_put(&file->unfreed, pointer, allocation);
}

static struct error *add_events(void *context, void *batch, bool *last)
{
	struct mem *mem = context;
	struct scan *scan = mem->job->scan;
	struct scan_event event;

	(void)batch;
	for (int i = 0; i < COUNT_BATCH_EVENTS; i++) {
		if (!scan_next(scan, &event)) {
			*last = true;
			return scan_check(scan);
		}

		struct mem_file *file = &mem->files.items[event.type->trace_index];

		marked_losses_add(&mem->losses, &event);
		if (event.type->role == ROLE_ALLOC) {
			TRY(add_allocation(mem, file, &event));
		} else if (event.type->role == ROLE_FREE) {
			mem->has_frees = true;
			free_pointer(mem, file, event_bits(&event, SLAB_POINTER));
		}
	}
	return NULL;
}

/* A file with no format for an allocation need not be read. */
static bool may_have_allocations(const struct scan *scan)
{
	for (size_t i = 0; i < scan->trace_count; i++) {
		size_t count;
		const struct event_format *const *formats =
			catalog_formats(scan->traces[i]->catalog, &count);

		for (size_t j = 0; j < count; j++) {
			struct event_type type = { .format = formats[j] };

			event_type_classify(&type);
			if (type.role == ROLE_ALLOC)
				return true;
		}
	}
	return false;
}

static int compare_allocators(const void *left, const void *right)
{
	const struct allocator *a = *(struct allocator *const *)left;
	const struct allocator *b = *(struct allocator *const *)right;

	if (waste_of(a->unfreed) != waste_of(b->unfreed))
		return waste_of(a->unfreed) > waste_of(b->unfreed) ? -1 : 1;
	if (a->unfreed.allocated != b->unfreed.allocated)
		return a->unfreed.allocated > b->unfreed.allocated ? -1 : 1;
	if (a->total.allocated != b->total.allocated)
		return a->total.allocated > b->total.allocated ? -1 : 1;
	return (a->address > b->address) - (a->address < b->address);
}

static void put_row(const struct allocator *row, struct buf *text)
{
	auto_buf struct buf name = { 0 };

	put_name(row->name ?: strf("0x%" PRIx64, row->address).text, &name);
	buf_printf(text, "%*s\t%" PRId64 "\t%" PRIu64 "\t%" PRIu64, NAME_WIDTH, buf_string(&name),
		   waste_of(row->unfreed), row->unfreed.allocated, row->unfreed.requested);
	buf_printf(text, "\t\t%8" PRIu64 "   %8" PRIu64, row->total.allocated,
		   row->total.requested);
	buf_printf(text, "\t\t%8" PRIu64 "   %8" PRIu64 "\t%" PRId64 "\n", row->peak.allocated,
		   row->peak.requested, row->peak_waste);
	text->failed |= name.failed;
}

static struct error *print(struct mem *mem)
{
	auto_buf struct buf text = { 0 };

	buf_puts(&text, "                Function            \tWaste\tAlloc\treq\t\t"
			"TotAlloc     TotReq\t\tMaxAlloc     MaxReq\tMaxWaste\n"
			"                --------            \t-----\t-----\t---\t\t"
			"--------     ------\t\t--------     ------\t--------\n");
	if (mem->allocators.count)
		qsort((void *)mem->allocators.items, mem->allocators.count, sizeof(void *),
		      compare_allocators);
	array_for_each(row, &mem->allocators)
		put_row(*row, &text);
	return text_output_flush(&mem->job->output, &text);
}

static void release(struct mem *mem)
{
	array_for_each(file, &mem->files) {
		map_release(&file->by_call_site);
		map_release(&file->by_function);
		map_release(&file->unfreed);
	}
	free(mem->files.items);
	free((void *)mem->allocators.items);
	arena_release(&mem->arena);
}

struct error *mem_write(const struct count_job *job)
{
	__attribute__((cleanup(release))) struct mem mem = { job };

	TRY(array_grow_to(&mem.files, job->scan->trace_count));
	if (may_have_allocations(job->scan))
		TRY(scan_run(job->scan, &(struct scan_ops){ .fill = add_events }, &mem));
	if (job->on_counted)
		job->on_counted();
	TRY(print(&mem));
	if (!mem.allocators.count || !mem.has_frees)
		notify(job->notifier, NOTICE_WARNING,
		       "%s; record with -e kmalloc -e kfree -e kmem_cache_alloc -e kmem_cache_free",
		       mem.allocators.count ? "no free was read, so all memory counts as unfreed"
					    : "no allocation was counted");
	return warn_unless_whole(
		job->scan, mem.losses,
		"The totals may be too low, and freed memory may count as unfreed.", job->notifier);
}
