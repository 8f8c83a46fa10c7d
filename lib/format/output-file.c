// SPDX-License-Identifier: MIT
#include "format/output-file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>

#include "base/buf.h"
#include "base/lock.h"
#include "base/sync.h"

#define OLD_SUFFIX ".old"
#define NULL_DEVICE makedev(1, 3)
#define MAX_LINKS 40

bool error_is_no_room(const struct error *err)
{
	int errnum = err ? error_errno(err) : 0;

	return errnum == ENOSPC || errnum == EDQUOT || errnum == EFBIG;
}

struct error *explain_write_error(struct error *err, const char *path)
{
	if (err && error_errno(err) == ENOSPC)
		return error_wrap(err, "%s: the disk is full", path);
	return error_wrap(err, "%s", path);
}

bool names_open_file(int dir, const char *path, int fd)
{
	struct stat named, open;

	return !fstatat(dir, path, &named, 0) && !fstat(fd, &open) && named.st_dev == open.st_dev &&
	       named.st_ino == open.st_ino;
}

uint64_t output_file_room(const struct output_file *file)
{
	struct statvfs disk;

	/* Some file systems count no blocks at all. */
	if (fstatvfs(file->dir_fd, &disk) || !disk.f_blocks)
		return UINT64_MAX;
	return (uint64_t)(geteuid() ? disk.f_bavail : disk.f_bfree) * disk.f_frsize;
}

void output_file_give(const struct output_file *file, int fd)
{
	if (file->owner.chosen && fchownat(fd, "", file->owner.uid, file->owner.gid, AT_EMPTY_PATH))
		notify(file->notifier, NOTICE_INFO, "%s: cannot give it to user %u: %s", file->path,
		       file->owner.uid, strerror(errno));
}

/* Where the file that @fd has open is now. False if it has been removed. */
static bool find_open_file(int fd, char path[PATH_MAX])
{
	char link[32];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);

	ssize_t len = readlink(link, path, PATH_MAX - 1);

	path[MAX(len, 0)] = '\0';
	return names_open_file(AT_FDCWD, path, fd);
}

/* A name that is already as long as can be loses its end. */
static void add_suffix(char out[NAME_MAX + 1], const char *name, const char *suffix)
{
	size_t len = strnlen(name, NAME_MAX - strlen(suffix));

	memcpy(mempcpy(out, name, len), suffix, strlen(suffix) + 1);
}

