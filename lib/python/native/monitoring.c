// SPDX-License-Identifier: MIT
/* The hook from Python 3.12 on: a tool of sys.monitoring, which serves all threads. */
#include "python/native/calls.h"

#include <stddef.h>

/* The linters see it whatever their Python is. */
#if HAS_MONITORING || defined(__clang_analyzer__)

/* The two that are not set aside for debuggers, coverage, profilers and optimizers. */
#define FIRST_FREE_TOOL 3
#define LAST_FREE_TOOL 4

static PyObject *monitoring, *disable;
static int tool;
static long events;

/* Most events can be switched off where they arose. */
HOT PyObject *answer(bool is_wanted)
{
	if (is_wanted)
		Py_RETURN_NONE;
	Py_INCREF(disable);
	return disable;
}

#define CALLBACK(name)                                                                            \
	static PyObject *name(PyObject *self __attribute__((unused)), PyObject *const *arguments, \
			      size_t count, PyObject *keywords __attribute__((unused)))

/* A built-in function would check the depth of recursion on the way to each event. */
struct callback {
	PyObject base;
	vectorcallfunc call;
	vectorcallfunc guarded; /* what on_attached() passes the event to */
};

static PyTypeObject callback_type = {
	PyVarObject_HEAD_INIT(NULL, 0).tp_name = "_flyrec.callback",
	.tp_basicsize = sizeof(struct callback),
	.tp_vectorcall_offset = offsetof(struct callback, call),
	.tp_call = PyVectorcall_Call,
	.tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL,
};

/* The program can get hold of a callback, and call it with anything. */
HOT bool has_code(PyObject *const *arguments, size_t count)
{
	return PyVectorcall_NARGS(count) && PyCode_Check(arguments[0]);
}

/* It lies within its coroutine. PyEval_GetFrame() would have to make an object for it. */
HOT const void *running_frame(void)
{
#if PY_VERSION_HEX >= 0x030d0000
	return PyThreadState_GetUnchecked()->current_frame;
#else
	return _PyThreadState_UncheckedGet()->cframe->current_frame;
#endif
}

CALLBACK(on_start)
{
	if (!has_code(arguments, count))
		Py_RETURN_NONE;

	PyObject *code = arguments[0];
	const struct function *function = function_of_code(code);
	int flags = coroutine_flags_of(code);

	return answer(flags ? coroutine_start(function, code, flags) : call_enter(function, code));
}

CALLBACK(on_resume)
{
	if (!has_code(arguments, count))
		Py_RETURN_NONE;

	PyObject *code = arguments[0];
	const struct function *function = function_of_code(code);
	int flags = coroutine_flags_of(code);

	return answer(flags ? coroutine_resume(function, code, flags, running_frame())
			    : call_enter(function, code));
}

/* A call's identity is a code object, so only a failed match needs the check of the type. */
static PyObject *leave_other(PyObject *code)
{
	return answer(!PyCode_Check(code) || call_leave(function_of_code(code)));
}

CALLBACK(on_return)
{
	if (!PyVectorcall_NARGS(count))
		Py_RETURN_NONE;

	const struct call *call = call_find_innermost(arguments[0]);

	if (!call)
		return leave_other(arguments[0]);
	call_return(call);
	Py_RETURN_NONE;
}

/* Each step of a plain generator is a call of its own. */
CALLBACK(on_yield)
{
	const struct call *call =
		PyVectorcall_NARGS(count) > 2 ? call_find_innermost(arguments[0]) : NULL;

	if (!call || !call->coroutine_flags)
		return on_return(self, arguments, count, keywords);
	coroutine_yield(call, running_frame(), arguments[2]);
	Py_RETURN_NONE;
}

/* This event cannot be switched off. */
CALLBACK(on_throw)
{
	Py_DECREF(on_resume(self, arguments, count, keywords));
	Py_RETURN_NONE;
}

CALLBACK(on_unwind)
{
	if (has_code(arguments, count))
		call_leave(function_of_code(arguments[0]));
	Py_RETURN_NONE;
}

CALLBACK(on_call)
{
	if (PyVectorcall_NARGS(count) > 2 && has_code(arguments, count))
		builtin_call(arguments[0], arguments[2], true);
	Py_RETURN_NONE;
}

CALLBACK(on_c_return)
{
	if (PyVectorcall_NARGS(count) > 2 && has_code(arguments, count))
		builtin_call(arguments[0], arguments[2], false);
	Py_RETURN_NONE;
}

/* It switches no event off: that would outlast the recording, and any event may have to end it. */
static PyObject *on_attached(PyObject *self, PyObject *const *arguments, size_t count,
			     PyObject *keywords)
{
	if (attach_goes_on())
		Py_XDECREF(((struct callback *)self)->guarded(self, arguments, count, keywords));
	Py_RETURN_NONE;
}

