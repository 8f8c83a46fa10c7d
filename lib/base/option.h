/* SPDX-License-Identifier: MIT */
/* A row of a table of command-line options, and the kinds of value that options take. */
#pragma once

#include "base/array.h"
#include "base/error.h"

enum cli_arity {
	CLI_NO_VALUE,
	CLI_VALUE,
	CLI_OPTIONAL_VALUE, /* --name or --name=VALUE */
};

struct cli_type {
	enum cli_arity arity;
	/* @text is NULL where there is no value; it lives as long as the program. */
	struct error *(*parse)(const char *text, void *field);
};

/* For options whose order matters: with offset 0, @function gets its group's whole struct. */
#define CLI_ACTION(arity, function) (&(const struct cli_type){ arity, function })

/* What an option of `record` means for an agent. */
enum cli_remote {
	/* An agent refuses an option that has neither of these two. */
	REMOTE_SAFE = 1 << 0,
	/*
	 * It needs --allow-command: it reads memory or files, runs code, can lock the machine up,
	 * or has an effect beyond the recording.
	 */
	REMOTE_TRUSTED = 1 << 1,

	REMOTE_ALL_HOSTS = 1 << 2,	/* it holds for every machine, wherever it is given */
	REMOTE_NEVER_SENT = 1 << 3,	/* it is the client's own, even after -A */
	REMOTE_USEFUL_LOCALLY = 1 << 4, /* even if the client records nothing itself */
	REMOTE_NEEDS_COMMAND = 1 << 5,	/* so the command runs where the option applies */
	REMOTE_MAKES_FLIGHT = 1 << 6,
	REMOTE_MAKES_ONE_SHOT = 1 << 7,
	REMOTE_SETS_CLOCK = 1 << 8,
	REMOTE_SETS_KEY = 1 << 9,
	REMOTE_STORES_DATE = 1 << 10,

	TRACE_CMD_HAS = 1 << 11,     /* its agent has this long option, as it has every letter */
	TRACE_CMD_IGNORES = 1 << 12, /* its agent can do without it, and is not sent it */
	TRACE_CMD_WANTS_KIB = 1 << 13,
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): rows are written in this order. */
struct cli_option {
	char letter;	  /* or 0 */
	const char *name; /* or NULL */
	const struct cli_type *type;
	size_t offset;	   /* of the field, within the group's struct */
	const char *value; /* what --help calls the value */
	const char *help;
	unsigned int remote; /* enum cli_remote */
	/* Optional, with REMOTE_SAFE: picks out the values that need trust. It returns NULL for a
	 * safe value, and otherwise what the agent would do, as in "the agent RUNS THIS only if
	 * ...". */
	const char *(*remote_risk)(const char *text);
};

struct cli_strings {
	ARRAY(const char *) list;
};

extern const struct cli_type cli_flag;	       /* bool */
extern const struct cli_type cli_string;       /* const char *, not empty */
extern const struct cli_type cli_sole_input;   /* const char *: a file, and not a second one */
extern const struct cli_type cli_strings;      /* struct cli_strings: one for each use */
extern const struct cli_type cli_words;	       /* struct word_list: split at blanks, and added */
extern const struct cli_type cli_count;	       /* uint32_t */
extern const struct cli_type cli_positive;     /* uint32_t, not 0 */
extern const struct cli_type cli_kibibytes;    /* uint64_t bytes; a bare number is KiB */
extern const struct cli_type cli_microseconds; /* uint64_t ns; a bare number is microseconds */
extern const struct cli_type cli_offset;       /* int64_t ns, with a sign */
extern const struct cli_type cli_duration;     /* uint64_t ns, not 0; a bare number is seconds */
extern const struct cli_type cli_interval;     /* uint64_t ns, 1ms to 1h; a bare number is ms */
extern const struct cli_type cli_cpus;	       /* struct cpu_set, not empty */
extern const struct cli_type cli_rows;	       /* size_t, not 0; "all" is INT32_MAX */
/* Options of trace-cmd's that have nothing left to do. They have no field. */
extern const struct cli_type cli_ignored_flag, cli_ignored_value;
/* A flag of trace-cmd's that flyrec lacks. It is refused by name, with its help as the reason. */
extern const struct cli_type cli_refused;
