/* SPDX-License-Identifier: MIT */
/* The tables of analysis/tables/ as Parquet files. */
#pragma once

#include "analysis/tables/table-scan.h"
#include "output/export/partition.h"

#define PARQUET_SUFFIX ".parquet"

/* All of it is borrowed. */
struct parquet_job {
	struct tables *tables;
	struct table_directory *directory;
	const struct partition *partition; /* NULL for TABLE.parquet at the directory's top */
	const struct notifier *notifier;
	struct progress progress;

	/* Set by export_parquet(). */
	struct table_losses losses;
	bool has_events;
};

/*
 * Writes a file for each derived table, and for each other that has rows. Then it publishes them,
 * and removes those that an earlier export wrote in the same place for other tables.
 */
must_check struct error *export_parquet(struct parquet_job *job);
