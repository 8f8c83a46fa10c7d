// SPDX-License-Identifier: MIT
#include "process/fork-server.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/quantity.h"
#include "net/transport/owner.h"
#include "process/daemon.h"
#include "session/housekeeping.h"

#define FIELD(name) offsetof(struct server_args, name)

const struct cli_option server_options[] = {
	{ 'p', "port", &cli_string, FIELD(port), "PORT",
	  "listen on this port; 0 takes a free one" },
	{ 0, "bind", &cli_strings, FIELD(binds), "ADDRESS",
	  "listen on ADDRESS, not on loopback; :: is all" },
	{ 0, "allow-anyone", &cli_flag, FIELD(admits_anyone), NULL,
	  "admit every user and host that can connect, with no key" },
	{ 'D', NULL, &cli_flag, FIELD(daemonizes), NULL, "go to the background once listening" },
	{ 'l', NULL, &cli_string, FIELD(log_path), "FILE", "append all messages to FILE" },
	{ 0, "verbose", &cli_verbosity, FIELD(verbosity), "LEVEL",
	  "none, critical, error, warning, info, debug or all" },
	{ 0, "debug", &cli_debug, FIELD(verbosity) },
	{ 0 },
};

static void log_line(void *context, enum notice_level level, const char *line)
{
	(void)context;
	(void)level;
	print_line(STDOUT_FILENO, line);
}

struct error *server_init(struct server *server)
{
	struct server_args *args = server->args;
	int64_t port = server->port;

	server->notifier = stderr_notifier(&args->verbosity);
	server->log = (struct notifier){ log_line };
	server->log_fd = -1;
	if (args->port)
		TRY(error_wrap(parse_integer(args->port, 0, UINT32_MAX - 1, &port), "-p"));
	server->port = port;
	if (args->admits_anyone && args->peer.key_path)
		return error_new(ERR_USAGE, "--allow-anyone and --key contradict; give one");
	TRY(peer_args_validate(&args->peer, &server->notifier));
	TRY(occupy_standard_descriptors());
	if (!args->log_path)
		return NULL;
	server->log_fd = open(args->log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
	return server->log_fd < 0 ? error_os(errno, "-l: cannot open %s", args->log_path) : NULL;
}

static void close_sockets(struct server *server)
{
	array_for_each(watch, &server->polls)
		close(watch->fd);
	server->polls.count = 0;
}

void server_release(struct server *server)
{
	close_sockets(server);
	fd_leave_scope(&server->log_fd);
	free(server->polls.items);
	free(server->admitted.list.items);
	pid_list_release(&server->children);
}

static struct error *watch_fd(struct server *server, int fd)
{
	struct pollfd *watch = array_push(&server->polls);

	if (!watch) {
		close(fd);
		return error_nomem();
	}
	*watch = (struct pollfd){ fd, POLLIN };
	return NULL;
}

/* The first socket's port is that of all. */
static struct error *listen_on(struct server *server, struct address address)
{
	bool takes_any = !server->port && address.any.sa_family == AF_VSOCK;
	int fd;

	address_set_port(&address, takes_any ? VMADDR_PORT_ANY : server->port);

	struct error *err = socket_listen(&address, SOCK_STREAM, &fd);

	if (err && (error_errno(err) == EADDRINUSE || error_errno(err) == EACCES))
		return error_advise(err, "choose another port with -p");
	TRY(err);
	TRY(watch_fd(server, fd));
	TRY(address_of_socket(fd, &address));
	server->port = address_port(&address);
	return NULL;
}

static struct error *listen_on_host(struct server *server, const char *host)
{
	struct addresses addresses = { 0 };
	struct endpoint endpoint;

	TRY(endpoint_parse(host, &endpoint));
	if (endpoint.has_port)
		return error_new(ERR_USAGE, "%s has a port; give that with -p", host);
	endpoint.port = server->port;

	struct error *err = endpoint_resolve(&endpoint, &addresses);
	auto_free void *owned = addresses.list.items;

	TRY(err);
	array_for_each(address, &addresses.list)
		TRY(listen_on(server, *address));
	return NULL;
}

static bool means_no_ipv6(const struct error *err)
{
	return err && (error_errno(err) == EAFNOSUPPORT || error_errno(err) == EADDRNOTAVAIL);
}

struct error *server_listen_tcp(struct server *server, bool is_public)
{
	const struct cli_strings *binds = &server->args->binds;

