/* SPDX-License-Identifier: MIT */
/* The two sources that perf_event_open() feeds: counters, and samples with their call chains. */
#pragma once

#include "session/source.h"
#include "sources/perf/names.h"

/* All zeroes asks for nothing. */
struct perf_config {
	struct counter_specs counters;
	uint64_t interval_ns; /* 0 for the default */
	bool reads_at_switches;
	uint32_t sample_hz;
	bool records_switches; /* of the sampled tasks, where sched_switch is out of reach */
	const char *command;   /* as it was typed, or NULL */
	bool show_symbols;     /* lift kernel.kptr_restrict while kallsyms is opened */
};

/* @config is borrowed. */
must_check struct error *counter_source_create(const struct perf_config *config,
					       struct source **out);
must_check struct error *sample_source_create(const struct perf_config *config,
					      struct source **out);
/* Whether this process may sample its own tasks, or else whole CPUs. Lowers *@hz to the limit. */
must_check struct error *perf_check_sampling(bool is_for_tasks, uint32_t *hz);
/* Appends a line for each counter that this machine has: its name and its kind. */
must_check struct error *perf_list_counters(struct buf *out);
