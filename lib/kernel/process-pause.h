/* SPDX-License-Identifier: MIT */
/* Holds all threads of a process still for a moment. Unlike SIGSTOP, its parent does not see it. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Calls @work, on another thread, while no thread of @pid runs. It needs the right to ptrace. */
must_check struct error *process_while_paused(pid_t pid, struct error *(*work)(void *context),
					      void *context);