	array_for_each(host, &binds->list)
		TRY(error_wrap(listen_on_host(server, *host), "--bind"));
	if (binds->list.count)
		return NULL;
	if (!is_public)
		TRY(listen_on_host(server, "127.0.0.1"));

	auto_error struct error *err = listen_on_host(server, is_public ? "::" : "::1");

	if (!means_no_ipv6(err))
		return take_ptr(&err);
	return is_public ? listen_on_host(server, "0.0.0.0") : NULL;
}

struct error *server_listen_vsock(struct server *server)
{
	return listen_on(server, (struct address){ .vsock = { .svm_family = AF_VSOCK,
							      .svm_cid = VMADDR_CID_ANY } });
}

static const char *describe_reach(const struct server *server, const struct address *address)
{
	const struct server_args *args = server->args;

	if (address->any.sa_family == AF_VSOCK)
		return args->peer.key ? "from anyone who has the key"
				      : "from any user of any host or guest, unencrypted";
	if (address_is_loopback(address))
		return args->peer.key || args->admits_anyone
			       ? "from this machine only; --bind lets others in"
			       : "from this machine only, for root and this user";
	if (server->admitted.list.count)
		return "from the client that -N names";
	if (args->peer.key)
		return "from anyone who has the key";
	if (args->admits_anyone)
		return "from anyone, unencrypted; --key prevents that";
	return server->admits_other_hosts
		       ? "from any other host, unencrypted; --key prevents that"
		       : "for root and this user only; --key or -N lets other hosts in";
}

static struct error *announce(struct server *server)
{
	array_for_each(watch, &server->polls) {
		struct address address;

		TRY(address_of_socket(watch->fd, &address));
		notify(&server->log, NOTICE_INFO, "Listening on %s, %s",
		       address_describe(&address).text, describe_reach(server, &address));
	}
	return NULL;
}

static atomic_bool was_interrupted;

static void note_signal(int number)
{
	if (number != SIGPIPE && number != SIGXFSZ)
		was_interrupted = true;
}

static bool is_interrupted(void *context)
{
	(void)context;
	return was_interrupted;
}

static void list_endings(sigset_t *set)
{
	struct sigaction hang_up;

	sigemptyset(set);
	sigaddset(set, SIGINT);
	sigaddset(set, SIGTERM);
	/* nohup means it. */
	if (!sigaction(SIGHUP, NULL, &hang_up) && hang_up.sa_handler != SIG_IGN)
		sigaddset(set, SIGHUP);
}

/* Caught, not ignored, so that a client's command gets them as any program does. */
void server_catch_signals(struct server *server)
{
	const struct sigaction action = { .sa_handler = note_signal, .sa_flags = SA_RESTART };
	sigset_t set;

	list_endings(&set);
	sigaddset(&set, SIGPIPE);
	sigaddset(&set, SIGXFSZ);
	for (int number = 1; number < NSIG; number++)
		if (sigismember(&set, number) > 0)
			sigaction(number, &action, NULL);
	server->args->peer.timeout.is_interrupted = is_interrupted;
	sigemptyset(&set);
	sigprocmask(SIG_SETMASK, &set, NULL);
}

static _Noreturn void become_child(struct server *server, int fd, const struct address *client)
{
	struct connection connection = connection_over(fd, fd, &server->args->peer.timeout);

	close_sockets(server);
	/* Its file is then finished, and its machine restored, even if the server is killed. */
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	server_catch_signals(server);

	int status = server->serve(server, &connection, client);

	connection_close(&connection);
	exit(status);
}

static struct error *check_client(const struct server *server, int fd, const struct address *client)
{
	/* A server is on vsock only if it was asked to be, and vsock tells of no users. */
	if (client->any.sa_family == AF_VSOCK)
		return NULL;
	if (server->admitted.list.count && !addresses_have_host(&server->admitted, client))
		return error_new(ERR_USAGE, "it is not the client that -N names");
	if (server->args->peer.key || server->args->admits_anyone)
		return NULL;

	struct owner owner = owner_of_peer(fd);

