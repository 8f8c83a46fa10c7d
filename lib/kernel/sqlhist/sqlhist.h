/* SPDX-License-Identifier: MIT */
/* Turns SQL into the tracefs commands for a histogram or a synthetic event, and performs them. */
#pragma once

#include "base/option.h"
#include "kernel/tracing.h"

#define MAX_SQL_SIZE (16 * KiB)

struct sqlhist_request {
	const char *sql;
	const char *name;     /* of the synthetic event */
	const char *instance; /* for a histogram; NULL for the top buffer */
	/* At most one of these two names a selected field. Without either, every match acts. */
	const char *on_maximum, *on_change;
	bool snapshots, traces_too;
	struct cli_strings saved; /* lists of the second event's fields, with commas between */
};

struct sqlhist_command {
	const char *file;
	const char *line;
};

/* Lines to append to files of one buffer, in order. All zeroes is an empty one. */
struct sqlhist_plan {
	const char *buffer; /* "" for the top one */
	ARRAY(struct sqlhist_command) commands;
	bool is_join;
	struct arena strings;
};

/*
 * Reads the events' formats from @formats, which may be a copy of tracefs, and changes nothing.
 * It sets libtracefs's directory meanwhile, so no other thread may use that library.
 */
must_check struct error *sqlhist_translate(const struct sqlhist_request *request,
					   const struct tracing *formats, struct sqlhist_plan *out);
void sqlhist_plan_release(struct sqlhist_plan *plan);

/* Appends the plan as commands for a shell, for a tracefs at @path. */
void sqlhist_print(const struct sqlhist_plan *plan, const char *path, struct buf *out);
/* After a failure, closing @tracing, which has a journal, takes back what was done. */
must_check struct error *sqlhist_apply(const struct sqlhist_plan *plan, struct tracing *tracing);
