// SPDX-License-Identifier: MIT
/*
 * A return is recorded only if its call was, so each thread keeps a stack of its wanted calls. A
 * coroutine's call leaves the stack while it is suspended, and a greenlet takes its whole stack
 * along.
 */
#include "python/native/native.h"

#include <pthread.h>

/* Each greenlet has a stack, and there may be many thousands. */
#define FIRST_CAPACITY 16
/* How far down a return is looked for. A library that swaps stacks can leave calls on ours. */
#define MOST_ABANDONED 1024
/* A pid has 22 bits. */
#define PID_SHIFT 42

enum fate {
	FATE_SKIPPED,
	FATE_RECORDED,
	FATE_LOST,
};

struct call {
	const struct function *function;
	const void *identity; /* its frame or its code, whichever the hook is given */
	enum fate fate;
	bool is_coroutine;
};

struct python_stack {
	struct call *calls;
	uint32_t count, capacity;
	uint32_t unseen; /* frames that have yet to return before anything is recorded */
};

struct call_settings call_settings;

static __thread struct python_stack stack STATIC_TLS;
static __thread const void *greenlet STATIC_TLS;     /* that @stack is of; NULL for the main one */
static __thread uint64_t context_version STATIC_TLS; /* when that was last checked */
static pthread_key_t exit_key;
static uint64_t process_bits; /* make a key differ from those of other processes */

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
	suspended_forget_all();
	process_bits = (uint64_t)getpid() << PID_SHIFT;
}

bool calls_begin(void)
{
	static bool has_begun;
	PyFrameObject *frame =
		call_settings.is_attached ? NULL : PyThreadState_GetFrame(PyThreadState_Get());

	for (; frame; stack.unseen++)
		Py_SETREF(frame, PyFrame_GetBack(frame));
	suspended_forget_all();
	process_bits = (uint64_t)getpid() << PID_SHIFT;
	has_greenlets = PyDict_GetItemString(PyImport_GetModuleDict(), "greenlet") != NULL;
	has_begun = has_begun || (!pthread_key_create(&exit_key, free_stack) &&
				  !pthread_atfork(NULL, NULL, disown_calls));
	if (!has_begun)
		PyErr_NoMemory();
	return has_begun && tasks_begin();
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

/* @address is the same in a suspension and its resumption, and no other suspended call's. */
static void write_step(enum unit_kind kind, const struct call *call, const void *address)
{
	struct producer *producer = call->fate == FATE_RECORDED ? annotate_recorded() : NULL;
	uint64_t key = process_bits ^ (uintptr_t)address >> 3;

	if (producer)
		producer_write(producer, kind, &call->function->label, &key, true);
}

/* The thread's main greenlet is known by the address of its variable. */
static const void *greenlet_key(void)
{
	return greenlet ?: (const void *)&greenlet;
}

static void suspend_stack(void)
{
	struct python_stack *saved = stack.count || stack.unseen ? malloc(sizeof(*saved)) : NULL;

	for (uint32_t i = stack.count; i--;)
		write_step(UNIT_PY_SUSPEND, &stack.calls[i], &stack.calls[i]);
	if (saved && suspended_put((struct suspended){ greenlet_key(), saved })) {
		*saved = stack;
		stack = (struct python_stack){ 0 };
		return;
	}
	free(saved);
	stack.count = stack.unseen = 0;
}

static void resume_stack(void)
{
	struct python_stack *saved = suspended_take(greenlet_key()).value;

	if (saved) {
		free(stack.calls);
		stack = *saved;
		free(saved);
	}
	pthread_setspecific(exit_key, stack.calls);
	for (uint32_t i = 0; i < stack.count; i++)
		write_step(UNIT_PY_RESUME, &stack.calls[i], &stack.calls[i]);
}

/* Each switch changes context_ver, so greenlet need not be asked at every event. */
__attribute__((noinline)) void calls_check_greenlet(void)
{
	uint64_t version = PyThreadState_Get()->context_ver;
	const void *current;

	if (version == context_version || !greenlet_find_current(&current))
		return;
	context_version = version;
	if (current == greenlet)
		return;
	suspend_stack();
	greenlet = current;
	resume_stack();
}

/* Makes @stack that of the running greenlet. */
static inline void follow_greenlets(void)
{
	if (__builtin_expect(has_greenlets, 0))
		calls_check_greenlet();
}

static inline __attribute__((__always_inline__)) bool
push(const struct function *function, const void *identity, enum unit_kind kind, bool is_coroutine)
{
	if (__builtin_expect(stack.unseen, 0)) {
		stack.unseen++;
		return true;
	}
	if (!function->is_wanted)
		return false;

	struct producer *producer = annotate_recorded();
	bool is_recorded =
		producer && stack.count < call_settings.depth && !call_settings.is_paused;
	/* Before room is made, since it can collect garbage, which can switch greenlets. */
	uint64_t task = is_recorded && kind == UNIT_PY_TASK && is_coroutine ? task_start() : 0;
	enum fate fate = FATE_SKIPPED;

	if (__builtin_expect(stack.count == stack.capacity, 0) && !grow())
		return true;
	if (is_recorded)
		fate = producer_write(producer, kind, &function->label, task ? &task : NULL, true)
			       ? FATE_RECORDED
			       : FATE_LOST;
	stack.calls[stack.count++] = (struct call){ function, identity, fate, is_coroutine };
	return true;
}

static __attribute__((noinline)) bool enter_among_greenlets(const struct function *function,
							    const void *identity)
{
	calls_check_greenlet();
	return push(function, identity, greenlet && !stack.count ? UNIT_PY_TASK : UNIT_PY_CALL,
		    false);
}

bool call_enter(const struct function *function, const void *identity)
{
	if (__builtin_expect(has_greenlets, 0))
		return enter_among_greenlets(function, identity);
	return push(function, identity, UNIT_PY_CALL, false);
}

bool coroutine_enter(const struct function *function, const void *identity, const void *frame,
		     bool is_first_step)
{
	struct suspended found = function->is_wanted && !is_first_step ? suspended_take(frame)
								       : (struct suspended){ 0 };

	follow_greenlets();
	if (found.value != function || stack.unseen) {
		bool is_awaited = stack.count && stack.calls[stack.count - 1].is_coroutine &&
				  stack.calls[stack.count - 1].fate != FATE_SKIPPED;

		return push(function, identity, is_awaited ? UNIT_PY_CALL : UNIT_PY_TASK, true);
	}
	if (stack.count < stack.capacity || grow()) {
		stack.calls[stack.count] = (struct call){ function, identity, found.fate, true };
		write_step(UNIT_PY_RESUME, &stack.calls[stack.count++], frame);
	}
	return true;
}

bool coroutine_suspend(const struct function *function, const void *frame)
{
	follow_greenlets();

	const struct call *call = stack.count ? &stack.calls[stack.count - 1] : NULL;

	if (stack.unseen || !call || call->function != function ||
	    !suspended_put((struct suspended){ frame, (void *)function, call->fate }))
		return call_leave(function);
	write_step(UNIT_PY_SUSPEND, call, frame);
	stack.count--;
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
	follow_greenlets();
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
	follow_greenlets();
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
	follow_greenlets();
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
