/* SPDX-License-Identifier: MIT */
/* A table for a reader that asks for each batch. Other threads scan a few batches ahead of it. */
#pragma once

#include "analysis/tables/table-scan.h"

struct table_batch {
	uint32_t count; /* of rows; never 0 */
	uint32_t column_count;
	struct vector vectors[]; /* by column; one that was not wanted is empty */
};

/* For any thread, even after the stream and the tables are gone. */
void table_batch_free(struct table_batch *batch);
DEFINE_SCOPED(table_batch, table_batch_free);

struct table_stream;

/* @request names a table. What it points to must outlive the stream. */
must_check struct error *table_stream_open(struct tables *tables,
					   const struct table_request *request,
					   struct table_stream **out);
/*
 * Replaces *@batch with the next, or with NULL at the end. The old one, unless it is NULL, is
 * reused, so take it out of there to keep it.
 */
must_check struct error *table_stream_next(struct table_stream *stream, struct table_batch **batch);
/* Waits for at most @timeout nanoseconds. True once table_stream_next() would not wait. */
bool table_stream_wait(struct table_stream *stream, uint64_t timeout);
/* Ends the scan wherever it is, and adds what it found to *@losses. @stream may be NULL. */
void table_stream_close(struct table_stream *stream, struct table_losses *losses);
