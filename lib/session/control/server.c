// SPDX-License-Identifier: MIT
#include "session/control/server.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/directory.h"
#include "base/lock.h"

struct client {
	int fd;
	uint64_t request_id; /* of the request that awaits its reply, or 0 */
};

struct control_server {
	struct sockaddr_un address;
	int listener;
	bool is_listed;
	uint64_t last_request_id;
	struct client clients[MAX_CONTROL_CLIENTS];
	size_t client_count;
	struct control_packet request;
};

static struct error *check_name_is_free(const struct sockaddr_un *address, const char *name)
{
	auto_close int fd = -1;
	struct ucred peer;
	auto_error struct error *err = control_dial(address, &fd, &peer);

	if (!err)
		return control_name_is_taken(name, peer.pid);
	if (error_errno(err) == ECONNREFUSED)
		unlink(address->sun_path);
	else if (error_errno(err) != ENOENT)
		return take_ptr(&err);
	return NULL;
}

static struct error *listen_as(struct control_server *server, const char *directory,
			       const char *name)
{
	const struct sockaddr_un *address = &server->address;
	auto_close int dir = -1;

	TRY(control_address(directory, name, &server->address));
	TRY(directory_open_private(directory, &dir));

	/* Between bind() and listen(), the socket would pass for a dead session's. */
	auto_directory_lock struct directory_lock lock = directory_lock(dir);

	TRY(check_name_is_free(address, name));
	server->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (server->listener < 0 ||
	    bind(server->listener, (const struct sockaddr *)address, sizeof(*address)))
		return error_os(errno, "create %s", address->sun_path);
	server->is_listed = true;
	if (chmod(address->sun_path, 0600) || listen(server->listener, SOMAXCONN))
		return error_os(errno, "listen on %s", address->sun_path);
	return NULL;
}

struct error *control_server_open(const char *directory, const char *name,
				  struct control_server **out)
{
	struct control_server *server = calloc(1, sizeof(*server));

	if (!server)
		return error_nomem();
	server->listener = -1;

	struct error *err = listen_as(server, directory, name);

	if (err)
		control_server_close(server);
	else
		*out = server;
	return err;
}

void control_server_unlist(struct control_server *server)
{
	if (server->is_listed)
		unlink(server->address.sun_path);
	server->is_listed = false;
}

void control_server_close(struct control_server *server)
{
	if (!server)
		return;
	control_server_unlist(server);
	fd_leave_scope(&server->listener);
	for (size_t i = 0; i < server->client_count; i++)
		close(server->clients[i].fd);
	free(server);
}

size_t control_server_polls(const struct control_server *server, struct pollfd *polls)
{
	size_t count = 0;

	for (size_t i = 0; i < server->client_count; i++)
		if (!server->clients[i].request_id)
			polls[count++] = (struct pollfd){ server->clients[i].fd, POLLIN };
	polls[count++] = (struct pollfd){ server->listener, POLLIN };
	return count;
}

static void drop(struct control_server *server, struct client *client)
{
	close(client->fd);
	*client = server->clients[--server->client_count];
}

static void refuse(int fd, const char *reason)
{
	struct control_packet reply = { 0 };

	control_put(&reply, "error", "%s", reason);
	error_free(control_send(fd, &reply, MSG_DONTWAIT));
}

/* NULL if nobody was let in. */
static struct client *admit(struct control_server *server)
{
	auto_close int fd = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size))
		return NULL;
	if (peer.uid && peer.uid != geteuid()) {
		refuse(fd, "it belongs to another user");
		return NULL;
	}
	if (server->client_count == MAX_CONTROL_CLIENTS) {
		refuse(fd, "too many programs are connected to it");
		return NULL;
	}
	server->clients[server->client_count] = (struct client){ take_fd(&fd) };
	return &server->clients[server->client_count++];
}

static bool read_request(struct control_server *server, struct client *client,
			 struct control_request *out)
{
	auto_error struct error *err = control_receive(client->fd, &server->request, MSG_DONTWAIT);
	const char *verb = control_get(&server->request, "verb");

	if (err && error_errno(err) == EAGAIN)
		return false;
	if (!verb) {
		drop(server, client);
		return false;
	}
	for (enum control_verb known = 0; known < CONTROL_VERB_COUNT; known++) {
		if (strcmp(verb, control_verbs[known]))
			continue;
		client->request_id = ++server->last_request_id;
		*out = (struct control_request){ client->request_id, known,
						 control_get(&server->request, "path") };
		return true;
	}
	refuse(client->fd, "it was started by a flyrec that does not know this request");
	return false;
}

static struct client *find_caller(struct control_server *server, int fd)
{
	if (fd == server->listener)
		return admit(server);
	for (size_t i = 0; i < server->client_count; i++)
		if (server->clients[i].fd == fd)
			return &server->clients[i];
	return NULL;
}

bool control_server_take(struct control_server *server, struct pollfd *polls, size_t count,
			 struct control_request *out)
{
	for (size_t i = 0; i < count; i++) {
		struct client *client = polls[i].revents ? find_caller(server, polls[i].fd) : NULL;

		polls[i].revents = 0;
		if (client && read_request(server, client, out))
			return true;
	}
	return false;
}

void control_server_reply(struct control_server *server, uint64_t request_id,
			  const struct control_packet *reply)
{
	for (size_t i = 0; i < server->client_count; i++) {
		struct client *client = &server->clients[i];

		if (client->request_id != request_id)
			continue;
		client->request_id = 0;

		auto_error struct error *err = control_send(client->fd, reply, MSG_DONTWAIT);

		if (err)
			drop(server, client);
		return;
	}
}
