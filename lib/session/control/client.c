// SPDX-License-Identifier: MIT
#include "session/control/client.h"
#include "base/lock.h"
#include "base/words.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/nearest.h"
#include "session/control/places.h"
#include "session/control/reply.h"

static struct error *dial(const struct control_place *place, const char *name,
			  struct control_client *client)
{
	auto_close int fd = -1;
	struct sockaddr_un address;
	struct ucred peer;

	TRY(control_address(place->path, name, &address));
	TRY(control_dial(&address, &fd, &peer));
	/* Or a link in a user's directory could lead root's requests to any other socket. */
	if (peer.uid != place->owner)
		return error_coded(ENOENT, "%s is not a session of user %u", address.sun_path,
				   place->owner);
	client->fd = take_fd(&fd);
	client->pid = peer.pid;
	return NULL;
}

/* A directory that cannot be read has none. */
static struct error *list_sockets(const struct control_place *place, struct string_list *alive,
				  struct string_list *dead)
{
	auto_string_list struct string_list files = { 0 };

	error_free(directory_list(AT_FDCWD, place->path, "*" CONTROL_SUFFIX, &files));
	array_for_each(file, &files.names) {
		auto_free char *name = strndup(*file, strlen(*file) - strlen(CONTROL_SUFFIX));
		auto_control_client struct control_client client = { -1 };

		if (!name)
			return error_nomem();

		auto_error struct error *err = dial(place, name, &client);

		if ((!err || error_errno(err) == EAGAIN) && !string_list_has(alive, name))
			TRY(string_list_add(alive, name));
		else if (err && error_errno(err) == ECONNREFUSED)
			TRY(string_list_add(dead, *file));
	}
	return NULL;
}

struct error *control_list(struct string_list *names)
{
	auto_control_places struct control_places places = { 0 };
	auto_string_list struct string_list dead = { 0 };

	TRY(control_places_usable(&places));
	array_for_each(place, &places.list)
		TRY(list_sockets(place, names, &dead));
	string_list_sort(names);
	return NULL;
}

bool control_has_killed(void)
{
	auto_string_list struct string_list alive = { 0 };
	auto_string_list struct string_list dead = { 0 };
	auto_control_places struct control_places places = { 0 };

	error_free(control_places_own(&places));
	array_for_each(place, &places.list)
		error_free(list_sockets(place, &alive, &dead));
	return dead.names.count;
}

