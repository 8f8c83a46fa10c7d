/* SPDX-License-Identifier: MIT */
/* Prints rows as they come, as a table, as CSV or as JSON. */
#pragma once

#include "base/array.h"
#include "output/query/query.h"

enum result_kind {
	RESULT_NULL,
	RESULT_SIGNED,
	RESULT_UNSIGNED,
	RESULT_ADDRESS,
	RESULT_REAL,
	RESULT_TEXT, /* any bytes */
	RESULT_BLOB,
};

struct result_value {
	enum result_kind kind;
	union {
		int64_t integer;
		double real;
		const char *bytes;
	};
	size_t len;
};

static inline struct result_value text_result(const char *text)
{
	return (struct result_value){ RESULT_TEXT, .bytes = text, strlen(text) };
}

/* Start from { REQUEST }. */
struct row_printer {
	const struct query_request *request;
	struct buf out;
	struct buf cell;
	ARRAY(struct printed_column) columns;
	uint64_t rows, results;
	/* A table's first rows wait here, until the widths are known. */
	struct buf held;
	bool is_holding;
};

/* A result is its columns, then its rows with a value for each, and then its end. */
must_check struct error *printer_add_column(struct row_printer *printer, const char *name);
must_check struct error *printer_add_row(struct row_printer *printer,
					 const struct result_value *values);
must_check struct error *printer_end_result(struct row_printer *printer);
void printer_release(struct row_printer *printer);

/* A JSON number that reads back as the same real, and never as an integer. */
void put_real(double real, struct buf *out);
