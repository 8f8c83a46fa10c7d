/* SPDX-License-Identifier: MIT */
/* The options that choose what to read, which every command that reads traces shares. */
#pragma once

#include "analysis/scan.h"
#include "analysis/tables/tables.h"
#include "cli/cli.h"

struct input {
	const char *path;
	int64_t offset;
	bool has_offset;
	uint64_t hertz;
	struct buf symbols; /* the text of each --kallsyms */
};

struct input_args {
	ARRAY(struct input) files;
	struct input defaults; /* from the options before the first -i */
	int current;	       /* 1 + the index of the last -i, or 0 */
	bool negate;
	struct selection_options selection;
	struct cpu_set cpus;
	const char *from;
	const char *to;
	bool raw_times;
	bool no_date;
	bool align;
};

extern const struct cli_option input_options[];
extern const struct cli_option input_time_options[];

/* For -i, in a command that takes only some of input_options. @field is its struct input_args. */
must_check struct error *input_args_parse_file(const char *text, void *field);
/* The same for report's --pid, --comm and --kallsyms. */
must_check struct error *input_args_parse_pids(const char *text, void *field);
must_check struct error *input_args_parse_names(const char *text, void *field);
must_check struct error *input_args_parse_kallsyms(const char *text, void *field);
/* A file named without -i. */
must_check struct error *input_args_add_file(struct input_args *args, const char *path);
/*
 * The same options, for the file at @index alone. Release @out even after a failure. It is not for
 * a command that has those three.
 */
must_check struct error *input_args_pick(const struct input_args *args, size_t index,
					 struct input_args *out);
/* Appends, for a shell, the options that give the same files on the same clock. */
void input_args_spell_timeline(const struct input_args *args, struct buf *out);
void input_args_release(struct input_args *args);

/* All zeroes, before inputs_open(). */
struct inputs {
	struct trace_list traces;
	struct timeline *timeline;
	struct scan scan;
	/* Optional, for inputs_merge(). */
	struct progress progress;
	bool reads_every_cpu; /* the caller applies --cpu itself */
};

must_check struct error *inputs_open(struct inputs *inputs, struct input_args *args,
				     const struct notifier *notifier);
/* Makes the timeline, and starts the scan. */
must_check struct error *inputs_merge(struct inputs *inputs, const struct input_args *args,
				      bool nanoseconds);
/* In place of that, for a command that reads tables. @inputs and @args must outlive them. */
must_check struct error *inputs_make_tables(const struct inputs *inputs,
					    const struct input_args *args, struct tables **out);
/* Once all is read: fails if damage to a file may have hidden events. */
must_check struct error *inputs_check_whole(const struct inputs *inputs);
/* For a command that has no use for a latency tracer's text. */
must_check struct error *inputs_need_events(const struct inputs *inputs,
					    const struct notifier *notifier);
void inputs_close(struct inputs *inputs);

/* Two times as they were typed, either of which may be NULL, and what messages call them. */
struct window_words {
	const char *from, *to;
	const char *from_name, *to_name;
};

/* Unless they are in @nanoseconds, the times take in all that `report` would round to them. */
must_check struct error *parse_window(const struct window_words *words,
				      const struct correction *correction, bool nanoseconds,
				      struct time_window *window);
