// SPDX-License-Identifier: MIT
#include "base/program.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* What execvp() searches when there is no PATH. */
#define DEFAULT_PATH "/bin:/usr/bin"

static int check_program(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return errno;
	if (!S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? EISDIR : EACCES;
	return eaccess(path, X_OK) ? errno : 0;
}

int program_search(const char *name, char found[PATH_MAX])
{
	const char *path = getenv("PATH");
	int errnum = ENOENT;

	if (strchr(name, '/'))
		return snprintf(found, PATH_MAX, "%s", name) < PATH_MAX ? check_program(found)
									: ENAMETOOLONG;
	for (const char *at = path ? path : DEFAULT_PATH, *end;; at = end + 1) {
		end = strchrnul(at, ':');

		/* An empty entry means the current directory. */
		int len = snprintf(found, PATH_MAX, "%.*s%s/%s", (int)(end - at), at,
				   end == at ? "." : "", name);
		int result = len < PATH_MAX ? check_program(found) : ENAMETOOLONG;

		if (!result)
			return 0;
		if (result == EACCES && !access(found, F_OK))
			errnum = EACCES;
		if (!*end)
			return errnum;
	}
}
