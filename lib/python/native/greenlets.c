// SPDX-License-Identifier: MIT
/*
 * Tells which greenlet is running. greenlet.settrace() would have to be called in each thread, and
 * programs use it themselves. But each switch changes the thread's context_ver, so the hook asks
 * greenlet only when that has changed.
 */
#include "python/native/native.h"

atomic_bool has_greenlets;

/* A new reference, or NULL while the module is still being imported. */
static PyObject *call_getcurrent(void)
{
	static PyObject *_Atomic getcurrent;

	if (!getcurrent) {
		PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), "greenlet");
		PyObject *found =
			module && PyModule_Check(module)
				? PyDict_GetItemString(PyModule_GetDict(module), "getcurrent")
				: NULL;

		if (!found || !PyCFunction_Check(found))
			return NULL;
		Py_INCREF(found);
		getcurrent = found;
	}
	return PyObject_CallNoArgs(getcurrent);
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

void greenlet_find_current(const void **out)
{
	PyObject *type, *value, *traceback;

	PyErr_Fetch(&type, &value, &traceback);

	PyObject *current = call_getcurrent();
	PyObject *parent = current ? parent_of(current) : NULL;

	if (parent)
		*out = parent == Py_None ? NULL : current;
	Py_XDECREF(parent);
	Py_XDECREF(current);
	PyErr_Restore(type, value, traceback);
}
