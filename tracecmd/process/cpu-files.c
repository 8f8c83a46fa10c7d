// SPDX-License-Identifier: MIT
#include "process/cpu-files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/io.h"

static const char content[] =
	"This file holds no events. It only shows that flyrec is recording.\n";

bool cpu_file_is_ours(const char *path)
{
	auto_close int fd = open_regular_file(path, O_NOFOLLOW);
	char text[sizeof(content)];

	return fd >= 0 && read(fd, text, sizeof(text)) == sizeof(content) - 1 &&
	       !memcmp(text, content, sizeof(content) - 1);
}

static struct error *create(const char *path)
{
	auto_close int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

	if (fd < 0 && errno != EEXIST)
		return error_os(errno, "create %s", path);
	/* A recorder that was killed has left its own behind. */
	if (fd < 0)
		return cpu_file_is_ours(path)
			       ? NULL
			       : error_new(ERR_OS, "%s exists, and is left as it is", path);

	struct error *err = write_all(fd, content, sizeof(content) - 1);

	if (err)
		unlink(path);
	return error_wrap(err, "%s", path);
}

static struct error *add(struct cpu_files *files, const struct stream_stats *stream)
{
	auto_buf struct buf path = { 0 };

	if (files->directory)
		buf_printf(&path, "%s/%s", files->directory, basename(files->output));
	else
		buf_puts(&path, files->output);
	buf_printf(&path, "%s%s.cpu%u", *stream->buffer ? "." : "", stream->buffer, stream->cpu);
	TRY(buf_check(&path));
	TRY(string_list_add(&files->paths, buf_string(&path)));
	return create(buf_string(&path));
}

void cpu_files_create(struct cpu_files *files, const struct recording_stats *stats,
		      const struct notifier *notifier)
{
	struct stat status;

	/* Nothing is made beside /dev/null. */
	if (!files->output ||
	    (!files->directory && !stat(files->output, &status) && S_ISCHR(status.st_mode)))
		return;
	array_for_each(stream, &stats->streams)
		warn_if_failed(notifier, add(files, stream));
}

void cpu_files_remove(struct cpu_files *files)
{
	array_for_each(path, &files->paths.names)
		if (cpu_file_is_ours(*path))
			unlink(*path);
	string_list_release(&files->paths);
	files->paths = (struct string_list){ 0 };
}
