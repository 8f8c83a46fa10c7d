/* One line of the report, from an event and from what the events before it decided. */
#pragma once

#include "output/kinds.h"
#include "output/labels.h"

/* So many bytes can be copied from any lane's text, whatever its length. */
#define LANE_TEXT_PADDED 16

/* What all the lines of a lane share. */
struct lane_style {
	struct buf label;
	char cpu[LANE_TEXT_PADDED];
	uint8_t cpu_len;
	struct time_format time;
	uint64_t delta_unit;
	const struct trace *trace;
};

must_check struct error *lane_style_init(struct lane_style *style, const struct lane *lane,
					 const struct labels *labels,
					 const struct report_options *options);

struct line {
	struct record record;
	const struct kind *kind;
	const struct lane_style *lane;
	const struct task_name *task;
	/* By kind: a leaf's duration, a function's nesting, or the wait of a task switched in. */
	uint64_t detail;
	uint64_t result; /* what a leaf returned, if its exit says */
	bool has_detail;
	bool has_previous;
	uint64_t previous_ts; /* of the line before, for --ts-diff */
};

/* What one thread keeps from line to line. Start from { .options = ... }. */
struct line_writer {
	const struct report_options *options;
	uint64_t second;
	char second_text[32];
	size_t second_len;
};

void put_line(struct line_writer *writer, const struct line *line, struct buf *out);
