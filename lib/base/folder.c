#include "base/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>

static bool add_name(struct folder *folder, const char *name)
{
	const char *copy = arena_string(&folder->strings, name, strlen(name));
	const char **last = copy ? array_push(&folder->names) : NULL;

	if (last)
		*last = copy;
	return last;
}

struct error *folder_list(int dir, const char *path, const char *glob, struct folder *out)
{
	struct dirent **entries;
	int count = scandirat(dir, path, &entries, NULL, NULL);
	bool fits = true;

	if (count < 0)
		return error_os(errno, "list %s", path);
	for (int i = 0; i < count; i++) {
		if (fits && !fnmatch(glob, entries[i]->d_name, FNM_PERIOD))
			fits = add_name(out, entries[i]->d_name);
		free(entries[i]);
	}
	free((void *)entries);
	return fits ? NULL : error_nomem();
}

void folder_release(struct folder *folder)
{
	free((void *)folder->names.items);
	arena_release(&folder->strings);
	*folder = (struct folder){ 0 };
}
