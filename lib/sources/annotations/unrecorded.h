/* SPDX-License-Identifier: MIT */
/* The warnings that some Python is not recorded, which are stored in the file too. */
#pragma once

#include "annotate/launches.h"
#include "session/source.h"

/* The caller serialises all uses, those of the notifier too. All zeroes may be closed. */
struct unrecorded {
	struct notifier notifier; /* passes each warning on to the user, and keeps the first */
	const struct notifier *user;
	char first[1024];
	size_t count, stored_count;

	int launches_fd; /* see annotate/launches.h */
	char invitation[LONGEST_INVITATION];
	char last_program[LONGEST_LAUNCH_PATH];
};

must_check struct error *unrecorded_open(struct unrecorded *unrecorded,
					 const struct invitation *invitation,
					 const struct notifier *user);
/* Warns of the interpreters that were started without flyrec's variables since the last call. */
void unrecorded_read_launches(struct unrecorded *unrecorded);
/* Sets *@changed if there was anything new to store. */
must_check struct error *unrecorded_store(struct unrecorded *unrecorded, struct metadata *metadata,
					  bool *changed);
void unrecorded_close(struct unrecorded *unrecorded);
