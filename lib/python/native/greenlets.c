// SPDX-License-Identifier: MIT
/*
 * Tells which greenlet is running, and reports each switch. A thread has one greenlet tracer, so
 * ours passes each event on to the program's. It is set at the thread's first call or return after
 * greenlet has been imported.
 */
#include "python/native/native.h"

atomic_bool has_greenlets;

/* greenlet's own functions. */
static PyObject *getcurrent, *gettrace, *settrace;

static PyObject *on_switch(PyObject *chained, PyObject *arguments);

static bool is_ours(PyObject *tracer)
{
	return PyCFunction_Check(tracer) && PyCFunction_GET_FUNCTION(tracer) == on_switch;
}

/* Sets our tracer in front of @chained, which may be None. Returns the one that was there. */
static PyObject *set_ours(PyObject *chained)
{
	static PyMethodDef method = { "flyrec_tracer", on_switch, METH_VARARGS };

	return PyObject_CallFunction(settrace, "N", PyCFunction_New(&method, chained));
}

/* The program's tracer, given the thread's. It takes the reference to @tracer, which may be NULL.
 */
static PyObject *unchain(PyObject *tracer)
{
	if (tracer && is_ours(tracer)) {
		Py_INCREF(PyCFunction_GET_SELF(tracer));
		Py_SETREF(tracer, PyCFunction_GET_SELF(tracer));
	}
	return tracer;
}

static PyObject *program_gettrace(PyObject *self, PyObject *unused)
{
	(void)self;
	(void)unused;
	return unchain(PyObject_CallNoArgs(gettrace));
}

static PyObject *program_settrace(PyObject *self, PyObject *tracer)
{
	(void)self;
	return unchain(set_ours(tracer));
}

static PyObject *on_switch(PyObject *chained, PyObject *arguments)
{
	/* greenlet removes a tracer that fails. The next call or return then sets ours again. */
	PyObject *result =
		chained == Py_None ? Py_BuildValue("") : PyObject_Call(chained, arguments, NULL);

	if (!result)
		return NULL;
#if HAS_MONITORING
	if (call_settings.is_attached && !attach_goes_on()) {
		Py_XDECREF(PyObject_CallFunction(settrace, "N", program_gettrace(NULL, NULL)));
		PyErr_Clear();
		return result;
	}
#endif
	calls_check_greenlet();
	return result;
}

/* So that the program sees only its own tracer, and does not displace ours. */
static void wrap_functions(PyObject *module)
{
	static PyMethodDef wrappers[] = { { "gettrace", program_gettrace, METH_NOARGS },
					  { "settrace", program_settrace, METH_O },
					  { 0 } };

	PyModule_AddFunctions(module, wrappers);
}

static PyObject *find_function(PyObject *module, const char *name)
{
	PyObject *found = PyDict_GetItemString(PyModule_GetDict(module), name);

	return found && PyCFunction_Check(found) ? found : NULL;
}

/* False while the module is still being imported. */
static bool load_functions(void)
{
	static atomic_bool is_claimed, is_loaded;

	if (is_loaded)
		return true;

	PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), "greenlet");

	if (!module || !PyModule_Check(module) || !find_function(module, "getcurrent") ||
	    !find_function(module, "gettrace") || !find_function(module, "settrace") ||
	    atomic_exchange(&is_claimed, true))
		return false;
	getcurrent = PyObject_GetAttrString(module, "getcurrent");
	gettrace = PyObject_GetAttrString(module, "gettrace");
	settrace = PyObject_GetAttrString(module, "settrace");
	/* A process that was attached to must be left as it was. */
	if (!call_settings.is_attached)
		wrap_functions(module);
	is_loaded = getcurrent && gettrace && settrace;
	return is_loaded;
}

static void keep_tracing(void)
{
	PyObject *tracer = PyObject_CallNoArgs(gettrace);

	if (tracer && !is_ours(tracer))
		Py_XDECREF(set_ours(tracer));
	Py_XDECREF(tracer);
}

/* A subclass may have its own `parent`, so this reads that of the base class. */
static PyObject *parent_of(PyObject *greenlet)
{
	PyTypeObject *type = Py_TYPE(greenlet);

	while (type->tp_base != &PyBaseObject_Type)
		type = type->tp_base;
	for (const PyGetSetDef *field = type->tp_getset; field && field->name; field++)
		if (!strcmp(field->name, "parent"))
			return field->get(greenlet, field->closure);
	return NULL;
}

bool greenlet_find_current(const void **out)
{
	PyObject *type, *value, *traceback;

	PyErr_Fetch(&type, &value, &traceback);

	PyObject *current = load_functions() ? PyObject_CallNoArgs(getcurrent) : NULL;
	PyObject *parent = current ? parent_of(current) : NULL;

	if (parent) {
		*out = parent == Py_None ? NULL : current;
		keep_tracing();
	}
	Py_XDECREF(parent);
	Py_XDECREF(current);
	PyErr_Restore(type, value, traceback);
	return parent;
}
