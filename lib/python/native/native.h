/* SPDX-License-Identifier: MIT */
/* The extension module _flyrec: the hook that records calls, and what the package flyrec calls. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <frameobject.h>

/* From glibc 2.35 on. The C library goes without, since it would then link to the loader too. */
#if __has_include(<sys/rseq.h>) && __GNUC__ >= 11 && (defined(__x86_64__) || defined(__aarch64__))
#include <sys/rseq.h>

/* What sched_getcpu() reads, without the call, which costs half as much as the clock. */
static inline int read_cpu(void)
{
	const volatile struct rseq *area =
		(const void *)((char *)__builtin_thread_pointer() + __rseq_offset);
	int cpu = (int)area->cpu_id;

	return __builtin_expect(cpu >= 0, 1) ? cpu : sched_getcpu();
}
#define PRODUCER_CPU read_cpu
#endif

#include "annotate/producer.h"

#if PY_VERSION_HEX < 0x03090000
#error "flyrec needs Python 3.9 or later"
#endif

#define HOT static inline __attribute__((__always_inline__))
#define COLD __attribute__((cold))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
/* On a variable's declaration, this saves a load of its address at each use. */
#define HIDDEN __attribute__((visibility("hidden")))

#define HAS_MONITORING (PY_VERSION_HEX >= 0x030c0000)
#if !HAS_MONITORING
#define PyUnstable_Code_GetExtra _PyCode_GetExtra
#define PyUnstable_Code_SetExtra _PyCode_SetExtra
#define PyUnstable_Eval_RequestCodeExtraIndex _PyEval_RequestCodeExtraIndex
#endif

/*
 * A free-threaded build has no GIL to guard what follows. So state is either a thread's own, or
 * atomic, or set before the hook is installed.
 */

/* functions.c: one for each different name, module, file and line. None is ever freed. */
struct function {
	struct label label;
	bool is_wanted;
	char text[];
};

extern Py_ssize_t code_extra_index HIDDEN;

/* The patterns are each followed by a comma. False with an exception. */
bool functions_begin(const char *included, const char *excluded);
/* These leave no exception. One that cannot be described is not wanted. */
COLD const struct function *function_describe_code(PyObject *code);
/* NULL unless @callable is a function written in C. */
const struct function *function_of_builtin(PyObject *callable);

#ifdef Py_GIL_DISABLED
#define DESCRIBED_SLOTS 65536
/*
 * A code object's extra data cannot be read while another thread sets it. Ours is set once, and the
 * object's version, which is unique unless it is 0, is then stored here.
 */
extern _Atomic uint32_t described_versions[DESCRIBED_SLOTS];
#endif

/* @code is that of the running frame. */
HOT const struct function *function_of_code(PyObject *code)
{
	void *known = NULL;

#ifdef Py_GIL_DISABLED
	uint32_t version = ((PyCodeObject *)code)->co_version;

	if (!version ||
	    version != atomic_load_explicit(&described_versions[version % DESCRIBED_SLOTS],
					    memory_order_acquire))
		return function_describe_code(code);
#endif
#if PY_VERSION_HEX < 0x030f0000 && !defined(Py_GIL_DISABLED)
	/* Saves the call below. The layout is private, but the same in all these versions. */
	const struct {
		Py_ssize_t count;
		void *items[];
	} *extra = ((PyCodeObject *)code)->co_extra;

	if (extra && code_extra_index < extra->count)
		known = extra->items[code_extra_index];
#else
	PyUnstable_Code_GetExtra(code, code_extra_index, &known);
#endif
	return __builtin_expect(known != NULL, 1) ? known : function_describe_code(code);
}

/* calls.c: each thread's stack, by which calls and returns pair up. */
struct call_settings {
	uint32_t depth; /* of the deepest call to record */
	bool has_c_calls;
	bool is_attached;
	atomic_bool is_paused;
};

extern struct call_settings call_settings HIDDEN;

/* Unless attached, nothing is recorded on this thread until its present frames have returned. */
bool calls_begin(void);
/* Drops the calls that an earlier recording has left on this thread's stack. */
void calls_forget(void);
/* If the thread has switched to another greenlet, suspends its calls and resumes that one's. */
void calls_check_greenlet(void);
/* An event with a name alone, if there is a recorder. */
void note_event(enum unit_kind kind, const char *name);

/* unrecorded.c. False with an exception. */
bool unrecorded_begin(void);

/* new-threads.c, before Python 3.12. @set may be called in an allocator, and more than once. */
void new_threads_watch(void (*set)(PyThreadState *thread));

/* 0 unless @code is a coroutine or an asynchronous generator. */
HOT int coroutine_flags_of(PyObject *code)
{
	return ((PyCodeObject *)code)->co_flags &
	       (CO_COROUTINE | CO_ITERABLE_COROUTINE | CO_ASYNC_GENERATOR);
}

/* tasks.c. False with an exception. */
bool tasks_begin(void);
/* For the first step of a task. Returns the value of its UNIT_PY_TASK, and leaves no exception. */
uint64_t task_start(void);

/* greenlets.c */
extern atomic_bool has_greenlets HIDDEN; /* set once the import of greenlet has begun */

/*
 * Sets *@out to the running greenlet, or to NULL for the thread's main one, and has the thread call
 * calls_check_greenlet() at each switch from now on. False if that cannot be done yet.
 */
bool greenlet_find_current(const void **out);

/* monitoring.c from Python 3.12 on, and profile.c before. False with an exception. */
bool hook_install(bool uses_trace);
/* From Python 3.12 on, like the next two. It leaves no exception. */
void hook_remove(void);

/* attach.c. False with an exception. */
bool attach_begin(const char *script_path, uint32_t recording, struct call_settings settings,
		  const char *included, const char *excluded);
/* Whether to record this event. */
bool attach_goes_on(void);
