/* SPDX-License-Identifier: MIT */
/* The sentences that say in what way a trace is not whole. */
#pragma once

#include "analysis/analysis.h"

/* What they follow. */
#define NOT_WHOLE "THE TRACE IS NOT WHOLE."

/*
 * After analysis_finish(): appends each sentence with a space before it, or nothing if the trace is
 * whole. @across_gaps is how many intervals were left out for crossing a gap.
 */
void put_trace_faults(const struct analysis *analysis, uint64_t across_gaps, struct buf *out);
