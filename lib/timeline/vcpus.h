/* SPDX-License-Identifier: MIT */
/* Which of a host's threads runs each CPU of a guest, from its kvm_entry and kvm_exit events. */
#pragma once

#include "timeline/timeline.h"

/* An ARRAY() of pids. */
struct pid_list {
	int32_t *items;
	size_t count, capacity;
};

/*
 * Reads all of @host. Fills the empty @threads with one of @candidates, or with NO_VCPU_THREAD, for
 * each of the guest's @cpus, and fails if none runs any. @span gets the time that @host covers.
 */
must_check struct error *vcpus_find(struct trace *host, const struct pid_list *candidates,
				    uint32_t cpus, struct pid_list *threads,
				    struct time_window *span);
