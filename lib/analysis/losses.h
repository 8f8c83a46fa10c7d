/* SPDX-License-Identifier: MIT */
/* What a file says of its losses. */
#pragma once

#include "analysis/scan.h"

/* By the kernel's statistics. A buffer that refuses events leaves no mark of them. */
uint64_t count_unmarked_losses(const struct trace_file *file);
uint64_t count_overwritten(const struct trace_file *file);
void warn_of_unmarked_losses(const struct trace_file *file, const struct notifier *notifier);

/*
 * After the last event of @timeline: the first stream of that trace if its file is marked as cut
 * and the timeline has reached the cut. Otherwise NULL.
 */
const struct cpu_stream *stream_of_missing_end(const struct timeline *timeline, size_t trace_index);
