/* The way from a recording to a listener, of either kind. */
#pragma once

#include "net/link/sender.h"
#include "net/transport/address.h"

struct listener_client_config {
	struct endpoint endpoint;
	const struct key *key;
	const struct patience *patience;
	const struct notifier *notifier;
	struct file_wishes wishes;
	/* For trace-cmd's listener: */
	const char *stock_lacks; /* a part of the recording that it cannot take, or NULL */
	bool uses_tcp;
	pid_t workload;
	const char *workload_name;
};

/* All zeroes can be closed. */
struct listener_client {
	struct route route;
	struct link_shipper saves;
	struct listener_client_config config;
	struct address_text peer;
	struct link *link;
	bool is_linked;
};

/* For a remote sink over its route, which connects once the metadata is ready. */
must_check struct error *listener_client_open(struct listener_client *client,
					      const struct listener_client_config *config);
/* Instead of that sink: connects now, for the shipper of its saves. */
must_check struct error *listener_client_connect_for_saves(struct listener_client *client);
/* Whether the listener is still there, and content. */
must_check struct error *listener_client_check(struct listener_client *client);
must_check struct error *listener_client_deliver(struct listener_client *client);
void listener_client_close(struct listener_client *client);
