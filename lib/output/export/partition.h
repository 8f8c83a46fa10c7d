/* SPDX-License-Identifier: MIT */
/*
 * Where a trace goes in a directory that a fleet shares: host=HOST/event=EVENT/TRACE.SUFFIX. TRACE
 * comes from the trace's own events, so exporting it again, under any name, version or compression,
 * replaces its files.
 */
#pragma once

#include "format/file.h"
#include "output/export/table-directory.h"

#define JSONL_PARTITION_SUFFIX ".jsonl.gz"

struct partition {
	struct buf host; /* the name of its directory */
	uint64_t trace_id;
};

/* With a NULL @host, the one that @file names. Release @partition even after a failure. */
must_check struct error *partition_init(struct partition *partition, struct trace_file *file,
					const char *host, const struct notifier *notifier);
void partition_release(struct partition *partition);

/* Appends all but the suffix. */
void partition_put_path(const struct partition *partition, const char *event, struct buf *out);
/* The path that the trace would have under each event that its host has. */
must_check struct error *partition_list_paths(const struct partition *partition,
					      const struct table_directory *directory,
					      const char *suffix, struct string_list *out);
/* Whether the directory's files have @suffix. Since all have the same, it looks at only a few. */
bool partitions_have_suffix(const struct table_directory *directory, const char *suffix);
