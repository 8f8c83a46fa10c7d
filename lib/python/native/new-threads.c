// SPDX-License-Identifier: MIT
/*
 * Before Python 3.12 each thread needs a hook of its own, and nothing announces a thread that C
 * code has started. So this catches each thread as it is about to run its first frame.
 */
#include "python/native/native.h"

#if !HAS_MONITORING

static void (*set_hook)(PyThreadState *thread);

#if PY_VERSION_HEX >= 0x030b0000

static PyObjectArenaAllocator arenas;

/* A thread's first frame makes it allocate a stack here, with the GIL. Calls pay nothing. */
static void *allocate_arena(void *context, size_t size)
{
	PyThreadState *thread = _PyThreadState_UncheckedGet();

	if (thread && !thread->datastack_chunk && thread->interp == PyInterpreterState_Main())
		set_hook(thread);
	return arenas.alloc(context, size);
}

void new_threads_watch(void (*set)(PyThreadState *thread))
{
	set_hook = set;
	PyObject_GetArenaAllocator(&arenas);
	PyObject_SetArenaAllocator(
		&(PyObjectArenaAllocator){ arenas.ctx, allocate_arena, arenas.free });
}

#else

static _PyFrameEvalFunction evaluate;

/* These versions call every frame through this pointer anyway. */
static PyObject *evaluate_frame(PyThreadState *thread, PyFrameObject *frame, int throws)
{
	if (__builtin_expect(!thread->frame, 0))
		set_hook(thread);
	return evaluate(thread, frame, throws);
}

void new_threads_watch(void (*set)(PyThreadState *thread))
{
	set_hook = set;
	evaluate = _PyInterpreterState_GetEvalFrameFunc(PyInterpreterState_Main());
	_PyInterpreterState_SetEvalFrameFunc(PyInterpreterState_Main(), evaluate_frame);
}

#endif
#endif
