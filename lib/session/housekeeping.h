/* SPDX-License-Identifier: MIT */
/* Where, and how urgently, the recorder's own threads run. */
#pragma once

#include "base/cpu-set.h"
#include "base/notice.h"

#define MOST_URGENT_NICE (-20)

struct housekeeping {
	struct cpu_set cpus; /* if empty, any that are neither isolated nor nohz_full */
	uint32_t priority;   /* under SCHED_FIFO; 0 for none */
};

/* Changes the calling thread, and so all threads and processes that it starts from now on. */
must_check struct error *housekeeping_enter(const struct housekeeping *housekeeping,
					    const struct notifier *notifier);

/* Each CPU of each buffer takes a few descriptors. If this fails, the limit may still do. */
void raise_descriptor_limit(void);

/* How many CPUs the calling thread may run on. */
uint32_t housekeeping_cpu_count(void);

/* For a thread with slow work that can wait: it then keeps no reader and no workload off a CPU. */
void housekeeping_give_way(void);
