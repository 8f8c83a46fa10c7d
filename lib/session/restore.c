// SPDX-License-Identifier: MIT
/* Finishes flyrec's own recordings. Documentation/file-format.md says what a kill leaves. */
#include "session/restore.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/lock.h"
#include "format/file-input.h"
#include "format/file-metadata.h"
#include "session/page-file.h"
#include "session/sinks/spool.h"

struct spools {
	struct trace_file *file;
	uid_t owner;
	struct buf path; /* of their directory */
	int dir_fd;
	uint32_t first_buffer; /* the one that their names count from */
	ARRAY(struct spool_name) copied;
};

static void spools_release(struct spools *spools)
{
	buf_release(&spools->path);
	fd_leave_scope(&spools->dir_fd);
	free(spools->copied.items);
}

bool restore_is_recording(const char *path)
{
	struct stat status;

	/* A pipe can be read only once, and a CPU's file cannot be one. */
	if (path_is_standard_input(path) || (!stat(path, &status) && S_ISFIFO(status.st_mode)))
		return true;

	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return fd >= 0 && file_holds_trace(fd);
}

static struct error *parse_spool_option(const struct trace_option *option,
					struct file_format *format, const char **directory)
{
	char version, compression[16];
	int end = 0;

	if (sscanf(option->data, "%c %15s %n", &version, compression, &end) != 2 ||
	    (version != '6' && version != '7') ||
	    !compression_by_name(compression, &format->compression) || option->data[end] != '/' ||
	    fnmatch("*" SPOOL_DIRECTORY_MARK "??????", basename(option->data), 0))
		return error_new(ERR_DAMAGED, "it does not name its spool files as flyrec would");
	format->version = version - '0';
	*directory = option->data + end;
	return NULL;
}

/* Or a crafted file could have root read, and then remove, the spools of another user. */
static struct error *check_owner(const struct spools *spools, int fd, const char *path)
{
	struct stat status;

	if (fstat(fd, &status))
		return error_os(errno, "%s", path);
	if (status.st_uid != spools->owner)
		return error_new(
			ERR_DAMAGED,
			"%s has another owner than %s; if they belong together, chown them", path,
			spools->file->path);
	return NULL;
}

/* Beside the file first: the two may have been moved or copied together. */
static struct error *open_directory(struct spools *spools, const char *recorded)
{
	auto_free char *real = realpath(spools->file->path, NULL);
	struct stat status;

	if (!real || fstat(spools->file->fd, &status))
		return error_os(errno, "cannot open it");
	spools->owner = status.st_uid;
	buf_printf(&spools->path, "%.*s%s", (int)(basename(real) - real), real, basename(recorded));
	if (access(buf_string(&spools->path), F_OK)) {
		spools->path.len = 0;
		buf_puts(&spools->path, recorded);
	}
	spools->dir_fd =
		open(buf_string(&spools->path), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	TRY(buf_check(&spools->path));
	if (spools->dir_fd < 0)
		return error_advise(error_os(errno, "its spool files, %s", spools->path.data),
				    "if that directory was moved, put it beside this file");
	return check_owner(spools, spools->dir_fd, spools->path.data);
}

static struct error *copy_spool(struct spools *spools, const struct metadata *metadata,
				struct writer *writer, uint32_t buffer, uint32_t cpu)
{
	struct spool_name name = spool_name(buffer - spools->first_buffer, cpu);
	auto_buf struct buf path = { 0 };
	scoped_page_writer struct page_writer out = { 0 };

	buf_printf(&path, "%s/%s", spools->path.data, name.text);

	auto_close int fd =
		openat(spools->dir_fd, name.text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	/* A CPU that was not recorded has none. */
	if (fd < 0)
		return errno == ENOENT ? NULL : error_os(errno, "%s", buf_string(&path));

	struct page_file file = { buf_string(&path), fd, true, spools->file->notifier };

	TRY(array_append(&spools->copied, name));
	TRY(check_owner(spools, fd, file.path));
	TRY(page_writer_begin(&out, writer, metadata, buffer, cpu));
	return page_file_copy(&file, &out, &spools->file->incomplete);
}

/* A recording that got another name may be a copy, whose original still needs them. */
static bool are_named_after(const struct spools *spools, const char *name)
{
	const char *directory = basename(spools->path.data);
	size_t len = strnlen(name, SPOOL_DIRECTORY_STEM);

	return strlen(directory) == len + strlen(SPOOL_DIRECTORY_MARK "XXXXXX") &&
	       !memcmp(directory, name, len);
}

static void remove_spools(const struct spools *spools)
{
	array_for_each(name, &spools->copied)
		unlinkat(spools->dir_fd, name->text, 0);
	unlinkat(spools->dir_fd, SPOOL_RESERVE_NAME, 0);
	if (rmdir(spools->path.data))
		warn_if_failed(spools->file->notifier,
			       error_os(errno, "cannot remove %s", spools->path.data));
}

static struct error *assemble(struct spools *spools, const struct rewrite_target *target)
{
	struct trace_file *file = spools->file;
	bool is_replaced = names_open_file(AT_FDCWD, target->path, file->fd);
	auto_metadata struct metadata metadata = { 0 };
	scoped_rewrite struct rewrite rewrite = { 0 };

