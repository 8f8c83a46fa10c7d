/* SPDX-License-Identifier: MIT */
/* One Parquet file in a table_directory: its row groups, and then the footer that lists them. */
#pragma once

#include "output/export/parquet/row-group.h"
#include "output/export/table-directory.h"

/* The caller sets the first four, whose targets must outlive it, and zeroes the rest. */
struct parquet_file {
	struct table_directory *directory;
	const char *name; /* in the directory */
	const struct column *columns;
	uint32_t column_count;

	uint32_t number; /* in the directory */
	uint64_t size, row_count, group_count;
	/* The footer's list of row groups. All but the end of a long one waits on the disk. */
	struct buf groups;
	uint64_t spilled_size;
};

must_check struct error *parquet_file_start(struct parquet_file *file);
must_check struct error *parquet_file_add(struct parquet_file *file, const struct row_group *group);
must_check struct error *parquet_file_finish(struct parquet_file *file);
void parquet_file_release(struct parquet_file *file);

/* Whether an export wrote the file that is open as @fd, and gave it this very @name. */
must_check struct error *parquet_file_is_exported(int fd, const char *name, bool *is_exported);
