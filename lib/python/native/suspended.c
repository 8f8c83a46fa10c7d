// SPDX-License-Identifier: MIT
/* A hash table of the coroutines and greenlets that are suspended. Any thread may resume one. */
#include "python/native/native.h"

#define FIRST_CAPACITY 64

static struct suspended *slots;
static size_t count, capacity;

#ifdef Py_GIL_DISABLED
static PyMutex mutex;
#define LOCK() PyMutex_Lock(&mutex)
#define UNLOCK() PyMutex_Unlock(&mutex)
#else
#define LOCK()
#define UNLOCK()
#endif

static size_t home_of(const void *key)
{
	return label_mix(0, (uintptr_t)key >> 3) >> 24 & (capacity - 1);
}

/* The slot of @key, or the free one that it would take. */
static size_t find(const void *key)
{
	size_t at = home_of(key);

	while (slots[at].key && slots[at].key != key)
		at = (at + 1) & (capacity - 1);
	return at;
}

static bool grow(void)
{
	size_t old_capacity = capacity, new_capacity = capacity ? 2 * capacity : FIRST_CAPACITY;
	struct suspended *old = slots, *larger = calloc(new_capacity, sizeof(*larger));

	if (!larger)
		return false;
	slots = larger;
	capacity = new_capacity;
	for (size_t i = 0; i < old_capacity; i++)
		if (old[i].key)
			slots[find(old[i].key)] = old[i];
	free(old);
	return true;
}

bool suspended_put(struct suspended entry)
{
	LOCK();

	bool has_room = 2 * count < capacity || grow();

	if (has_room) {
		struct suspended *slot = &slots[find(entry.key)];

		count += !slot->key;
		*slot = entry;
	}
	UNLOCK();
	return has_room;
}

/* Later entries move up, so that no search stops short at the hole. */
static void clear(size_t hole)
{
	size_t mask = capacity - 1;

	for (size_t at = (hole + 1) & mask; slots[at].key; at = (at + 1) & mask) {
		if (((at - home_of(slots[at].key)) & mask) < ((at - hole) & mask))
			continue;
		slots[hole] = slots[at];
		hole = at;
	}
	slots[hole] = (struct suspended){ 0 };
	count--;
}

struct suspended suspended_take(const void *key)
{
	struct suspended entry = { 0 };

	LOCK();
	if (count) {
		size_t at = find(key);

		entry = slots[at];
		if (entry.key)
			clear(at);
	}
	UNLOCK();
	return entry;
}

/* Another thread may have been changing the table, so it is not freed. */
void suspended_forget_all(void)
{
	slots = NULL;
	count = capacity = 0;
#ifdef Py_GIL_DISABLED
	mutex = (PyMutex){ 0 };
#endif
}
