/* What the files of `flyrec record` share. */
#pragma once

#include "file-options.h"
#include "ftrace-options.h"
#include "messages.h"
#include "session/file-sink.h"
#include "session/housekeeping.h"
#include "session/session.h"

struct record_args {
	struct ftrace_args ftrace;
	struct file_args output;
	struct file_sink_config file;
	struct session_config session;
	struct housekeeping housekeeping;
	struct verbosity verbosity;
	const char *user;
	bool quiet;
	bool to_stderr;
	bool strict;
};

/*
 * record-run.c: the whole recording; returns the exit status. It prints its own errors, since it
 * may go on waiting for the command after one.
 */
int record_run(struct record_args *args, char **command);

/* record-verdict.c */
void progress_show(const struct tally *tally, uint64_t elapsed_ns);
void progress_clear(void);
/* Whether stderr is a terminal that a progress line may be drawn on just now. */
bool progress_is_welcome(void);
void verdict_print(const struct record_args *args, const struct tally *tally, uint64_t elapsed_ns);
/* A line of the command's normal output: not under -q, and on stdout unless --stderr. */
void record_say(const struct record_args *args, const char *line);
