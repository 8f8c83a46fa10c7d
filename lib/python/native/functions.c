// SPDX-License-Identifier: MIT
/* What an event says of a function, and whether the user wants it. */
#include "python/native/native.h"

#include <fnmatch.h>

#define LONGEST_FILE 2000
#define OWN_MODULES "flyrec,_flyrec,"

Py_ssize_t code_extra_index;

static const struct function unwanted;
static char *included, *excluded;
static PyObject *by_text; /* so that code that is compiled again and again takes no more memory */
static PyObject *by_method;
/* Orders the making of a function before its use by other threads, whatever a dict promises. */
static atomic_uint published;

bool functions_begin(const char *included_list, const char *excluded_list)
{
	/* A process can be attached to again, and Python has only 255 indexes to give. */
	if (code_extra_index >= 0 && included && excluded && by_text && by_method &&
	    !strcmp(included, included_list) && !strcmp(excluded, excluded_list))
		return true;
#ifdef Py_GIL_DISABLED
	for (size_t i = 0; included && i < DESCRIBED_SLOTS; i++)
		described_versions[i] = 0;
#endif
	code_extra_index = PyUnstable_Eval_RequestCodeExtraIndex(NULL);
	included = strdup(included_list);
	excluded = strdup(excluded_list);
	by_text = PyDict_New();
	by_method = PyDict_New();
	if (code_extra_index >= 0 && included && excluded && by_text && by_method)
		return true;
	PyErr_NoMemory();
	return false;
}

/* A package's name covers the modules in it. */
static bool matches(const char *patterns, const char *module)
{
	char pattern[LONGEST_NAME + sizeof(".*")];

	for (const char *end; (end = strchr(patterns, ',')); patterns = end + 1) {
		int len = (int)Py_MIN(end - patterns, LONGEST_NAME);

		snprintf(pattern, sizeof(pattern), "%.*s.*", len, patterns);
		if (!fnmatch(pattern, module, 0))
			return true;
		pattern[len] = '\0';
		if (!fnmatch(pattern, module, 0))
			return true;
	}
	return false;
}

static bool is_chosen(const char *patterns, const char *module)
{
	/* The script's name in a process that multiprocessing spawns. */
	return matches(patterns, module) ||
	       (!strcmp(module, "__mp_main__") && matches(patterns, "__main__"));
}

/* `python -m` runs a module two calls down, which must not use up the depth. */
static bool is_launcher(const char *module)
{
	return call_settings.depth != UINT32_MAX && !strcmp(module, "runpy");
}

/* Appends @string, which may be NULL or anything else, and a NUL. */
static char *put_text(char *at, PyObject *string, size_t most)
{
	PyErr_Clear();

	PyObject *bytes = string && PyUnicode_Check(string)
				  ? PyUnicode_AsEncodedString(string, "utf-8", "surrogateescape")
				  : NULL;
	const char *text = bytes ? PyBytes_AS_STRING(bytes) : "?";
	size_t size = label_cut(text, most);

	at = mempcpy(at, text, size);
	if (text[size])
		at = stpcpy(at, CUT_ENDING);
	*at++ = '\0';
	Py_XDECREF(bytes);
	return at;
}

static const struct function *recall(PyObject *table, PyObject *key)
{
	PyObject *address = key ? PyDict_GetItem(table, key) : NULL;

	(void)atomic_load_explicit(&published, memory_order_acquire);
	return address ? PyLong_AsVoidPtr(address) : NULL;
}

/* It never replaces a value, which another thread may have borrowed. */
static void remember(PyObject *table, PyObject *key, const struct function *function)
{
	PyObject *address = PyLong_FromVoidPtr((void *)function);

	atomic_fetch_add_explicit(&published, 1, memory_order_release);
	if (key && address)
		PyDict_SetDefault(table, key, address);
	Py_XDECREF(address);
}

/* A function in C has no @file, and is wanted wherever its caller is, unless it is excluded. */
static const struct function *describe(PyObject *name, PyObject *module, PyObject *file,
				       uint32_t line)
{
	char text[LONGEST_TAIL];
	char *module_at = put_text(text, name, LONGEST_NAME);
	char *file_at = put_text(module_at, module, LONGEST_NAME);
	char *end =
		file ? put_text(file_at, file, LONGEST_FILE) : stpcpy(file_at, "<built-in>") + 1;
	size_t size = end - text;

	if (matches(OWN_MODULES, module_at) || is_launcher(module_at) ||
	    !strncmp(file_at, ATTACH_SCRIPT_PREFIX, strlen(ATTACH_SCRIPT_PREFIX)) ||
	    is_chosen(excluded, module_at) ||
	    (file && *included && !is_chosen(included, module_at)))
		return &unwanted;
	memcpy(end, &line, sizeof(line));

	PyObject *key = PyBytes_FromStringAndSize(text, (Py_ssize_t)(size + sizeof(line)));
	const struct function *known = recall(by_text, key);
	struct function *made = known ? NULL : malloc(sizeof(*made) + size);

	if (made) {
		made->label = label_of(memcpy(made->text, text, size), size - 1, line);
		made->is_wanted = true;
		remember(by_text, key, known = made);
	}
	Py_XDECREF(key);
	return known ? known : &unwanted;
}

