/* SPDX-License-Identifier: MIT */
/*
 * A copy of a trace.dat with other options. All else is copied byte for byte, so the copy keeps the
 * version, the compression, and sections that flyrec does not know.
 */
#pragma once

#include "format/file.h"

struct option_edit {
	/* Whether to leave @option out. Its data has no NUL after it. */
	bool (*drops)(const void *context, const struct trace_option *option, bool swap);
	const void *context;
	struct buf added; /* as the file stores options; the caller releases it */
};

/* A failure of @body, or of this, marks @edit->added as failed. */
void option_edit_add(struct option_edit *edit, enum trace_id id, const struct buf *body, bool swap);
/* False if it would add just the options that it drops. */
bool option_edit_changes(const struct option_edit *edit, const struct trace_file *file);
/* Writes the copy to the empty @fd. @file is sound, and its recording has finished. */
must_check struct error *option_edit_write(const struct option_edit *edit, struct trace_file *file,
					   int fd);
