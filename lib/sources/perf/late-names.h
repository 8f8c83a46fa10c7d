/* SPDX-License-Identifier: MIT */
/* User addresses that events hold as numbers, and whose names are stored later, in ID_USER_NAMES.
 */
#pragma once

#include "base/strmap.h"
#include "session/source.h"

struct address_spaces;

struct late_address {
	uint64_t address;
	int32_t event_pid; /* as the events show the thread */
	int32_t process;   /* in our pid namespace */
	bool is_return;
};

/* All zeroes has none. */
struct late_names {
	struct strmap seen;
	struct arena arena;
	ARRAY(const struct late_address *) waiting;
	bool is_full;
};

must_check struct error *late_names_add(struct late_names *names, struct late_address address);
/* Stores those that are new and have a name. The others are tried again next time. */
must_check struct error *late_names_store(struct late_names *names, struct address_spaces *spaces,
					  const struct source_context *context);
void late_names_release(struct late_names *names);
