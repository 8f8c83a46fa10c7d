// SPDX-License-Identifier: MIT
#include "session/control/protocol.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-@"

const char *const control_verbs[CONTROL_VERB_COUNT] = {
	[CONTROL_PING] = "ping", [CONTROL_STATUS] = "status", [CONTROL_START] = "start",
	[CONTROL_SAVE] = "save", [CONTROL_STOP] = "stop",
};

#define CUT_ENDING "..."

void control_put(struct control_packet *packet, const char *key, const char *format, ...)
{
	char *field = packet->bytes + packet->size;
	size_t room = sizeof(packet->bytes) - packet->size, head = strlen(key) + 1;
	va_list args;

	if (room <= head)
		return;
	*stpcpy(field, key) = '=';
	va_start(args, format);

	size_t len = vsnprintf(field + head, room - head, format, args);

	va_end(args);
	if (len >= room - head && room - head >= sizeof(CUT_ENDING))
		memcpy(field + room - sizeof(CUT_ENDING), CUT_ENDING, sizeof(CUT_ENDING));
	packet->size += strlen(field) + 1;
}

struct error *control_put_path(struct control_packet *packet, const char *key, const char *path)
{
	auto_free char *directory = *path == '/' ? NULL : getcwd(NULL, 0);

	if (*path != '/' && !directory)
		return error_os(errno, "find the current folder");
	if (strlen(path) + (directory ? strlen(directory) + 1 : 0) >= PATH_MAX)
		return error_os(ENAMETOOLONG, "%s", path);
	control_put(packet, key, "%s%s%s", directory ? directory : "",
		    directory && directory[1] ? "/" : "", path);
	return NULL;
}

const char *control_get(const struct control_packet *packet, const char *key)
{
	const char *end = packet->bytes + packet->size;
	size_t len = strlen(key);

	for (const char *at = packet->bytes, *nul; (nul = memchr(at, 0, end - at)); at = nul + 1)
		if (!strncmp(at, key, len) && at[len] == '=')
			return at + len + 1;
	return NULL;
}

struct error *control_send(int fd, const struct control_packet *packet, int flags)
{
	if (TEMP_FAILURE_RETRY(send(fd, packet->bytes, packet->size, flags | MSG_NOSIGNAL)) < 0)
		return error_os(errno, "send");
	return NULL;
}

struct error *control_receive(int fd, struct control_packet *packet, int flags)
{
	ssize_t size;

	/* A peer that left a packet unread is reported once, ahead of its last words. */
	do
		size = recv(fd, packet->bytes, sizeof(packet->bytes), flags | MSG_TRUNC);
	while (size < 0 && (errno == EINTR || errno == ECONNRESET));
	packet->size = 0;
	if (size < 0)
		return error_os(errno, "receive");
	if ((size_t)size > sizeof(packet->bytes))
		return error_new(ERR_LIMIT, "a message is over %d bytes", CONTROL_PACKET_SIZE);
	packet->size = size;
	return NULL;
}

struct error *control_check_name(const char *name)
{
	size_t len = strlen(name);

	if (len && len <= CONTROL_NAME_MAX && strspn(name, NAME_CHARACTERS) == len &&
	    !strchr(".-", *name))
		return NULL;
	return error_new(ERR_USAGE,
			 "'%s' cannot name a session; use up to %d ASCII letters, digits, '_' and "
			 "'@', and '.' or '-' after the first",
			 name, CONTROL_NAME_MAX);
}

struct error *control_name_is_taken(const char *name, pid_t pid)
{
	return error_new(
		ERR_USAGE,
		"the session %s exists already, with pid %d; choose another name, or end it "
		"with 'flyrec session stop %s'",
		name, pid, name);
}

struct error *control_address(const char *directory, const char *name, struct sockaddr_un *address)
{
	TRY(control_check_name(name));
	*address = (struct sockaddr_un){ AF_UNIX };
	if (snprintf(address->sun_path, sizeof(address->sun_path), "%s/%s" CONTROL_SUFFIX,
		     directory, name) >= (int)sizeof(address->sun_path))
		return error_os(ENAMETOOLONG, "the socket of %s in %s", name, directory);
	return NULL;
}

struct error *control_dial(const struct sockaddr_un *address, int *fd, struct ucred *peer)
{
	/* So that a session that is stuck, with a full queue, fails with EAGAIN. */
	auto_close int made = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	socklen_t size = sizeof(*peer);

	if (made < 0 || connect(made, (const struct sockaddr *)address, sizeof(*address)) ||
	    getsockopt(made, SOL_SOCKET, SO_PEERCRED, peer, &size))
		return error_os(errno, "connect to %s", address->sun_path);
	*fd = take_fd(&made);
	return NULL;
}
