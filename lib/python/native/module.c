// SPDX-License-Identifier: MIT
/* What Python sees. A package of one release may meet the hook of another, so these only grow. */
#include "python/native/native.h"

#include "annotate/values.h"

/* flyrec_loader.py looks for this in the file, and takes no hook that is of other sources. */
#ifndef SOURCE_STAMP
#define SOURCE_STAMP ""
#endif

static bool is_hooked;

static PyObject *start(PyObject *module, PyObject *arguments)
{
	const char *included, *excluded;
	int uses_trace, has_c_calls;
	unsigned int depth;

	(void)module;
	if (!PyArg_ParseTuple(arguments, "ppIyy", &uses_trace, &has_c_calls, &depth, &included,
			      &excluded))
		return NULL;
	if (PyInterpreterState_Get() != PyInterpreterState_Main()) {
		note_event(UNIT_PY_UNRECORDED, "a subinterpreter");
		Py_RETURN_NONE;
	}
	/* The recording may have ended before this interpreter started. */
	if (is_hooked || !annotate_recorded())
		Py_RETURN_NONE;
	is_hooked = true;
	call_settings.depth = depth ? depth : UINT32_MAX;
	call_settings.has_c_calls = has_c_calls;
	if (!functions_begin(included, excluded) || !calls_begin() || !unrecorded_begin() ||
	    !hook_install(uses_trace))
		return NULL;
	note_event(UNIT_PY_HOOKED, "");
	Py_RETURN_NONE;
}

#if HAS_MONITORING
static PyObject *attach(PyObject *module, PyObject *arguments)
{
	const char *script, *included, *excluded;
	int uses_trace, has_c_calls;
	unsigned int recording, depth;

	(void)module;
	if (!PyArg_ParseTuple(arguments, "yIppIyy", &script, &recording, &uses_trace, &has_c_calls,
			      &depth, &included, &excluded))
		return NULL;
	if (is_hooked)
		return PyErr_Format(
			PyExc_RuntimeError,
			"it was started under flyrec record --python, and keeps that hook "
			"and its options; record it with --annotations");
	if (!attach_begin(script, recording,
			  (struct call_settings){ depth ?: UINT32_MAX, has_c_calls }, included,
			  excluded))
		return NULL;
	note_event(UNIT_PY_HOOKED, "");
	Py_RETURN_NONE;
}
#endif

static PyObject *write_event(enum unit_kind kind, PyObject *name, const uint64_t *value)
{
	/* A mistake is one with no recorder too, so that recording changes nothing. */
	if (!PyUnicode_Check(name))
		return PyErr_Format(PyExc_TypeError, "a name must be a str, not %s",
				    Py_TYPE(name)->tp_name);

	struct producer *producer = annotate_recorded();

	if (!producer && kind != UNIT_THREAD_NAME)
		Py_RETURN_NONE;

	PyObject *bytes = PyUnicode_AsEncodedString(name, "utf-8", "replace");

	if (!bytes)
		return NULL;

	struct label label = label_of_name(PyBytes_AS_STRING(bytes));

	if (kind == UNIT_THREAD_NAME)
		annotate_name_thread(label.text, true);
	else
		producer_write(producer, kind, &label, value, true);
	Py_DECREF(bytes);
	Py_RETURN_NONE;
}

#define NAMED_EVENT(function, kind)                                 \
	static PyObject *function(PyObject *module, PyObject *name) \
	{                                                           \
		(void)module;                                       \
		return write_event(kind, name, NULL);               \
	}

NAMED_EVENT(mark, UNIT_MARK)
NAMED_EVENT(thread_name, UNIT_THREAD_NAME)

/* Objects are 16 bytes apart at least. Never 0, which stands for no token. */
static uint32_t number_of(const void *object)
{
	return (uint32_t)((uintptr_t)object >> 4) ?: 1;
}

