// SPDX-License-Identifier: MIT
/* The module's functions and capsules. _flyrec_reader-stubs has their types. */
#include "python/reader/reader.h"

#define SOURCE_CAPSULE "flyrec.source"
#define VIEW_CAPSULE "flyrec.view"
/* Arrow's PyCapsule interface fixes these two. */
#define SCHEMA_CAPSULE "arrow_schema"
#define STREAM_CAPSULE "arrow_array_stream"

/* How many Python frames lie between a function here and the user's line, with that line. */
#define OPEN_STACK_LEVEL 3
#define VIEW_STACK_LEVEL 2

static void destroy_source(PyObject *capsule)
{
	source_put(PyCapsule_GetPointer(capsule, SOURCE_CAPSULE));
}

static void destroy_view(PyObject *capsule)
{
	view_put(PyCapsule_GetPointer(capsule, VIEW_CAPSULE));
}

static void destroy_schema(PyObject *capsule)
{
	auto_free struct ArrowSchema *schema = PyCapsule_GetPointer(capsule, SCHEMA_CAPSULE);

	if (schema->release)
		schema->release(schema);
}

static void destroy_stream(PyObject *capsule)
{
	auto_free struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, STREAM_CAPSULE);

	if (stream->release)
		stream->release(stream);
}

/* Warns of what the source has to say, and then raises @err unless it is NULL. */
static bool succeeded(struct source *source, struct error *err, PyObject *path, int stack_level)
{
	auto_error struct error *owned = err;
	auto_buf struct buf lines = { 0 };

	source_take_warnings(source, &lines);
	if (!warn_of_lines(buf_string(&lines), stack_level))
		return false;
	if (err)
		raise_error(take_ptr(&owned), path);
	return !err;
}

static bool add_file(struct source *source, PyObject *path)
{
	auto_decref PyObject *bytes = NULL;

	if (!PyUnicode_FSConverter(path, &bytes))
		return false;

	const char *name = PyBytes_AS_STRING(bytes);
	struct error *err = WITHOUT_GIL(source_add_file(source, name));

	return !err || succeeded(source, err, path, OPEN_STACK_LEVEL);
}

static PyObject *open_source(PyObject *module, PyObject *arguments)
{
	PyObject *paths;
	int align, allows_damage;

	(void)module;
	if (!PyArg_ParseTuple(arguments, "O!pp", &PyTuple_Type, &paths, &align, &allows_damage))
		return NULL;

	scoped(source) struct source *source = source_create(allows_damage);

	if (!source)
		return PyErr_NoMemory();
	for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(paths); i++)
		if (!add_file(source, PyTuple_GET_ITEM(paths, i)))
			return NULL;
	if (!succeeded(source, WITHOUT_GIL(source_make_tables(source, align)), NULL,
		       OPEN_STACK_LEVEL))
		return NULL;

	PyObject *capsule = PyCapsule_New(source, SOURCE_CAPSULE, destroy_source);

	source->users += capsule != NULL;
	return capsule;
}

static bool append_name(PyObject *list, const char *name)
{
	auto_decref PyObject *text = PyUnicode_FromString(name);

	return text && !PyList_Append(list, text);
}

static PyObject *table_names(PyObject *module, PyObject *capsule)
{
	const struct source *source = PyCapsule_GetPointer(capsule, SOURCE_CAPSULE);
	auto_decref PyObject *names = source ? PyList_New(0) : NULL;
	size_t count = 0;
	struct table *const *tables = names ? tables_list(source->tables, &count) : NULL;

	(void)module;
	for (size_t i = 0; i < count; i++)
		if (!append_name(names, tables[i]->name))
			return NULL;
	return take_ptr(&names);
}

static struct error *add_cpu(struct view *view, long cpu)
{
	if (cpu < 0 || cpu >= MAX_CPUS)
		return error_new(ERR_USAGE, "cpus has %ld, which is not from 0 to %d", cpu,
				 MAX_CPUS - 1);
	cpu_set_add(&view->cpus, cpu);
	return NULL;
}

static struct error *add_pid(struct view *view, long pid)
{
	if (pid <= INT32_MIN || pid > INT32_MAX)
		return error_new(ERR_USAGE, "pids has %ld, which no task can have", pid);
	return map_put(&view->pids, (uint32_t)pid, view);
}

static bool view_succeeded(const struct view *view, struct error *err)
{
	return succeeded(view->source, err, NULL, VIEW_STACK_LEVEL);
}

/* @numbers is a tuple, or None. */
static bool add_numbers(struct view *view, PyObject *numbers,
			struct error *(*add)(struct view *view, long number))
{
	for (Py_ssize_t i = 0; PyTuple_Check(numbers) && i < PyTuple_GET_SIZE(numbers); i++) {
		long number = PyLong_AsLong(PyTuple_GET_ITEM(numbers, i));

		if (PyErr_Occurred() || !view_succeeded(view, add(view, number)))
			return false;
	}
	return true;
}

static bool add_columns(struct view *view, PyObject *names)
{
	for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(names); i++) {
		const char *name;

		if (!PyArg_Parse(PyTuple_GET_ITEM(names, i), "s:table", &name) ||
		    !view_succeeded(view, view_add_column(view, name)))
			return false;
	}
	return true;
}

