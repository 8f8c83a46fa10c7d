/* SPDX-License-Identifier: MIT */
/* Runs SQL on the tables of traces, and prints the rows. Only a build with SQLite has this. */
#pragma once

#include "analysis/tables/tables.h"
#include "output/text-output.h"

enum query_format {
	QUERY_TABLE,
	QUERY_CSV,
	QUERY_JSON
};

struct query_request {
	struct tables *tables;
	struct trace *const *traces; /* that those were made of */
	size_t trace_count;
	enum query_format format;
	struct text_output output;
	const struct notifier *notifier;
};

/* Both end by saying what the traces lack, as tables_check_whole() does. */
must_check struct error *query_run(const struct query_request *request, const char *sql);
must_check struct error *query_list_tables(const struct query_request *request);
