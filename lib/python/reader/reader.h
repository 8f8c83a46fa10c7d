/* SPDX-License-Identifier: MIT */
/*
 * The module _flyrec_reader, which flyrec/reader.py wraps. Python holds a source and its views in
 * capsules. An Arrow stream holds a view, and a view holds its source, by counts of their own: a
 * consumer may read and release a stream on a thread that must not wait for the GIL.
 */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdatomic.h>

#include "api/warnings.h"
#include "output/arrow/arrow.h"

/* Evaluates @call, which gives an error or NULL, while other Python threads run. */
#define WITHOUT_GIL(call)                                     \
	({                                                    \
		PyThreadState *thread_ = PyEval_SaveThread(); \
		struct error *result_ = (call);               \
		PyEval_RestoreThread(thread_);                \
		result_;                                      \
	})

static inline void object_leave_scope(PyObject **object)
{
	Py_XDECREF(*object);
}
#define auto_decref __attribute__((cleanup(object_leave_scope)))

/* source.c, which needs no GIL. */

/* The files of one flyrec.open(). */
struct source {
	atomic_uint users;
	bool allows_damage;
	struct warnings warnings;
	size_t warned; /* how much of the warnings' text has been taken */
	struct trace_list traces;
	struct tables *tables;
};

/* The rows and columns of one Trace.table(). It does not change once it is made. */
struct view {
	atomic_uint users;
	struct source *source;
	struct arrow_columns columns;
	bool *wanted; /* by column of the table */
	struct table_conditions conditions;
	struct cpu_set cpus;
	struct map pids;
};

/* Once, before the rest. False for lack of memory. */
must_check bool sources_init(void);
/* Each new source or view has one user, or is NULL for lack of memory. */
struct source *source_create(bool allows_damage);
void source_put(struct source *source);
DEFINE_SCOPED(source, source_put);
must_check struct error *source_add_file(struct source *source, const char *path);
/* After the last file. */
must_check struct error *source_make_tables(struct source *source, bool align);
/* Warns of @losses and of those that the files tell of. Damage fails, unless it is allowed. */
must_check struct error *source_check_whole(struct source *source,
					    const struct table_losses *losses,
					    const struct notifier *notifier);
/* Appends the source's own warnings, a line for each, that no earlier call has taken. */
void source_take_warnings(struct source *source, struct buf *lines);
/* The same for those of a scan, from *@taken on, without any that the source has too. */
void source_take_other_warnings(struct source *source, struct warnings *warnings, size_t *taken,
				struct buf *lines);

struct view *view_create(struct source *source);
void view_put(struct view *view);
DEFINE_SCOPED(view, view_put);
/* A name that is not there fails with ENOKEY, in both. */
must_check struct error *view_set_table(struct view *view, const char *name);
must_check struct error *view_add_column(struct view *view, const char *name);
/* After the columns, if any were chosen, and the conditions. */
must_check struct error *view_finish(struct view *view);

/* exceptions.c, which needs the GIL but where it says otherwise. */

/* Raises the exception that suits @err, which it frees, and returns NULL. @path is optional. */
PyObject *raise_error(struct error *err, PyObject *path);
/* A TraceWarning for each line. False, with an exception set, if a filter made one an error. */
must_check bool warn_of_lines(const char *lines, int stack_level);
/* The same from any thread, with no GIL: the main thread warns when it next runs Python code. */
void warn_of_lines_later(const char *lines);
/* Clears the exception that is set, and gives an error with its text. */
returns_error struct error *take_exception(void);

/* stream.c */

must_check struct error *view_export_stream(struct view *view, struct ArrowArrayStream *out);
