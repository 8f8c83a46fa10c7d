// SPDX-License-Identifier: MIT
#include "output/export/table-directory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/digits.h"
#include "base/directory.h"
#include "base/fingerprint.h"
#include "base/io.h"
#include "base/sync.h"

/* Whoever is writing the temporary files holds a lock on this file among them. */
#define LOCK_NAME "lock"
#define NEW_LOCK_NAME "new-lock"
#define SPILL_SUFFIX ".spill"
#define LARGE_WRITE (128 * KiB)
#define SPILL_STEP (32 * KiB)
#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)
/* Two of them, and what goes around them, fit NAME_MAX. */
#define LONGEST_WORD 120
#define HASH_SIZE sizeof("~0123456789abcdef")

struct table_directory {
	const char *path;
	struct file_owner owner;
	mode_t mode;
	int fd;
	int temp_files_fd;
	int lock_fd;
	char temp_files_name[sizeof(TEMP_SUFFIX "-0123456789abcdef")];
	struct string_list tables;
	_Atomic uint32_t temp_count;
	bool holds_signals;
	sigset_t earlier_mask;
};

struct temp_name {
	char text[2 * DIGITS_ROOM];
};

/* With no printf(), for a signal handler. */
static struct temp_name temp_name(uint32_t table)
{
	struct temp_name name;

	*put_decimal(name.text, table) = '\0';
	return name;
}

static struct temp_name spill_name(uint32_t table)
{
	struct temp_name name;

	memcpy(put_decimal(name.text, table), SPILL_SUFFIX, sizeof(SPILL_SUFFIX));
	return name;
}

static void give(const struct table_directory *directory, int fd)
{
	/* Not every file system has owners. */
	if (directory->owner.chosen)
		(void)!fchown(fd, directory->owner.uid, directory->owner.gid);
}

/* Makes it if need be. Returns -1 and sets errno on failure. */
static int enter(const struct table_directory *directory, int dir, const char *name, int flags)
{
	bool is_new = !mkdirat(dir, name, ACCESSPERMS);

	if (!is_new && errno != EEXIST)
		return -1;

	int fd = openat(dir, name, DIRECTORY_FLAGS | flags | (is_new ? O_NOFOLLOW : 0));

	if (fd >= 0 && is_new)
		give(directory, fd);
	return fd;
}

static void clear_if_abandoned(int dir, const char *name)
{
	auto_close int temp_files = openat(dir, name, DIRECTORY_FLAGS | O_NOFOLLOW);
	auto_close int lock = openat(temp_files, LOCK_NAME, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
	auto_string_list struct string_list list = { 0 };

	if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB))
		return;
	error_free(directory_list(temp_files, ".", "[0-9]*", &list));
	array_for_each(temp, &list.names)
		unlinkat(temp_files, *temp, 0);
	unlinkat(temp_files, LOCK_NAME, 0);
	close(take_fd(&lock));
	unlinkat(dir, name, AT_REMOVEDIR);
}

static struct error *make_temp_files_directory(struct table_directory *directory)
{
	uint64_t random;

	if (getrandom(&random, sizeof(random), 0) < 0)
		return error_os(errno, "getrandom");
	snprintf(directory->temp_files_name, sizeof(directory->temp_files_name),
		 TEMP_SUFFIX "-%016" PRIx64, random);
	directory->temp_files_fd =
		enter(directory, directory->fd, directory->temp_files_name, O_NOFOLLOW);
	if (directory->temp_files_fd < 0)
		return error_os(errno, "cannot write in it");
	directory->lock_fd = openat(directory->temp_files_fd, NEW_LOCK_NAME,
				    O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
	if (directory->lock_fd < 0)
		return error_os(errno, "cannot write in it");
	/* Others find it only once it is held. Where there are no locks, they never do. */
	if (!flock(directory->lock_fd, LOCK_EX | LOCK_NB))
		renameat(directory->temp_files_fd, NEW_LOCK_NAME, directory->temp_files_fd,
			 LOCK_NAME);
	return NULL;
}

/* As mkdir -p does. */
static void make_parents(const struct table_directory *directory)
{
	auto_free char *path = strdup(directory->path);

	for (char *slash = path; slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';

		int fd = enter(directory, AT_FDCWD, path, 0);

		fd_leave_scope(&fd);
	}
}

struct error *table_directory_open(const char *path, struct file_owner owner, mode_t mode,
				   struct table_directory **out)
{
	scoped(table_directory) struct table_directory *directory = malloc(sizeof(*directory));
	auto_string_list struct string_list earlier = { 0 };