/* Sets the directory and the name from @path, which is relative to the directory so far. */
static struct error *step_to(struct output_file *file, const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;
	const char *base = *path == '/' ? "" : file->directory;
	auto_buf struct buf joined = { 0 };

	if (!*name)
		return error_new(ERR_USAGE, "this names a directory; name a file in it");
	if (strlen(name) > NAME_MAX)
		return error_os(ENAMETOOLONG, "cannot open it");
	buf_printf(&joined, "%s/%.*s", base, (int)(name - path), path);
	TRY(buf_check(&joined));
	if (!realpath(buf_string(&joined), file->directory))
		return error_os(errno, "cannot open its directory");
	snprintf(file->name, sizeof(file->name), "%s", name);
	fd_leave_scope(&file->dir_fd);
	file->dir_fd = open(file->directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return file->dir_fd < 0 ? error_os(errno, "cannot open its directory") : NULL;
}

/* The rule of fs.protected_symlinks, which readlink() does not obey. */
static struct error *check_link_owner(const struct output_file *file, const struct stat *link)
{
	const mode_t shared = S_ISVTX | S_IWOTH;
	struct stat directory;

	if (fstat(file->dir_fd, &directory))
		return error_os(errno, "cannot open its directory");
	if ((directory.st_mode & shared) != shared || link->st_uid == geteuid() ||
	    link->st_uid == directory.st_uid)
		return NULL;
	return error_new(ERR_USAGE,
			 "%s is another user's link in a shared directory; choose another name",
			 file->name);
}

/* A symbolic link stays, and what it leads to is replaced, or created. */
static struct error *locate(struct output_file *file)
{
	char target[PATH_MAX];
	struct stat status;

	TRY(step_to(file, file->path));
	for (int links = 0; links < MAX_LINKS; links++) {
		/* Held open, so that the link that is checked is the one that is read. */
		auto_close int fd =
			openat(file->dir_fd, file->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

		if (fd < 0 || fstat(fd, &status) || !S_ISLNK(status.st_mode))
			return NULL;
		TRY(check_link_owner(file, &status));

		ssize_t len = readlinkat(fd, "", target, sizeof(target) - 1);

		if (len < 0)
			return error_os(errno, "cannot read the link");
		target[len] = '\0';
		TRY(step_to(file, target));
	}
	return error_os(ELOOP, "cannot open it");
}

static struct error *in_use(void)
{
	return error_refusal(EWOULDBLOCK,
			     "another flyrec is writing this file; choose another name");
}

bool error_is_file_in_use(const struct error *err)
{
	return error_kind(err) == ERR_USAGE && error_errno(err) == EWOULDBLOCK;
}

/* A file system with no locks is no reason to fail, and neither is a reader's lock. */
static struct error *lock(int fd)
{
	return !file_try_lock(fd) && file_is_locked(fd) ? in_use() : NULL;
}

/* In a directory such as /tmp, any user can put a file under the name and lock it. */
static bool is_planted(const struct output_file *file, int fd)
{
	struct stat status, directory;

	return !fstat(fd, &status) && !fstat(file->dir_fd, &directory) &&
	       directory.st_mode & S_IWOTH && status.st_uid && status.st_uid != geteuid() &&
	       !(file->owner.chosen && status.st_uid == file->owner.uid);
}

static struct error *check_unclaimed(const struct output_file *file, const char *name)
{
	auto_close int fd =
		openat(file->dir_fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

	return fd >= 0 && file_is_locked(fd) && !is_planted(file, fd) ? in_use() : NULL;
}

/* What takes the place of a private file is private too, even as a temporary file. */
static mode_t temp_mode(const struct output_file *file)
{
	struct stat older;

	if (!file->is_public)
		return PRIVATE_MODE;
	if (fstatat(file->dir_fd, file->name, &older, 0))
		return DEFFILEMODE;
	return (older.st_mode & DEFFILEMODE) | PRIVATE_MODE;
}

static struct error *create_temp(struct output_file *file)
{
	if (names_open_file(file->dir_fd, file->temp_name, file->input_fd))
		return error_new(ERR_USAGE,
				 "the input has the name of its draft; choose another name");
	/* One that nobody holds was left by a kill. */
	TRY(check_unclaimed(file, file->temp_name));
	unlinkat(file->dir_fd, file->temp_name, 0);

	auto_close int fd = openat(file->dir_fd, file->temp_name,
				   O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, temp_mode(file));

	if (fd < 0)
		return errno == EEXIST
			       ? in_use()
			       : error_os(errno, "cannot create a file in %s", file->directory);
	TRY(lock(fd));
	output_file_give(file, fd);
	file->temp_fd = take_fd(&fd);
	return NULL;
}

static struct error *open_in_place(struct output_file *file)
{
	if (file->replaces)
		return error_new(
			ERR_USAGE,
			"it cannot be replaced, and a failure while overwriting it would destroy it; name a file in a directory that you can write to");
	file->in_place = true;
	file->temp_fd = openat(file->dir_fd, file->name, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
	if (file->temp_fd < 0)
		return error_os(errno, "cannot write to it");
	return lock(file->temp_fd);
}

static bool is_mount_point(const struct output_file *file)
{
	struct statx status;

	return !statx(file->dir_fd, file->name, 0, 0, &status) &&
	       status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

/* Refuses now what would stop the first rename, when tracing has begun. */
static struct error *check_old_name(const struct output_file *file)
{
	const char *old = file->old_name;
	struct stat status;

	if (!fstatat(file->dir_fd, old, &status, AT_SYMLINK_NOFOLLOW) && S_ISDIR(status.st_mode))
		return error_new(ERR_USAGE, "cannot keep it as %s, which is a directory", old);
	return check_unclaimed(file, old);
}

static struct error *claim(struct output_file *file, bool exists)
{
	TRY(locate(file));
	add_suffix(file->temp_name, file->name, TEMP_SUFFIX);
	add_suffix(file->old_name, file->name, OLD_SUFFIX);
	TRY(check_unclaimed(file, file->name));
	if (exists && is_mount_point(file))
		return open_in_place(file);

	struct error *err = create_temp(file);
	int errnum = err ? error_errno(err) : 0;

	if (exists && (errnum == EACCES || errnum == EPERM)) {
		error_free(err);
		return open_in_place(file);
	}
	TRY(err);
	/* Again: another recorder may have renamed its temporary file just before ours was made. */
	TRY(check_unclaimed(file, file->name));
	return exists && !file->replaces ? check_old_name(file) : NULL;
}

static struct error *examine(struct output_file *file)
{
	struct stat status;

	if (stat(file->path, &status))
		return errno == ENOENT ? claim(file, false) : error_os(errno, "cannot open it");
	if (S_ISREG(status.st_mode))
		return claim(file, true);
	if (S_ISDIR(status.st_mode))
		return error_new(ERR_USAGE, "this is a directory; name a file in it");
	file->discards = S_ISCHR(status.st_mode) && status.st_rdev == NULL_DEVICE;
	if (file->discards)
		return NULL;
	return error_new(ERR_USAGE, "a trace cannot be written to a pipe or a device; name a file");
}

static struct error *open_output(const char *path, struct file_owner owner,
				 const struct notifier *notifier, bool replaces, int input,
				 bool is_public, struct output_file **out)
{
	scoped(output_file) struct output_file *file = malloc(sizeof(*file));

	if (!file)
		return error_nomem();
	*file = (struct output_file){
		.path = path,
		.directory = ".",
		.dir_fd = -1,
		.temp_fd = -1,
		.published_fd = -1,
		.replaces = replaces,
		.is_public = is_public,
		.input_fd = input,
		.owner = owner,
		.notifier = notifier,
	};
	TRY(error_wrap(examine(file), "%s", path));
	*out = take_ptr(&file);
	return NULL;
}

struct error *output_file_open(const char *path, struct file_owner owner,
			       const struct notifier *notifier, struct output_file **out)
{
	return open_output(path, owner, notifier, false, -1, false, out);
}

struct error *output_file_open_to_replace(const char *path, struct file_owner owner,
					  const struct notifier *notifier, int input,
					  struct output_file **out)
{
	return open_output(path, owner, notifier, true, input, false, out);
}

struct error *output_file_open_to_export(const char *path, struct file_owner owner,
					 const struct notifier *notifier, int input, bool is_public,
					 struct output_file **out)
{
	return open_output(path, owner, notifier, true, input, is_public, out);
}

bool output_file_has_directory(const struct output_file *file)
{
	return names_open_file(AT_FDCWD, file->directory, file->dir_fd);
}

/* A directory that was removed may have been made again, as by a clean build. */
static void reopen_directory(struct output_file *file)
{
	char path[PATH_MAX];

	if (output_file_has_directory(file) || find_open_file(file->dir_fd, path))
		return;

	auto_close int dir = open(file->directory, O_PATH | O_DIRECTORY | O_CLOEXEC);

	/* A symbolic link in its place could lead anywhere. */
	if (dir >= 0 && find_open_file(dir, path) && !strcmp(path, file->directory))
		SWAP(dir, file->dir_fd);
}

static void make_private(const struct output_file *file)
{
	struct stat status;

	if (fstat(file->temp_fd, &status) || (status.st_mode & (S_IRWXG | S_IRWXO) &&
					      fchmod(file->temp_fd, status.st_mode & PRIVATE_MODE)))
		notify(file->notifier, NOTICE_WARNING,
		       "%s: cannot keep other users from reading it: %s", file->path,
		       strerror(errno));
}

struct error *output_file_create_temp(struct output_file *file, int *fd)
{
	if (file->in_place) {
		make_private(file);
	} else if (!names_open_file(file->dir_fd, file->temp_name, file->temp_fd)) {
		fd_leave_scope(&(int){ take_fd(&file->temp_fd) });
		reopen_directory(file);
		TRY(create_temp(file));
	}
	if (lseek(file->temp_fd, 0, SEEK_END) &&
	    (ftruncate(file->temp_fd, 0) || lseek(file->temp_fd, 0, SEEK_SET)))
		return error_os(errno, "cannot empty it");
	*fd = file->temp_fd;
	return NULL;
}

void output_file_drop_temp(struct output_file *file)
{
	if (file->temp_fd < 0 || file->in_place)
		return;
	unlinkat(file->dir_fd, file->temp_name, 0);
	close(take_fd(&file->temp_fd));
}

static struct error *keep_old(const struct output_file *file)
{
	if (renameat(file->dir_fd, file->name, file->dir_fd, file->old_name) && errno != ENOENT)
		return error_os(errno, "cannot keep the older file as %s", file->old_name);
	return NULL;
}

/* The file that we published may have been moved away, and its name given to another. */
static struct error *check_still_ours(const struct output_file *file)
{
	struct stat ours, named;

	if (fstat(file->published_fd, &ours) || fstatat(file->dir_fd, file->name, &named, 0) ||
	    (ours.st_dev == named.st_dev && ours.st_ino == named.st_ino))
		return NULL;
	return error_new(ERR_OS, "another file has taken its name");
}

struct error *output_file_publish(struct output_file *file)
{
	/* A network file system reports a failed write only when some descriptor is closed. */
	int copy = fcntl(file->temp_fd, F_DUPFD_CLOEXEC, 0);

	if (copy < 0 || close(copy))
		return error_os(errno, "write");
	if (file->in_place)
		return NULL;
	if (!file->replaces)
		TRY(file->published_fd < 0 ? keep_old(file) : check_still_ours(file));
	if (renameat(file->dir_fd, file->temp_name, file->dir_fd, file->name))
		return error_os(errno, "cannot rename %s", file->temp_name);
	fd_leave_scope(&file->published_fd);
	file->published_fd = take_fd(&file->temp_fd);
	return NULL;
}

static int published_fd(const struct output_file *file)
{
	return file->in_place ? file->temp_fd : file->published_fd;
}

bool output_file_is_removed(const struct output_file *file)
{
	char path[PATH_MAX];

	return !names_open_file(file->dir_fd, file->name, published_fd(file)) &&
	       !find_open_file(published_fd(file), path);
}

struct error *output_file_check_name(const struct output_file *file)
{
	int fd = published_fd(file);
	char path[PATH_MAX];

	/* The second is for a program that has changed its working directory. */
	if (names_open_file(AT_FDCWD, file->path, fd) ||
	    (output_file_has_directory(file) && names_open_file(file->dir_fd, file->name, fd)))
		return NULL;
	if (find_open_file(fd, path))
		return error_new(ERR_OS, "it was moved while it was written, and is now %s", path);
	return error_new(ERR_OS, "it was removed or replaced while it was written");
}

/* The older file's owner and rights stay, unless they would show a private input to others. */
static void inherit_rights(const struct output_file *file)
{
	struct stat older, input, temp;

	if (fstatat(file->dir_fd, file->name, &older, AT_SYMLINK_NOFOLLOW) ||
	    !S_ISREG(older.st_mode))
		return;

	bool keeps_all =
		file->is_public || names_open_file(file->dir_fd, file->name, file->input_fd);
	bool keeps_owner =
		keeps_all || (!fstat(file->input_fd, &input) && input.st_uid == older.st_uid);

	/* Where the writer has set them already, doing so again would clear the special bits. */
	if (keeps_all && !fstat(file->temp_fd, &temp) && temp.st_mode == older.st_mode &&
	    temp.st_uid == older.st_uid && temp.st_gid == older.st_gid)
		return;
	/* Only root can give a file away, and not every file system has rights. */
	if ((keeps_owner && fchown(file->temp_fd, older.st_uid, older.st_gid)) |
	    fchmod(file->temp_fd, older.st_mode & (keeps_all ? ACCESSPERMS : PRIVATE_MODE)))
		notify(file->notifier, NOTICE_INFO, "%s: cannot keep its owner and its rights",
		       file->path);
}

struct error *output_file_commit(struct output_file *file)
{
	if (file->replaces)
		inherit_rights(file);
	/* Before the rename, or a power cut could leave an empty file in place of a good one. */
	TRY(sync_file(file->temp_fd));
	TRY(output_file_publish(file));
	file->is_committed = true;
	TRY(sync_directory(file->dir_fd, published_fd(file)));
	return output_file_check_name(file);
}

void output_file_close(struct output_file *file)
{
	if (!file)
		return;
	output_file_drop_temp(file);
	fd_leave_scope(&file->temp_fd);
	fd_leave_scope(&file->published_fd);
	fd_leave_scope(&file->dir_fd);
	free(file);
}
