// SPDX-License-Identifier: MIT
#include "session/control/places.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/directory.h"
#include "kernel/journal.h"

#define USERS_DIRECTORY "/run/user"
#define SHARED_DIRECTORY "/tmp"
/* Six random characters follow. */
#define SHARED_PREFIX "flyrec-sessions-"

void control_places_release(struct control_places *places)
{
	free(places->list.items);
}

static struct control_place usual_place(uid_t owner)
{
	struct control_place place = { owner, JOURNAL_DIRECTORY };

	if (owner)
		snprintf(place.path, sizeof(place.path), USERS_DIRECTORY "/%u/flyrec", owner);
	return place;
}

/* Adds the caller's, or for root those of all other users. A /tmp that cannot be read has none. */
static struct error *add_shared_places(struct control_places *out)
{
	auto_string_list struct string_list names = { 0 };

	error_free(directory_list(AT_FDCWD, SHARED_DIRECTORY, SHARED_PREFIX "??????", &names));
	string_list_sort(&names);
	array_for_each(name, &names.names) {
		struct control_place place;
		struct stat status;

		snprintf(place.path, sizeof(place.path), SHARED_DIRECTORY "/%s", *name);
		if (lstat(place.path, &status) || !S_ISDIR(status.st_mode) ||
		    status.st_mode & (S_IWGRP | S_IWOTH))
			continue;
		place.owner = status.st_uid;
		if (place.owner && (!geteuid() || place.owner == geteuid()))
			TRY(array_append(&out->list, place));
	}
	return NULL;
}

struct error *control_places_own(struct control_places *out)
{
	TRY(array_append(&out->list, usual_place(geteuid())));
	return geteuid() ? add_shared_places(out) : NULL;
}

struct error *control_places_usable(struct control_places *out)
{
	auto_string_list struct string_list users = { 0 };

	TRY(control_places_own(out));
	if (geteuid())
		return NULL;
	if (!access(USERS_DIRECTORY, F_OK))
		TRY(directory_list(AT_FDCWD, USERS_DIRECTORY, "[1-9]*", &users));
	array_for_each(user, &users.names)
		TRY(array_append(&out->list, usual_place(strtoul(*user, NULL, 10))));
	return add_shared_places(out);
}

struct error *control_place_choose(struct control_place *out)
{
	auto_control_places struct control_places shared = { 0 };
	char made[] = SHARED_DIRECTORY "/" SHARED_PREFIX "XXXXXX", runtime[sizeof(out->path)];

	*out = usual_place(geteuid());
	snprintf(runtime, sizeof(runtime), USERS_DIRECTORY "/%u", geteuid());
	if (!geteuid() || !faccessat(AT_FDCWD, runtime, W_OK | X_OK, AT_EACCESS))
		return NULL;
	TRY(add_shared_places(&shared));
	if (!shared.list.count) {
		if (!mkdtemp(made))
			return error_advise(error_os(errno, "create a folder in " SHARED_DIRECTORY),
					    "a session needs that, or the folder %s", runtime);
		TRY(add_shared_places(&shared));
	}
	if (!shared.list.count) {
		rmdir(made);
		return error_new(ERR_USAGE,
				 "a session needs to list " SHARED_DIRECTORY ", or the folder %s",
				 runtime);
	}
	*out = shared.list.items[0];
	return NULL;
}
