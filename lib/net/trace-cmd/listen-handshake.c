// SPDX-License-Identifier: MIT
#include "net/trace-cmd/listen-handshake.h"

#include "base/quantity.h"
#include "base/words.h"
#include "format/file.h"

#define GREETING "tracecmd"
#define VERSION_PREFIX "-1V"
/* These three go with their NUL. */
#define VERSION_OFFER VERSION_PREFIX "3"
#define VERSION_ANSWER "V3"
#define MAGIC "766679\0"
#define ACCEPTED "OK"
#define V1_TCP "TCP"

#define MOST_VERSIONS 4
#define MOST_V1_OPTIONS 16
#define LONGEST_WORD 32

static const char *const transport_options[] = { [DATA_TCP] = "tcp", [DATA_VSOCK] = "vsock" };

/* Byte by byte, so that a peer of another kind is not waited for. */
static struct error *expect(struct connection *connection, const char *bytes, size_t len,
			    const char *complaint)
{
	for (size_t i = 0; i < len; i++) {
		char byte;

		TRY(connection_read(connection, &byte, 1));
		if (byte != bytes[i])
			return error_new(ERR_DAMAGED, "%s", complaint);
	}
	return NULL;
}

static struct error *receive_greeting(struct connection *connection)
{
	char greeting[sizeof(GREETING) - 1];

	TRY(error_advise(
		connection_read(connection, greeting, sizeof(greeting)),
		"a listener greets its clients, unless it has too many; an agent takes -A"));
	TRY(connection_check_keyless(greeting, sizeof(greeting)));
	TRY(connection_check_admitted(connection, greeting, sizeof(greeting)));
	if (memcmp(greeting, GREETING, sizeof(greeting)))
		return error_new(ERR_DAMAGED, "what answers there is not a listener");
	return NULL;
}

struct error *listen_handshake_offer(struct connection *connection, const struct key *key,
				     const struct listen_offer *offer,
				     struct trace_cmd_ports *answer)
{
	const char *complaint = "the listener does not have version 3 of the protocol";
	const char *option = transport_options[offer->transport];
	auto_buf struct buf body = { 0 };
	struct trace_cmd_message message;

	if (key)
		TRY(connection_secure(connection, key, false));
	TRY(receive_greeting(connection));
	TRY(connection_write(connection, VERSION_OFFER, sizeof(VERSION_OFFER)));
	TRY(expect(connection, VERSION_ANSWER, sizeof(VERSION_ANSWER), complaint));
	TRY(connection_write(connection, MAGIC, sizeof(MAGIC)));
	TRY(expect(connection, ACCEPTED, strlen(ACCEPTED), complaint));
	wire_u32(&body, offer->cpus);
	wire_u32(&body, offer->page_size);
	wire_u32(&body, !!option + offer->is_flyrec);

	size_t fixed_size = body.len;

	if (option)
		encode_string(&body, option);
	if (offer->is_flyrec)
		encode_string(&body, EXTENSION);
	TRY(trace_cmd_send(connection, TRACE_CMD_TINIT, &body, fixed_size));
	TRY(trace_cmd_expect(connection, TRACE_CMD_RINIT, &message));
	TRY(trace_cmd_take_ports(&message.rest, cursor_u32(&message.fixed, "RINIT"), answer));
	if (!answer->is_flyrec && key)
		return error_new(ERR_UNSUPPORTED, "trace-cmd's data ports would bypass the key");
	return NULL;
}

static struct error *read_word(struct connection *connection, char word[LONGEST_WORD])
{
	for (size_t i = 0; i < LONGEST_WORD; i++) {
		TRY(connection_read(connection, word + i, 1));
		if (!word[i])
			return NULL;
		if (i + 1 == KEY_GREETING_SIZE)
			TRY(connection_check_keyless(word, i + 1));
	}
	return error_new(ERR_DAMAGED, "it does not speak trace-cmd's protocol");
}

static struct error *parse_number(const char *word, uint32_t *out)
{
	int64_t number = 0;
	auto_error struct error *err = parse_integer(word, 0, INT32_MAX, &number);

	*out = number;
	return err ? error_new(ERR_DAMAGED, "it does not speak trace-cmd's protocol") : NULL;
}

