// SPDX-License-Identifier: MIT
/* flyrec listen: stores the recordings that other machines send. */
#include <errno.h>

#include "commands/commands.h"
#include "net/listen/server.h"
#include "options/file.h"
#include "process/fork-server.h"

#define MAX_CLIENTS 256

struct listen_args {
	struct server_args server_args;
	const char *directory, *stem;
	bool uses_vsock;
	struct file_args output;
	struct server server;
};

#define FIELD(name) offsetof(struct listen_args, name)

static const struct cli_option listen_options[] = {
	{ 'd', NULL, &cli_string, FIELD(directory), "DIR", "write the files in DIR" },
	{ 'o', NULL, &cli_output_path, FIELD(stem), "BASE",
	  "call them BASE.HOST:PORT.dat, not trace.HOST:PORT.dat" },
	{ 'V', NULL, &cli_flag, FIELD(uses_vsock), NULL, "listen on vsock, not on TCP" },
	{ 0 },
};

static int serve(struct server *server, struct connection *connection, const struct address *client)
{
	const struct listen_args *args = container_of(server, struct listen_args, server);
	const struct peer_args *peer = &server->args->peer;
	const struct listener_config config = { args->stem,	   peer->key,
						peer->max_size,	   args->output.owner,
						&server->notifier, &server->log };
	struct address_text name = address_for_file(client);

	/* Looking the name up may have taken long. */
	connection_allow(connection, 1);

	struct error *err =
		error_wrap(listener_serve(&config, connection, name.text), "%s", name.text);
	int status = err ? EXIT_FAILURE : EXIT_SUCCESS;

	warn_if_failed(&server->notifier, err);
	return status;
}

/* Now, and not when the first client has a recording to lose. */
static struct error *check_output(const struct listen_args *args)
{
	scoped(output_file) struct output_file *output = NULL;
	auto_buf struct buf path = { 0 };

	if (args->directory && chdir(args->directory))
		return error_os(errno, "-d: cannot enter %s", args->directory);
	buf_printf(&path, "%s.HOST:%d.dat", args->stem, getpid());
	return output_file_open(buf_string(&path), args->output.owner, NULL, &output);
}

static struct error *listen_and_serve(struct listen_args *args)
{
	TRY(server_init(&args->server));
	TRY(file_args_validate(&args->output));
	TRY(check_output(args));
	TRY(args->uses_vsock ? server_listen_vsock(&args->server)
			     : server_listen_tcp(&args->server, false));
	return server_run(&args->server);
}

static struct error *run_listen(void *arguments, char **operands, int *status)
{
	struct listen_args *args = arguments;

	*status = 0;
	if (*operands)
		return error_new(ERR_USAGE, "'%s' is not an option; a port goes after -p",
				 *operands);
	if (!args->server_args.port)
		return error_new(ERR_USAGE, "a listener has no default port; give one with -p");
	if (args->uses_vsock && args->server_args.binds.list.count)
		return error_new(ERR_USAGE, "--bind is for TCP, and -V listens on vsock; give one");
	args->stem = args->stem ? args->stem : "trace";
	args->server = (struct server){ &args->server_args, 0, MAX_CLIENTS, serve };
	/* They reach it only through --bind, and can do no more than store files. */
	args->server.admits_other_hosts = true;

	struct error *err = listen_and_serve(args);

	server_release(&args->server);
	return err;
}

static void listen_release(void *arguments)
{
	free((void *)((struct listen_args *)arguments)->server_args.binds.list.items);
}

const struct cli_command cmd_listen = {
	.name = "listen",
	.summary = "store the recordings that other machines send",
	.operands = "",
	.groups =
		(const struct cli_group[]){
			{ "The files", listen_options },
			{ "The server", server_options, FIELD(server_args) },
			{ "The clients", peer_options, FIELD(server_args.peer) },
			{ 0 },
		},
	.args_size = sizeof(struct listen_args),
	.run = run_listen,
	.release = listen_release,
};
