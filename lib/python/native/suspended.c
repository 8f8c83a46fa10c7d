// SPDX-License-Identifier: MIT
/* What the table of suspended calls seldom has to do. */
#include "python/native/suspended.h"

#define FIRST_CAPACITY 256

struct suspended_table suspended;

/* The slots of an empty table, so that a search need not check for one. */
static struct suspended no_slots[1];

/* Another thread may have been changing the table, so it is not freed. */
void suspended_forget_all(void)
{
	suspended = (struct suspended_table){ no_slots };
}

/* The table is kept at most half full. */
bool suspended_grow(void)
{
	size_t old_capacity = suspended.mask + 1;
	size_t capacity = Py_MAX(2 * old_capacity, FIRST_CAPACITY);
	struct suspended *old = suspended.slots, *larger = calloc(capacity, sizeof(*larger));

	if (!larger)
		return false;
	suspended.slots = larger;
	suspended.mask = capacity - 1;
	suspended.room = capacity / 2 - old_capacity / 2;
	for (size_t i = 0; i < old_capacity; i++)
		if (old[i].key)
			larger[suspended_find(old[i].key)] = old[i];
	if (old != no_slots)
		free(old);
	return true;
}

void suspended_fill_hole(size_t hole)
{
	struct suspended *slots = suspended.slots;
	size_t mask = suspended.mask;

	for (size_t at = (hole + 1) & mask; slots[at].key; at = (at + 1) & mask) {
		if (((at - suspended_home(slots[at].key)) & mask) < ((at - hole) & mask))
			continue;
		slots[hole] = slots[at];
		slots[at].key = NULL;
		hole = at;
	}
}
