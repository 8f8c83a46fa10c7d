// SPDX-License-Identifier: MIT
#include "recording/control-socket.h"

#include <inttypes.h>

#include "kernel/process.h"
#include "recording/file-holder.h"
#include "recording/internal.h"
#include "session/control/client.h"
#include "session/control/places.h"

struct control_socket {
	struct controller controller;
	struct control_server *server; /* NULL once it is closed */
	/* The requests to stop, which are answered when the recording is closed. */
	uint64_t stop_ids[MAX_CONTROL_CLIENTS];
	size_t stop_count;
};

static void begin_reply(const struct recording *r, struct control_packet *packet)
{
	packet->size = 0;
	control_put(packet, "state", "%s",
		    !r->session		    ? "ended"
		    : r->status.has_started ? "recording"
					    : "armed");
}

static void put_path(const struct recording *r, struct control_packet *packet, const char *path)
{
	bool is_elsewhere = r->destination->is_elsewhere;
	auto_error struct error *err =
		is_elsewhere ? NULL : control_put_path(packet, "output", path);

	if (err || is_elsewhere)
		control_put(packet, "output", "%s", path);
}

static void send_reply(struct controller *controller, struct recording *r, uint64_t id,
		       const struct reply *reply)
{
	auto_error struct error *failure =
		name_file_holder(error_copy(reply->failure), reply->path);
	struct control_packet packet;

	begin_reply(r, &packet);
	if (failure)
		control_put(&packet, "error", "%s", error_message(failure));
	if (reply->path)
		put_path(r, &packet, reply->path);
	/* The message comes last, so that it is what a full packet shortens. */
	if (reply->warning && *reply->warning)
		control_put(&packet, "warning", "%s", reply->warning);
	if (reply->message && *reply->message)
		control_put(&packet, "message", "%s", reply->message);
	control_server_reply(container_of(controller, struct control_socket, controller)->server,
			     id, &packet);
}

static void reply_briefly(struct recording *r, uint64_t id, const struct error *failure)
{
	send_reply(&r->socket->controller, r, id, &(struct reply){ failure });
}

static void reply_with_status(struct recording *r, uint64_t id)
{
	auto_error struct error *err = session_count(r->session, &r->stats);
	const struct remote_machines *agents = r->config->agents;
	struct stream_counts counts = r->stats.counts;
	struct recording_stats elsewhere = { 0 };
	struct control_packet packet;

	if (err) {
		reply_briefly(r, id, err);
		return;
	}
	/* A flight recorder overwrites by design, and loses only what is missing from a save. */
	if (destination_is_flight_recorder(r->destination)) {
		counts.events += counts.lost;
		counts.lost = r->lost;
		counts.gap_causes = 0;
	}

	unsigned int saves = r->saves.made + (agents ? agents->add_totals(agents, &elsewhere) : 0);

	begin_reply(r, &packet);
	control_put(&packet, "events", "%" PRIu64,
		    counts.events + counts.unread + elsewhere.counts.events);
	control_put(&packet, "lost", "%" PRIu64,
		    counts_least_lost(&counts) + elsewhere.counts.lost);
	control_put(&packet, "saves", "%u", saves);
	put_path(r, &packet, r->destination->name);
	control_server_reply(r->socket->server, id, &packet);
}

static void refuse_as_ended(struct recording *r, uint64_t id)
{
	struct control_packet packet;

	begin_reply(r, &packet);
	control_put(&packet, "error", "it has ended");
	control_put(&packet, "reason", "ended");
	control_server_reply(r->socket->server, id, &packet);
}

/* A start that fails also ends the recording. */
static struct error *start(struct recording *r, uint64_t id)
{
	if (r->status.stop_reasons & STOP_REQUEST) {
		refuse_as_ended(r, id);
		return NULL;
	}

	struct error *err = recording_start(r);

	reply_briefly(r, id, err);
	return err;
}

