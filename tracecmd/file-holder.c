#include "file-holder.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/io.h"
#include "base/lines.h"
#include "format/output-file.h"

#define EXCLUSIVE_FLOCK "FLOCK  ADVISORY  WRITE "

/* 0 if none is found. */
static long find_locker(const char *path)
{
	auto_buf struct buf text = { 0 };
	struct stat status;
	char identity[64];

	if (stat(path, &status))
		return 0;
	snprintf(identity, sizeof(identity), " %02x:%02x:%llu ", major(status.st_dev),
		 minor(status.st_dev), (unsigned long long)status.st_ino);
	error_free(read_file(AT_FDCWD, "/proc/locks", &text));

	struct lines lines = lines_of(&text);

	/* "1: FLOCK  ADVISORY  WRITE PID MAJOR:MINOR:INODE 0 EOF"; a waiter's line has "->". */
	for (const char *line; (line = lines_next(&lines));) {
		const char *kind = strstr(line, ": " EXCLUSIVE_FLOCK);

		if (kind && strstr(kind, identity))
			return strtol(kind + strlen(": " EXCLUSIVE_FLOCK), NULL, 10);
	}
	return 0;
}

struct holder file_holder(const char *path)
{
	long pid = find_locker(path);

	return pid > 0 ? journal_identify(JOURNAL_FOLDER, pid)
		       : (struct holder){ "another flyrec" };
}

struct error *name_file_holder(struct error *err, const char *path)
{
	if (!err || !path || !error_is_file_in_use(err))
		return err;
	error_free(err);
	return error_new(ERR_USAGE, "%s: %s is writing this file; choose another name with -o",
			 path, file_holder(path).text);
}
