/* SPDX-License-Identifier: MIT */
/* Names the kernel's addresses in samples, also in modules and BPF programs that are loaded later.
 */
#pragma once

#include "base/notice.h"
#include "event/symbols.h"

/* All zeroes names nothing. */
struct kernel_names {
	struct symbols *symbols; /* NULL if they are hidden */
	int fd;			 /* of kallsyms; it shows addresses for as long as it is open */
	uint64_t text_start, text_end; /* of the kernel itself, which never changes */
	uint64_t modules_hash;
	bool may_have_changed; /* since the modules were last compared */
	bool is_outdated;
	uint64_t next_read_ns;
};

/* @lift lifts kernel.kptr_restrict for a moment. Hidden symbols are only a warning. */
must_check struct error *kernel_names_open(struct kernel_names *names, bool lift,
					   const struct notifier *notifier);
/* Appends the function at @address, or else the address. */
must_check struct error *kernel_names_print(struct kernel_names *names, uint64_t address,
					    bool is_return, struct buf *out);
void kernel_names_close(struct kernel_names *names);
