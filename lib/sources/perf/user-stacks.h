/* SPDX-License-Identifier: MIT */
/*
 * Names the addresses in ftrace's user_stack events. Those may be read long after their task has
 * ended, so a perf event that counts nothing reports every mapping, and all are remembered.
 */
#pragma once

#include "event/event-format.h"
#include "session/source.h"

struct user_stacks;

/* Follows @processes and their children, or with none all. @format's fields are borrowed. */
must_check struct error *user_stacks_open(const struct source_context *context,
					  const struct pid_list *processes,
					  const struct event_format *format,
					  struct user_stacks **out);
void user_stacks_close(struct user_stacks *stacks);
DEFINE_SCOPED(user_stacks, user_stacks_close);

/* From any thread: notes the addresses in recorded @pages. */
must_check struct error *user_stacks_scan(struct user_stacks *stacks, const void *pages,
					  size_t size, uint32_t page_size);
/* Reads the new mappings. Call it every few seconds. @stacks may be NULL. */
must_check struct error *user_stacks_follow(struct user_stacks *stacks);
/* Stores the names of the addresses that are new. */
must_check struct error *user_stacks_store(struct user_stacks *stacks);
