/* The names in a folder, and folders that no other user can write to. */
#pragma once

#include <sys/stat.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"

/* All zeroes is empty. */
struct folder {
	ARRAY(const char *) names;
	struct arena strings;
};

/* Adds those in @path, under @dir, that match @glob; as in a shell, "*" skips a leading dot. */
must_check struct error *folder_list(int dir, const char *path, const char *glob,
				     struct folder *out);
/* Copies @name. */
must_check struct error *folder_add(struct folder *folder, const char *name);
void folder_sort(struct folder *folder);
bool folder_has(const struct folder *folder, const char *name);
void folder_release(struct folder *folder);
#define auto_folder __attribute__((cleanup(folder_release)))

/* Whether this user owns the file, and no other can write to it. */
bool is_ours_alone(const struct stat *status);
/* Makes it if it is missing, and refuses one that is not ours alone. */
must_check struct error *folder_open_private(const char *path, int *fd);
