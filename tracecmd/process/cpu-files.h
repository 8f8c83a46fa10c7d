/* SPDX-License-Identifier: MIT */
/*
 * trace-cmd keeps each CPU's events in a file OUTPUT.cpuN while it records, and its clients wait
 * for those files to learn that tracing is on. Ours hold only a line of text, by which they are
 * told from anybody else's files. Those are never replaced or removed.
 */
#pragma once

#include "base/directory.h"
#include "session/session.h"

/* With no .output, there are no files. */
struct cpu_files {
	const char *output;
	const char *directory; /* in the place of the output's; or NULL */
	struct string_list paths;
};

/* One for each of the streams in @stats. A file that cannot be made is only warned of. */
void cpu_files_create(struct cpu_files *files, const struct recording_stats *stats,
		      const struct notifier *notifier);
void cpu_files_remove(struct cpu_files *files);
/* Whether @path is such a file, as a recorder that was killed leaves them. */
bool cpu_file_is_ours(const char *path);
