// SPDX-License-Identifier: MIT
/* A return is recorded only if its call was, so each thread keeps a stack of its wanted calls. */
#include "python/native/native.h"

#include <pthread.h>

#define FIRST_CAPACITY 256
/* How far down a return is looked for. A library that swaps stacks can leave calls on ours. */
#define MOST_ABANDONED 1024

enum fate {
	FATE_SKIPPED,
	FATE_RECORDED,
	FATE_LOST,
};

struct call {
	const struct function *function;
	const void *identity; /* its frame or its code, whichever the hook is given */
	enum fate fate;
};

struct python_stack {
	struct call *calls;
	uint32_t count, capacity;
	uint32_t unseen; /* frames that have yet to return before anything is recorded */
};

struct call_settings call_settings;

static __thread struct python_stack stack STATIC_TLS;
static pthread_key_t exit_key;

static void free_stack(void *calls)
{
	free(calls);
	stack = (struct python_stack){ 0 };
}

/* They were the parent's. */
static void disown_calls(void)
{
	for (uint32_t i = 0; i < stack.count; i++)
		stack.calls[i].fate = FATE_SKIPPED;
}

bool calls_begin(void)
{
	static bool has_begun;
	PyFrameObject *frame =
		call_settings.is_attached ? NULL : PyThreadState_GetFrame(PyThreadState_Get());

	for (; frame; stack.unseen++)
		Py_SETREF(frame, PyFrame_GetBack(frame));
	has_begun = has_begun || (!pthread_key_create(&exit_key, free_stack) &&
				  !pthread_atfork(NULL, NULL, disown_calls));
	if (!has_begun)
		PyErr_NoMemory();
	return has_begun;
}

void calls_forget(void)
{
	stack.count = 0;
}

static __attribute__((noinline)) bool grow(void)
{
	uint32_t capacity = stack.capacity ? 2 * stack.capacity : FIRST_CAPACITY;
	struct call *calls = reallocarray(stack.calls, capacity, sizeof(*calls));

	if (!calls)
		return false;
	stack.calls = calls;
	stack.capacity = capacity;
	pthread_setspecific(exit_key, calls);
	return true;
}

bool call_enter(const struct function *function, const void *identity)
{
	if (__builtin_expect(stack.unseen, 0)) {
		stack.unseen++;
		return true;
	}
	if (!function->is_wanted)
		return false;
	if (__builtin_expect(stack.count == stack.capacity, 0) && !grow())
		return true;

	struct producer *producer = annotate_recorded();
	enum fate fate = FATE_SKIPPED;

	if (producer && stack.count < call_settings.depth && !call_settings.is_paused)
		fate = producer_write(producer, UNIT_PY_CALL, &function->label, NULL, true)
			       ? FATE_RECORDED
			       : FATE_LOST;
	stack.calls[stack.count++] = (struct call){ function, identity, fate };
	return true;
}

static inline __attribute__((__always_inline__)) void pop(void)
{
	const struct call *call = &stack.calls[--stack.count];
	struct producer *producer = call->fate == FATE_SKIPPED ? NULL : annotate_recorded();

	if (producer && call->fate == FATE_RECORDED)
		producer_write(producer, UNIT_PY_RETURN, &call->function->label, NULL, true);
	else if (producer)
		producer_lose(producer);
}

bool call_leave_innermost(const void *identity)
{
	if (__builtin_expect(!stack.count || stack.calls[stack.count - 1].identity != identity, 0))
		return false;
	pop();
	return true;
}

static void pop_down_to(const struct function *function)
{
	for (uint32_t above = 0; above < Py_MIN(stack.count, MOST_ABANDONED); above++) {
		if (stack.calls[stack.count - 1 - above].function != function)
			continue;
		for (above++; above--;)
			pop();
		return;
	}
}

bool call_leave(const struct function *function)
{
	if (__builtin_expect(stack.unseen, 0)) {
		stack.unseen--;
		return true;
	}
	if (!function->is_wanted)
		return false;
	pop_down_to(function);
	return true;
}

void builtin_call(PyObject *code, PyObject *callable, bool is_entry)
{
	if (stack.unseen || !function_of_code(code)->is_wanted)
		return;

	const struct function *function = function_of_builtin(callable);

	if (function && is_entry)
		call_enter(function, NULL);
	else if (function)
		call_leave(function);
}

void note_event(enum unit_kind kind, const char *name)
{
	struct producer *producer = annotate_recorded();
	struct label label = label_of_name(name);

	if (producer)
		producer_write(producer, kind, &label, NULL, true);
}
