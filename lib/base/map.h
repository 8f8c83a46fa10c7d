/* SPDX-License-Identifier: MIT */
/* A hash table from 64-bit keys to pointers other than NULL. All zeroes is an empty one. */
#pragma once

#include "base/error.h"

/* Multiplying by this spreads any pattern of keys over the high bits. */
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

struct map_slot {
	uint64_t key;
	void *value; /* NULL in a free slot */
};

struct map {
	struct map_slot *slots;
	size_t capacity; /* a power of two, at least twice the count */
	size_t count;
	uint64_t multiplier; /* random, so that a file cannot choose keys that collide */
};

/* A key for a text. Texts that collide are the caller's to tell apart. */
static inline uint64_t map_hash_text(const char *text, size_t len)
{
	uint64_t hash = 0;

	while (len--)
		hash = hash * 31 + (unsigned char)*text++;
	return hash;
}

static inline struct map_slot *map_probe(const struct map *map, uint64_t key)
{
	uint64_t hash = key * map->multiplier;
	size_t at = ((hash ^ hash >> 32) * map->multiplier) >> 32;

	for (;; at++) {
		struct map_slot *slot = &map->slots[at & (map->capacity - 1)];

		if (slot->key == key || !slot->value)
			return slot;
	}
}

static inline void *map_get(const struct map *map, uint64_t key)
{
	return map->count ? map_probe(map, key)->value : NULL;
}

/* Adds @key, or replaces its value. */
must_check struct error *map_put(struct map *map, uint64_t key, void *value);
/* Frees the table, not the values. */
/* @key need not be there. */
void map_remove(struct map *map, uint64_t key);
void map_release(struct map *map);
