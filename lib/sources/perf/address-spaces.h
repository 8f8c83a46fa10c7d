/* SPDX-License-Identifier: MIT */
/* What code each process has mapped, kept up to date by perf's records, to name its addresses. */
#pragma once

#include "base/strmap.h"
#include "sources/perf/late-names.h"
#include "sources/perf/rings.h"
#include "sources/perf/unwind.h"

/* Fill in the clock. */
struct address_spaces {
	const struct shared_clock *clock; /* of the records */
	bool keeps_history; /* of mappings that are gone, for address_spaces_print_late() */
	size_t history_size;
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
/* Reads the mappings of a process that is older than the records. */
must_check struct error *address_spaces_learn(struct address_spaces *address_spaces, pid_t pid);
/*
 * For an address of an unknown time before @now: appends its name from the history, or from the
 * process's JIT map. Appends nothing if it has none, or if different code has been there.
 */
must_check struct error *address_spaces_print_late(struct address_spaces *address_spaces,
						   const struct late_address *late, uint64_t now,
						   struct buf *out);
void address_spaces_release(struct address_spaces *address_spaces);
