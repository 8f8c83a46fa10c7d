/* SPDX-License-Identifier: MIT */
/* The texts that a report prints for a number field, such as "D", "TIMER" or "8,0". */
#pragma once

#include "base/string-list.h"
#include "event/print-fmt.h"
#include "event/task-states.h"

#define MOST_PRINTED_PARTS 4

struct spellings {
	/* Each prints one part of the print format. "vec=%u [action=%s]" has two for vec. */
	struct print_program *parts[MOST_PRINTED_PARTS];
	size_t part_count;
	/* For sched_switch's prev_state, which the report does not print as the kernel does. */
	struct task_states states;
	struct string_list names; /* the string constants of those parts */
	bool has_other_text;	  /* a part may print more than names, numbers and addresses */
};

must_check struct error *spellings_create(struct catalog *catalog,
					  const struct event_format *format,
					  const struct event_field *field, struct spellings **out);
void spellings_free(struct spellings *spellings);
DEFINE_SCOPED(spellings, spellings_free);

static inline bool spellings_have_names(const struct spellings *spellings)
{
	return spellings->names.names.count;
}