static bool sweep(const struct control_place *place)
{
	auto_string_list struct string_list alive = { 0 };
	auto_string_list struct string_list dead = { 0 };
	auto_close int dir = open(place->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	/* A session holds the lock while it makes its socket. */
	auto_directory_lock struct directory_lock lock = directory_lock(dir);

	if (lock.fd < 0)
		return false;
	error_free(list_sockets(place, &alive, &dead));
	array_for_each(file, &dead.names)
		unlinkat(dir, *file, 0);
	return dead.names.count;
}

bool control_sweep(void)
{
	auto_control_places struct control_places places = { 0 };
	bool found_any = false;

	error_free(control_places_own(&places));
	array_for_each(place, &places.list)
		found_any |= sweep(place);
	return found_any;
}

struct error *control_check_unique(const struct control_place *chosen, const char *name)
{
	auto_control_places struct control_places places = { 0 };

	TRY(control_places_own(&places));
	array_for_each(place, &places.list) {
		auto_control_client struct control_client other = { -1 };

		if (!strcmp(place->path, chosen->path))
			continue;

		auto_error struct error *err = dial(place, name, &other);

		if (!err)
			return control_name_is_taken(name, other.pid);
		if (error_errno(err) == EAGAIN)
			return take_ptr(&err);
	}
	return NULL;
}

static struct error *explain_absence(const char *name)
{
	auto_string_list struct string_list names = { 0 };
	struct nearest nearest = { .typed = name };

	TRY(control_list(&names));
	array_for_each(other, &names.names)
		nearest_offer(&nearest, *other);

	struct error *err = error_coded(ESRCH, "there is no session %s", name);

	if (nearest.count)
		return nearest_advise(&nearest, err);
	return error_advise(err, geteuid() ? "root's sessions need sudo"
					   : "'flyrec session list' shows those that there are");
}

/* Otherwise any user could draw root's requests away from another's session, by taking its name. */
static struct error *check_one_owner(const struct control_places *places, uid_t owner,
				     struct control_client *client)
{
	array_for_each(place, &places->list) {
		auto_control_client struct control_client other = { -1 };

		if (place->owner == owner)
			continue;

		auto_error struct error *err = dial(place, client->name, &other);

		if (err)
			continue;
		control_disconnect(client);
		return error_new(
			ERR_USAGE,
			"the users %u and %u both have a session %s; run this as one of them",
			owner, place->owner, client->name);
	}
	return NULL;
}

struct error *control_connect(struct control_client *client, const char *name)
{
	auto_control_places struct control_places places = { 0 };
	bool was_killed = false;

	*client = (struct control_client){ -1 };
	TRY(control_check_name(name));
	snprintf(client->name, sizeof(client->name), "%s", name);
	TRY(control_places_usable(&places));
	array_for_each(place, &places.list) {
		auto_error struct error *err = dial(place, name, client);

		if (!err && place->owner != geteuid())
			return check_one_owner(&places, place->owner, client);
		if (!err)
			return NULL;
		if (error_errno(err) == EAGAIN)
			return error_coded(ETIMEDOUT, "session %s: it does not answer", name);
		if (error_errno(err) == ECONNREFUSED)
			was_killed = true;
		/* What one user puts in a directory must not keep root from another's session. */
		else if (error_errno(err) != ENOENT && place->owner == geteuid())
			return take_ptr(&err);
	}
	return was_killed ? error_coded(ESRCH, "the session %s was killed", name)
			  : explain_absence(name);
}

void control_disconnect(struct control_client *client)
{
	fd_leave_scope(&client->fd);
	client->fd = -1;
}

static struct error *put_path(struct control_packet *request, const char *path)
{
	/* These would lead the session to its own descriptors. */
	static const char *const relative_to_process[] = { "/dev/std", "/dev/fd/", "/proc/self/",
							   "/proc/thread-self/" };

	for (size_t i = 0; i < ARRAY_SIZE(relative_to_process); i++)
		if (has_prefix(path, relative_to_process[i]))
			return error_new(ERR_USAGE,
					 "%s: the session does the writing, and does not have this "
					 "program's descriptors; name a file",
					 path);
	return control_put_path(request, "path", path);
}

struct error *control_ask(struct control_client *client, enum control_verb verb, const char *path)
{
	struct control_packet request;

	if (client->fd < 0)
		return error_coded(ENOTCONN,
				   "session %s: an earlier call gave up on it; connect again",
				   client->name);
	request.size = 0;
	control_put(&request, "verb", "%s", control_verbs[verb]);
	if (path)
		TRY(put_path(&request, path));

	auto_error struct error *err = control_send(client->fd, &request, 0);

	/* One that has hung up may have said why first. */
	if (err && (error_errno(err) == EPIPE || error_errno(err) == ECONNRESET))
		return NULL;
	return error_wrap(take_ptr(&err), "session %s", client->name);
}

static struct error *await_packet(int fd, uint64_t deadline)
{
	struct pollfd watch = { fd, POLLIN };

	for (;;) {
		uint64_t left = deadline - MIN(deadline, clock_now_ns());
		int ready = poll(&watch, 1, (int)MIN(left / NSEC_PER_MSEC + !!left, INT_MAX));

		if (ready > 0)
			return NULL;
		if (ready < 0 && errno != EINTR)
			return error_os(errno, "poll");
		if (!left)
			return error_coded(ETIMEDOUT, "it does not answer");
	}
}

static struct error *receive_reply(struct control_client *client, uint64_t deadline,
				   struct control_packet *reply)
{
	struct error *err = await_packet(client->fd, deadline);

	if (err) {
		/* Its late reply would be taken for that of the next call. */
		control_disconnect(client);
		return err;
	}
	TRY(control_receive(client->fd, reply, 0));
	return control_check_reply(reply);
}

struct error *control_await(struct control_client *client, uint64_t deadline,
			    struct control_packet *reply)
{
	reply->size = 0;
	return error_wrap(receive_reply(client, deadline, reply), "session %s", client->name);
}

static void wake_until_answered(const struct control_client *client, uint64_t deadline)
{
	while (client->pid > 0 && clock_now_ns() + NSEC_PER_SEC < deadline) {
		auto_error struct error *err =
			await_packet(client->fd, clock_now_ns() + NSEC_PER_SEC);

		if (!err || error_errno(err) != ETIMEDOUT)
			return;
		/* After Ctrl-Z, not even its watchdog runs. */
		kill(client->pid, SIGCONT);
		kill(client->pid, CONTROL_WAKE_SIGNAL);
	}
}

struct error *control_call(struct control_client *client, enum control_verb verb, const char *path,
			   int timeout_ms, struct control_packet *reply)
{
	reply->size = 0;
	TRY(control_ask(client, verb, path));

	uint64_t deadline =
		timeout_ms < 0 ? UINT64_MAX : clock_now_ns() + timeout_ms * NSEC_PER_MSEC;

	if (verb == CONTROL_STOP)
		wake_until_answered(client, deadline);
	return control_await(client, deadline, reply);
}
