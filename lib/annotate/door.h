/* How a segment is handed to a recorder: one message, with its descriptor, to an abstract socket.
 */
#pragma once

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "annotate/layout.h"

#define INVITATION_VARIABLE "FLYREC_RECORDER"
/* The fields in order, for printf() and scanf(). */
#define INVITATION_FORMAT "%" PRIx64 ":%" PRIx64 ":%" PRIx32 ":%" PRId32

struct knock {
	uint64_t secret;
	int32_t pid; /* heeded only from the recorder itself */
	uint32_t unused;
};

union knock_control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

static inline socklen_t door_address(uint64_t door, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return offsetof(struct sockaddr_un, sun_path) + 1 +
	       snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1, "flyrec-%" PRIx64,
			door);
}

static inline bool door_connect(int socket, uint64_t door)
{
	struct sockaddr_un address;
	socklen_t len = door_address(door, &address);

	return !connect(socket, (struct sockaddr *)&address, len);
}

/* The message waits for the recorder, even if the sender dies. */
static inline bool door_knock(int socket, struct knock knock, int segment_fd)
{
	union knock_control control = { .header = { .cmsg_len = CMSG_LEN(sizeof(int)),
						    .cmsg_level = SOL_SOCKET,
						    .cmsg_type = SCM_RIGHTS } };
	struct msghdr message = { .msg_iov = &(struct iovec){ &knock, sizeof(knock) },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };

	memcpy(CMSG_DATA(&control.header), &segment_fd, sizeof(segment_fd));
	return sendmsg(socket, &message, MSG_NOSIGNAL) == sizeof(knock);
}
