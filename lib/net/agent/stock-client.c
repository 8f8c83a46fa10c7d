#include "net/agent/stock-client.h"

#include <errno.h>

#include "net/stock/ptp.h"
#include "net/transport/sockets.h"

static void serve_sync(struct worker *worker)
{
	struct stock_client *client = container_of(worker, struct stock_client, sync_worker);
	auto_error struct error *err = ptp_serve(&client->sync, &client->clock);

	if (err && error_errno(err) != EINTR && error_errno(err) != ECONNRESET)
		notify(client->notifier, NOTICE_WARNING, "time sync: %s", error_message(err));
	connection_close(&client->sync);
}

static bool is_leaving(void *context)
{
	return ((struct stock_client *)context)->is_leaving;
}

static struct error *open_ports(struct outlets *outlets, struct side_ports *ports, uint32_t cpus,
				struct agent_response *response)
{
	for (uint32_t cpu = 0; cpu < cpus; cpu++) {
		uint32_t *port = array_push(&response->ports.list);

		if (!port)
			return error_nomem();
		TRY(side_port_open(ports, SOCK_STREAM, outlets_fd(outlets, 0, cpu), port));
	}
	return NULL;
}

static struct error *answer(struct stock_client *client, struct outlets *outlets,
			    const struct metadata *metadata, struct side_ports *ports)
{
	struct agent_response response = { session_id(client->session),
					   metadata->buffers.items->page_size };
	struct error *err = open_ports(outlets, ports, metadata->cpu_count, &response);
	auto_free void *owned = response.ports.list.items;
	auto_close int fd = -1;

	TRY(err);
	if (!client->wants_sync)
		return agent_handshake_answer(client->control, &response);
	TRY(clock_board_measure(&client->clock, client->session));
	TRY(side_port_open(ports, SOCK_STREAM, &fd, &response.sync_port));
	TRY(agent_handshake_answer(client->control, &response));
	TRY(side_port_await(ports, &client->control->limit, client->control->in, &fd));
	client->sync = connection_over(fd, fd, &client->sync_patience);
	take_fd(&fd);
	worker_start(&client->sync_worker);
	return NULL;
}

/* The client waits for the response without limit, but only five seconds for what follows. */
static struct error *connect_route(struct route *route, const struct sink_context *context)
{
	struct stock_client *client = container_of(route, struct stock_client, route);
	const struct metadata *metadata = context->metadata;
	struct side_ports ports;
	struct outlets *outlets;

	TRY(side_ports_init(&ports, client->control->in));
	TRY(outlets_create(&client->outlets, metadata, &outlets));
	route->carrier = outlets_carrier(outlets);
	TRY(answer(client, outlets, metadata, &ports));
	TRY(outlets_describe(outlets, 0, client->control));
	/* It first syncs, and sets its own machine up. */
	connection_allow(client->control, METADATA_TIMEOUTS);
	for (uint32_t cpu = 0; cpu < metadata->cpu_count; cpu++)
		TRY(side_port_await(&ports, &client->control->limit, client->control->in,
				    outlets_fd(outlets, 0, cpu)));
	return NULL;
}

struct error *stock_client_open(struct stock_client *client, struct session *session,
				const struct outlets_config *outlets)
{
	client->session = session;
	client->outlets = *outlets;
	client->sync_patience =
		(struct patience){ outlets->patience->timeout_ns, is_leaving, client };
	TRY(worker_create(&client->sync_worker, "flyrec-sync", serve_sync));
	client->route =
		(struct route){ connect_route, NULL, "the client", client->sync_worker.tid };
	return NULL;
}

struct error *stock_client_attend(struct stock_client *client, bool *is_closed)
{
	if (poll(&(struct pollfd){ client->control->in, POLLIN }, 1, 0) > 0)
		TRY(stock_attend(client->control, STOCK_CLOSE, is_closed));
	return client->wants_sync ? clock_board_measure(&client->clock, client->session) : NULL;
}

void stock_client_close(struct stock_client *client, bool has_succeeded)
{
	struct carrier *carrier = client->route.carrier;

	if (carrier)
		carrier->ops->destroy(carrier);
	connection_allow(client->control, 1);
	if (has_succeeded)
		error_free(stock_send(client->control, STOCK_CLOSE_RESP, NULL, 0));
	/* The last round of time sync follows CLOSE, and its end is the client's to say. */
	connection_allow(client->control, METADATA_TIMEOUTS);
	if (has_succeeded && client->wants_sync)
		error_free(wait_until_ready(&client->control->limit,
					    &(struct pollfd){ client->control->in, POLLRDHUP }, 1));
	client->is_leaving = true;
	worker_join(&client->sync_worker);
}
