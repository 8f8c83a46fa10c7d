/* SPDX-License-Identifier: MIT */
/* Presets: named choices of what to record, across the sources. */
#pragma once

#include "base/buf.h"

struct ftrace_buffer_config;
struct source_configs;

/* All zeroes is no preset, and no default either. */
struct preset_choice {
	bool has_default;	 /* the default one applies if nothing else is chosen */
	bool forbids_samples;	 /* they may not stand in for the kernel's events */
	unsigned int chosen;	 /* a bit for each preset */
	struct buf left_out;	 /* by presets_apply(): a line for each part, with the reason */
	unsigned int found_sets; /* the event sets that the kernel has; known after the setup */
};

/* @names are separated by commas. Their kernel events go to @buffer. */
must_check struct error *presets_choose(struct preset_choice *choice, const char *names,
					struct ftrace_buffer_config *buffer);
/* Whether one is chosen, or the default applies. */
bool presets_are_wanted(const struct source_configs *configs);
/*
 * Completes the other sources' configs, and takes back what this user may not record.
 * @program is the command's, or NULL.
 */
must_check struct error *presets_apply(struct source_configs *configs, const char *program);
/* After the setup: appends a line that says what is recorded, if there is a preset to explain. */
void presets_describe(const struct source_configs *configs, struct buf *out);
/* Whether one of @names samples call chains. */
bool presets_take_samples(const char *names);
void preset_choice_release(struct preset_choice *choice);

/* Appends each preset's name and purpose; and then with its events. */
must_check struct error *presets_list_names(struct buf *out);
must_check struct error *presets_list(struct buf *out);
