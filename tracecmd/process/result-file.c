// SPDX-License-Identifier: MIT
#include "process/result-file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/io.h"
#include "format/file-input.h"
#include "process/temp-files.h"

static bool is_standard_output(const char *path)
{
	return !path || !strcmp(path, "-");
}

bool result_goes_to_terminal(const char *path)
{
	return is_standard_output(path) && isatty(STDOUT_FILENO);
}

bool traces_are_public(struct trace *const *traces, size_t count)
{
	const mode_t readable = S_IRGRP | S_IROTH;
	struct stat status;

	for (size_t i = 0; i < count; i++)
		if (fstat(trace_file_named_fd(traces[i]->file), &status) ||
		    (status.st_mode & readable) != readable)
			return false;
	return true;
}

struct error *write_buffer(void *buf, int fd, const char *name)
{
	const struct buf *bytes = buf;

	TRY(buf_check(bytes));
	return explain_write_error(write_all(fd, bytes->data, bytes->len), name);
}

static struct error *write_stream(struct result_writer writer, int fd, const char *name)
{
	auto_error struct error *err = writer.write(writer.context, fd, name);

	/* Where SIGPIPE is ignored, a reader that has seen enough is still no failure. */
	return err && error_errno(err) == EPIPE ? NULL : take_ptr(&err);
}

/* As after "--html *.dat". */
static struct error *refuse_trace(const char *path)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

	if (fd < 0 || !file_holds_trace(fd))
		return NULL;
	return error_new(ERR_USAGE,
			 "%s is a trace, and would be overwritten; give the output another name",
			 path);
}

static struct error *write_file(const char *path, const struct inputs *inputs,
				const struct notifier *notifier, struct result_writer writer)
{
	scoped(output_file) struct output_file *file = NULL;
	struct file_args args = { path };
	int fd;

	TRY(refuse_trace(path));
	TRY(file_args_validate(&args));

	struct rewrite_target target = prepare_rewrite(&args, notifier);

	TRY(output_file_open_to_export(
		path, target.owner, notifier, trace_file_named_fd(inputs->traces.items[0]->file),
		traces_are_public(inputs->traces.items, inputs->traces.count), &file));
	TRY(output_file_create_temp(file, &fd));
	target.watch->output = file;

	struct error *err = writer.write(writer.context, fd, path);

	if (!err)
		err = explain_write_error(output_file_commit(file), path);
	target.watch->output = NULL;
	return err;
}

/* A device or a pipe is written in place. */
static bool is_replaced(const char *path)
{
	struct stat status;

	return stat(path, &status) || S_ISREG(status.st_mode) || S_ISDIR(status.st_mode);
}

struct error *check_result_path(const char *path, const struct notifier *notifier)
{
	scoped(output_file) struct output_file *file = NULL;
	int fd;

	if (is_standard_output(path) || !is_replaced(path))
		return NULL;
	TRY(refuse_trace(path));
	TRY(output_file_open_to_export(path, (struct file_owner){ 0 }, notifier, -1, false, &file));
	return output_file_create_temp(file, &fd);
}

struct error *write_result(const char *path, const struct inputs *inputs,
			   const struct notifier *notifier, struct result_writer writer)
{
	if (is_standard_output(path))
		return write_stream(writer, STDOUT_FILENO, "the output");
	array_for_each(trace, &inputs->traces)
		if (names_open_file(AT_FDCWD, path, trace_file_named_fd((*trace)->file)))
			return error_new(ERR_USAGE, "%s is the input; give the output another name",
					 path);
	if (is_replaced(path))
		return write_file(path, inputs, notifier, writer);

	auto_close int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);

	return fd < 0 ? error_os(errno, "%s", path) : write_stream(writer, fd, path);
}

bool page_takes_output(const char *page)
{
	return page && is_standard_output(page);
}

struct error *check_one_output(const char *page, int format_count, const char *formats)
{
	if (format_count + page_takes_output(page) <= 1)
		return NULL;
	return error_new(ERR_USAGE, "%s and --html - each take standard output; choose one",
			 formats);
}

struct error *write_page_and_text(const char *page, const struct inputs *inputs,
				  const struct notifier *notifier, struct buf *html,
				  struct result_writer text)
{
	if (page)
		TRY(write_result(page, inputs, notifier,
				 (struct result_writer){ write_buffer, html }));
	return page_takes_output(page) ? NULL : write_result(NULL, inputs, notifier, text);
}
