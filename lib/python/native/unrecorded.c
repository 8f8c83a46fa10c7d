// SPDX-License-Identifier: MIT
/* Tells the recorder when the program creates a subinterpreter, which the hook cannot follow. */
#include "python/native/native.h"

static int on_audit(const char *event, PyObject *arguments, void *unused)
{
	(void)arguments;
	(void)unused;
	if (!strcmp(event, "cpython.PyInterpreterState_New"))
		note_event(UNIT_PY_UNRECORDED, "a subinterpreter");
	return 0;
}

bool unrecorded_begin(void)
{
	return !PySys_AddAuditHook(on_audit, NULL);
}
