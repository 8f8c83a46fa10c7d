/* SPDX-License-Identifier: MIT */
/* What changed between two summaries, and whether any of it is a regression. */
#pragma once

#include "base/option.h"
#include "output/summary/summary.h"

enum side {
	BEFORE,
	AFTER,
	SIDE_COUNT
};

struct diff_options {
	struct cli_strings only, ignore; /* each is TABLE, NAME or TABLE:NAME */
	uint64_t by; /* columns to judge with no allowance for noise; 0 for each table's own */
	uint64_t min_change; /* a time; 0 for the usual floors */
	bool has_gate;
	double fail_above; /* 0.2 for 20% */
	bool force;	   /* the gate judges even runs that may not be comparable */
};

/* Adds to *@columns the figures in @list, such as "median,p99". */
must_check struct error *diff_parse_figures(const char *list, uint64_t *columns);

struct diff;

/* The summaries and @options must outlive it. */
must_check struct error *diff_make(const struct summary *before, const struct summary *after,
				   const struct diff_options *options, struct diff **out);
void diff_free(struct diff *diff);
DEFINE_SCOPED(diff, diff_free);

enum gate_result {
	GATE_NONE,
	GATE_PASSED,
	GATE_FAILED,
	GATE_UNDECIDED, /* the runs may not be comparable */
};

enum gate_result diff_gate_result(const struct diff *diff);
/* Says why, in one paragraph with no newline. */
void diff_put_gate_result(const struct diff *diff, struct buf *out);

/* Each table is cut to @rows. For the text, 0 means a few of the rows that changed. */
void diff_put_text(const struct diff *diff, size_t rows, struct buf *out);
void diff_put_json(const struct diff *diff, size_t rows, struct buf *out);
void diff_put_page(const struct diff *diff, size_t rows, struct buf *out);
