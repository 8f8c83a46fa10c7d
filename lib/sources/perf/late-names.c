// SPDX-License-Identifier: MIT
#include "sources/perf/late-names.h"

#include "event/user-names.h"
#include "sources/perf/address-spaces.h"

#define MOST_ADDRESSES 131072
#define KEY_SIZE offsetof(struct late_address, is_return)

struct error *late_names_add(struct late_names *names, struct late_address address)
{
	if (strmap_get(&names->seen, &address, KEY_SIZE))
		return NULL;
	if (names->seen.count == MOST_ADDRESSES) {
		names->is_full = true;
		return NULL;
	}

	struct late_address *copy = arena_alloc(&names->arena, sizeof(address));

	if (!copy)
		return error_nomem();
	*copy = address;
	TRY(strmap_add(&names->seen, copy, KEY_SIZE, copy));
	return array_append(&names->waiting, copy);
}

struct error *late_names_store(struct late_names *names, struct address_spaces *spaces,
			       const struct source_context *context)
{
	auto_buf struct buf lines = { 0 }, name = { 0 };
	uint64_t now = shared_clock_now(spaces->clock);
	size_t kept = 0;

	array_for_each(waiting, &names->waiting) {
		name.len = 0;
		TRY(address_spaces_print_late(spaces, *waiting, now, &name));
		if (name.len)
			user_names_encode((*waiting)->event_pid, (*waiting)->address,
					  buf_string(&name), &lines);
		else
			names->waiting.items[kept++] = *waiting;
	}
	if (names->is_full && lines.len)
		notify(context->notifier, NOTICE_WARNING,
		       "user stacks have over %d different addresses, and the rest stay numbers; "
		       "record fewer tasks or for less time",
		       MOST_ADDRESSES);
	names->waiting.count = kept;
	TRY(buf_check(&name));
	return metadata_extend_option(context->metadata, ID_USER_NAMES, &lines);
}

void late_names_release(struct late_names *names)
{
	strmap_release(&names->seen);
	arena_release(&names->arena);
	free((void *)names->waiting.items);
}
