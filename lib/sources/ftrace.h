/* SPDX-License-Identifier: MIT */
/* The ftrace source: the kernel's events and tracers, in the top buffer and in instances. */
#pragma once

#include "base/cpu-set.h"
#include "event/hook.h"
#include "kernel/probes/spec.h"
#include "session/source.h"
#include "sources/ftrace/event-sets.h"

struct ftrace_words {
	ARRAY(const char *) list;
};

struct ftrace_event_config {
	/* SYSTEM:EVENT, either alone, or "all"; each part may be a glob. */
	const char *pattern;
	struct probe_spec *probe; /* its own, or NULL; the pattern is then the text that gave it */
	bool excluded;		  /* takes back what earlier ones selected; triggers still apply */
	struct ftrace_words filters; /* an event must pass them all */
	struct ftrace_words triggers;
};

/* What to record into one ring buffer. Zero leaves a setting as the kernel has it. */
struct ftrace_buffer_config {
	const char *name; /* of an instance; NULL for the file's top buffer */
	/* The presets' bits of enum event_set. The events add to those, or take some back. */
	unsigned int event_sets;
	ARRAY(struct ftrace_event_config) events;
	bool is_profiled;	  /* until ftrace_config_expand_profile() */
	struct event_hooks hooks; /* that adds their events */
	const char *tracer;
	struct ftrace_words options; /* as trace_options takes them: NAME or noNAME */
	struct ftrace_words functions;
	struct ftrace_words excluded_functions;
	const char *module; /* narrows both lists of functions */
	ARRAY(pid_t) pids;  /* record only these processes */
	uint64_t size;	    /* bytes for each CPU */
	uint64_t subbuf_size;
	bool all_cpus;
	struct cpu_set cpus;
	bool is_negated; /* outside a recording, and with no setting: remove the instance */
};

/* The times that steer tracers. The machine has one of each. */
enum ftrace_timing {
	TIMING_THRESHOLD,
	TIMING_PERIOD,
	TIMING_RUNTIME,
	TIMING_STOP,
	TIMING_STOP_TOTAL,
	TIMING_STACK,
	TIMING_COUNT,
};

/* For a setting whose zero is a value too. */
struct ftrace_number {
	bool is_given;
	uint64_t value;
};

/* "EVENT" or "EVENT if FILTER" */
struct ftrace_condition {
	char *event;	    /* a pattern, as for an event to record; its own */
	const char *filter; /* or NULL */
};

/* @text is borrowed. Free @out->event afterwards. */
must_check struct error *ftrace_condition_parse(const char *text, struct ftrace_condition *out);

/* Where the events go that the file has in its top buffer. */
enum ftrace_top_use {
	FTRACE_TOP_IF_FREE,
	FTRACE_TOP_NEVER,
	FTRACE_TOP_ALWAYS,
};

enum ftrace_purpose {
	FTRACE_RECORD,
	FTRACE_START, /* replace the buffers' events and tracer, empty them, and switch them on */
	FTRACE_SET,   /* change only what is named */
};

/* All zeroes asks for nothing. The strings are borrowed; the arrays are its own. */
struct ftrace_config {
	enum ftrace_purpose purpose;
	struct ftrace_buffer_config top;
	ARRAY(struct ftrace_buffer_config) instances;
	const char *clock; /* of every buffer, so that their events can be merged */

	unsigned int *found_sets; /* optional; the setup adds each event set that has an event on */

	bool profiles_only_named; /* a profile adds no event and no tracer */
	bool has_profile_tracer;  /* the top buffer's tracer was not asked for by name */
	bool only_workload;
	bool follow_children;
	bool record_recorder; /* do not filter out the recorder's own threads */

	struct ftrace_words graph_functions;
	struct ftrace_number max_graph_depth;
	struct ftrace_number timings[TIMING_COUNT]; /* in microseconds */
	bool explains_noise; /* timerlat and osnoise get the events and the stack that say why */
	bool function_stacks;
	bool no_function_trace; /* clear the option function-trace */
	bool disable_ftrace;	/* and kernel.ftrace_enabled too */

	enum keeping keeping;
	uint64_t window_ns; /* with KEEP_NEWEST: how long an ended task's name is needed; or 0 */
	ARRAY(struct ftrace_condition) save_triggers;
	bool saves_on_halt;
	/* With no event, the recording's own start and stop. The second gives TRIGGER_END. */
	struct ftrace_condition start_on, stop_on;

	const char *session; /* its name, for those who find that it holds something; or NULL */
	enum ftrace_top_use top_use;
	bool ignore_missing_events;
	bool is_private;	 /* use instances of our own, and change nothing machine-wide */
	bool continues;		 /* take the buffers over with their settings and events */
	bool keep;		 /* leave the settings in place afterwards */
	bool show_symbols;	 /* lift kernel.kptr_restrict while kallsyms is read */
	bool omits_syscall_data; /* what system calls' pointers point to */
	uint32_t cmdlines_size;

	bool all_formats;
	bool date;
	bool tsc2nsec;
	bool proc_maps;

	/* While options are being parsed */
	size_t current_buffer; /* that they apply to: 0 for the top, else 1 + an instance's place */
	bool is_excluding;     /* -v was given for that buffer */
};

/* Whether any buffer has an event or a tracer, or is to be continued. */
bool ftrace_config_records(const struct ftrace_config *config);
/* Whether an event or a stop of tracing is to start, save or end the recording. */
bool ftrace_config_awaits_events(const struct ftrace_config *config);
/* Whether the other sources can read its clock. */
bool ftrace_config_can_share_clock(const struct ftrace_config *config);
/* Whether it has a probe, a profile, a hook, or an -e that does more than take events back. */
bool ftrace_buffer_chooses_events(const struct ftrace_buffer_config *buffer);
/* Once all options are in: adds the events and the tracer of its profiles and hooks. */
must_check struct error *ftrace_config_expand_profile(struct ftrace_config *config);
void ftrace_config_release(struct ftrace_config *config);

/* Fails, with the reason, if this process may not trace. */
must_check struct error *ftrace_check_access(void);

/*
 * Refuses a request that contradicts itself or asks for nothing, without touching the kernel;
 * the source's setup checks the rest. @config is borrowed for the life of the source.
 */
must_check struct error *ftrace_source_create(const struct ftrace_config *config,
					      struct source **out);

/*
 * For the other purposes: changes the kernel's settings for good, or not at all if it fails.
 * @workload is a held command, or 0.
 */
must_check struct error *ftrace_apply(const struct ftrace_config *config, pid_t workload,
				      const struct notifier *notifier);
