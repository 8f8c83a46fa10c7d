// SPDX-License-Identifier: MIT
/* Tells the recorder when the program starts an interpreter that the hook cannot follow. */
#include "python/native/native.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "annotate/socket.h"

/* The audit events of a new program. The first argument of each is the program's path. */
static const struct {
	const char *event;
	Py_ssize_t environment_at;
} launches[] = { { "subprocess.Popen", 3 }, { "os.exec", 2 }, { "os.posix_spawn", 2 } };

static bool has_variable(PyObject *environment, const char *name)
{
	PyObject *bytes = PyBytes_FromString(name);
	bool has = PyMapping_HasKeyString(environment, name) ||
		   (bytes && PyDict_Check(environment) && PyDict_Contains(environment, bytes) > 0);

	Py_XDECREF(bytes);
	return has;
}

static bool passes_hook_on(PyObject *environment)
{
	if (environment == Py_None)
		return getenv("FLYREC_PYTHON") && getenv(INVITATION_VARIABLE);
	return has_variable(environment, "FLYREC_PYTHON") &&
	       has_variable(environment, INVITATION_VARIABLE);
}

/* The interpreter itself, or a script whose first line names it. */
static bool is_python(const char *path)
{
	if (!fnmatch("python*", basename(path), 0))
		return true;

	int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	char start[256] = "";

	if (fd < 0)
		return false;

	bool has_text = pread(fd, start, sizeof(start) - 1, 0) > 0;

	close(fd);
	*strchrnul(start, '\n') = '\0';
	return has_text && !fnmatch("#!*python*", start, 0);
}

static void check_launch(PyObject *program, PyObject *environment)
{
	char text[LONGEST_NAME];
	PyObject *path = NULL;

	if (!passes_hook_on(environment) && PyUnicode_FSConverter(program, &path) &&
	    is_python(PyBytes_AS_STRING(path))) {
		snprintf(
			text, sizeof(text),
			"%.800s with an environment of its own; pass on FLYREC_PYTHON, " INVITATION_VARIABLE
			" and LD_PRELOAD",
			PyBytes_AS_STRING(path));
		note_event(UNIT_PY_UNRECORDED, text);
	}
	Py_XDECREF(path);
	PyErr_Clear();
}

static int on_audit(const char *event, PyObject *arguments, void *unused)
{
	(void)unused;
	if (!strcmp(event, "cpython.PyInterpreterState_New"))
		note_event(UNIT_PY_UNRECORDED, "a subinterpreter");
	for (size_t i = 0; i < sizeof(launches) / sizeof(*launches); i++)
		if (!strcmp(event, launches[i].event) &&
		    PyTuple_GET_SIZE(arguments) > launches[i].environment_at)
			check_launch(PyTuple_GET_ITEM(arguments, 0),
				     PyTuple_GET_ITEM(arguments, launches[i].environment_at));
	return 0;
}

bool unrecorded_begin(void)
{
	return !PySys_AddAuditHook(on_audit, NULL);
}
