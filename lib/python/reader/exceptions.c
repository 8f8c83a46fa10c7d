// SPDX-License-Identifier: MIT
/* The library's errors and notices as Python's exceptions and warnings, and back. */
#include "python/reader/reader.h"

#include "base/utf8.h"

/* A message may quote a trace, and will be printed on a terminal. */
static const char *make_visible(const char *text, size_t len, struct buf *out)
{
	buf_append_visible(out, text, len, "");
	return buf_string(out);
}

static PyObject *package_class(const char *name)
{
	auto_decref PyObject *package = PyImport_ImportModule("flyrec");

	return package ? PyObject_GetAttrString(package, name) : NULL;
}

PyObject *raise_error(struct error *err, PyObject *path)
{
	auto_error struct error *owned = err;
	auto_buf struct buf visible = { 0 };
	const char *text = make_visible(error_message(err), strlen(error_message(err)), &visible);
	int errnum = error_errno(err);

	if (error_kind(err) == ERR_NOMEM)
		return PyErr_NoMemory();
	if (error_kind(err) == ERR_USAGE)
		return PyErr_Format(errnum == ENOKEY ? PyExc_KeyError : PyExc_ValueError, "%s",
				    text);
	if (error_kind(err) == ERR_OS) {
		/* OSError makes itself a FileNotFoundError, or whichever suits the number. */
		auto_decref PyObject *arguments =
			Py_BuildValue("isO", errnum, text, path ?: Py_None);

		if (arguments)
			PyErr_SetObject(PyExc_OSError, arguments);
		return NULL;
	}

	auto_decref PyObject *type = package_class("TraceError");

	return type ? PyErr_Format(type, "%s", text) : NULL;
}

bool warn_of_lines(const char *lines, int stack_level)
{
	for (const char *end; (end = strchr(lines, '\n')); lines = end + 1) {
		auto_decref PyObject *type = package_class("TraceWarning");
		auto_buf struct buf text = { 0 };

		if (!type ||
		    PyErr_WarnEx(type, make_visible(lines, end - lines, &text), stack_level))
			return false;
	}
	return true;
}

static int warn_when_pending(void *argument)
{
	auto_free char *lines = argument;

	return warn_of_lines(lines, 1) ? 0 : -1;
}

void warn_of_lines_later(const char *lines)
{
	if (!*lines || !Py_IsInitialized())
		return;

	char *copy = strdup(lines);

	if (copy && !Py_AddPendingCall(warn_when_pending, copy))
		return;
	/* The interpreter's queue is full, and a loss must not go unsaid. */
	free(copy);
	for (const char *end; (end = strchr(lines, '\n')); lines = end + 1) {
		auto_buf struct buf text = { 0 };

		fprintf(stderr, "flyrec: %s\n", make_visible(lines, end - lines, &text));
	}
}

struct error *take_exception(void)
{
	bool is_interrupt = PyErr_ExceptionMatches(PyExc_KeyboardInterrupt);
	auto_decref PyObject *type = NULL;
	auto_decref PyObject *value = NULL;
	auto_decref PyObject *traceback = NULL;

	PyErr_Fetch(&type, &value, &traceback);
	PyErr_NormalizeException(&type, &value, &traceback);

	auto_decref PyObject *text = PyObject_Repr(value);
	struct error *err = error_coded(is_interrupt ? EINTR : EIO, "%s",
					(text ? PyUnicode_AsUTF8(text) : NULL) ?: "an exception");

	PyErr_Clear();
	/* The consumer raises an error of its own, which "except Exception" would swallow. */
	if (is_interrupt)
		PyErr_SetInterrupt();
	return err;
}
