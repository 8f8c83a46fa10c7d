/* What the commands that run a recording share: `record` and `stream`. */
#pragma once

#include "ftrace-options.h"
#include "messages.h"
#include "session/flight.h"
#include "session/housekeeping.h"
#include "session/session.h"
#include "sources/bpf.h"
#include "sources/perf.h"
#include "sources/system.h"

struct record_args {
	struct ftrace_args ftrace;
	struct system_config system;
	struct perf_config perf;
	struct scriptlet_config scriptlets;
	struct session_config session;
	struct housekeeping housekeeping;
	struct verbosity verbosity;
	const char *user;
	const char *name; /* of the session */
	uint64_t duration_ns;
	bool daemonizes;
	bool quiet;
	bool to_stderr;
	bool strict;
};

struct recording;

/* Where a recording goes. Each kind embeds one. */
struct destination {
	/* Makes the sink, which the session takes. Threads made here get the recorder's CPUs. */
	struct error *(*open)(struct destination *destination, struct session *session,
			      const struct notifier *notifier, struct sink **out);
	/* Optional. Whether it will take no more events, which ends the recording. */
	bool (*has_ended)(struct destination *destination);
	/* Optional. After the stop, and with the machine restored: waits until all has arrived. */
	struct error *(*deliver)(struct destination *destination, struct recording *recording);

	const char *name;      /* of what is stored; NULL if nothing is */
	struct flight *flight; /* set by open(), if events are saved only on a cue */
	const struct flight_config *flight_config;
	bool is_spooled; /* until the end, so that a file left unfinished needs `flyrec restore` */
	bool was_slow;	 /* so larger buffers would only have put the losses off */
	bool has_seen_enough; /* it left before the end, and wants no verdict */
};

/* record-options.c: all but the destination's. These fill a struct record_args. */
extern const struct cli_option recorder_options[];
extern const struct cli_option session_options[];
void record_args_init(struct record_args *args);
void record_args_release(struct record_args *args);

/*
 * record-run.c: the whole recording; returns the exit status. It prints its own errors, since it
 * may go on waiting for the command after one.
 */
int record_run(struct record_args *args, struct destination *destination, char **command);
/*
 * For deliver(): waits until @fd is readable or a signal comes, for at most @timeout_ms. Returns
 * whether the recorder has been interrupted.
 */
bool recording_wait(struct recording *recording, int fd, int timeout_ms);
/* For deliver(), which after an interrupt is given up unless it gets on. */
void recording_note_progress(struct recording *recording);

/* system-options.c. These fill a struct system_config. */
extern const struct cli_option system_options[];

/* perf-options.c. These fill a struct perf_config. */
extern const struct cli_option perf_options[];

/* scriptlet-options.c. These fill a struct scriptlet_config. */
extern const struct cli_option scriptlet_options[];
/* Takes each -e that names a scriptlet away from ftrace. */
must_check struct error *scriptlets_settle(struct record_args *args);

/* flight-options.c. These fill a struct flight_args. */
struct flight_args {
	struct flight_config config;
	bool has_after;
};

extern const struct cli_option flight_options[];
/* For the conditions, which fill a struct ftrace_config. */
extern const struct cli_option cue_options[];
/* Sets *@is_wanted, and tells @ftrace how to keep its events. */
must_check struct error *flight_args_settle(struct flight_args *args, struct ftrace_config *ftrace,
					    bool *is_wanted);

/* record-verdict.c */
void progress_show(const struct tally *tally, uint64_t elapsed_ns);
void progress_clear(void);
/* Whether stderr is a terminal that a progress line may be drawn on just now. */
bool progress_is_welcome(void);
/* Leaves all that it says in @line. */
void verdict_print(const struct record_args *args, const struct destination *destination,
		   const struct tally *tally, uint64_t elapsed_ns, struct buf *line);
/* A line of the command's normal output: not under -q, and on stdout unless --stderr. */
void record_say(const struct record_args *args, const char *line);