	if (!directory)
		return error_nomem();
	*directory = (struct table_directory){ path, owner, mode | S_IRUSR | S_IWUSR, -1, -1, -1 };
	make_parents(directory);
	directory->fd = enter(directory, AT_FDCWD, path, 0);
	if (directory->fd < 0)
		return error_os(errno, "%s: cannot use it as a folder for the tables", path);
	TRY(error_wrap(directory_list(directory->fd, ".", TEMP_SUFFIX "-*", &earlier), "%s", path));
	array_for_each(name, &earlier.names)
		clear_if_abandoned(directory->fd, *name);
	TRY(explain_write_error(make_temp_files_directory(directory), path));
	*out = take_ptr(&directory);
	return NULL;
}

void table_directory_drop_temp_files(struct table_directory *directory)
{
	if (directory->temp_files_fd < 0)
		return;
	for (uint32_t table = 0; table < directory->temp_count; table++) {
		unlinkat(directory->temp_files_fd, temp_name(table).text, 0);
		unlinkat(directory->temp_files_fd, spill_name(table).text, 0);
	}
	/* NFS keeps a file that is open, and so its directory. */
	if (directory->lock_fd >= 0)
		close(take_fd(&directory->lock_fd));
	unlinkat(directory->temp_files_fd, NEW_LOCK_NAME, 0);
	unlinkat(directory->temp_files_fd, LOCK_NAME, 0);
	unlinkat(directory->fd, directory->temp_files_name, AT_REMOVEDIR);
}

void table_directory_close(struct table_directory *directory)
{
	if (!directory)
		return;
	table_directory_drop_temp_files(directory);
	fd_leave_scope(&directory->temp_files_fd);
	fd_leave_scope(&directory->fd);
	string_list_release(&directory->tables);
	if (directory->holds_signals)
		pthread_sigmask(SIG_SETMASK, &directory->earlier_mask, NULL);
	free(directory);
}

struct error *table_directory_add(struct table_directory *directory, const char *name,
				  uint32_t *table)
{
	for (*table = 0; *table < directory->tables.names.count; ++*table)
		if (!strcmp(name, directory->tables.names.items[*table]))
			return NULL;
	if (*table == MAX_TABLES)
		return error_new(ERR_LIMIT, "there are over %d kinds of event; choose some with -F",
				 MAX_TABLES);
	TRY(string_list_add(&directory->tables, name));
	directory->temp_count++;

	auto_close int fd = openat(directory->temp_files_fd, temp_name(*table).text,
				   O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, directory->mode);

	if (fd < 0)
		return explain_write_error(error_os(errno, "create %s", name), directory->path);
	give(directory, fd);
	return NULL;
}

static int open_temp(const struct table_directory *directory, uint32_t table)
{
	return openat(directory->temp_files_fd, temp_name(table).text,
		      O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW);
}

/* Takes what an open returned, and closes it. */
static struct error *append_to(const struct table_directory *directory, int fd, const char *bytes,
			       size_t len)
{
	if (fd < 0)
		return error_os(errno, "%s: open a draft", directory->path);

	struct error *err = write_all(fd, bytes, len);

	/* The disk then works during the export, and the sync at its end has little to wait for. */
	if (len >= LARGE_WRITE)
		sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
	if (close(fd) && !err)
		err = error_os(errno, "write");
	return explain_write_error(err, directory->path);
}

struct error *table_directory_append(const struct table_directory *directory, uint32_t table,
				     const char *bytes, size_t len)
{
	return append_to(directory, open_temp(directory, table), bytes, len);
}

static int open_spill(const struct table_directory *directory, uint32_t table, int flags)
{
	return openat(directory->temp_files_fd, spill_name(table).text,
		      flags | O_CLOEXEC | O_NOFOLLOW, PRIVATE_MODE);
}

struct error *table_directory_spill(const struct table_directory *directory, uint32_t table,
				    const char *bytes, size_t len)
{
	return append_to(directory, open_spill(directory, table, O_WRONLY | O_APPEND | O_CREAT),
			 bytes, len);
}

struct error *table_directory_append_spilled(const struct table_directory *directory,
					     uint32_t table)
{
	auto_close int fd = open_spill(directory, table, O_RDONLY);
	char bytes[SPILL_STEP];
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return error_os(errno, "%s: open a draft", directory->path);
	for (uint64_t at = 0, len; at < (uint64_t)status.st_size; at += len) {
		len = MIN(status.st_size - at, sizeof(bytes));
		TRY(error_wrap(read_at(fd, bytes, len, at), "%s", directory->path));
		TRY(table_directory_append(directory, table, bytes, len));
	}
	return NULL;
}

/* Or a loss of power could leave a cut file, and one of those fails every query. */
static struct error *sync_temp(const struct table_directory *directory, uint32_t table)
{
	auto_close int fd = open_temp(directory, table);

	return fd < 0 ? error_os(errno, "write") : sync_file(fd);
}

/* A table is no more readable than the one that it replaces. */
static struct error *narrow_temp(const struct table_directory *directory, uint32_t table,
				 mode_t older)
{
	auto_close int fd = open_temp(directory, table);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) ||
	    (status.st_mode & ~older && fchmod(fd, status.st_mode & older & ACCESSPERMS)))
		return error_os(errno, "cannot keep the rights of %s",
				directory->tables.names.items[table]);
	return NULL;
}