	TRY(trace_file_read_metadata(file, &metadata));
	metadata_remove_options(&metadata, ID_SPOOL);
	TRY(rewrite_begin(&rewrite, target, file->fd, &metadata, NULL));
	/* The reader puts in a top buffer where a file has none, and spools do not count that. */
	spools->first_buffer = !file->buffers.items->cpus.count;
	for (size_t buffer = spools->first_buffer; buffer < metadata.buffers.count; buffer++)
		for (uint32_t cpu = 0; cpu < metadata.cpu_count; cpu++)
			TRY(copy_spool(spools, &metadata, rewrite.writer, buffer, cpu));
	/* A latency tracer alone has none. */
	if (!spools->copied.count && !metadata.latency.len)
		return error_new(ERR_DAMAGED, "%s has no spool files in it", spools->path.data);
	TRY(rewrite_finish(&rewrite, file->incomplete));
	if (file->incomplete)
		return rewrite_salvaged(file->path, target->path);
	if (is_replaced && are_named_after(spools, rewrite.output->name))
		remove_spools(spools);
	else
		notify(file->notifier, NOTICE_WARNING,
		       "the spool files are kept; %s no longer needs %s", target->path,
		       spools->path.data);
	return NULL;
}

static struct error *restore_spooled(struct trace_file *file, const struct trace_option *option,
				     struct rewrite_target target)
{
	__attribute__((cleanup(spools_release))) struct spools spools = { file, .dir_fd = -1 };
	struct file_format asked_for;
	const char *directory = "";

	TRY(error_wrap(parse_spool_option(option, &asked_for, &directory), "%s", file->path));
	TRY(error_wrap(open_directory(&spools, directory), "%s", file->path));
	if (!target.format.version)
		target.format = asked_for;
	return assemble(&spools, &target);
}

struct error *restore_recording(const char *path, const struct restore_request *request)
{
	struct rewrite_target target = request->target;
	scoped(trace_file) struct trace_file *file = NULL;

	TRY(trace_file_open_unfinished(path, target.notifier, &file));
	if (file_is_locked(trace_file_named_fd(file)))
		return error_new(ERR_USAGE, "%s is still being recorded; stop that flyrec first",
				 path);

	const struct trace_option *spool = trace_file_option(file, ID_SPOOL);
	bool is_plain_file = !file->is_copy && !path_is_standard_input(path);
	bool is_as_asked = !target.path && !target.format.version && !trace_file_is_live(file);
	struct error *err;

	/* The spools must have the recording's owner, which a copy does not keep. */
	if (spool && !is_plain_file)
		return error_new(
			ERR_USAGE,
			"%s has its events in spool files; put it beside them as a plain file, and restore that",
			file->path);
	if (!target.path && !is_as_asked && !is_plain_file)
		return error_new(ERR_USAGE,
				 "%s cannot be finished in place; name a new file with -o",
				 file->path);
	target.path = target.path ? target.path : path;
	path = file->path;
	if (spool) {
		err = restore_spooled(file, spool, target);
	} else if (is_as_asked) {
		TRY(trace_file_check_data(file));
		if (file->incomplete)
			return error_new(
				ERR_DAMAGED,
				"%s is damaged; to save what can be read, name a new file with -o",
				path);
		notify(target.notifier, NOTICE_WARNING, "%s is finished already", path);
		return NULL;
	} else {
		if (!target.format.version)
			target.format = trace_file_format(file);
		err = trace_file_convert(file, &target);
	}
	return error_is_no_room(err) ? error_advise(err, "name a file on another disk with -o")
				     : err;
}
