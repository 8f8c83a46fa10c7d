/* SPDX-License-Identifier: MIT */
/* The packets of a Perfetto trace. */
#pragma once

#include "output/export/protobuf.h"

/* Field numbers from Perfetto's .proto files, each under the name of its message. */
enum {
	TRACE_PACKET = 1,

	PACKET_FTRACE_EVENTS = 1,
	PACKET_PROCESS_TREE = 2,
	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE_ID = 10,
	PACKET_TRACK_EVENT = 11,
	PACKET_INTERNED_DATA = 12,
	PACKET_SEQUENCE_FLAGS = 13,
	PACKET_SYSTEM_INFO = 45,
	PACKET_TRACK_DESCRIPTOR = 60,
	PACKET_PERF_SAMPLE = 66,
	PACKET_MACHINE_ID = 98,

	BUNDLE_CPU = 1,
	BUNDLE_EVENT = 2,

	FTRACE_EVENT_TIMESTAMP = 1,
	FTRACE_EVENT_PID = 2,
};

/* Each file is a machine, counted from 0, with a sequence of packets of its own. */
static always_inline char *put_machine(char *at, uint32_t machine)
{
	at = put_number(at, PACKET_SEQUENCE_ID, machine + 1);
	return machine ? put_number(at, PACKET_MACHINE_ID, machine) : at;
}

struct nested packet_open(struct buf *out, uint32_t machine);
