// SPDX-License-Identifier: MIT
#include "sources/annotations/python-remote.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/io.h"
#include "base/lines.h"
#include "base/words.h"
#include "kernel/process-pause.h"
#include "kernel/process.h"

#define COOKIE "xdebugpy"
#define KNOWN_MINOR 14
#define FINAL_RELEASE 0xf0
#define SCRIPT_SIZE 512
#define PLEASE_STOP_BIT (1 << 5)
#define LARGEST_DATA (64 * MiB)
/* Of interpreters, and of threads: a list may be a loop. */
#define LONGEST_LIST 65536
#define RUN_IT_INSTEAD "start the program under flyrec record --python instead"

_Static_assert(offsetof(struct python_offsets, next_thread) == 192 &&
		       offsetof(struct python_offsets, eval_breaker) == 712,
	       "this is not the table of Python 3.14");

/* Searching memory, and not the file's section .PyRuntime, still works after an upgrade. */
static void search_mapping(struct python_remote *python, uint64_t start, uint64_t end)
{
	size_t size = MIN(end - start, LARGEST_DATA);
	auto_free char *data = malloc(size);
	auto_error struct error *err =
		data ? read_at(python->memory, data, size, start) : error_nomem();
	const char *found = err ? NULL : memmem(data, size, COOKIE, strlen(COOKIE));

	if (found)
		python->runtime = start + (found - data);
}

/* Sets *@minor from a file's name, for the versions that have no table. */
static struct error *find_runtime(struct python_remote *python, int *minor)
{
	auto_free char *program = realpath(process_path(python->pid, "exe").text, NULL);
	auto_buf struct buf maps = { 0 };

	TRY(read_file(AT_FDCWD, process_path(python->pid, "maps").text, &maps));

	struct lines lines = lines_of(&maps);

	for (const char *line; !python->runtime && (line = lines_next(&lines));) {
		const char *path = strchr(line, '/'), *name = path ? basename(path) : "";
		uint64_t start, end;
		char is_writable;

		if (!strncmp(name, "lib", 3))
			name += 3;
		if (!path || (strncmp(name, "python", 6) && strcmp(path, program ?: "")) ||
		    sscanf(line, "%" SCNx64 "-%" SCNx64 " %*c%c", &start, &end, &is_writable) != 3)
			continue;
		if (!strncmp(name, "python3.", 8))
			*minor = (int)strtol(name + 8, NULL, 10);
		if (is_writable == 'w')
			search_mapping(python, start, end);
	}
	return NULL;
}

static struct error *read_pointer(const struct python_remote *python, uint64_t address,
				  uintptr_t *value)
{
	return read_at(python->memory, value, sizeof(*value), address);
}

static struct error *find_main_interpreter(const struct python_remote *python, uintptr_t *at)
{
	const struct python_offsets *offsets = &python->offsets;
	int64_t id;

	TRY(read_pointer(python, python->runtime + offsets->first_interpreter, at));
	for (int i = 0; *at && i < LONGEST_LIST; i++) {
		TRY(read_at(python->memory, &id, sizeof(id), *at + offsets->interpreter_id));
		if (!id)
			return NULL;
		TRY(read_pointer(python, *at + offsets->next_interpreter, at));
	}
	return error_new(ERR_UNSUPPORTED, "its interpreter has not started, or has ended");
}

static struct error *check_version(struct python_remote *python, int minor)
{
	const struct python_offsets *offsets = &python->offsets;

	if (python->runtime) {
		TRY(read_at(python->memory, &python->offsets, sizeof(*offsets), python->runtime));
		minor = (uint8_t)(offsets->version >> 16);
	}
	if (!minor)
		return error_coded(ENOEXEC, "it does not run CPython 3.%d", KNOWN_MINOR);
	if (minor < KNOWN_MINOR)
		return error_new(
			ERR_UNSUPPORTED,
			"it runs Python 3.%d, and only from 3.%d on can a running interpreter "
			"be given the hook; " RUN_IT_INSTEAD,
			minor, KNOWN_MINOR);
	if (minor > KNOWN_MINOR || (uint8_t)offsets->version != FINAL_RELEASE ||
	    offsets->script_size != SCRIPT_SIZE ||
	    offsets->next_thread - offsets->previous_thread != sizeof(uintptr_t))
		return error_new(ERR_UNSUPPORTED,
				 "it runs a Python 3.%d, and flyrec knows only the final %zu-bit "
				 "releases of 3.%d; " RUN_IT_INSTEAD,
				 minor, 8 * sizeof(uintptr_t), KNOWN_MINOR);
	return NULL;
}

