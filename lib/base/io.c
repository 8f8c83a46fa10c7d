// SPDX-License-Identifier: MIT
#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/strf.h"

#define READ_STEP (16 * KiB)

struct error *read_at(int fd, void *data, size_t len, uint64_t offset)
{
	for (size_t done = 0; done < len;) {
		ssize_t got = TEMP_FAILURE_RETRY(
			pread(fd, (char *)data + done, len - done, offset + done));

		if (got < 0)
			return error_os(errno, "read");
		if (got == 0)
			return error_new(ERR_DAMAGED, "the file is cut short");
		done += got;
	}
	return NULL;
}

struct error *write_at(int fd, const void *data, size_t len, uint64_t offset)
{
	for (size_t done = 0; done < len;) {
		ssize_t put = TEMP_FAILURE_RETRY(
			pwrite(fd, (const char *)data + done, len - done, offset + done));

		if (put <= 0)
			return error_os(put ? errno : EIO, "write");
		done += put;
	}
	return NULL;
}

struct error *write_all(int fd, const void *data, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t put = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, len - done));

		/* Another process, such as ssh, may have made a shared pipe non-blocking. */
		if (put < 0 && errno == EAGAIN && fcntl(fd, F_GETFL) & O_NONBLOCK) {
			poll(&(struct pollfd){ fd, POLLOUT }, 1, -1);
			continue;
		}
		if (put <= 0)
			return error_os(put ? errno : EIO, "write");
		done += put;
	}
	return NULL;
}

struct error *read_rest(int fd, struct buf *out)
{
	for (;;) {
		char *at = buf_reserve(out, READ_STEP);

		if (!at)
			return error_nomem();

		ssize_t got = TEMP_FAILURE_RETRY(read(fd, at, READ_STEP));

		if (got <= 0)
			return got ? error_os(errno, "read") : NULL;
		out->len += got;
	}
}

struct error *read_file(int dir, const char *path, struct buf *out)
{
	auto_close int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return error_os(errno, "open %s", path);
	return error_wrap(read_rest(fd, out), "%s", path);
}

int open_regular_file(const char *path, int flags)
{
	auto_close int found = open(path, O_PATH | O_CLOEXEC | flags);
	struct stat status;

	if (found < 0 || fstat(found, &status) || !S_ISREG(status.st_mode))
		return -1;
	return open(strf("/proc/self/fd/%d", found).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

/* Not every file system has O_TMPFILE. */
struct error *open_unnamed_file(const char *directory, int *fd)
{
	auto_buf struct buf path = { 0 };

	buf_printf(&path, "%s/.flyrec-XXXXXX", directory);
	buf_string(&path);
	TRY(buf_check(&path));
	*fd = mkostemp(path.data, O_CLOEXEC);
	if (*fd < 0)
		return error_os(errno, "cannot make a file in %s", directory);
	unlink(path.data);
	return NULL;
}

const char *temp_directory(void)
{
	const char *directory = getenv("TMPDIR");

	return directory && *directory ? directory : "/var/tmp";
}

struct error *open_temp_file(int *fd)
{
	return error_advise(open_unnamed_file(temp_directory(), fd),
			    "set TMPDIR to a directory that can be written");
}
