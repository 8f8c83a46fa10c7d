// SPDX-License-Identifier: MIT
#include "format/guest-option.h"

#include "format/encode.h"

#define WHAT "the description of a guest"

uint64_t trace_file_id(const struct trace_file *file)
{
	const struct trace_option *option = trace_file_option(file, ID_TRACEID);

	return option ? load_u64(option->data, file->abi.swap) : 0;
}

struct guest_option guest_option_read(const struct trace_option *option, bool swap)
{
	struct guest_option guest = {
		.cpus = cursor_over(option->data, option->id == ID_GUEST ? option->size : 0, swap)
	};

	guest.name = cursor_string(&guest.cpus, WHAT);
	guest.trace_id = cursor_u64(&guest.cpus, WHAT);
	/* The option's size gives the count too. */
	cursor_u32(&guest.cpus, WHAT);
	return guest;
}

bool guest_option_next_thread(struct guest_option *guest, int32_t *pid)
{
	while (cursor_left(&guest->cpus)) {
		cursor_u32(&guest->cpus, WHAT);
		*pid = cursor_u32(&guest->cpus, WHAT);
		if (*pid > 0)
			return true;
	}
	return false;
}

void guest_option_encode(const char *name, uint64_t trace_id, const int32_t *threads, uint32_t cpus,
			 bool swap, struct buf *out)
{
	encode_string(out, name);
	encode_u64(out, trace_id, swap);
	encode_u32(out, cpus, swap);
	for (uint32_t cpu = 0; cpu < cpus; cpu++) {
		encode_u32(out, cpu, swap);
		encode_u32(out, threads ? threads[cpu] : NO_VCPU_THREAD, swap);
	}
}