struct error *python_remote_open(struct python_remote *python, pid_t pid)
{
	uintptr_t interpreter;
	int minor = 0, is_enabled;

	*python = (struct python_remote){ pid,
					  open(process_path(pid, "mem").text, O_RDWR | O_CLOEXEC) };
	if (python->memory < 0)
		return error_advise(error_os(errno, "cannot open its memory"),
				    "run flyrec as root, or see kernel.yama.ptrace_scope");
	TRY(find_runtime(python, &minor));
	TRY(check_version(python, minor));
	TRY(find_main_interpreter(python, &interpreter));
	TRY(read_at(python->memory, &is_enabled, sizeof(is_enabled),
		    interpreter + python->offsets.is_enabled));
	if (is_enabled != 1)
		return error_new(
			ERR_UNSUPPORTED,
			"it has remote debugging switched off, as by -X disable-remote-debug "
			"or PYTHON_DISABLE_REMOTE_DEBUG; " RUN_IT_INSTEAD);
	return NULL;
}

struct thread_walk {
	const struct python_remote *python;
	const char *script;
	/* @pending is the script that the thread has yet to run, or "". */
	struct error *(*visit)(struct thread_walk *walk, uintptr_t thread, const char *pending);
	bool has_found;
};

static struct error *walk_threads(void *context)
{
	struct thread_walk *walk = context;
	const struct python_offsets *offsets = &walk->python->offsets;
	int memory = walk->python->memory;
	uintptr_t at;

	TRY(find_main_interpreter(walk->python, &at));
	TRY(read_pointer(walk->python, at + offsets->first_thread, &at));
	for (int i = 0; at && i < LONGEST_LIST; i++) {
		uint64_t request = at + offsets->request;
		char pending[SCRIPT_SIZE + 1] = "";
		int32_t is_pending;

		TRY(read_at(memory, &is_pending, sizeof(is_pending),
			    request + offsets->is_pending));
		if (is_pending)
			TRY(read_at(memory, pending, SCRIPT_SIZE, request + offsets->script));
		TRY(walk->visit(walk, at, pending));
		TRY(read_pointer(walk->python, at + offsets->next_thread, &at));
	}
	return NULL;
}

static struct error *set_pending(const struct python_remote *python, uintptr_t thread,
				 int32_t value)
{
	return write_at(python->memory, &value, sizeof(value),
			thread + python->offsets.request + python->offsets.is_pending);
}

static struct error *request(struct thread_walk *walk, uintptr_t thread, const char *pending)
{
	const struct python_remote *python = walk->python;
	uintptr_t breaker;

	/* A debugger's request is kept, but not one that a killed flyrec has left. */
	if (*pending && !has_prefix(pending, ATTACH_SCRIPT_PREFIX))
		return NULL;
	TRY(write_at(python->memory, walk->script, strlen(walk->script) + 1,
		     thread + python->offsets.request + python->offsets.script));
	TRY(set_pending(python, thread, 1));
	TRY(read_pointer(python, thread + python->offsets.eval_breaker, &breaker));
	breaker |= PLEASE_STOP_BIT;
	return write_at(python->memory, &breaker, sizeof(breaker),
			thread + python->offsets.eval_breaker);
}

/* Paused, since a thread that ended meanwhile would have freed the memory that is written. */
struct error *python_remote_request(struct python_remote *python, const char *script)
{
	return process_while_paused(python->pid, walk_threads,
				    &(struct thread_walk){ python, script, request });
}

static struct error *find_request(struct thread_walk *walk, uintptr_t thread, const char *pending)
{
	(void)thread;
	walk->has_found |= !strcmp(pending, walk->script);
	return NULL;
}

static struct error *withdraw(struct thread_walk *walk, uintptr_t thread, const char *pending)
{
	return strcmp(pending, walk->script) ? NULL : set_pending(walk->python, thread, 0);
}

struct error *python_remote_withdraw(struct python_remote *python, const char *script)
{
	struct thread_walk walk = { python, script, find_request };
	uintptr_t interpreter;
	auto_error struct error *has_ended = find_main_interpreter(python, &interpreter);

	if (has_ended)
		return NULL;

	/* Most often there is none, and the process is spared a second pause. */
	auto_error struct error *has_changed = walk_threads(&walk);

	if (!has_changed && !walk.has_found)
		return NULL;
	walk.visit = withdraw;
	return process_while_paused(python->pid, walk_threads, &walk);
}

void python_remote_close(struct python_remote *python)
{
	fd_leave_scope(&python->memory);
}
