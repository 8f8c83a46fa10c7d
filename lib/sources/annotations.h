/* SPDX-License-Identifier: MIT */
/* What applications write through libflyrec-annotate and the Python hook. It needs no privilege. */
#pragma once

#include "annotate/layout.h"
#include "session/source.h"

struct python_config {
	bool is_wanted;
	bool has_chosen_hook, uses_trace_hook;
	bool has_c_calls;
	struct buf included, excluded; /* patterns, each followed by a comma */
	uint32_t depth;		       /* or 0 */
	uint64_t min_duration_ns;

	char *directory; /* of the hook */
	char *settings;	 /* the above as the hook's loader reads them */
};

/* All zeroes asks for nothing. */
struct annotation_config {
	bool is_wanted;
	bool is_optional; /* a preset wants them, so it is no surprise if there are none */
	bool searches;	  /* for processes that were not invited */
	struct python_config python;
	struct invitation invitation;
	ARRAY(char *) environment; /* NAME=VALUE for the command, and then NULL */
	/* Optional, and for any thread: whether a signal has been sent to end the recording. */
	bool (*is_interrupted)(void *context);
	void *context;
};

/* @list has patterns of modules' names, with commas between. */
must_check struct error *python_add_patterns(struct buf *patterns, const char *list);
/* Whether the ELF file @path has the library in it, or asks for it. */
bool program_has_annotations(const char *path);
/* Before the command is forked. With Python calls, the hook's directory must be set. */
must_check struct error *annotation_config_invite(struct annotation_config *config,
						  const struct shared_clock *clock);
void annotation_config_release(struct annotation_config *config);

/* @config is borrowed. */
must_check struct error *annotation_source_create(const struct annotation_config *config,
						  struct source **out);
