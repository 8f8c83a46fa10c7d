// SPDX-License-Identifier: MIT
/* The hook before Python 3.12: each thread's profile function, or its trace function. */
#include "python/native/calls.h"

#if !HAS_MONITORING

#if PY_VERSION_HEX >= 0x030b0000
/* The layout of a frame, which earlier versions make public. It saves two calls at an event. */
#include <internal/pycore_frame.h>
#endif

/* The two work alike. */
struct hook_kind {
	const char *setter; /* in sys */
	const char *audit_event;
	int (*set)(PyThreadState *thread, Py_tracefunc function, PyObject *argument);
};

static const struct hook_kind profile_hook = { "setprofile", "sys.setprofile", _PyEval_SetProfile };
static const struct hook_kind trace_hook = { "settrace", "sys.settrace", _PyEval_SetTrace };

static const struct hook_kind *kind;
static PyObject *token; /* what sys.getprofile() gives the program */
static bool is_setting;

HOT PyObject *code_of(PyFrameObject *frame)
{
#if PY_VERSION_HEX >= 0x030b0000
	return (PyObject *)frame->f_frame->f_code;
#else
	return (PyObject *)frame->f_code;
#endif
}

/* The hook is told of a coroutine's yield as of a return. */
HOT bool has_yielded(PyFrameObject *frame)
{
#if PY_VERSION_HEX >= 0x030b0000
	return frame->f_frame->owner == FRAME_OWNED_BY_GENERATOR &&
	       _PyFrame_GetGenerator(frame->f_frame)->gi_frame_state == FRAME_SUSPENDED;
#elif PY_VERSION_HEX >= 0x030a0000
	return frame->f_state == FRAME_SUSPENDED;
#else
	return frame->f_stacktop;
#endif
}

HOT void on_call(PyFrameObject *frame)
{
	const struct function *function = function_of_code(code_of(frame));
	int flags = coroutine_flags_of(code_of(frame));

	if (flags)
		coroutine_resume(function, frame, flags, frame);
	else
		call_enter(function, frame);
}

/* @value is NULL for an exception. */
HOT void on_return(PyFrameObject *frame, PyObject *value)
{
	const struct call *call = call_find_innermost(frame);

	if (!call)
		call_leave(function_of_code(code_of(frame)));
	else if (call->coroutine_flags && value && has_yielded(frame))
		coroutine_yield(call, frame, value);
	else
		call_return(call);
}

static int on_event(PyObject *unused, PyFrameObject *frame, int what, PyObject *argument)
{
	(void)unused;
	if (what == PyTrace_CALL)
		on_call(frame);
	else if (what == PyTrace_RETURN)
		on_return(frame, argument);
	else if (call_settings.has_c_calls && what >= PyTrace_C_CALL && what <= PyTrace_C_RETURN)
		builtin_call(code_of(frame), argument, what == PyTrace_C_CALL);
	return 0;
}

static bool set_on(PyThreadState *thread)
{
	is_setting = true;

	bool is_set = !kind->set(thread, on_event, token);

	is_setting = false;
	return is_set;
}

/* Every way of setting the hook raises this event first, those from C too. */
static int on_audit(const char *event, PyObject *arguments, void *unused)
{
	(void)arguments;
	(void)unused;
	if (is_setting || strcmp(event, kind->audit_event))
		return 0;

	const PyThreadState *thread = PyThreadState_Get();

	if ((kind == &trace_hook ? thread->c_tracefunc : thread->c_profilefunc) == on_event)
		note_event(UNIT_PY_DISPLACED, event);
	return 0;
}

/* A profiler may pass its events on to the one that it found. */
static PyObject *ignore(PyObject *self, PyObject *arguments)
{
	(void)self;
	(void)arguments;
	Py_RETURN_NONE;
}

/* For sys.setprofile(sys.getprofile()), which would put a call from Python in our hook's place. */
static PyObject *set_hook(PyObject *original, PyObject *function)
{
	if (function != token)
		return PyObject_CallOneArg(original, function);
	if (!set_on(PyThreadState_Get()))
		return NULL;
	Py_RETURN_NONE;
}

/* Not set_on(), whose audit event could run Python code. The program's own hook is left alone. */
static void set_on_new_thread(PyThreadState *thread)
{
	bool uses_trace = kind == &trace_hook;
	Py_tracefunc *function = uses_trace ? &thread->c_tracefunc : &thread->c_profilefunc;

	if (*function || thread->tracing)
		return;
	Py_INCREF(token);
	*(uses_trace ? &thread->c_traceobj : &thread->c_profileobj) = token;
	*function = on_event;
#if PY_VERSION_HEX >= 0x030b0000
	PyThreadState_EnterTracing(thread);
	PyThreadState_LeaveTracing(thread);
#elif PY_VERSION_HEX >= 0x030a0000
	thread->cframe->use_tracing = 1;
#else
	thread->use_tracing = 1;
#endif
}

/* If the module is loaded, has its function @name call @method, with the original as its self. */
static bool wrap(const char *module_name, const char *name, PyMethodDef *method)
{
	PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), module_name);

	if (!module)
		return true;

	PyObject *original = PyObject_GetAttrString(module, name);
	PyObject *owner = original ? PyUnicode_FromString(module_name) : NULL;
	PyObject *wrapper = owner ? PyCFunction_NewEx(method, original, owner) : NULL;
	bool is_wrapped = wrapper && !PyObject_SetAttrString(module, name, wrapper);

	Py_XDECREF(wrapper);
	Py_XDECREF(owner);
	Py_XDECREF(original);
	return is_wrapped;
}

bool hook_install(bool uses_trace)
{
	static PyMethodDef ignorer = { "flyrec_hook", ignore, METH_VARARGS };
	static PyMethodDef setter = { NULL, set_hook, METH_O };

	kind = uses_trace ? &trace_hook : &profile_hook;
	setter.ml_name = kind->setter;
	token = PyCFunction_New(&ignorer, NULL);
	if (token)
		new_threads_watch(set_on_new_thread);
	return token && wrap("sys", kind->setter, &setter) && !PySys_AddAuditHook(on_audit, NULL) &&
	       set_on(PyThreadState_Get());
}

#endif