static PyObject *make_view(PyObject *module, PyObject *arguments)
{
	PyObject *capsule, *columns, *cpus, *pids;
	unsigned long long first, last;
	struct source *source;
	const char *name;

	(void)module;
	if (!PyArg_ParseTuple(arguments, "OsO!(KK)OO", &capsule, &name, &PyTuple_Type, &columns,
			      &first, &last, &cpus, &pids) ||
	    !(source = PyCapsule_GetPointer(capsule, SOURCE_CAPSULE)))
		return NULL;

	scoped(view) struct view *view = view_create(source);

	if (!view)
		return PyErr_NoMemory();
	view->conditions = (struct table_conditions){ { first, last },
						      cpus == Py_None ? NULL : &view->cpus,
						      pids == Py_None ? NULL : &view->pids };
	if (!view_succeeded(view, WITHOUT_GIL(view_set_table(view, name))) ||
	    !add_columns(view, columns) || !add_numbers(view, cpus, add_cpu) ||
	    !add_numbers(view, pids, add_pid) || !view_succeeded(view, view_finish(view)))
		return NULL;
	capsule = PyCapsule_New(view, VIEW_CAPSULE, destroy_view);
	view->users += capsule != NULL;
	return capsule;
}

static PyObject *view_names(PyObject *module, PyObject *capsule)
{
	const struct view *view = PyCapsule_GetPointer(capsule, VIEW_CAPSULE);
	auto_decref PyObject *names = view ? PyList_New(0) : NULL;

	(void)module;
	if (!names)
		return NULL;
	array_for_each(place, &view->columns.places)
		if (!append_name(names, view->columns.table->columns[*place].name))
			return NULL;
	return Py_BuildValue("sO", view->columns.table->name, names);
}

/* A capsule that owns @size bytes of zeroes, which make a released Arrow structure. */
static PyObject *make_capsule(size_t size, const char *name, PyCapsule_Destructor destroy)
{
	void *memory = calloc(1, size);
	PyObject *capsule = memory ? PyCapsule_New(memory, name, destroy) : PyErr_NoMemory();

	if (!capsule)
		free(memory);
	return capsule;
}

static PyObject *export_schema(PyObject *module, PyObject *of_view)
{
	const struct view *view = PyCapsule_GetPointer(of_view, VIEW_CAPSULE);
	auto_decref PyObject *capsule =
		view ? make_capsule(sizeof(struct ArrowSchema), SCHEMA_CAPSULE, destroy_schema)
		     : NULL;

	(void)module;
	if (!capsule)
		return NULL;

	struct error *err =
		arrow_export_schema(&view->columns, PyCapsule_GetPointer(capsule, SCHEMA_CAPSULE));

	return err ? raise_error(err, NULL) : take_ptr(&capsule);
}

/* A consumer may ask for other types, and converts what it gets; it may not ask for other data. */
static bool is_compatible(const struct view *view, PyObject *requested)
{
	const struct ArrowSchema *schema = PyCapsule_GetPointer(requested, SCHEMA_CAPSULE);

	if (!schema)
		return false;
	if (schema->n_children == (int64_t)view->columns.places.count)
		return true;
	PyErr_Format(PyExc_ValueError,
		     "the requested schema has %lld columns, and the table has %zu; "
		     "choose columns with table(NAME, columns=[...])",
		     (long long)schema->n_children, view->columns.places.count);
	return false;
}

static PyObject *export_stream(PyObject *module, PyObject *arguments)
{
	PyObject *of_view, *requested;
	struct view *view;

	(void)module;
	if (!PyArg_ParseTuple(arguments, "OO", &of_view, &requested) ||
	    !(view = PyCapsule_GetPointer(of_view, VIEW_CAPSULE)) ||
	    (requested != Py_None && !is_compatible(view, requested)))
		return NULL;

	auto_decref PyObject *capsule =
		make_capsule(sizeof(struct ArrowArrayStream), STREAM_CAPSULE, destroy_stream);

	if (!capsule)
		return NULL;

	struct error *err = view_export_stream(view, PyCapsule_GetPointer(capsule, STREAM_CAPSULE));

	return err ? raise_error(err, NULL) : take_ptr(&capsule);
}

static PyMethodDef functions[] = {
	{ "open", open_source, METH_VARARGS },
	{ "table_names", table_names, METH_O },
	{ "view", make_view, METH_VARARGS },
	{ "view_names", view_names, METH_O },
	{ "schema", export_schema, METH_O },
	{ "stream", export_stream, METH_VARARGS },
	{ 0 },
};

static struct PyModuleDef definition = { PyModuleDef_HEAD_INIT, "_flyrec_reader", .m_size = -1,
					 .m_methods = functions };

PyMODINIT_FUNC PyInit__flyrec_reader(void);

PyMODINIT_FUNC PyInit__flyrec_reader(void)
{
	PyObject *module = sources_init() ? PyModule_Create(&definition) : PyErr_NoMemory();

#ifdef Py_GIL_DISABLED
	if (module)
		PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
	return module;
}
