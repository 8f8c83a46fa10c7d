/* SPDX-License-Identifier: MIT */
/* The part of `flyrec extract` that hands over the events of killed recordings. */
#pragma once

#include "options/file.h"
#include "sources/extract.h"

struct kept_choice {
	struct string_list paths; /* of the kept files to save, the oldest first */
	bool takes_buffers; /* the kernel's buffers are extracted too, and get the output's name */
};

/*
 * Chooses among what killed recordings left: everything for -a, and otherwise,
 * if the chosen buffers are empty or gone, the recordings that had one of them.
 */
must_check struct error *kept_choose(struct tracing *tracing, const struct extract_config *config,
				     struct kept_choice *out);
/* Each goes to a file of its own, and is removed once that is on disk. */
must_check struct error *kept_save(const struct kept_choice *choice, const struct file_args *output,
				   const struct notifier *notifier, int fd, bool is_quiet);
