/* SPDX-License-Identifier: MIT */
/*
 * What the recorder saw of tasks that no event tells: which were 32-bit ones, and which could not
 * leave the CPUs of -M. ID_TASK_SURVEY holds it as text; Documentation/file-format.md has the keys.
 */
#pragma once

#include "base/cpu-set.h"
#include "format/metadata.h"

#define SURVEY_32_BIT "32-bit"
#define SURVEY_PINNED "pinned"
#define SURVEY_ALL_PINNED "all-pinned"
#define SURVEY_COMMAND_CPUS "command-cpus"

struct trace_file;

enum surveyed_trait {
	SURVEYED_32_BIT = 1 << 0,
	SURVEYED_PINNED = 1 << 1,
};

/* All zeroes says nothing. */
struct task_survey {
	uint8_t *traits;	      /* by pid, at the start; or NULL */
	bool lists_all_32_bit;	      /* so a task that lacks that trait was a 64-bit one */
	bool all_were_pinned;	      /* all that were followed */
	struct cpu_set *command_cpus; /* its affinity when the recording ended; or NULL */
};

/* Adds to the survey, if @metadata has one of pinned tasks. */
must_check struct error *task_survey_store_command_cpus(struct metadata *metadata,
							const struct cpu_set *cpus);

must_check struct error *task_survey_read(const struct trace_file *file, struct task_survey *out);
void task_survey_release(struct task_survey *survey);

/* Whether @pid has @trait. It is told only once, since a later task may get the same pid. */
bool task_survey_take(struct task_survey *survey, int32_t pid, enum surveyed_trait trait);
