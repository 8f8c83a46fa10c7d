/* SPDX-License-Identifier: MIT */
/* Takes buffers out of use, whoever set them up. */
#pragma once

#include "kernel/buffer-list.h"

/* What is to become of one buffer. */
struct reset_target {
	struct instance *instance;
	uint64_t size; /* in bytes for each CPU, or 0 to keep it */
	bool remove;
};

/*
 * Changes nothing if one of them is being recorded. After that it does all that it can: the first
 * failure is returned, and the others are warnings. @kept_kinds are of enum dynamic_kind.
 */
must_check struct error *reset_buffers(struct tracing *tracing, const struct reset_target *targets,
				       size_t count, unsigned int kept_kinds);
