/* SPDX-License-Identifier: MIT */
/*
 * A trace.dat that is made from other files. It takes its name only when it is whole, so no
 * failure costs an input or an older file.
 */
#pragma once

#include "format/file.h"
#include "format/output-file.h"
#include "format/writer.h"

/*
 * Holds the output while it is being written, so that a signal handler can drop its temporary file.
 */
struct temp_watch {
	struct output_file *_Atomic output;
	struct output_file *_Atomic second; /* for a command that replaces two files */
};

struct rewrite_target {
	const char *path;
	struct file_format format;
	struct file_owner owner;
	const struct notifier *notifier;
	struct temp_watch *watch;
	bool keeps_old; /* an older file becomes NAME.old, as with a recording */
};

/* All zeroes can be released. */
struct rewrite {
	struct output_file *output;
	struct temp_watch *watch;
	struct writer *writer;
	int null_fd; /* stands in for a temporary file where the output is /dev/null */
};

/* Borrows all but @target. @input is a file to keep from harm, or -1. @parts may be NULL. */
must_check struct error *rewrite_begin(struct rewrite *rewrite, const struct rewrite_target *target,
				       int input, const struct metadata *metadata,
				       struct packed_parts *parts);
/* With @is_salvage, the inputs were damaged, and so an older file is not replaced. */
must_check struct error *rewrite_finish(struct rewrite *rewrite, bool is_salvage);
void rewrite_release(struct rewrite *rewrite);
#define scoped_rewrite __attribute__((cleanup(rewrite_release)))

/* The failure to end with when what could be read of the damaged @input has been saved. */
returns_error struct error *rewrite_salvaged(const char *input, const char *output);

/* Writes all of @input in another format. It may be its own target. */
must_check struct error *trace_file_convert(struct trace_file *input,
					    const struct rewrite_target *target);
