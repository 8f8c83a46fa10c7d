// SPDX-License-Identifier: MIT
#include "output/export/perfetto/kernel.h"

#include "analysis/uname.h"
#include "format/file.h"
#include "output/export/perfetto/proto.h"

enum {
	SYSTEM_INFO_UTSNAME = 1,

	UTSNAME_SYSNAME = 1,
	UTSNAME_RELEASE = 3,
	UTSNAME_MACHINE = 4,
};

/* Linux 4.4's, from bit 0. */
#define ASSUMED_LETTERS "SDTtXZxKWPN"
#define ASSUMED_IDLE (0x2 | 0x400)
#define ASSUMED_PREEMPTED 0x800

static bool has_modern_states(const char *release)
{
	char *end;
	unsigned long major = strtoul(release, &end, 10);

	return *end == '.' && (major > 4 || (major == 4 && strtoul(end + 1, NULL, 10) >= 14));
}

bool kernel_describe(const struct trace *trace, uint32_t machine, struct buf *out)
{
	struct recorded_uname uname = uname_of(trace->file);

	if (!uname.release || !has_modern_states(uname.release))
		return false;

	struct nested packet = packet_open(out, machine);
	struct nested info = proto_open(out, PACKET_SYSTEM_INFO);
	struct nested names = proto_open(out, SYSTEM_INFO_UTSNAME);

	proto_string(out, UTSNAME_SYSNAME, "Linux");
	proto_text(out, UTSNAME_RELEASE, uname.release, uname.release_len);
	proto_string(out, UTSNAME_MACHINE, uname.machine);
	proto_close(out, names);
	proto_close(out, info);
	proto_close(out, packet);
	return true;
}

uint32_t assumed_state(const struct task_states *states, uint32_t state)
{
	uint32_t assumed = 0;

	if (task_state_is_preempted(states, state))
		return ASSUMED_PREEMPTED;
	for (state &= states->named; state; state &= state - 1) {
		char letter = states->letters[__builtin_ctz(state)];

		for (size_t bit = 0; ASSUMED_LETTERS[bit]; bit++)
			assumed |= (uint32_t)(ASSUMED_LETTERS[bit] == letter) << bit;
		if (letter == 'I')
			assumed |= ASSUMED_IDLE;
	}
	return assumed;
}
