/* The messages of trace-cmd's protocols. */
#pragma once

#include "base/array.h"
#include "net/transport/connection.h"
#include "net/wire.h"

#define STOCK_HEADER_SIZE 12
#define STOCK_BODY_SIZE (8192 - STOCK_HEADER_SIZE)
#define STOCK_NAME_SIZE 16

enum stock_id {
	STOCK_CLOSE = 0,
	STOCK_TINIT = 1,
	STOCK_RINIT = 2,
	STOCK_SEND_DATA = 3,
	STOCK_FIN_DATA = 4,
	STOCK_NOT_SUPP = 5,
	STOCK_TRACE_REQ = 6,
	STOCK_TRACE_RESP = 7,
	STOCK_CLOSE_RESP = 8,
	STOCK_TIME_SYNC = 9,
	STOCK_TRACE_PROXY = 10,
};

/* The cursors lie in the body, so a copy of it is of no use. */
struct stock_message {
	uint32_t id;
	struct cursor fixed, rest;
	uint8_t body[STOCK_BODY_SIZE];
};

must_check struct error *stock_receive(struct connection *connection, struct stock_message *out);
/* Fails if it has another id. */
must_check struct error *stock_expect(struct connection *connection, enum stock_id id,
				      struct stock_message *out);
/* The first @fixed_size bytes of @body, which may be NULL, are the fixed part. */
must_check struct error *stock_send(struct connection *connection, enum stock_id id,
				    const struct buf *body, size_t fixed_size);

/* A field of STOCK_NAME_SIZE bytes. */
void stock_put_name(struct buf *body, const char *name);
void stock_take_name(struct cursor *c, char name[STOCK_NAME_SIZE + 1]);

/* What a listener and an agent both answer with. free(ports.list.items) ends it. */
struct stock_ports {
	ARRAY(uint32_t) list; /* one for each CPU */
	bool is_flyrec;	      /* it takes the extension, and then names no port */
};

void stock_put_ports(struct buf *body, const struct stock_ports *ports);
must_check struct error *stock_take_ports(struct cursor *c, uint32_t cpus, struct stock_ports *out);

/* The start of a trace.dat, in SEND_DATA messages and then a FIN_DATA. */
must_check struct error *stock_send_metadata(struct connection *connection,
					     const struct buf *bytes);
must_check struct error *stock_receive_metadata(struct connection *connection, struct buf *bytes);
/*
 * Once the connection is readable during a recording: takes one message, and sets *@is_awaited if
 * it has that @id. Any other is declined.
 */
must_check struct error *stock_attend(struct connection *connection, enum stock_id id,
				      bool *is_awaited);
