// SPDX-License-Identifier: MIT
/* Each thread's stack of calls: the part that most events do not need. See calls.h. */
#include "python/native/calls.h"

#include <pthread.h>

/* Each greenlet has a stack, and there may be many thousands. */
#define FIRST_CAPACITY 16
/* How far down a return is looked for. A library that swaps stacks can leave calls on ours. */
#define MOST_ABANDONED 1024
/* A pid has 22 bits. */
#define PID_SHIFT 42

struct call_settings call_settings;
__thread struct python_stack stack STATIC_TLS;
uint64_t process_bits;

static __thread const void *greenlet STATIC_TLS;     /* that @stack is of; NULL for the main one */
static __thread uint64_t context_version STATIC_TLS; /* when that was last checked */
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

/* The stack has no capacity until the unseen frames have returned, so their calls all come here. */
bool calls_make_room(void)
{
	if (stack.unseen) {
		stack.unseen++;
		return false;
	}

	uint32_t capacity = stack.capacity ? 2 * stack.capacity : FIRST_CAPACITY;
	struct call *calls = reallocarray(stack.calls, capacity, sizeof(*calls));

	if (!calls)
		return false;
	stack.calls = calls;
	stack.capacity = capacity;
	pthread_setspecific(exit_key, calls);
	return true;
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
	if (saved && suspended_put(greenlet_key(), (uintptr_t)saved)) {
		*saved = stack;
		stack = (struct python_stack){ 0 };
		return;
	}
	free(saved);
	stack.count = stack.unseen = 0;
}

static void resume_stack(void)
{
	struct python_stack *saved = (void *)suspended_take(greenlet_key());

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
void calls_check_greenlet(void)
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

bool call_enter_among_greenlets(const struct function *function, const void *identity)
{
	calls_check_greenlet();
	return push_call((struct call){ function, identity },
			 greenlet && !stack.count ? UNIT_PY_TASK : UNIT_PY_CALL, NULL);
}

bool coroutine_start_task(const struct function *function, const void *identity, int flags)
{
	bool is_recorded =
		function->is_wanted && !stack.unseen && is_recording_calls() && annotate_recorded();
	uint64_t task = is_recorded ? task_start() : 0;

	return push_call((struct call){ function, identity, .coroutine_flags = flags },
			 UNIT_PY_TASK, task ? &task : NULL);
}

static void pop_down_to(const struct function *function)
{
	for (uint32_t above = 0; above < Py_MIN(stack.count, MOST_ABANDONED); above++) {
		if (stack.calls[stack.count - 1 - above].function != function)
			continue;
		for (above++; above--;)
			call_return(&stack.calls[stack.count - 1]);
		return;
	}
}

bool call_leave(const struct function *function)
{
	follow_greenlets();
	if (UNLIKELY(stack.unseen)) {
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
