/* SPDX-License-Identifier: MIT */
/* The names of user addresses that a recorder found after it had stored the events with them. */
#pragma once

#include "base/array.h"
#include "base/buf.h"
#include "format/metadata.h"

struct user_name {
	uint64_t address;
	const char *text; /* not trusted, and not NUL-terminated */
	uint32_t len;
	int32_t pid;
};

/* All zeroes has none; free(names.list.items) ends it. */
struct user_names {
	ARRAY(struct user_name) list; /* by pid and address */
};

/* @option is an ID_USER_NAMES, which must outlive @names, or NULL. Bad lines are skipped. */
must_check struct error *user_names_parse(struct user_names *names,
					  const struct trace_option *option);
/* Or NULL. */
const struct user_name *user_names_find(const struct user_names *names, int32_t pid,
					uint64_t address);
/* Appends a line of that option. */
void user_names_encode(int32_t pid, uint64_t address, const char *name, struct buf *out);