/* Each asyncio task and each greenlet runs in a context of its own. 0 with an exception. */
static uint64_t token_of(const PyObject *owner)
{
	PyThreadState *thread = PyThreadState_Get();

	/* A thread gets its context at the first use, which must not change it within a span. */
	if (!thread->context) {
		PyObject *copy = PyContext_CopyCurrent();

		if (!copy)
			return 0;
		Py_DECREF(copy);
	}
	return (uint64_t)number_of(owner) << 32 | number_of(thread->context);
}

static PyObject *write_owned(enum unit_kind kind, PyObject *const *arguments, Py_ssize_t count)
{
	if (count != 2)
		return PyErr_Format(PyExc_TypeError, "a span takes a name and an owner");

	uint64_t token = token_of(arguments[1]);

	return token ? write_event(kind, arguments[0], &token) : NULL;
}

/* The start of str(@object) in UTF-8, with no NUL to end it early. @kept owns the result. */
static const char *text_of(PyObject *object, Py_ssize_t most, PyObject *kept)
{
	PyObject *text = PyObject_Str(object);

	/* Recording must not make a program fail. */
	if (!text && PyErr_ExceptionMatches(PyExc_Exception)) {
		PyErr_Clear();
		text = PyUnicode_FromFormat("<%s>", Py_TYPE(object)->tp_name);
	}

	PyObject *start = text ? PyUnicode_Substring(text, 0, most + 1) : NULL;
	PyObject *bytes = start ? PyUnicode_AsEncodedString(start, "utf-8", "replace") : NULL;

	if (bytes && strlen(PyBytes_AS_STRING(bytes)) < (size_t)PyBytes_GET_SIZE(bytes))
		Py_SETREF(bytes,
			  PyObject_CallMethod(bytes, "replace", "y#y", "", (Py_ssize_t)1, "?"));

	const char *result = bytes && !PyList_Append(kept, bytes) ? PyBytes_AS_STRING(bytes) : NULL;

	Py_XDECREF(text);
	Py_XDECREF(start);
	Py_XDECREF(bytes);
	return result;
}

/* False with an exception. */
static bool convert_value(PyObject *item, PyObject *kept, struct flyrec_span_value *out)
{
	const char *key = text_of(PyTuple_GET_ITEM(item, 0), LONGEST_KEY, kept);
	PyObject *object = PyTuple_GET_ITEM(item, 1);
	int overflow = 0;
	int64_t integer =
		PyLong_Check(object) ? PyLong_AsLongLongAndOverflow(object, &overflow) : 0;

	if (!key)
		return false;
	if (PyBool_Check(object))
		*out = flyrec_bool_value(key, object == Py_True);
	else if (PyLong_Check(object) && !overflow)
		*out = flyrec_int_value(key, integer);
	else if (PyFloat_Check(object))
		*out = flyrec_real_value(key, PyFloat_AS_DOUBLE(object));
	else
		*out = flyrec_text_value(key, text_of(object, LONGEST_VALUE, kept));
	return !PyErr_Occurred();
}

static bool write_values(PyObject *name, PyObject *owner, PyObject *items, PyObject *kept)
{
	struct flyrec_span_value values[MAX_VALUES];
	Py_ssize_t count = PyList_GET_SIZE(items);

	for (Py_ssize_t i = 0; i < count && i < MAX_VALUES; i++)
		if (!convert_value(PyList_GET_ITEM(items, i), kept, &values[i]))
			return false;

	/* As write_event() has it, or the end would not match. */
	PyObject *bytes = PyUnicode_AsEncodedString(name, "utf-8", "replace");
	uint64_t token = bytes ? token_of(owner) : 0;
	/* Only now, since a value's __str__() may have run for long, or have forked. */
	struct producer *producer = annotate_recorded();

	if (token && producer)
		annotate_begin_with(producer, UNIT_SPAN_BEGIN, PyBytes_AS_STRING(bytes), token,
				    values, count, true);
	Py_XDECREF(bytes);
	return token;
}

