/* SPDX-License-Identifier: MIT */
/* One line of the report, from an event and from what the events before it decided. */
#pragma once

#include "format/cpu-reader.h"
#include "output/report/labels.h"
#include "output/report/line-types.h"

/* So many bytes can be copied from any stream's text, whatever its length. */
#define STREAM_TEXT_PADDED 16

enum flags_column {
	FLAGS_LETTERS,
	FLAGS_NUMBER, /* -R */
	FLAGS_NONE,
};

/* What all the lines of a stream share. */
struct stream_style {
	struct buf label;
	char cpu[STREAM_TEXT_PADDED];
	uint8_t cpu_len;
	uint8_t resched_flags; /* those that have a letter */
	enum flags_column flags_column;
	struct time_format time;
	uint64_t delta_unit;
	const struct trace *trace;
};

must_check struct error *stream_style_init(struct stream_style *style,
					   const struct cpu_stream *stream,
					   const struct labels *labels,
					   const struct report_options *options);

struct report_line {
	struct scan_event event;
	const struct line_type *type;
	const struct stream_style *stream;
	const struct task_name *task;
	/* By type: a leaf's duration, a function's nesting, or the wait of a task switched in. */
	uint64_t detail;
	uint64_t result; /* what a leaf returned, if its exit says */
	bool has_detail;
	bool has_previous;
	uint64_t previous_ts; /* of the line before, for --ts-diff */
};

#define TASK_COLUMN_PADDED 32
#define TASK_COLUMNS_KEPT 256

/* A task's name and pid, as a line starts. */
struct task_column {
	const struct task_name *task;
	int32_t pid;
	uint32_t len;
	char text[TASK_COLUMN_PADDED];
};

/* What one thread keeps from line to line. Start from { .options = ... }. */
struct line_writer {
	const struct report_options *options;
	uint64_t second;
	char second_text[32];
	size_t second_len;
	struct task_column columns[TASK_COLUMNS_KEPT]; /* by the pid's low bits */
};

void put_line(struct line_writer *writer, const struct report_line *line, struct buf *out);
/* The same, for --boundary and --debug. */
void put_placed_line(struct line_writer *writer, const struct report_line *line,
		     const struct record_place *place, struct buf *out);
/* Only what follows the event's name, with no newline. */
void put_line_body(const struct report_line *line, struct buf *out);
