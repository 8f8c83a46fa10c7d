#include "base/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

struct error *folder_add(struct folder *folder, const char *name)
{
	const char *copy = arena_string(&folder->strings, name, strlen(name));
	const char **last = copy ? array_push(&folder->names) : NULL;

	if (!last)
		return error_nomem();
	*last = copy;
	return NULL;
}

struct error *folder_list(int dir, const char *path, const char *glob, struct folder *out)
{
	struct dirent **entries;
	int count = scandirat(dir, path, &entries, NULL, NULL);
	struct error *err = NULL;

	if (count < 0)
		return error_os(errno, "list %s", path);
	for (int i = 0; i < count; i++) {
		if (!err && !fnmatch(glob, entries[i]->d_name, FNM_PERIOD))
			err = folder_add(out, entries[i]->d_name);
		free(entries[i]);
	}
	free((void *)entries);
	return err;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void folder_sort(struct folder *folder)
{
	if (folder->names.count)
		qsort((void *)folder->names.items, folder->names.count,
		      sizeof(*folder->names.items), compare_names);
}

bool folder_has(const struct folder *folder, const char *name)
{
	array_for_each(each, &folder->names)
		if (!strcmp(*each, name))
			return true;
	return false;
}

void folder_release(struct folder *folder)
{
	free((void *)folder->names.items);
	arena_release(&folder->strings);
	*folder = (struct folder){ 0 };
}

bool is_ours_alone(const struct stat *status)
{
	return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

struct error *folder_open_private(const char *path, int *fd)
{
	auto_close int folder = -1;
	struct stat status;

	if (!mkdir(path, 0700) || errno == EEXIST)
		folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (folder < 0 || fstat(folder, &status))
		return error_os(errno, "open the folder %s", path);
	if (!is_ours_alone(&status))
		return error_new(ERR_USAGE,
				 "%s can be written by other users, so what it holds cannot be "
				 "trusted; remove it",
				 path);
	*fd = take_fd(&folder);
	return NULL;
}