static struct error *read_number(struct connection *connection, uint32_t *out)
{
	char word[LONGEST_WORD];

	TRY(read_word(connection, word));
	return parse_number(word, out);
}

static struct error *receive_v1(struct connection *connection, const char *first,
				struct listen_offer *offer)
{
	const char *complaint = "it sent an option that version 1 of the protocol does not have";
	uint32_t options, size;

	offer->version = 1;
	TRY(parse_number(first, &offer->cpus));
	TRY(read_number(connection, &offer->page_size));
	TRY(read_number(connection, &options));
	for (uint32_t i = 0; i < options; i++) {
		TRY(read_number(connection, &size));
		if (size != sizeof(V1_TCP) || i == MOST_V1_OPTIONS)
			return error_new(ERR_DAMAGED, "%s", complaint);
		TRY(expect(connection, V1_TCP, size, complaint));
		offer->transport = DATA_TCP;
	}
	return NULL;
}

static struct error *receive_v3(struct connection *connection, struct listen_offer *offer)
{
	struct trace_cmd_message message;

	offer->version = 3;
	TRY(expect(connection, MAGIC, sizeof(MAGIC), "it sent the wrong magic number"));
	TRY(connection_write(connection, ACCEPTED, strlen(ACCEPTED)));
	TRY(trace_cmd_expect(connection, TRACE_CMD_TINIT, &message));
	offer->cpus = cursor_u32(&message.fixed, "TINIT");
	offer->page_size = cursor_u32(&message.fixed, "TINIT");
	for (uint32_t left = cursor_u32(&message.fixed, "TINIT"); left; left--) {
		const char *option = cursor_string(&message.rest, "the list of options");

		TRY(cursor_check(&message.rest));
		offer->is_flyrec |= !strcmp(option, EXTENSION);
		for (enum data_transport one = DATA_TCP; one <= DATA_VSOCK; one++)
			if (!strcmp(option, transport_options[one]))
				offer->transport = one;
	}
	return cursor_check(&message.fixed);
}

static struct error *receive_offer(struct connection *connection, struct listen_offer *offer)
{
	char word[LONGEST_WORD];

	for (int tries = 0; tries < MOST_VERSIONS; tries++) {
		TRY(read_word(connection, word));
		if (!has_prefix(word, VERSION_PREFIX))
			return receive_v1(connection, word, offer);
		TRY(connection_write(connection, VERSION_ANSWER, sizeof(VERSION_ANSWER)));
		if (!strcmp(word, VERSION_OFFER))
			return receive_v3(connection, offer);
	}
	return error_new(ERR_UNSUPPORTED, "it has neither version 1 nor 3 of the protocol");
}

struct error *listen_handshake_receive(struct connection *connection, const struct key *key,
				       struct listen_offer *offer)
{
	*offer = (struct listen_offer){ 0 };
	if (key)
		TRY(connection_secure(connection, key, true));
	TRY(connection_write(connection, GREETING, strlen(GREETING)));
	TRY(receive_offer(connection, offer));
	if (key && !offer->is_flyrec)
		return error_new(ERR_UNSUPPORTED, "trace-cmd's data ports would bypass the key");
	if (offer->page_size < MIN_PAGE_SIZE || offer->page_size > MAX_PEER_PAGE_SIZE)
		return error_new(ERR_LIMIT, "it claims pages of %u bytes, and the limit is 1 MiB",
				 offer->page_size);
	return wire_check_cpus(offer->cpus);
}

struct error *listen_handshake_answer(struct connection *connection, int version,
				      const struct trace_cmd_ports *answer)
{
	auto_buf struct buf body = { 0 };

	if (version == 3) {
		wire_u32(&body, answer->list.count);
		trace_cmd_put_ports(&body, answer);
		return trace_cmd_send(connection, TRACE_CMD_RINIT, &body, sizeof(uint32_t));
	}
	array_for_each(port, &answer->list)
		buf_printf(&body, "%s%u", body.len ? "," : "", *port);
	buf_putc(&body, '\0');
	TRY(buf_check(&body));
	return connection_write(connection, body.data, body.len);
}
