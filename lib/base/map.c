// SPDX-License-Identifier: MIT
#include "base/map.h"

#include "base/clock.h"

static struct error *grow(struct map *map)
{
	struct map larger = {
		.capacity = MAX(map->capacity * 2, 16),
		.count = map->count,
		.multiplier = clock_now_ns() * GOLDEN_RATIO | 1,
	};

	larger.slots = calloc(larger.capacity, sizeof(*larger.slots));
	if (!larger.slots)
		return error_nomem();
	for (size_t i = 0; i < map->capacity; i++)
		if (map->slots[i].value)
			*map_probe(&larger, map->slots[i].key) = map->slots[i];
	free(map->slots);
	*map = larger;
	return NULL;
}

struct error *map_put(struct map *map, uint64_t key, void *value)
{
	if (map->count * 2 >= map->capacity)
		TRY(grow(map));

	struct map_slot *slot = map_probe(map, key);

	map->count += !slot->value;
	*slot = (struct map_slot){ key, value };
	return NULL;
}

void map_remove(struct map *map, uint64_t key)
{
	struct map_slot *slot = map->count ? map_probe(map, key) : NULL;

	if (!slot || !slot->value)
		return;
	*slot = (struct map_slot){ 0 };
	map->count--;
	/* Those that follow are put in again, so that no search stops short at the hole. */
	for (size_t at = slot - map->slots + 1;
	     (slot = &map->slots[at & (map->capacity - 1)])->value; at++) {
		struct map_slot moved = *slot;

		*slot = (struct map_slot){ 0 };
		*map_probe(map, moved.key) = moved;
	}
}

void map_release(struct map *map)
{
	free(map->slots);
	*map = (struct map){ 0 };
}
