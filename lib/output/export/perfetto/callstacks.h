/* SPDX-License-Identifier: MIT */
/* Samples as Perfetto's own, with each frame and call stack described before its first use. */
#pragma once

#include "analysis/stack-tree.h"
#include "output/export/perfetto/tracks.h"

/* Of one file. All zeroes at first. */
struct callstacks {
	struct stack_tree tree; /* a node's own count is 0 until its stack has been described */
	struct buf key;
	bool has_mappings;
};

must_check struct error *callstacks_put_sample(struct callstacks *callstacks, struct tracks *tracks,
					       const struct scan_event *sample);
void callstacks_release(struct callstacks *callstacks);
