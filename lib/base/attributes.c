// SPDX-License-Identifier: MIT
/* Copies what a file has beside its contents. */
#include "base/attributes.h"

#include <errno.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/scope.h"
#include "base/words.h"

static struct error *copy_extended(int from, int to)
{
	auto_free char *names = malloc(XATTR_LIST_MAX);
	auto_free char *value = malloc(XATTR_SIZE_MAX);

	if (!names || !value)
		return error_nomem();

	ssize_t len = flistxattr(from, names, XATTR_LIST_MAX);

	if (len < 0)
		return errno == ENOTSUP ? NULL : error_os(errno, "cannot list its attributes");
	/* A new file gets its directory's default ACL, which @from may not have. */
	fremovexattr(to, "system.posix_acl_access");
	for (const char *name = names; name < names + len; name += strlen(name) + 1) {
		ssize_t size = fgetxattr(from, name, value, XATTR_SIZE_MAX);

		/* A security module labels the new file itself, and may let nobody else do so. */
		if ((size < 0 || fsetxattr(to, name, value, size, 0)) &&
		    !has_prefix(name, "security."))
			return error_os(errno, "cannot keep its attribute %s", name);
	}
	return NULL;
}

struct error *copy_attributes(int from, int to)
{
	struct stat wanted, now;

	if (fstat(from, &wanted) || fstat(to, &now))
		return error_os(errno, "cannot examine it");
	if ((now.st_uid != wanted.st_uid || now.st_gid != wanted.st_gid) &&
	    fchown(to, wanted.st_uid, wanted.st_gid))
		return error_advise(error_os(errno, "cannot keep its owner and group"),
				    "run this as root, or on a copy of your own");
	TRY(copy_extended(from, to));
	if (now.st_mode != wanted.st_mode && fchmod(to, wanted.st_mode & ALLPERMS))
		return error_os(errno, "cannot keep its mode");
	return NULL;
}