static const struct function *describe_code(PyObject *object)
{
	PyCodeObject *code = (PyCodeObject *)object;
	PyObject *globals = PyEval_GetGlobals();
	PyObject *module = globals ? PyMapping_GetItemString(globals, "__name__") : NULL;
#if PY_VERSION_HEX >= 0x030b0000
	PyObject *name = code->co_qualname;
#else
	PyObject *name = code->co_name;
#endif
	const struct function *function =
		describe(name, module, code->co_filename, code->co_firstlineno);

	if (module && PyUnicode_Check(module) &&
	    !PyUnicode_CompareWithASCIIString(module, "greenlet"))
		has_greenlets = true;
	Py_XDECREF(module);
	PyErr_Clear();
	return function;
}

#ifdef Py_GIL_DISABLED

_Atomic uint32_t described_versions[DESCRIBED_SLOTS];

/* Returns what @code is known as. If that is nothing yet, it becomes @function, unless NULL. */
static const struct function *settle(PyObject *code, const struct function *function)
{
	uint32_t version = ((PyCodeObject *)code)->co_version;
	void *known = NULL;

	Py_BEGIN_CRITICAL_SECTION(code);
	PyUnstable_Code_GetExtra(code, code_extra_index, &known);
	if (!known && function &&
	    !PyUnstable_Code_SetExtra(code, code_extra_index, (void *)function))
		known = (void *)function;
	if (known)
		atomic_store_explicit(&described_versions[version % DESCRIBED_SLOTS], version,
				      memory_order_release);
	Py_END_CRITICAL_SECTION();
	(void)atomic_load_explicit(&published, memory_order_acquire);
	PyErr_Clear();
	return known ? known : function;
}

const struct function *function_describe_code(PyObject *code)
{
	return settle(code, NULL) ?: settle(code, describe_code(code));
}

#else

const struct function *function_describe_code(PyObject *code)
{
	const struct function *function = describe_code(code);

	PyUnstable_Code_SetExtra(code, code_extra_index, (void *)function);
	PyErr_Clear();
	return function;
}

#endif

/* The class that defines @method, whichever subclass it was called on. */
static PyTypeObject *find_owner(PyTypeObject *type, const PyMethodDef *method)
{
	for (Py_ssize_t i = 0; type->tp_mro && i < PyTuple_GET_SIZE(type->tp_mro); i++) {
		PyTypeObject *base = (PyTypeObject *)PyTuple_GET_ITEM(type->tp_mro, i);

		for (const PyMethodDef *other = base->tp_methods; other && other->ml_name; other++)
			if (other == method)
				return base;
	}
	return NULL;
}

static const struct function *describe_builtin(PyObject *callable, const PyMethodDef *method)
{
	PyObject *self = PyCFunction_Check(callable) ? ((PyCFunctionObject *)callable)->m_self
						     : (PyObject *)PyDescr_TYPE(callable);
	PyTypeObject *owner = self ? find_owner(Py_TYPE(self), method) : NULL;

	if (!owner && self && PyType_Check(self))
		owner = find_owner((PyTypeObject *)self, method);

	const char *dot = owner ? strrchr(owner->tp_name, '.') : NULL;
	PyObject *name = owner ? PyUnicode_FromFormat("%s.%s", dot ? dot + 1 : owner->tp_name,
						      method->ml_name)
			       : PyUnicode_FromString(method->ml_name);
	PyObject *module =
		PyObject_GetAttrString(owner ? (PyObject *)owner : callable, "__module__");
	const struct function *function = describe(name, module, NULL, 0);

	Py_XDECREF(name);
	Py_XDECREF(module);
	return function;
}

const struct function *function_of_builtin(PyObject *callable)
{
	PyMethodDef *method = NULL;

	if (PyCFunction_Check(callable))
		method = ((PyCFunctionObject *)callable)->m_ml;
	else if (Py_IS_TYPE(callable, &PyMethodDescr_Type))
		method = ((PyMethodDescrObject *)callable)->d_method;
	else
		return NULL;

	PyObject *key = PyLong_FromVoidPtr(method);
	const struct function *function = recall(by_method, key);

	if (!function) {
		function = describe_builtin(callable, method);
		PyErr_Clear();
		remember(by_method, key, function);
	}
	Py_XDECREF(key);
	PyErr_Clear();
	return function;
}
