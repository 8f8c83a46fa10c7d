/* SPDX-License-Identifier: MIT */
/* --python -P: gives the hook to running interpreters. It leaves by itself when recording ends. */
#pragma once

#include "sources/annotations.h"
#include "sources/annotations/python-remote.h"

struct python_target {
	struct python_remote remote;
	int folder, script; /* in its own /tmp */
	char path[sizeof(ATTACH_SCRIPT_PREFIX) + 16];
	size_t script_size; /* the interpreter appends its answer */
};

/* All zeroes has none. */
struct python_targets {
	ARRAY(struct python_target) list;
};

/* Checks the processes of -P, and with -c their descendants, and writes a script for each. */
must_check struct error *python_targets_find(struct python_targets *targets,
					     const struct annotation_config *config,
					     const struct source_context *context);
/* The recorder's public socket must be open. */
must_check struct error *python_targets_attach(struct python_targets *targets);
/* Warns of each that did not take the hook. */
void python_targets_report(const struct python_targets *targets, const struct notifier *notifier);
must_check struct error *python_targets_release(struct python_targets *targets);
