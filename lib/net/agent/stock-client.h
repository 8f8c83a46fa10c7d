/* An agent's way to a client that is trace-cmd. */
#pragma once

#include "net/clock/event-clock.h"
#include "net/stock/agent-handshake.h"
#include "net/stock/outlets.h"
#include "session/worker.h"

/* Fill in the first three; the rest starts as zeroes. */
struct stock_client {
	struct connection *control;
	bool wants_sync;
	const struct notifier *notifier;

	struct route route;
	struct outlets_config outlets;
	struct session *session;
	struct clock_board clock;
	struct worker sync_worker;
	struct patience sync_patience;
	struct connection sync;
	atomic_bool is_leaving;
};

/* For a remote sink over its route, which answers the request once the metadata is ready. */
must_check struct error *stock_client_open(struct stock_client *client, struct session *session,
					   const struct outlets_config *outlets);
/* Often, on the session's thread. Sets *@is_closed once the client has asked for the end. */
must_check struct error *stock_client_attend(struct stock_client *client, bool *is_closed);
/* With @has_succeeded, tells the client so; trace-cmd's protocol has no word for a failure. */
void stock_client_close(struct stock_client *client, bool has_succeeded);
