/* SPDX-License-Identifier: MIT */
/* What code each process has mapped, kept up to date by perf's records, to name its addresses. */
#pragma once

#include "base/strmap.h"
#include "sources/perf/rings.h"
#include "sources/perf/unwind.h"

/* Fill in the clock. */
struct address_spaces {
	const struct shared_clock *clock; /* of the records */
	struct map by_pid;
	struct strmap objects; /* the files, by "INODE GENERATION PATH" */
	struct object *newest_object;
	struct arena arena;
};

/* Takes any record, in the order of time. */
must_check struct error *address_spaces_note(struct address_spaces *address_spaces,
					     const struct perf_record *record, struct cursor body);
/* Appends the function at @address in the task of @sample; or FILE+OFFSET, or the address. */
must_check struct error *address_spaces_print(struct address_spaces *address_spaces,
					      const struct perf_record *sample, uint64_t address,
					      bool is_return, struct buf *out,
					      struct code_info *code);
void address_spaces_release(struct address_spaces *address_spaces);
