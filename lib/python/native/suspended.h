/* SPDX-License-Identifier: MIT */
/*
 * A hash table of the coroutines and greenlets that are suspended. Any thread may resume one. Each
 * await adds and removes an entry, so that much is inline.
 */
#pragma once

#include "python/native/native.h"

struct suspended {
	const void *key; /* a coroutine's frame, or a greenlet; NULL for none */
	uintptr_t value; /* not 0 */
};

struct suspended_table {
	struct suspended *slots; /* never NULL */
	size_t mask;		 /* one less than the number of slots */
	size_t room;		 /* for entries, before it must grow */
#ifdef Py_GIL_DISABLED
	PyMutex mutex;
#endif
};

extern struct suspended_table suspended HIDDEN;

#ifdef Py_GIL_DISABLED
#define SUSPENDED_LOCK() PyMutex_Lock(&suspended.mutex)
#define SUSPENDED_UNLOCK() PyMutex_Unlock(&suspended.mutex)
#else
#define SUSPENDED_LOCK()
#define SUSPENDED_UNLOCK()
#endif

/* For a forked child, and for a new recording. It must precede any other use. */
void suspended_forget_all(void);
COLD bool suspended_grow(void);
/* Moves later entries up, so that no search stops short at the free slot @hole. */
void suspended_fill_hole(size_t hole);

HOT size_t suspended_home(const void *key)
{
	return (uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15) >> 32 & suspended.mask;
}

/* The slot of @key, or the free one that it would take. */
HOT size_t suspended_find(const void *key)
{
	size_t at = suspended_home(key);

	while (suspended.slots[at].key != key && UNLIKELY(suspended.slots[at].key))
		at = (at + 1) & suspended.mask;
	return at;
}

/* False if there is no memory. */
HOT bool suspended_put(const void *key, uintptr_t value)
{
	SUSPENDED_LOCK();

	bool has_room = suspended.room || suspended_grow();

	if (has_room) {
		struct suspended *slot = &suspended.slots[suspended_find(key)];

		suspended.room -= !slot->key;
		*slot = (struct suspended){ key, value };
	}
	SUSPENDED_UNLOCK();
	return has_room;
}

/* Removes the entry of @key, and returns its value; or 0. */
HOT uintptr_t suspended_take(const void *key)
{
	uintptr_t value = 0;

	SUSPENDED_LOCK();

	size_t at = suspended_find(key);

	if (suspended.slots[at].key == key) {
		value = suspended.slots[at].value;
		suspended.slots[at].key = NULL;
		suspended.room++;
		if (UNLIKELY(suspended.slots[(at + 1) & suspended.mask].key))
			suspended_fill_hole(at);
	}
	SUSPENDED_UNLOCK();
	return value;
}
