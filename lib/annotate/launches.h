/* SPDX-License-Identifier: MIT */
/*
 * How the preloaded library tells the recorder of a Python that starts without the hook: one
 * datagram, with the value of INVITATION_VARIABLE, a NUL, and the program's path.
 */
#pragma once

#include "annotate/socket.h"

#define LONGEST_INVITATION 64
#define LONGEST_LAUNCH_PATH 512

/* Anybody can read a socket's name, so it has only the first field of @invitation. */
static inline socklen_t launch_socket_address(const char *invitation, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return offsetof(struct sockaddr_un, sun_path) + 1 +
	       snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1,
			"flyrec-launches-%.*s", (int)strcspn(invitation, ":"), invitation);
}
