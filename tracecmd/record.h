/* What the commands that run a recording share: `record` and `stream`. */
#pragma once

#include "ftrace-options.h"
#include "messages.h"
#include "session/housekeeping.h"
#include "session/session.h"

struct record_args {
	struct ftrace_args ftrace;
	struct session_config session;
	struct housekeeping housekeeping;
	struct verbosity verbosity;
	const char *user;
	bool quiet;
	bool to_stderr;
	bool strict;
};

struct recording;

/* Where a recording goes. Each kind embeds one. */
struct destination {
	/* Makes the sink, which the session takes. Threads made here get the recorder's CPUs. */
	struct error *(*open)(struct destination *destination, const struct notifier *notifier,
			      struct sink **out);
	/* Optional. Whether it will take no more events, which ends the recording. */
	bool (*has_ended)(struct destination *destination);
	/* Optional. After the stop, and with the machine restored: waits until all has arrived. */
	struct error *(*deliver)(struct destination *destination, struct recording *recording);

	const char *name;     /* of what is stored; NULL if nothing is */
	bool was_slow;	      /* so larger buffers would only have put the losses off */
	bool has_seen_enough; /* it left before the end, and wants no verdict */
};

/* record-options.c: all but the destination's. These fill a struct record_args. */
extern const struct cli_option recorder_options[];
void record_args_init(struct record_args *args);
void record_args_release(struct record_args *args);

/*
 * record-run.c: the whole recording; returns the exit status. It prints its own errors, since it
 * may go on waiting for the command after one.
 */
int record_run(struct record_args *args, struct destination *destination, char **command);
/*
 * For deliver(): waits until @fd is readable or a signal comes, for at most @timeout_ms. Returns
 * how many signals have asked the recorder to end so far.
 */
unsigned int recording_wait(struct recording *recording, int fd, int timeout_ms);

/* record-verdict.c */
void progress_show(const struct tally *tally, uint64_t elapsed_ns);
void progress_clear(void);
/* Whether stderr is a terminal that a progress line may be drawn on just now. */
bool progress_is_welcome(void);
void verdict_print(const struct record_args *args, const struct destination *destination,
		   const struct tally *tally, uint64_t elapsed_ns);
/* A line of the command's normal output: not under -q, and on stdout unless --stderr. */
void record_say(const struct record_args *args, const char *line);
