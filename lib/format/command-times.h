/* SPDX-License-Identifier: MIT */
/*
 * When the recorded command started, ended and was interrupted. Each is a line in an ID_RECORDING
 * option of its own, and is a timestamp as the pages hold them.
 */
#pragma once

#include "format/metadata.h"

struct trace_file;

enum command_time {
	COMMAND_STARTED,
	COMMAND_ENDED,	     /* when the recorder noticed it; absent if tracing stopped first */
	COMMAND_INTERRUPTED, /* the last time that is known to be before the signal */
	COMMAND_TIME_COUNT
};

/* Stores nothing if @ts is 0. */
must_check struct error *command_time_store(struct metadata *metadata, enum command_time which,
					    uint64_t ts);
/* 0 if the file does not say. */
uint64_t command_time_read(const struct trace_file *file, enum command_time which);