static PyObject *span_enter_with(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
	(void)module;
	if (count != 3 || !PyUnicode_Check(arguments[0]) || !PyDict_Check(arguments[2]))
		return PyErr_Format(PyExc_TypeError, "a span takes a str, an owner and a dict");
	if (!annotate_recorded())
		Py_RETURN_NONE;

	PyObject *items = PyDict_Items(arguments[2]), *kept = items ? PyList_New(0) : NULL;
	bool is_written = kept && write_values(arguments[0], arguments[1], items, kept);

	Py_XDECREF(items);
	Py_XDECREF(kept);
	if (!is_written)
		return NULL;
	Py_RETURN_NONE;
}

static PyObject *span_enter(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
	(void)module;
	return write_owned(UNIT_SPAN_BEGIN, arguments, count);
}

static PyObject *span_exit(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
	(void)module;
	return write_owned(UNIT_SPAN_END, arguments, count);
}

static PyObject *counter(PyObject *module, PyObject *arguments, PyObject *keywords)
{
	static char *names[] = { "name", "value", NULL };
	PyObject *name, *number;
	int overflow = 0;
	uint64_t bits;

	(void)module;
	if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "OO:counter", names, &name, &number))
		return NULL;
	if (PyIndex_Check(number)) {
		bits = PyLong_AsLongLongAndOverflow(number, &overflow);
		if (!overflow && !PyErr_Occurred())
			return write_event(UNIT_COUNTER, name, &bits);
		/* Such as an array's one real number. */
		PyErr_Clear();
	}

	double real = PyFloat_AsDouble(number);

	memcpy(&bits, &real, sizeof(bits));
	return PyErr_Occurred() ? NULL : write_event(UNIT_COUNTER_REAL, name, &bits);
}

static PyObject *enable(PyObject *module, PyObject *unused)
{
	(void)module;
	(void)unused;
	call_settings.is_paused = false;
	Py_RETURN_NONE;
}

static PyObject *disable(PyObject *module, PyObject *unused)
{
	(void)module;
	(void)unused;
	call_settings.is_paused = true;
	Py_RETURN_NONE;
}

/* A package that was installed from an earlier release imports these, so none may go. */
static PyMethodDef methods[] = {
	{ "start", start, METH_VARARGS, "Sets the hook, for flyrec's sitecustomize." },
#if HAS_MONITORING
	{ "attach", attach, METH_VARARGS,
	  "Sets the hook until the recording ends, for flyrec -P." },
#endif
	{ "span_enter", (PyCFunction)(void (*)(void))span_enter, METH_FASTCALL },
	{ "span_enter_with", (PyCFunction)(void (*)(void))span_enter_with, METH_FASTCALL },
	{ "span_exit", (PyCFunction)(void (*)(void))span_exit, METH_FASTCALL },
	{ "mark", mark, METH_O, "mark(name, /)\n--\n\nRecords an instant." },
	{ "thread_name", thread_name, METH_O,
	  "thread_name(name, /)\n--\n\nNames the calling thread in the trace." },
	{ "counter", (PyCFunction)(void (*)(void))counter, METH_VARARGS | METH_KEYWORDS,
	  "counter(name, value)\n--\n\nRecords the present value, an int or a float." },
	{ "enable", enable, METH_NOARGS, "enable()\n--\n\nUndoes disable()." },
	{ "disable", disable, METH_NOARGS,
	  "disable()\n--\n\nRecords no new calls, in any thread. Spans, marks and counters go on." },
	{ 0 },
};

PyMODINIT_FUNC PyInit__flyrec(void);

PyMODINIT_FUNC PyInit__flyrec(void)
{
	static PyModuleDef definition = { PyModuleDef_HEAD_INIT, "_flyrec", SOURCE_STAMP,
					  .m_size = -1, .m_methods = methods };

	PyObject *module = PyModule_Create(&definition);

#ifdef Py_GIL_DISABLED
	/* Otherwise the import would switch the GIL on. */
	if (module)
		PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
	return module;
}
