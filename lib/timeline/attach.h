/* SPDX-License-Identifier: MIT */
/* Links the files of a KVM host and of its guest, which were recorded apart. */
#pragma once

#include "format/rewrite.h"
#include "timeline/vcpus.h"

struct attach_request {
	const char *host, *guest;
	struct pid_list pids; /* of the host's threads, among which are the guest's vCPUs */
	uint32_t cpus;	      /* of the guest; its file's count serves if that is higher */
	ARRAY(struct shift_sample) shifts; /* by CPU; the last serves the rest */
	const struct notifier *notifier;
	struct temp_watch *watch;
};

/*
 * Replaces each file with a whole new one, once both of those are written. What an earlier call
 * stored for this guest is replaced, so repeating a call that was killed completes it.
 */
must_check struct error *attach_guest(const struct attach_request *request);
