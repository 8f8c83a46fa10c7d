/* SPDX-License-Identifier: MIT */
/* The samples of one file, added up by function. All zeroes is an empty profile. */
#pragma once

#include "analysis/names.h"
#include "analysis/samples.h"
#include "base/strmap.h"

#define MAX_PROFILE_FUNCTIONS 100000
#define MAX_PROFILE_NAMES_SIZE (32 * MiB)

struct sample_sum {
	uint64_t count;
	uint64_t weight; /* nanoseconds, unless the profile lacks_time */
};

struct hot_function {
	struct sample_sum own;	 /* of the samples whose innermost frame it is */
	struct sample_sum total; /* of those that have it at all, however many times */
	uint64_t last_sample;	 /* the number of the last one that is in the total */
	char name[];		 /* not trusted; a kernel function's ends in " [kernel]" */
};

struct profile {
	ARRAY(struct hot_function *) functions;
	struct sample_sum all;
	uint64_t cut_count; /* of the samples whose outer frames are missing */
	bool lacks_time;    /* the weights are cycles, or counts */
	bool is_full;	    /* so further functions count as OTHER_NAME */

	struct strmap user_names, kernel_names;
	size_t names_size;
	ARRAY(uint64_t) last_times; /* of each stream's latest sample */
	struct arena arena;
};

/* Give it samples in the order of time. */
must_check struct error *profile_add(struct profile *profile, const struct scan_event *sample);
/* Puts the functions with the most weight of their own first. */
void profile_sort(struct profile *profile);
void profile_release(struct profile *profile);

static inline double profile_percent(const struct profile *profile, struct sample_sum sum)
{
	return 100 * (double)sum.weight / (double)MAX(profile->all.weight, 1);
}
