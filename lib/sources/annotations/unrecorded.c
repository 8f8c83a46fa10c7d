// SPDX-License-Identifier: MIT
#include "sources/annotations/unrecorded.h"

#include <errno.h>

/* So that a flood cannot hold up the reading of events. */
#define MOST_LAUNCHES_AT_ONCE 512

static void say_and_keep(void *context, enum notice_level level, const char *message)
{
	struct unrecorded *unrecorded = context;

	if (!unrecorded->count++)
		snprintf(unrecorded->first, sizeof(unrecorded->first), "%s", message);
	notify(unrecorded->user, level, "%s", message);
}

struct error *unrecorded_open(struct unrecorded *unrecorded, const struct invitation *invitation,
			      const struct notifier *user)
{
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address;

	*unrecorded = (struct unrecorded){ { say_and_keep, unrecorded }, user, .launches_fd = fd };
	snprintf(unrecorded->invitation, sizeof(unrecorded->invitation), INVITATION_FORMAT,
		 invitation->socket_id, invitation->secret, invitation->recording,
		 invitation->clock);

	socklen_t size = launch_socket_address(unrecorded->invitation, &address);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, (struct sockaddr *)&address, size))
		return error_os(errno, "--python: cannot open a socket");
	return NULL;
}

/* False if there is none. The credentials fill the control buffer, so no descriptor comes in. */
static bool read_launch(struct unrecorded *unrecorded)
{
	char text[LONGEST_INVITATION + LONGEST_LAUNCH_PATH + 1] = "";
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(struct ucred))];
	} control = { 0 };
	struct msghdr message = { .msg_iov = &(struct iovec){ text, sizeof(text) - 1 },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	const char *program = text + strlen(unrecorded->invitation) + 1;
	struct ucred sender;

	if (recvmsg(unrecorded->launches_fd, &message, 0) < 0)
		return false;
	if (strcmp(text, unrecorded->invitation) || !strcmp(program, unrecorded->last_program))
		return true;
	memcpy(&sender, CMSG_DATA(&control.header), sizeof(sender));
	snprintf(unrecorded->last_program, sizeof(unrecorded->last_program), "%.*s",
		 LONGEST_LAUNCH_PATH - 1, program);
	notify(&unrecorded->notifier, NOTICE_WARNING,
	       "some Python calls are not recorded: process %d started %s with an environment of "
	       "its own; pass on FLYREC_PYTHON, " INVITATION_VARIABLE " and LD_PRELOAD",
	       sender.pid, unrecorded->last_program);
	return true;
}

void unrecorded_read_launches(struct unrecorded *unrecorded)
{
	for (int i = 0; unrecorded->user && i < MOST_LAUNCHES_AT_ONCE; i++)
		if (!read_launch(unrecorded))
			return;
}

struct error *unrecorded_store(struct unrecorded *unrecorded, struct metadata *metadata,
			       bool *changed)
{
	auto_buf struct buf text = { 0 };

	if (unrecorded->count == unrecorded->stored_count)
		return NULL;
	buf_puts(&text, unrecorded->first);
	if (unrecorded->count > 1)
		buf_printf(&text, " (and %zu more like it)", unrecorded->count - 1);

	const char *whole = buf_string(&text);

	TRY(buf_check(&text));
	metadata_remove_options(metadata, ID_UNRECORDED);
	TRY(metadata_add_text_option(metadata, ID_UNRECORDED, whole));
	unrecorded->stored_count = unrecorded->count;
	*changed = true;
	return NULL;
}

void unrecorded_close(struct unrecorded *unrecorded)
{
	if (unrecorded->user)
		fd_leave_scope(&unrecorded->launches_fd);
}