	if (owner_is_trusted(owner) ||
	    (owner.kind == OWNER_ELSEWHERE && server->admits_other_hosts))
		return NULL;
	if (owner.kind == OWNER_ELSEWHERE)
		return error_new(ERR_USAGE,
				 "the server admits no other host; give both sides --key, or start "
				 "it with -N CLIENT or --allow-anyone");

	struct error *err =
		owner.kind == OWNER_USER
			? error_new(ERR_USAGE, "the client is user %u", owner.uid)
			: error_new(ERR_USAGE, "/proc/net/tcp does not show whose the client is");

	return error_advise(err, "the server admits only root and its own user, unless both sides "
				 "have --key or it has --allow-anyone");
}

/* A stranger is turned away before the fork, so it takes no client's place and nothing is read. */
static struct error *admit(struct server *server, int fd, const struct address *client)
{
	struct error *refusal = check_client(server, fd, client);

	if (refusal) {
		connection_refuse(&(struct connection){ fd, fd }, error_message(refusal));
		return refusal;
	}
	if (server->children.list.count >= server->max_clients)
		return error_new(ERR_LIMIT, "%zu clients are connected, which is the limit",
				 server->max_clients);
	TRY(pid_list_add(&server->children, 0));

	pid_t child = fork();

	if (!child)
		become_child(server, fd, client);
	server->children.list.items[server->children.list.count - 1] = child;
	server->children.list.count -= child < 0;
	return child < 0 ? error_os(errno, "cannot fork") : NULL;
}

static void take_client(struct server *server, int listening)
{
	auto_close int fd = socket_accept(listening);
	struct address client;
	auto_error struct error *has_left = address_of_peer(fd, &client);

	if (!has_left)
		warn_if_failed(&server->notifier,
			       error_wrap(admit(server, fd, &client), "refused %s",
					  address_describe(&client).text));
}

static void reap(struct server *server)
{
	struct pid_list *children = &server->children;
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		array_for_each(child, &children->list)
			if (*child == pid)
				*child = children->list.items[--children->list.count];
		if (WIFSIGNALED(status))
			notify(&server->notifier, NOTICE_ERROR, "a client's process, %d, ended: %s",
			       pid, strsignal(WTERMSIG(status)));
		if (server->on_exit)
			server->on_exit(server, pid, WIFSIGNALED(status));
	}
}

/* The last of its polls is the signals'. It ends with the last client after an interrupt. */
static void serve_clients(struct server *server, int signal_fd)
{
	struct signalfd_siginfo info;

	while (server->polls.count > 1 || server->children.list.count) {
		poll(server->polls.items, server->polls.count, -1);
		while (read(signal_fd, &info, sizeof(info)) == sizeof(info)) {
			if (info.ssi_signo == SIGCHLD)
				continue;
			for (; server->polls.count > 1; server->polls.count--)
				close(server->polls.items[server->polls.count - 2].fd);
			*server->polls.items = (struct pollfd){ signal_fd, POLLIN };
			array_for_each(child, &server->children.list)
				kill(*child, SIGTERM);
		}
		reap(server);
		for (size_t i = 0; i + 1 < server->polls.count; i++)
			if (server->polls.items[i].revents)
				take_client(server, server->polls.items[i].fd);
	}
}

static struct error *leave_terminal(struct server *server)
{
	struct daemon daemon = NO_DAEMON;

	if (server->args->daemonizes) {
		TRY(daemon_fork(&daemon));
		daemon_close_inherited();
		notify(&server->log, NOTICE_INFO, "Send SIGINT to pid %d to stop", getpid());
		daemon_detach(&daemon);
	}
	if (server->log_fd < 0)
		return NULL;
	dup2(server->log_fd, STDOUT_FILENO);
	dup2(server->log_fd, STDERR_FILENO);
	messages_reroute((struct message_route){ 0 });
	return announce(server);
}

struct error *server_run(struct server *server)
{
	sigset_t set;

	raise_descriptor_limit();
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	list_endings(&set);
	sigaddset(&set, SIGCHLD);
	TRY(announce(server));
	TRY(leave_terminal(server));
	sigprocmask(SIG_BLOCK, &set, NULL);

	int signal_fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);

	if (signal_fd < 0)
		return error_os(errno, "signalfd");
	TRY(watch_fd(server, signal_fd));
	serve_clients(server, signal_fd);
	return NULL;
}
