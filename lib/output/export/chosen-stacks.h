/* SPDX-License-Identifier: MIT */
/* The stacks that --stacks chooses, added up for a format that has only one kind. */
#pragma once

#include "analysis/off-cpu.h"
#include "analysis/stacks.h"
#include "output/export/export.h"

/* All zeroes but for the job. */
struct chosen_stacks {
	const struct export_job *job;
	const struct stack_tree *tree; /* stays NULL if --from and --to leave no events */
	enum stack_source source;

	struct analysis *analysis;
	struct stacks *stacks;
	ARRAY(struct off_cpu *) off_cpu; /* one for each file, if those stacks were chosen */
};

/* Reads the job's whole scan. Fails if it has events, but no stack of the kind. */
must_check struct error *chosen_stacks_read(struct chosen_stacks *self);
void chosen_stacks_release(struct chosen_stacks *self);
#define auto_chosen_stacks __attribute__((cleanup(chosen_stacks_release)))
