// SPDX-License-Identifier: MIT
#include "output/report/guest-symbols.h"

#include <inttypes.h>
#include <stdio.h>

#include "format/guest-option.h"

const struct event_field *guest_address_field(const struct event_format *format)
{
	if (strcmp(format->system, "kvm"))
		return NULL;
	if (!strcmp(format->name, "kvm_entry"))
		return event_format_field(format, "rip");
	return strcmp(format->name, "kvm_exit") ? NULL : event_format_field(format, "guest_rip");
}

static struct error *add_guest(struct guest_symbols *guests, struct guest_option option,
			       struct trace *guest)
{
	const struct symbols *symbols = NULL;

	for (int32_t pid; guest_option_next_thread(&option, &pid);) {
		if (!symbols)
			TRY(catalog_symbols(guest->catalog, &symbols));
		TRY(map_put(&guests->by_pid, pid, (void *)symbols));
	}
	return NULL;
}

struct error *guest_symbols_load(struct guest_symbols *guests, struct trace *host,
				 struct trace *const *traces, size_t count)
{
	if (guests->is_loaded)
		return NULL;
	guests->is_loaded = true;
	for (size_t i = 0; i < count; i++) {
		uint64_t id = trace_file_id(traces[i]->file);

		if (!id || traces[i] == host || !traces[i]->is_of_listed_boot)
			continue;
		array_for_each(option, &host->file->options) {
			struct guest_option guest = guest_option_read(option, host->swap);

			if (guest.trace_id == id)
				TRY(add_guest(guests, guest, traces[i]));
		}
	}
	return NULL;
}

void guest_symbols_release(struct guest_symbols *guests)
{
	map_release(&guests->by_pid);
}

void guest_symbols_annotate(const struct guest_symbols *guests, int32_t pid, uint64_t address,
			    struct buf *out, size_t start)
{
	const struct symbols *symbols = map_get(&guests->by_pid, pid);
	const struct symbol *symbol = symbols ? symbols_find(symbols, address) : NULL;
	char rip[sizeof("rip 0x") + 16];
	size_t len = snprintf(rip, sizeof(rip), "rip 0x%" PRIx64, address);

	if (!symbol || out->failed || out->len <= start)
		return;

	const char *found = memmem(out->data + start, out->len - start, rip, len);
	auto_buf struct buf rest = { 0 };

	if (!found)
		return;

	size_t end = found + len - out->data;

	buf_append(&rest, out->data + end, out->len - end);
	out->len = end;
	buf_printf(out, " %s", symbol->name);
	if (address != symbol->address)
		buf_printf(out, "+0x%" PRIx64, address - symbol->address);
	buf_append(out, rest.data, rest.len);
	out->failed |= rest.failed;
}
