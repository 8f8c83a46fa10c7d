/* SPDX-License-Identifier: MIT */
/*
 * A return is recorded only if its call was, so each thread keeps a stack of its wanted calls. A
 * coroutine's call leaves the stack while it is suspended, and a greenlet takes its whole stack
 * along. What every event goes through is inline here, and the rest is in calls.c.
 *
 * Those that return a bool give false for a function that will never be recorded, so need not be
 * reported again.
 */
#pragma once

#include "python/native/suspended.h"

enum fate {
	FATE_RECORDED,
	FATE_SKIPPED,
	FATE_LOST,
};

struct call {
	const struct function *function;
	const void *identity; /* its frame or its code, whichever the hook is given */
	enum fate fate;
	int coroutine_flags;
};

struct python_stack {
	struct call *calls;
	uint32_t count, capacity;
	uint32_t unseen; /* frames that have yet to return before anything is put on the stack */
};

extern __thread struct python_stack stack STATIC_TLS HIDDEN;
extern uint64_t process_bits HIDDEN; /* make a key differ from those of other processes */

/* False if the call is one of the unseen, or if there is no memory. */
COLD bool calls_make_room(void);
bool call_enter_among_greenlets(const struct function *function, const void *identity);
/* For a coroutine's first step, if no recorded coroutine awaits it. */
bool coroutine_start_task(const struct function *function, const void *identity, int flags);
/* For a call that is not the innermost on the stack, or is not on it at all. */
bool call_leave(const struct function *function);
/* A call of @callable, which may be anything, from the running frame's @code. */
void builtin_call(PyObject *code, PyObject *callable, bool is_entry);

/* Makes the stack that of the running greenlet. */
HOT void follow_greenlets(void)
{
	if (UNLIKELY(has_greenlets))
		calls_check_greenlet();
}

/* Whether the settings want a call that begins now. */
HOT bool is_recording_calls(void)
{
	return stack.count < call_settings.depth && !call_settings.is_paused;
}

/* @value may be NULL. */
HOT bool push_call(struct call call, enum unit_kind kind, const uint64_t *value)
{
	if (UNLIKELY(stack.count == stack.capacity) && !calls_make_room())
		return true;
	if (!call.function->is_wanted)
		return false;

	struct producer *producer = is_recording_calls() ? annotate_recorded() : NULL;
	struct call *pushed = &stack.calls[stack.count++];

	*pushed = call;
	if (!producer)
		pushed->fate = FATE_SKIPPED;
	else if (!producer_write(producer, kind, &call.function->label, value, true))
		pushed->fate = FATE_LOST;
	return true;
}

HOT bool call_enter(const struct function *function, const void *identity)
{
	if (UNLIKELY(has_greenlets))
		return call_enter_among_greenlets(function, identity);
	return push_call((struct call){ function, identity }, UNIT_PY_CALL, NULL);
}

/* The innermost call if it has @identity, or else NULL. This spares most returns a look-up. */
HOT const struct call *call_find_innermost(const void *identity)
{
	follow_greenlets();
	if (UNLIKELY(!stack.count))
		return NULL;

	const struct call *call = &stack.calls[stack.count - 1];

	return UNLIKELY(call->identity != identity) ? NULL : call;
}

/* @call is the innermost. */
HOT void call_return(const struct call *call)
{
	stack.count--;
	if (call->fate == FATE_RECORDED) {
		struct producer *producer = annotate_recorded();

		if (producer)
			producer_write(producer, UNIT_PY_RETURN, &call->function->label, NULL,
				       true);
	} else if (call->fate == FATE_LOST && annotate_recorded()) {
		producer_lose(annotate_self);
	}
}

/* @address is the same in a suspension and its resumption, and no other suspended call's. */
HOT void write_step(enum unit_kind kind, const struct call *call, const void *address)
{
	struct producer *producer =
		UNLIKELY(call->fate != FATE_RECORDED) ? NULL : annotate_recorded();
	uint64_t key = process_bits ^ (uintptr_t)address >> 3;

	if (producer)
		producer_write(producer, kind, &call->function->label, &key, true);
}

/* A coroutine's call lasts from this first step to its return. */
HOT bool coroutine_start(const struct function *function, const void *identity, int flags)
{
	follow_greenlets();

	const struct call *caller = stack.count ? &stack.calls[stack.count - 1] : NULL;

	if (!caller || !caller->coroutine_flags || caller->fate == FATE_SKIPPED)
		return coroutine_start_task(function, identity, flags);
	return push_call((struct call){ function, identity, .coroutine_flags = flags },
			 UNIT_PY_CALL, NULL);
}

/*
 * The innermost @call has yielded @value. If it awaits, it is suspended under @frame, which no
 * other living coroutine has. An asynchronous generator's item ends a call.
 */
HOT void coroutine_yield(const struct call *call, const void *frame, PyObject *value)
{
	bool is_item = UNLIKELY(call->coroutine_flags & CO_ASYNC_GENERATOR) &&
		       !strcmp(Py_TYPE(value)->tp_name, "async_generator_wrapped_value");

	/* The fate fits in the low bits of the function's address. */
	if (is_item || !suspended_put(frame, (uintptr_t)call->function + call->fate)) {
		call_return(call);
		return;
	}
	stack.count--;
	write_step(UNIT_PY_SUSPEND, call, frame);
}

/* If no call of @function was suspended under @frame, this is a first step. */
HOT bool coroutine_resume(const struct function *function, const void *identity, int flags,
			  const void *frame)
{
	uintptr_t fate = suspended_take(frame) - (uintptr_t)function;

	if (fate > FATE_LOST)
		return coroutine_start(function, identity, flags);
	follow_greenlets();
	if (UNLIKELY(stack.count == stack.capacity) && !calls_make_room())
		return true;

	struct call call = { function, identity, fate, flags };

	stack.calls[stack.count++] = call;
	write_step(UNIT_PY_RESUME, &call, frame);
	return true;
}
