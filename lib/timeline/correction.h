/* SPDX-License-Identifier: MIT */
/* From the timestamps that a file stores to the times that it means. */
#pragma once

#include "format/file.h"

/* What the user asks for, on top of what the file says. */
struct correction_options {
	bool raw;	/* apply nothing */
	bool no_date;	/* leave out the DATE option */
	int64_t offset; /* in the clock's own units */
	uint64_t hertz; /* the clock's rate, to turn its ticks into nanoseconds; or 0 */
};

/* One measurement of this machine's clock against a peer's. */
struct shift_sample {
	uint64_t time;
	int64_t offset;
	uint64_t scaling;
	uint64_t fraction_bits;
};

struct cpu_shift {
	ARRAY(struct shift_sample) samples; /* by time */
};

struct correction {
	ARRAY(struct cpu_shift) shifts; /* TIME_SHIFT, by CPU */
	bool shifts_all; /* they are for every buffer, and a lone one for every CPU */
	bool interpolate;
	uint32_t multiplier; /* TSC2NSEC, unless 0 */
	uint32_t shift;
	uint64_t hertz;
	int64_t offset;
	bool in_seconds;       /* the result is nanoseconds, not a count of something else */
	bool shown_in_seconds; /* by a report, which errs as trace-cmd's does about two clocks */
};

must_check struct error *correction_init(struct correction *correction, struct trace_file *file,
					 const struct correction_options *options);
void correction_release(struct correction *correction);

/* Whether the times that @file stores are ticks of x86's time-stamp counter. */
bool trace_file_counts_tsc(const struct trace_file *file);
/* What is added last: the offsets of @file, and the one that the @user asks for. */
uint64_t correction_offset(const struct trace_file *file, const struct correction_options *user);

/* Whether the @time that a user gave, if it has no unit, is in seconds or is a plain count. */
bool correction_reads_as_seconds(const struct correction *correction, const char *time);

/* The samples for @cpu of a buffer, or NULL. TIME_SHIFT has none for an instance. */
const struct cpu_shift *correction_shift(const struct correction *correction, bool is_top,
					 uint32_t cpu);

uint64_t correction_scale(const struct correction *correction, const struct cpu_shift *shift,
			  uint64_t ts);

/* If not, a correction only adds its offset. */
static inline bool correction_scales(const struct correction *correction,
				     const struct cpu_shift *shift)
{
	return shift || correction->multiplier || correction->hertz;
}

static inline uint64_t correction_apply(const struct correction *correction,
					const struct cpu_shift *shift, uint64_t ts)
{
	if (unlikely(correction_scales(correction, shift)))
		ts = correction_scale(correction, shift, ts);
	return ts + correction->offset;
}
