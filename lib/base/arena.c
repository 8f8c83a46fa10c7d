#include "base/arena.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_BLOCK_SIZE (1 * KiB)
#define LARGEST_BLOCK_SIZE (256 * KiB)

struct arena_block {
	struct arena_block *older;
	size_t used;
	size_t size;
	alignas(max_align_t) char bytes[];
};

void *arena_alloc(struct arena *arena, size_t size)
{
	struct arena_block *block = arena->newest;

	if (size > SIZE_MAX / 2)
		return NULL;
	size = roundup(size, alignof(max_align_t));
	if (!block || size > block->size - block->used) {
		size_t usual = block ? MIN(block->size * 2, LARGEST_BLOCK_SIZE) : FIRST_BLOCK_SIZE;

		block = calloc(1, sizeof(*block) + MAX(size, usual));
		if (!block)
			return NULL;
		block->size = MAX(size, usual);
		block->older = arena->newest;
		arena->newest = block;
	}
	block->used += size;
	return block->bytes + block->used - size;
}

char *arena_string(struct arena *arena, const char *text, size_t len)
{
	char *copy = arena_alloc(arena, len + 1);

	return copy ? memcpy(copy, text, len) : NULL;
}

void arena_release(struct arena *arena)
{
	while (arena->newest) {
		struct arena_block *older = arena->newest->older;

		free(arena->newest);
		arena->newest = older;
	}
}
