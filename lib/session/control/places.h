/* SPDX-License-Identifier: MIT */
/*
 * The directories that hold sessions' sockets. Root's is in /run, and a user's in /run/user. A user
 * who has no folder there gets one in /tmp, with a random name, since another user could take any
 * fixed name first. It is found again by its owner, which nobody else can forge.
 */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "base/error.h"

struct control_place {
	uid_t owner;
	char path[64];
};

struct control_places {
	ARRAY(struct control_place) list;
};

void control_places_release(struct control_places *places);
#define auto_control_places __attribute__((cleanup(control_places_release)))

/* Where the caller's sessions may be. The first need not exist. */
must_check struct error *control_places_own(struct control_places *out);
/* Those, and for root then every other user's. */
must_check struct error *control_places_usable(struct control_places *out);
/* Where the caller's next session goes. */
must_check struct error *control_place_choose(struct control_place *out);
