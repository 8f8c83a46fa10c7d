/* SPDX-License-Identifier: MIT */
/* What is in an event of ROLE_SAMPLE. */
#pragma once

#include "analysis/scan.h"

/* The frames of a sample that have not been taken yet. They last as long as the event. */
struct sample_frames {
	struct field_bytes user, kernel;
	const struct user_names *late_names;
	int32_t pid;
};

struct sample_frame {
	const char *name; /* not trusted, and not NUL-terminated */
	size_t len;
	bool is_kernel;
};

#define FRAME_NAMED(literal) ((struct sample_frame){ literal, sizeof(literal) - 1 })
/* For a sample that has no frame, where one is needed. */
#define UNKNOWN_FRAME FRAME_NAMED("(unknown)")

static inline struct sample_frames sample_frames_of(const struct scan_event *sample)
{
	return (struct sample_frames){ event_text(sample, SAMPLE_USER),
				       event_text(sample, SAMPLE_KERNEL),
				       &sample->stream->trace->user_names, sample->pid };
}

/* Takes the outermost frame; the user's come before the kernel's. False if none is left. */
bool sample_frames_next(struct sample_frames *frames, struct sample_frame *out);
/* Whether @frame is no function, but stands for callers that are missing. */
bool sample_frame_is_cut(const struct sample_frame *frame);

/* What a sample's period counts. */
enum period_unit {
	PERIOD_UNKNOWN,
	PERIOD_NANOSECONDS,
	PERIOD_CYCLES,
};

enum period_unit sample_period_unit(const struct scan_event *sample);
/* Whether its CPU had nothing to do. An interrupt's work in the idle task does not count as that.
 */
bool sample_is_idle(const struct scan_event *sample);
