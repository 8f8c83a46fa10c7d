// SPDX-License-Identifier: MIT
/*
 * A view as an Arrow C stream. Each stream is one scan, which starts at the first batch, since a
 * consumer may open a stream only for its schema.
 *
 * The consumer calls from one thread at a time. On one of Python's threads, a call lets go of the
 * GIL while it waits, and then takes it to run signal handlers and to warn. On any other thread it
 * never takes the GIL, whose holder may be waiting for that very thread.
 */
#include "python/reader/reader.h"

#include "base/clock.h"
#include "base/utf8.h"

#define BATCH_ROWS 32768
/* A table with few rows may take a whole scan to fill one batch, and Ctrl-C must not wait. */
#define SIGNAL_INTERVAL (50 * NSEC_PER_MSEC)

struct stream {
	struct view *view;
	pid_t process; /* that started the scan; 0 until then */
	struct table_stream *scan;
	struct warnings warnings;
	size_t warned;
	struct error *failure; /* every later call repeats it */
	struct buf message;
};

static int fail(struct stream *self, struct error *err)
{
	self->failure = error_first(self->failure, err);
	if (!self->failure)
		return 0;
	return error_errno(self->failure) ?: EIO;
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
	struct stream *self = stream->private_data;
	const char *message = self->failure ? error_message(self->failure) : "";

	self->message.len = 0;
	buf_append_visible(&self->message, message, strlen(message), "");
	return buf_string(&self->message);
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
	struct stream *self = stream->private_data;
	struct error *err = arrow_export_schema(&self->view->columns, out);

	return err ? fail(self, err) : 0;
}

static struct error *start_scan(struct stream *self)
{
	const struct view *view = self->view;
	struct table_request request = { view->columns.table, view->wanted, view->conditions,
					 BATCH_ROWS, &self->warnings.notifier };

	self->process = getpid();
	return table_stream_open(view->source->tables, &request, &self->scan);
}

static struct error *end_scan(struct stream *self)
{
	struct table_losses losses = { 0 };

	table_stream_close(take_ptr(&self->scan), &losses);
	return source_check_whole(self->view->source, &losses, &self->warnings.notifier);
}

static void take_warnings(struct stream *self, struct buf *lines)
{
	source_take_other_warnings(self->view->source, &self->warnings, &self->warned, lines);
}

/* *@batch stays NULL at the end. */
static struct error *read_batch(struct stream *self, struct table_batch **batch, struct buf *lines)
{
	struct error *err = table_stream_next(self->scan, batch);

	if (!*batch)
		err = error_first(err, end_scan(self));
	take_warnings(self, lines);
	return error_first(err, buf_check(lines));
}

/* For a thread that has the GIL. */
static struct error *await_batch(struct stream *self)
{
	for (bool is_ready = false; !is_ready;) {
		PyThreadState *thread = PyEval_SaveThread();

		is_ready = table_stream_wait(self->scan, SIGNAL_INTERVAL);
		PyEval_RestoreThread(thread);
		if (PyErr_CheckSignals())
			return take_exception();
	}
	return NULL;
}

static struct error *read_batch_and_warn(struct stream *self, struct table_batch **batch)
{
	auto_buf struct buf lines = { 0 };
	struct error *err;

	if (!self->process)
		TRY(start_scan(self));
	if (!self->scan)
		return NULL;
	if (!PyGILState_GetThisThreadState()) {
		err = read_batch(self, batch, &lines);
		warn_of_lines_later(buf_string(&lines));
		return err;
	}

	PyGILState_STATE before = PyGILState_Ensure();

	err = await_batch(self) ?: read_batch(self, batch, &lines);
	if (!warn_of_lines(buf_string(&lines), 1))
		err = error_first(err, take_exception());
	PyGILState_Release(before);
	return err;
}

/* A child of fork() lacks the scan's threads. */
static bool is_inherited(const struct stream *self)
{
	return self->scan && self->process != getpid();
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
	struct stream *self = stream->private_data;
	scoped(table_batch) struct table_batch *batch = NULL;
	struct error *err = NULL;

	*out = (struct ArrowArray){ 0 };
	if (is_inherited(self))
		err = error_refusal(EINVAL,
				    "the parent process began this stream; read the table anew");
	else if (!self->failure)
		err = read_batch_and_warn(self, &batch);
	if (batch && !err)
		err = arrow_export_batch(&self->view->columns, batch, out);
	return fail(self, err);
}

/* A reader that stops early is still told what was missing from the part that was scanned. */
static void abandon_scan(struct stream *self)
{
	auto_buf struct buf lines = { 0 };

	warn_if_failed(&self->warnings.notifier, end_scan(self));
	take_warnings(self, &lines);
	if (!self->failure)
		warn_of_lines_later(buf_string(&lines));
}

static void release(struct ArrowArrayStream *stream)
{
	struct stream *self = stream->private_data;

	stream->release = NULL;
	if (is_inherited(self))
		return;
	if (self->scan)
		abandon_scan(self);
	view_put(self->view);
	warnings_release(&self->warnings);
	error_free(self->failure);
	buf_release(&self->message);
	free(self);
}

struct error *view_export_stream(struct view *view, struct ArrowArrayStream *out)
{
	struct stream *self = calloc(1, sizeof(*self));

	if (!self)
		return error_nomem();
	self->view = view;
	view->users++;
	warnings_init(&self->warnings);
	*out = (struct ArrowArrayStream){ get_schema, get_next, get_last_error, release, self };
	return NULL;
}
