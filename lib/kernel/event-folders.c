#include "kernel/event-folders.h"

#include <dirent.h>
#include <errno.h>

#include "kernel/tracing.h"

static int is_subfolder(const struct dirent *entry)
{
	return entry->d_type == DT_DIR && entry->d_name[0] != '.';
}

static struct error *list_subfolders(int dir, const char *path, struct folder *out)
{
	struct dirent **entries;
	int count = scandirat(dir, path, &entries, is_subfolder, NULL);
	struct error *err = NULL;

	if (count < 0)
		return errno == ENOENT ? NULL : error_os(errno, "list %s", path);
	for (int i = 0; i < count; i++) {
		if (!err)
			err = folder_add(out, entries[i]->d_name);
		free(entries[i]);
	}
	free((void *)entries);
	return err;
}

struct error *event_folders_list_systems(int dir, struct folder *out)
{
	return list_subfolders(dir, "events", out);
}

struct error *event_folders_list_events(int dir, const char *system, struct folder *out)
{
	return list_subfolders(dir, short_path("events/%s", system).text, out);
}