static struct {
	const char *name;
	vectorcallfunc call;
	bool is_for_c;
	long event;
	PyObject *callback;
} hooks[] = {
	{ "PY_START", on_start },	  { "PY_RESUME", on_resume },
	{ "PY_THROW", on_throw },	  { "PY_RETURN", on_return },
	{ "PY_YIELD", on_yield },	  { "PY_UNWIND", on_unwind },
	{ "CALL", on_call, true },	  { "C_RETURN", on_c_return, true },
	{ "C_RAISE", on_c_return, true },
};

#define HOOK_COUNT (sizeof(hooks) / sizeof(*hooks))

static bool succeeded(PyObject *result)
{
	Py_XDECREF(result);
	return result;
}

/* Returns the one that was there. */
static PyObject *register_hook(size_t i)
{
	return PyObject_CallMethod(monitoring, "register_callback", "ilO", tool, hooks[i].event,
				   hooks[i].callback);
}

static long read_events(void)
{
	PyObject *mask = PyObject_CallMethod(monitoring, "get_events", "i", tool);
	long value = mask ? PyLong_AsLong(mask) : -1;

	Py_XDECREF(mask);
	return value;
}

/* Nothing tells a tool that it has been switched off, so it looks as the program ends. */
static PyObject *check_at_exit(PyObject *self, PyObject *unused)
{
	bool is_displaced = read_events() != events;

	(void)self;
	(void)unused;
	for (size_t i = 0; i < HOOK_COUNT && hooks[i].callback && !is_displaced; i++) {
		PyObject *found = register_hook(i);

		is_displaced = found != hooks[i].callback;
		Py_XDECREF(found);
	}
	PyErr_Clear();
	if (is_displaced)
		note_event(UNIT_PY_DISPLACED, "sys.monitoring, at some time before this");
	Py_RETURN_NONE;
}

static bool plan_check(void)
{
	static PyMethodDef method = { "flyrec_check", check_at_exit, METH_NOARGS };
	PyObject *atexit = PyImport_ImportModule("atexit");
	bool is_planned = atexit && succeeded(PyObject_CallMethod(atexit, "register", "N",
								  PyCFunction_New(&method, NULL)));

	Py_XDECREF(atexit);
	return is_planned;
}

static bool take_tool(void)
{
	for (tool = LAST_FREE_TOOL; tool >= FIRST_FREE_TOOL; tool--) {
		PyErr_Clear();
		if (succeeded(PyObject_CallMethod(monitoring, "use_tool_id", "is", tool, "flyrec")))
			return true;
	}
	return false;
}

static PyObject *make_callback(vectorcallfunc call)
{
	struct callback *callback =
		PyType_Ready(&callback_type) ? NULL : PyObject_New(struct callback, &callback_type);

	if (callback) {
		callback->call = call_settings.is_attached ? on_attached : call;
		callback->guarded = call;
	}
	return (PyObject *)callback;
}

static bool register_all(PyObject *names)
{
	for (size_t i = 0; i < HOOK_COUNT; i++) {
		if (hooks[i].is_for_c && !call_settings.has_c_calls)
			continue;

		PyObject *event = PyObject_GetAttrString(names, hooks[i].name);

		if (!event)
			return false;
		events |= hooks[i].event = PyLong_AsLong(event);
		Py_DECREF(event);
		hooks[i].callback = make_callback(hooks[i].call);
		if (!hooks[i].callback || !succeeded(register_hook(i)))
			return false;
	}
	return true;
}

/* A profiler has a tool of its own here, so there is no need for another kind of hook. */
bool hook_install(bool uses_trace)
{
	(void)uses_trace;
	events = 0;
	monitoring = PySys_GetObject("monitoring");
	Py_XINCREF(monitoring);
	disable = PyObject_GetAttrString(monitoring, "DISABLE");

	PyObject *names = disable ? PyObject_GetAttrString(monitoring, "events") : NULL;
	bool is_installed =
		names && (call_settings.is_attached || plan_check()) && take_tool() &&
		register_all(names) &&
		succeeded(PyObject_CallMethod(monitoring, "set_events", "il", tool, events));

	Py_XDECREF(names);
	if (is_installed)
		events = read_events();
	return is_installed;
}

/* Only Python 3.14 is attached to, where this also clears the tool's events and callbacks. */
void hook_remove(void)
{
	if (!succeeded(PyObject_CallMethod(monitoring, "free_tool_id", "i", tool)))
		PyErr_Clear();
}

#endif
