/* SPDX-License-Identifier: MIT */
/* Has a running CPython 3.14 run a script, by the protocol of PEP 768. Its memory is not trusted.
 */
#pragma once

#include <sys/types.h>

#include "annotate/layout.h"
#include "base/error.h"

/* The table with which the interpreter's runtime state starts: _Py_DebugOffsets. */
struct python_offsets {
	char cookie[8];
	uint64_t version;
	uint64_t unused_1[3];
	uint64_t first_interpreter;
	uint64_t unused_2;
	uint64_t interpreter_id, next_interpreter, first_thread;
	uint64_t unused_3[13];
	uint64_t previous_thread, next_thread;
	uint64_t unused_4[64];
	uint64_t eval_breaker, request, is_enabled, is_pending, script, script_size;
};

struct python_remote {
	pid_t pid;
	int memory; /* its /proc/PID/mem, which stays with this program through an exec or an exit
		     */
	uint64_t runtime;
	struct python_offsets offsets;
};

/* Changes nothing. Fails with the errno ENOEXEC if @pid is no Python. Close @python regardless. */
must_check struct error *python_remote_open(struct python_remote *python, pid_t pid);
/* Each thread runs @script before it next runs Python code. One that is blocked is not woken. */
must_check struct error *python_remote_request(struct python_remote *python, const char *script);
/* From the threads that have yet to run it. */
must_check struct error *python_remote_withdraw(struct python_remote *python, const char *script);
void python_remote_close(struct python_remote *python);
