/* SPDX-License-Identifier: MIT */
/* The options of the commands that run a recording: `record`, `stream` and `agent`. */
#pragma once

#include "cli/messages.h"
#include "net/transport/timeout.h"
#include "options/ftrace.h"
#include "process/cpu-files.h"
#include "recording/agents.h"
#include "sources/types.h"

struct record_args {
	struct source_configs sources;
	struct recording_config recording;
	struct verbosity verbosity;
	const char *name; /* of the session */
	bool quiet;
	bool to_stderr;
	bool prints_result; /* on stdout, unless .to_stderr; so its other lines go to stderr */
	struct cpu_files cpu_files;

	/* Each of these may be NULL. */
	struct agents *agents;
	struct controller *client;    /* that an agent records for */
	struct peer_timeout *timeout; /* with peers, for an interrupt to cut short */
};

/* All but the destination's. These fill a struct record_args. */
extern const struct cli_option recorder_options[];
extern const struct cli_option session_options[];
/* The rest of trace-cmd's, for a command that stores no trace. They fill nothing. */
extern const struct cli_option fileless_options[];
void record_args_init(struct record_args *args);
/* For a command that reads the events as they come. */
must_check struct error *record_args_refuse_latency_tracers(const struct record_args *args);
void record_args_release(struct record_args *args);

/* Rows of a command's groups, for the struct source_configs at @offset. */
/* clang-format off */
#define SOURCE_GROUP(offset, member, tag, type, options, title) \
	, { title, options, (offset) + offsetof(struct source_configs, member) }
#define SOURCE_GROUPS(offset) \
	{ "Presets", preset_options, offset }, \
	FTRACE_RECORD_GROUPS((offset) + offsetof(struct source_configs, ftrace)) \
	SOURCE_TABLE(SOURCE_GROUP, offset)
/* clang-format on */

/* flight.c. These fill a struct flight_args. */
struct flight_args {
	struct flight_config config;
	bool has_after;
	bool is_also_elsewhere; /* an agent is a flight recorder */
};

extern const struct cli_option flight_options[];
/* For the conditions, which fill a struct ftrace_config. */
extern const struct cli_option trigger_options[];
/* Tells @ftrace how to keep its events. *@out is NULL unless they stay until a save. */
must_check struct error *flight_args_validate(struct flight_args *args,
					      struct ftrace_config *ftrace,
					      struct flight_config **out);
