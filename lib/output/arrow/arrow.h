/* SPDX-License-Identifier: MIT */
/*
 * A table's columns and batches in Arrow's C data interface. What these calls make depends on
 * nothing else, and any thread may release it. After a failure there is nothing to release.
 */
#pragma once

#include "analysis/tables/table-stream.h"
#include "output/arrow/abi.h"

/* Some of a table's columns, by their places in it, in any order. None is there twice. */
struct arrow_columns {
	const struct table *table;
	ARRAY(uint32_t) places;
};

must_check struct error *arrow_export_schema(const struct arrow_columns *columns,
					     struct ArrowSchema *out);
/* Moves those columns' vectors out of @batch. No value is copied. */
must_check struct error *arrow_export_batch(const struct arrow_columns *columns,
					    struct table_batch *batch, struct ArrowArray *out);
