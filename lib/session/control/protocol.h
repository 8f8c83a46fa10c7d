/* SPDX-License-Identifier: MIT */
/*
 * How a named session is reached: one packet each way on a Unix socket. A packet is a series of
 * "KEY=VALUE" fields, each ended by a NUL. Either side ignores the keys that it does not know.
 */
#pragma once

#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/buf.h"

#define CONTROL_PACKET_SIZE 16384
#define CONTROL_NAME_MAX 64
#define CONTROL_SUFFIX ".session"
/*
 * A session that is stuck reads no request. So whoever waits for CONTROL_STOP sends this each
 * second, which has its watchdog look at it. Any other process ignores it.
 */
#define CONTROL_WAKE_SIGNAL SIGURG

enum control_verb {
	CONTROL_PING,
	CONTROL_STATUS,
	CONTROL_START,
	CONTROL_SAVE,
	CONTROL_STOP,
	CONTROL_VERB_COUNT,
};

extern const char *const control_verbs[CONTROL_VERB_COUNT];

struct control_packet {
	size_t size;
	char bytes[CONTROL_PACKET_SIZE];
};

/* A value that does not fit is cut. */
printf_like(3) void control_put(struct control_packet *packet, const char *key, const char *format,
				...);
/* Puts @path as an absolute one, since the other side's directory may be another. */
must_check struct error *control_put_path(struct control_packet *packet, const char *key,
					  const char *path);
/* NULL if it has no such field. */
const char *control_get(const struct control_packet *packet, const char *key);
must_check struct error *control_send(int fd, const struct control_packet *packet, int flags);
/* The size is 0 once the other side has gone. */
must_check struct error *control_receive(int fd, struct control_packet *packet, int flags);

must_check struct error *control_check_name(const char *name);
must_check struct error *control_name_is_taken(const char *name, pid_t pid);
must_check struct error *control_address(const char *directory, const char *name,
					 struct sockaddr_un *address);
/* Sets *@fd, and *@peer to the session. Fails with ECONNREFUSED for one that was killed. */
must_check struct error *control_dial(const struct sockaddr_un *address, int *fd,
				      struct ucred *peer);
