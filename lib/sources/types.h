/* SPDX-License-Identifier: MIT */
/*
 * The kinds of source that a recording can have. Each but ftrace describes itself: its directory
 * has its options and a struct source_type, and SOURCE_TABLE has one row for it.
 */
#pragma once

#include "base/option.h"
#include "session/session.h"
#include "sources/annotations.h"
#include "sources/bpf.h"
#include "sources/ftrace.h"
#include "sources/perf.h"
#include "sources/presets.h"
#include "sources/system.h"

/*
 * A row has the source's member of struct source_configs, the tag of that struct, its type, its
 * options, and their heading in --help. The sources are set up in this order, after ftrace.
 */
/* clang-format off */
#define SOURCE_TABLE(ROW, context) \
	ROW(context, perf, perf_config, perf_source_type, perf_options, "perf") \
	ROW(context, scriptlets, scriptlet_config, scriptlet_source_type, scriptlet_options, "BPF scriptlets") \
	ROW(context, system, system_config, system_source_type, system_options, "System counters") \
	ROW(context, annotations, annotation_config, annotation_source_type, annotation_options, "Applications")
/* clang-format on */

#define SOURCE_CONFIG(context, member, tag, type, options, title) struct tag member;

/* All zeroes asks for nothing. */
struct source_configs {
	struct ftrace_config ftrace;
	struct preset_choice presets;
	SOURCE_TABLE(SOURCE_CONFIG, )
};

/* Each operation gets all the configs, since one source's options may depend on another's. */
struct source_type {
	/* Optional, whether or not it is wanted. @program is the command's, or NULL. */
	struct error *(*validate)(struct source_configs *configs, const char *program);
	bool (*is_wanted)(const struct source_configs *configs);
	/* Optional, if it is wanted: once the sources agree, and before the command is forked. */
	struct error *(*prepare)(struct source_configs *configs,
				 const struct shared_request *shared);
	/* If it is wanted: creates its sources, which borrow its config, and adds them. */
	struct error *(*add)(const struct source_configs *configs, struct session *session);
	/* Optional. Frees what its options allocated. */
	void (*release)(struct source_configs *configs);
};

#define SOURCE_DECLARATIONS(context, member, tag, type, options, title) \
	extern const struct source_type type;                           \
	extern const struct cli_option options[];

SOURCE_TABLE(SOURCE_DECLARATIONS, )

/* Whether @configs ask for any source. */
bool sources_are_wanted(const struct source_configs *configs);
/* The same, for those other than ftrace. */
bool sources_want_soft(const struct source_configs *configs);
/* The part of such a recording that trace-cmd's protocols cannot carry, or NULL. */
const char *sources_beyond_trace_cmd(const struct source_configs *configs);

/* Checks them, and has them agree on a clock and on what they follow. @program may be NULL. */
must_check struct error *sources_validate(struct source_configs *configs, const char *program,
					  struct shared_request *shared);
must_check struct error *sources_add(const struct source_configs *configs, struct session *session);
void sources_release(struct source_configs *configs);
