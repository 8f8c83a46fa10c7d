// SPDX-License-Identifier: MIT
#include "format/file-input.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/io.h"
#include "base/quantity.h"
#include "base/unpack.h"
#include "format/foreign.h"
#include "format/trace-dat.h"

/* /dev/stdin cannot be opened if it is a socket, or another user's pipe. */
bool path_is_standard_input(const char *path)
{
	return !strcmp(path, STANDARD_INPUT_PATH) || !strcmp(path, "/dev/stdin");
}

const char *trace_name_of_path(const char *path)
{
	return path_is_standard_input(path) ? "standard input" : path;
}

bool starts_as_trace(const void *head, size_t len)
{
	return len && !memcmp(head, TRACE_MAGIC, MIN(len, TRACE_MAGIC_SIZE));
}

/* Gives nothing of a terminal or of trace_pipe, whose reader would wait, and use their data up. */
static struct unpacked_block peek_at_file(int fd, struct unpacker **unpacker)
{
	struct unpacked_block head = { 0 };
	struct stat status;

	if (!fstat(fd, &status) && S_ISREG(status.st_mode) && status.st_size)
		error_free(unpacker_open(fd, unpacker) ?: unpacker_next(*unpacker, &head));
	return head;
}

bool file_holds_trace(int fd)
{
	scoped(unpacker) struct unpacker *unpacker = NULL;
	struct unpacked_block head = peek_at_file(fd, &unpacker);

	return head.len >= TRACE_MAGIC_SIZE && starts_as_trace(head.data, head.len);
}

struct error *refuse_foreign_or_packed(int fd)
{
	scoped(unpacker) struct unpacker *unpacker = NULL;
	struct unpacked_block head = peek_at_file(fd, &unpacker);

	if (!head.len)
		return NULL;

	const char *packing = unpacker_packing(unpacker);

	if (starts_foreign(head.data, head.len))
		return foreign_file_error(head.data, head.len, packing);
	return packing ? error_new(ERR_DAMAGED, "it is packed with %s; unpack it first", packing)
		       : NULL;
}

static bool is_plain_trace(int fd, const struct stat *status)
{
	char head[TRACE_MAGIC_SIZE];

	if (!S_ISREG(status->st_mode) || !status->st_size || lseek(fd, 0, SEEK_CUR))
		return false;

	ssize_t len = pread(fd, head, sizeof(head), 0);

	return len > 0 && starts_as_trace(head, len);
}

static struct error *check_readable(int fd, const struct stat *status)
{
	struct statfs file_system;

	if (S_ISDIR(status->st_mode))
		return error_new(ERR_USAGE, "this is a directory; name the trace file in it");
	if (isatty(fd))
		return error_new(ERR_USAGE,
				 "this is a terminal; pipe a trace into flyrec, or name its file");
	/* Reading trace_pipe would take events out of the kernel's buffer. */
	if (!fstatfs(fd, &file_system) && file_system.f_type == TRACEFS_MAGIC)
		return error_new(
			ERR_DAMAGED,
			"not a trace.dat file, but one of ftrace's own files in tracefs; 'flyrec show' prints the kernel's buffer as text, and 'flyrec extract' saves it as a trace.dat");
	return NULL;
}

static struct error *check_head(const struct unpacker *unpacker, struct unpacked_block head)
{
	const char *packing = unpacker_packing(unpacker);

	if (!head.len)
		return error_new(ERR_DAMAGED, "the file is empty%s",
				 packing ? " once it is unpacked" : "");
	if (!starts_as_trace(head.data, head.len))
		return foreign_file_error(head.data, head.len, packing);
	return NULL;
}

static struct error *append_block(struct trace_file *file, struct unpacked_block block)
{
	struct rlimit limit;

	/* Such a write would raise SIGXFSZ, which kills a program that does not expect it. */
	if (!getrlimit(RLIMIT_FSIZE, &limit) && file->size + block.len > limit.rlim_cur)
		return error_advise(error_os(EFBIG, "cannot copy it to %s", temp_directory()),
				    "raise 'ulimit -f'");
	TRY(error_advise(error_wrap(write_all(file->fd, block.data, block.len),
				    "cannot copy it to %s, after %s", temp_directory(),
				    describe_size(file->size).text),
			 "set TMPDIR to a directory with more room"));
	file->size += block.len;
	return NULL;
}

static struct error *copy_to_temp_file(struct trace_file *file, int input)
{
	scoped(unpacker) struct unpacker *unpacker = NULL;
	struct unpacked_block block;
	struct error *err = NULL;

	TRY(unpacker_open(input, &unpacker));
	TRY(unpacker_next(unpacker, &block));
	TRY(check_head(unpacker, block));
	TRY(error_wrap(open_temp_file(&file->fd), "it needs a temporary copy"));
	file->is_copy = true;
	while (block.len) {
		TRY(append_block(file, block));
		err = unpacker_next(unpacker, &block);
	}
	file->stored_size = unpacker_bytes_read(unpacker);
	if (!err || error_kind(err) != ERR_DAMAGED)
		return err;
	file->has_damaged_packing = true;
	return trace_file_lost(file, error_advise(err, "reading the %s that could be unpacked",
						  describe_size(file->size).text));
}

struct error *file_open_input(struct trace_file *file, const char *path)
{
	/* Without O_NONBLOCK, opening a serial line waits for a carrier. */
	auto_close int fd = path_is_standard_input(path)
				    ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
				    : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return error_os(errno, "cannot open it");
	if (is_plain_trace(fd, &status)) {
		file->fd = take_fd(&fd);
		file->size = file->stored_size = status.st_size;
		return NULL;
	}
	TRY(check_readable(fd, &status));
	TRY(copy_to_temp_file(file, fd));
	/* A FIFO's mode says nothing of who may read what came through it. */
	if (S_ISREG(status.st_mode))
		file->packed_fd = take_fd(&fd);
	return NULL;
}
