#include "base/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>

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
