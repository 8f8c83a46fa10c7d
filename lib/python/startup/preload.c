// SPDX-License-Identifier: MIT
/*
 * Sets the hook in an interpreter that does not run our sitecustomize: one with -E, -I or -S, or
 * with a PYTHONPATH of its own. LD_PRELOAD puts this into every process of the command, and it does
 * nothing in one without Python. One build serves all versions, so it declares what it uses itself.
 *
 * As the process loads, it wraps the function that initialises _io, which every interpreter calls
 * early. That adds an audit hook, and the audit hook runs flyrec_loader.py once Python is ready.
 */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#define WEAK __attribute__((weak))
#define FILE_INPUT 257

struct builtin_module {
	const char *name;
	void *(*init)(void);
};

WEAK extern struct builtin_module *PyImport_Inittab;
WEAK int PySys_AddAuditHook(int (*hook)(const char *, void *, void *), void *context);
WEAK int Py_IsInitialized(void);
WEAK void *PyEval_GetFrame(void);
WEAK void *PyTuple_GetItem(void *tuple, ssize_t index);
WEAK int PyUnicode_CompareWithASCIIString(void *string, const char *text);
WEAK void *Py_BuildValue(const char *format, ...);
WEAK void *PyRun_StringFlags(const char *text, int start, void *globals, void *locals, void *flags);
WEAK void PyErr_WriteUnraisable(void *object);
WEAK void Py_DecRef(void *object);
/* New in Python 3.9, the oldest that has a hook. */
WEAK void *PyInterpreterState_Get(void);

static const char script[] =
	"import sys\n"
	"__file__ = library.rpartition(b'/')[0].decode(sys.getfilesystemencoding(), "
	"'surrogateescape') + '/flyrec_loader.py'\n"
	"with open(__file__, 'rb') as file: text = file.read()\n"
	"exec(compile(text, __file__, 'exec'))\n";

static void *(*init_io)(void);
static bool is_listening;
static _Atomic bool is_done;

static void run_loader(void)
{
	Dl_info self;

	if (!dladdr(script, &self))
		return;

	void *globals =
		Py_BuildValue("{sssy}", "__name__", "flyrec.preload", "library", self.dli_fname);
	void *result =
		globals ? PyRun_StringFlags(script, FILE_INPUT, globals, globals, NULL) : NULL;

	if (!result)
		PyErr_WriteUnraisable(NULL);
	Py_DecRef(result);
	Py_DecRef(globals);
}

/* Python counts as initialised just before it imports the module site. */
static bool starts_program(const char *event, void *arguments)
{
	if (!Py_IsInitialized())
		return false;
	if (!strcmp(event, "import"))
		return PyUnicode_CompareWithASCIIString(PyTuple_GetItem(arguments, 0), "site") &&
		       !PyEval_GetFrame();
	return (!strncmp(event, "cpython.run_", strlen("cpython.run_")) ||
		!strcmp(event, "exec")) &&
	       !PyEval_GetFrame();
}

static int on_audit(const char *event, void *arguments, void *unused)
{
	(void)unused;
	if (is_done)
		return 0;
	if (!strcmp(event, "flyrec.load")) {
		is_done = true;
	} else if (starts_program(event, arguments)) {
		is_done = true;
		run_loader();
	}
	return 0;
}

/* Any earlier, the audit hook would be allocated by one allocator and freed by that of -X dev. */
static void *listen_and_init_io(void)
{
	if (!is_listening)
		is_listening = !PySys_AddAuditHook(on_audit, NULL);
	return init_io();
}

__attribute__((constructor)) static void wrap_io(void)
{
	if (!&PyImport_Inittab || !PyInterpreterState_Get || !getenv("FLYREC_PYTHON"))
		return;
	for (struct builtin_module *module = PyImport_Inittab; module->name; module++) {
		if (!strcmp(module->name, "_io")) {
			init_io = module->init;
			module->init = listen_and_init_io;
		}
	}
}

/* As the recorder adds to ASAN_OPTIONS, for a program that is started with others. */
const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
