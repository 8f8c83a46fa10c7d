/* Connecting, listening and accepting. No socket made here blocks. */
#pragma once

#include "net/transport/address.h"
#include "net/transport/patience.h"

/* Tries each of its addresses. */
must_check struct error *socket_connect_to(const struct endpoint *endpoint,
					   const struct patience *patience, int *fd);
/* Here and below, @type is SOCK_STREAM or SOCK_DGRAM. */
must_check struct error *socket_listen(const struct address *address, int type, int *fd);
/* -1 if nobody is waiting after all. */
int socket_accept(int listening);

/*
 * trace-cmd's protocols take one more connection for each CPU. These are on the address that the
 * connection @control has at our end, and only for its peer.
 */
struct side_ports {
	struct address ours, peer;
	uint32_t next;
};

must_check struct error *side_ports_init(struct side_ports *ports, int control);
must_check struct error *side_port_open(struct side_ports *ports, int type, int *fd,
					uint32_t *port);
/* -1 if nobody is waiting, or it was a stranger. */
int side_port_accept(const struct side_ports *ports, int listening);
/* Waits for the peer, and replaces the listening *@fd with its connection. */
must_check struct error *side_port_await(const struct side_ports *ports,
					 const struct wait_limit *limit, int control, int *fd);
/* To the peer's @port. */
must_check struct error *side_port_connect(const struct side_ports *ports, int type, uint32_t port,
					   const struct patience *patience, int *fd);