static struct error *request_save(struct recording *r, const struct control_request *request)
{
	if (request->path && *request->path != '/')
		return error_new(ERR_USAGE, "the path of a save must be absolute");
	if (request->path && r->destination->is_elsewhere && r->status.has_started)
		return error_new(ERR_USAGE, "the listener names its files; leave -o out");
	return recording_request_save(r, &r->socket->controller, request->request_id,
				      request->path);
}

static struct error *serve(struct recording *r, const struct control_request *request)
{
	auto_error struct error *refusal = NULL;

	switch (request->verb) {
	case CONTROL_START:
		return start(r, request->request_id);
	case CONTROL_STATUS:
		reply_with_status(r, request->request_id);
		break;
	case CONTROL_SAVE:
		refusal = request_save(r, request);
		if (refusal)
			reply_briefly(r, request->request_id, refusal);
		break;
	case CONTROL_STOP:
		recording_request_stop(r, STOP_REQUEST);
		r->socket->stop_ids[r->socket->stop_count++] = request->request_id;
		break;
	default:
		reply_briefly(r, request->request_id, NULL);
	}
	return NULL;
}

static size_t list_polls(struct controller *controller, struct pollfd polls[MAX_CONTROLLER_POLLS])
{
	return control_server_polls(
		container_of(controller, struct control_socket, controller)->server, polls);
}

static struct error *dispatch(struct controller *controller, struct recording *r,
			      struct pollfd *polls, size_t count)
{
	struct control_request request;

	(void)controller;
	while (count && control_server_take(r->socket->server, polls, count, &request))
		TRY(serve(r, &request));
	return NULL;
}

static void reply_to_stop(struct recording *r, uint64_t id)
{
	auto_buf struct buf warning = { 0 };

	if (!r->status.has_started)
		buf_puts(&warning, NEVER_STARTED);
	else if (r->command.pid && !process_has_ended(r->command.pid))
		buf_printf(&warning, "%s (pid %d) is still running", r->command.name,
			   r->command.pid);
	send_reply(&r->socket->controller, r, id,
		   &(struct reply){ r->failure, buf_string(&r->stop_reply), buf_string(&warning),
				    r->destination->name });
}

/* For the requests that came while the file was being finished. */
static void reply_to_late_requests(struct recording *r)
{
	struct control_server *server = r->socket->server;
	struct pollfd polls[MAX_CONTROLLER_POLLS];
	struct control_request request;

	for (int round = 0; round < MAX_CONTROL_CLIENTS; round++) {
		size_t count = control_server_polls(server, polls);

		if (poll(polls, count, 0) <= 0)
			return;
		while (control_server_take(server, polls, count, &request))
			if (request.verb == CONTROL_STOP)
				reply_to_stop(r, request.request_id);
			else
				refuse_as_ended(r, request.request_id);
	}
}

/* The name is freed first, so that whoever stopped the session can start another at once. */
static struct error *step(struct controller *controller, struct recording *r,
			  enum recording_step step)
{
	struct control_socket *socket = container_of(controller, struct control_socket, controller);

	if (step < STEP_CLOSED || !socket->server)
		return NULL;
	control_server_unlist(socket->server);
	for (size_t i = 0; i < socket->stop_count; i++)
		reply_to_stop(r, socket->stop_ids[i]);
	reply_to_late_requests(r);
	control_server_close(take_ptr(&socket->server));
	return NULL;
}

struct error *control_socket_add(struct recording *r, const char *name)
{
	static const struct controller_ops ops = { list_polls, dispatch, step, send_reply };
	struct control_place place;

	r->socket = malloc(sizeof(*r->socket));
	if (!r->socket)
		return error_nomem();
	*r->socket = (struct control_socket){ { &ops, .may_name_saves = true } };
	TRY(recording_add_controller(r, &r->socket->controller));
	r->config->saves_while_running = true;
	TRY(control_place_choose(&place));
	TRY(control_server_open(place.path, name, &r->socket->server));
	return control_check_unique(&place, name);
}