/*
 * Opens the folder of the file @whole as *@inner, unless that is the directory itself. Follows no
 * link, since others may write to the directory.
 */
static struct error *enter_folder_of(const struct table_directory *directory, const char *whole,
				     int *inner)
{
	auto_free char *path = strdup(whole);

	if (!path)
		return error_nomem();
	for (char *name = path, *slash; (slash = strchr(name, '/')); name = slash + 1) {
		*slash = '\0';

		int dir = enter(directory, *inner < 0 ? directory->fd : *inner, name, O_NOFOLLOW);

		if (dir < 0)
			return error_os(errno, "cannot make the folder of %s", whole);
		fd_leave_scope(inner);
		*inner = dir;
	}
	return NULL;
}

/* Ctrl-C among the renames would leave the tables of two traces side by side. */
static void hold_signals(struct table_directory *directory)
{
	sigset_t all;

	if (directory->holds_signals)
		return;
	sigfillset(&all);
	directory->holds_signals = !pthread_sigmask(SIG_BLOCK, &all, &directory->earlier_mask);
}

static struct error *move_temp(struct table_directory *directory, uint32_t table)
{
	const char *whole = directory->tables.names.items[table], *name = basename(whole);
	auto_close int inner = -1;

	TRY(enter_folder_of(directory, whole, &inner));

	int dir = inner < 0 ? directory->fd : inner;
	struct stat older;

	if (!fstatat(dir, name, &older, AT_SYMLINK_NOFOLLOW) && S_ISREG(older.st_mode))
		TRY(narrow_temp(directory, table, older.st_mode));
	/* In a partition, a file replaces only one of the same trace. */
	if (inner < 0)
		hold_signals(directory);
	if (renameat(directory->temp_files_fd, temp_name(table).text, dir, name))
		return error_os(errno, "cannot put %s in place", whole);
	return inner < 0 ? NULL : sync_directory(inner, directory->lock_fd);
}

struct error *table_directory_publish(struct table_directory *directory)
{
	for (uint32_t table = 0; table < directory->temp_count; table++)
		TRY(explain_write_error(sync_temp(directory, table), directory->path));
	for (uint32_t table = 0; table < directory->temp_count; table++)
		TRY(explain_write_error(move_temp(directory, table), directory->path));
	return explain_write_error(sync_directory(directory->fd, directory->lock_fd),
				   directory->path);
}

struct error *table_directory_list(const struct table_directory *directory, const char *path,
				   const char *glob, struct string_list *out)
{
	return error_wrap(directory_list(directory->fd, path, glob, out), "%s", directory->path);
}

struct error *
table_directory_remove_stale(const struct table_directory *directory, const char *name,
			     struct error *(*is_stale)(int fd, const char *name, bool *answer))
{
	auto_buf struct buf path = { 0 };
	auto_close int inner = -1;
	bool answer = false;

	if (string_list_has(&directory->tables, name))
		return NULL;
	buf_printf(&path, "%s/%s", directory->path, name);

	auto_close int fd = open_regular_file(buf_string(&path), O_NOFOLLOW);

	TRY(buf_check(&path));
	if (fd >= 0)
		TRY(error_wrap(is_stale(fd, name, &answer), "%s", path.data));
	if (!answer)
		return NULL;
	TRY(error_wrap(enter_folder_of(directory, name, &inner), "%s", directory->path));
	if (unlinkat(inner < 0 ? directory->fd : inner, basename(name), 0) && errno != ENOENT)
		return error_os(errno, "cannot remove %s, which is from an earlier export",
				path.data);
	return NULL;
}

void table_directory_warn_of_others(const struct table_directory *directory, const char *glob,
				    const struct notifier *notifier)
{
	auto_string_list struct string_list all = { 0 };

	warn_if_failed(notifier, directory_list(directory->fd, ".", glob, &all));
	array_for_each(name, &all.names)
		if (!string_list_has(&directory->tables, *name)) {
			notify(notifier, NOTICE_WARNING,
			       "%s also holds tables that are not from this export, such as %s",
			       directory->path, *name);
			return;
		}
}

static bool is_safe_in_name(char c, bool is_first)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
	       c == '_' || (!is_first && (c == '-' || c == '.'));
}

void put_path_word(const char *word, const char *also, struct buf *out)
{
	size_t start = out->len, cut = start;

	for (const char *at = word; *at; at++) {
		bool starts_character = ((unsigned char)*at & 0xc0) != 0x80;

		if (starts_character && out->len - start + HASH_SIZE <= LONGEST_WORD)
			cut = out->len;
		if (is_safe_in_name(*at, at == word) && !strchr(also, *at))
			buf_putc(out, *at);
		else
			buf_printf(out, "%%%02X", (unsigned char)*at);
	}
	if (out->len - start <= LONGEST_WORD)
		return;
	out->len = cut;
	buf_printf(out, "~%016" PRIx64, fingerprint_add(FINGERPRINT_START, word, strlen(word)));
}
