/* SPDX-License-Identifier: MIT */
/*
 * The option ID_GUEST, by which a host's file names a file that belongs with it: that machine's
 * name, its u64 trace id, a u32 count of CPUs, and for each a u32 number and the u32 pid of the
 * host's thread that runs it.
 */
#pragma once

#include "base/cursor.h"
#include "format/file.h"

/* For a CPU that no thread of the host is known to run. */
#define NO_VCPU_THREAD (-1)

struct guest_option {
	const char *name;
	uint64_t trace_id;
	struct cursor cpus;
};

/* The id by which other files name @file, or 0. */
uint64_t trace_file_id(const struct trace_file *file);

/* The id is 0 if @option is of another kind, or is cut short. The result points into @option. */
struct guest_option guest_option_read(const struct trace_option *option, bool swap);
/* False after the last. */
bool guest_option_next_thread(struct guest_option *guest, int32_t *pid);

/* Appends the option's body. @threads has a pid for each CPU, or is NULL if none is known. */
void guest_option_encode(const char *name, uint64_t trace_id, const int32_t *threads, uint32_t cpus,
			 bool swap, struct buf *out);
