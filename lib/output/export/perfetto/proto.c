// SPDX-License-Identifier: MIT
#include "output/export/perfetto/proto.h"

struct nested packet_open(struct buf *out, uint32_t machine)
{
	struct nested packet = proto_open_sized(out, TRACE_PACKET, PACKET_LENGTH);
	char *at = buf_reserve(out, 2 * NUMBER_ROOM);

	if (at)
		buf_commit(out, put_machine(at, machine));
	return packet;
}
