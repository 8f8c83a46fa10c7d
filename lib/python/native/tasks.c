// SPDX-License-Identifier: MIT
/*
 * Numbers asyncio's tasks, and tells which one created each. A task starts with a copy of its
 * creator's context, so a context variable passes the number on, with any event loop.
 */
#include "python/native/native.h"

static PyObject *variable;
static _Atomic uint32_t last_number;

bool tasks_begin(void)
{
	variable = variable ?: PyContextVar_New("flyrec_task", NULL);
	return variable;
}

uint64_t task_start(void)
{
	/* No event loop runs this coroutine. */
	if (!PyThreadState_Get()->context)
		return 0;

	uint32_t number = ++last_number;
	PyObject *inherited = NULL, *own = PyLong_FromUnsignedLong(number);
	PyObject *token = own && !PyContextVar_Get(variable, NULL, &inherited)
				  ? PyContextVar_Set(variable, own)
				  : NULL;
	uint32_t creator = inherited ? PyLong_AsUnsignedLong(inherited) : 0;

	Py_XDECREF(token);
	Py_XDECREF(inherited);
	Py_XDECREF(own);
	PyErr_Clear();
	return (uint64_t)creator << 32 | number;
}
