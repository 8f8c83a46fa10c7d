/* SPDX-License-Identifier: MIT */
/* Talks to named sessions: the caller's own and, for root, everybody's. */
#pragma once

#include "base/directory.h"
#include "base/notice.h"
#include "session/control/protocol.h"

struct control_client {
	int fd;
	pid_t pid;
	char name[CONTROL_NAME_MAX + 1];
};

/* Fails with ESRCH if there is none. The connection serves any number of calls. */
must_check struct error *control_connect(struct control_client *client, const char *name);
void control_disconnect(struct control_client *client);
#define auto_control_client __attribute__((cleanup(control_disconnect)))

/*
 * Waits for the reply, for at most @timeout_ms unless that is negative. @path, which may be NULL,
 * is relative to the caller's directory. A refusal is a failure, but @reply is still filled in.
 */
must_check struct error *control_call(struct control_client *client, enum control_verb verb,
				      const char *path, int timeout_ms,
				      struct control_packet *reply);
/* The same in two steps. @deadline is by clock_now_ns(); past it, the client is disconnected. */
must_check struct error *control_ask(struct control_client *client, enum control_verb verb,
				     const char *path);
must_check struct error *control_await(struct control_client *client, uint64_t deadline,
				       struct control_packet *reply);

/* Adds the names of those that are alive, in order. */
must_check struct error *control_list(struct string_list *names);
/* Whether one of the caller's seems to have been killed. Unlike the sweep, it waits for no lock. */
bool control_has_killed(void);
/* Removes the sockets of those that were. Returns whether there were any. */
bool control_sweep(void);

struct control_place;

/*
 * Fails if the caller has a session @name in another directory than @chosen. Call it once the new
 * one listens, so that of two that start together, at least one sees the other.
 */
must_check struct error *control_check_unique(const struct control_place *chosen, const char *name);
