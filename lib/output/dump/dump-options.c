// SPDX-License-Identifier: MIT
/* The options of a trace.dat, one at a time. */
#include <inttypes.h>

#include "output/dump/dump-internal.h"

#define WHAT "an option"

static const char *const option_names[] = {
	[ID_DATE] = "DATE",
	[ID_CPUSTAT] = "CPUSTAT",
	[ID_TRACECLOCK] = "TRACECLOCK",
	[ID_UNAME] = "UNAME",
	[ID_HOOK] = "HOOK",
	[ID_OFFSET] = "OFFSET",
	[ID_CPUCOUNT] = "CPUCOUNT",
	[ID_VERSION] = "VERSION",
	[ID_PROCMAPS] = "PROCMAPS",
	[ID_TRACEID] = "TRACEID",
	[ID_TIME_SHIFT] = "TimeShift",
	[ID_GUEST] = "GUEST",
	[ID_TSC2NSEC] = "TSC2NSEC",
	[ID_HEADER_INFO] = "HEADERS",
	[ID_FTRACE_EVENTS] = "FTRACE EVENTS",
	[ID_EVENT_FORMATS] = "EVENT FORMATS",
	[ID_KALLSYMS] = "KALLSYMS",
	[ID_PRINTK] = "PRINTK",
	[ID_CMDLINES] = "CMDLINES",
	[ID_BTF_FILE] = "BTF_FILE",
	[ID_LAST_BOOT_INFO] = "LAST_BOOT_INFO",
	[ID_MODULES_FILE] = "MODULES_FILE",
};

static const char *option_name(uint16_t id)
{
	if (id == ID_RECORDING)
		return "RECORDING";
	if (id == ID_RECORDING_END)
		return "RECORDING_END";
	if (id == ID_TASK_PROCESSES)
		return "TASK_PROCESSES";
	if (id == ID_EARLIER_TASKS)
		return "EARLIER_TASKS";
	if (id == ID_TASK_SURVEY)
		return "TASK_SURVEY";
	if (id == ID_USER_NAMES)
		return "USER_NAMES";
	return id < ARRAY_SIZE(option_names) ? option_names[id] : NULL;
}

/* Each CPU has a count and three columns. A fourth, if there is one, follows all of those. */
static void dump_time_shift(struct dump *d, struct cursor *c)
{
	uint64_t peer = cursor_u64(c, WHAT);
	uint32_t flags = cursor_u32(c, WHAT), cpus = cursor_u32(c, WHAT);
	struct cursor fractions = *c;

	buf_printf(&d->text,
		   "0x%" PRIX64 " [peer's trace id]\n0x%X [peer's protocol flags]\n"
		   "0x%X [peer's CPU count]\n",
		   peer, flags, cpus);
	for (uint32_t cpu = 0; cpu < cpus && !fractions.missing; cpu++) {
		uint64_t count = cursor_u32(&fractions, WHAT);

		if (cursor_take(&fractions, count * 3 * 8, WHAT))
			buf_printf(&d->text, "%" PRIu64 " [samples count for CPU %u]\n", count,
				   cpu);
	}
	for (uint32_t cpu = 0; cpu < cpus && !c->missing; cpu++) {
		uint64_t count = cursor_u32(c, WHAT);
		const uint8_t *columns = cursor_take(c, count * 3 * 8, WHAT);

		for (size_t i = 0; columns && i < count; i++)
			buf_printf(&d->text,
				   "\t%" PRId64 " %" PRIu64 " %" PRIu64 " %" PRIu64
				   "[offset * scaling >> fraction @ time]\n",
				   (int64_t)load_u64(columns + (count + i) * 8, c->swap),
				   load_u64(columns + (2 * count + i) * 8, c->swap),
				   cursor_u64(&fractions, WHAT),
				   load_u64(columns + i * 8, c->swap));
	}
}

static void dump_guest(struct dump *d, struct cursor *c)
{
	const char *name = cursor_string(c, WHAT);
	uint64_t id = cursor_u64(c, WHAT);
	uint32_t cpus = cursor_u32(c, WHAT);

	buf_printf(&d->text, "%s [Guest name]\n0x%" PRIX64 " [trace id]\n%u [Guest CPUs]\n", name,
		   id, cpus);
	for (const uint8_t *pair; cpus-- && (pair = cursor_take(c, 8, WHAT));)
		buf_printf(&d->text, "  %d %d [guest cpu, host pid]\n",
			   (int32_t)load_u32(pair, c->swap), (int32_t)load_u32(pair + 4, c->swap));
}

static void dump_value(struct dump *d, uint16_t id, struct cursor *c)
{
	const uint8_t *bytes;

	switch (id) {
	case ID_CPUCOUNT:
		buf_printf(&d->text, "%u\n", cursor_u32(c, WHAT));
		break;
	case ID_TRACEID:
		buf_printf(&d->text, "0x%" PRIX64 "\n", cursor_u64(c, WHAT));
		break;
	case ID_TIME_SHIFT:
		dump_time_shift(d, c);
		break;
	case ID_GUEST:
		dump_guest(d, c);
		break;
	case ID_TSC2NSEC:
		bytes = cursor_take(c, 16, WHAT);
		if (bytes)
			buf_printf(&d->text, "%u %u %" PRIu64 " [multiplier, shift, offset]\n",
				   load_u32(bytes, c->swap), load_u32(bytes + 4, c->swap),
				   load_u64(bytes + 8, c->swap));
		break;
	default:
		dump_line(d, (const char *)c->data, c->len);
	}
}

static struct error *dump_cpus(struct dump *d, struct cursor *c, const char *name,
			       const char *clock, bool in_full)
{
	uint32_t page_size = cursor_u32(c, WHAT), cpus = cursor_u32(c, WHAT);
	uint64_t total = 0;

	TRY(cursor_check(c));
	if (in_full)
		buf_printf(&d->text, "%u [Page size, bytes]\n%u [CPUs]:\n", page_size, cpus);
	for (uint32_t left = cpus; left; left--) {
		uint32_t cpu = cursor_u32(c, WHAT);
		uint64_t offset = cursor_u64(c, WHAT), size = cursor_u64(c, WHAT);

		TRY(cursor_check(c));
		total += size;
		if (in_full)
			buf_printf(&d->text,
				   "   %u %" PRIu64 "\t%" PRIu64 "\t[id, data offset and size]\n",
				   cpu, offset, size);
	}
	if (d->show->summary)
		buf_printf(&d->text,
			   "\t[buffer \"%s\", \"%s\" clock, %u page size, %u cpus, %" PRIu64
			   " bytes flyrecord data]\n",
			   name, clock, page_size, cpus, total);
	return NULL;
}

static struct error *dump_buffer(struct dump *d, uint16_t id, struct cursor *c)
{
	bool in_full = d->show->options || d->show->flyrecord;
	uint64_t offset = cursor_u64(c, WHAT);
	const char *name = cursor_string(c, WHAT);

	TRY(cursor_check(c));
	if (d->show->flyrecord)
		TRY(dump_section_heading(d, offset));
	if (in_full)
		buf_printf(&d->text,
			   "\t\t[Option BUFFER, %zu bytes]\n%" PRIu64 " [offset]\n\"%s\" [name]\n",
			   c->len, offset, name);
	if (d->file->version < 7)
		return NULL;

	const char *clock = cursor_string(c, WHAT);

	if (in_full)
		buf_printf(&d->text, "\"%s\" [clock]\n", clock);
	if (id == ID_BUFFER)
		return dump_cpus(d, c, name, clock, in_full);
	if (d->show->summary)
		buf_printf(&d->text, "\t[buffer \"%s\", \"%s\" clock, latency data]\n", name,
			   clock);
	return cursor_check(c);
}

/* Of two options for one part, the later is the one that counts. */
static void note_part(struct dump *d, enum trace_part part, uint64_t offset)
{
	size_t kept = 0;

	for (size_t i = 0; i < d->part_count; i++)
		if (d->parts[i].part != part)
			d->parts[kept++] = d->parts[i];
	d->parts[kept] = (struct part_section){ part, offset };
	d->part_count = kept + 1;
}

struct error *dump_option(struct dump *d, uint16_t id, struct cursor *c)
{
	const char *name = option_name(id);
	enum trace_part part = part_by_id(id), inline_part = part_by_inline_id(id);
	bool is_part = part < PART_COUNT;
	uint64_t offset = is_part ? cursor_u64(c, WHAT) : 0;

	d->option_count++;
	dump_pace(d);
	if (id == ID_BUFFER || id == ID_BUFFER_TEXT)
		return dump_buffer(d, id, c);
	if (offset && d->file->version == 7)
		note_part(d, part, offset);
	if (inline_part < PART_COUNT)
		note_part(d, inline_part, 0);
	if (!d->show->options) {
		if (id == ID_TRACECLOCK && d->show->clock)
			dump_value(d, id, c);
	} else if (inline_part < PART_COUNT) {
		buf_printf(&d->text, "\t\t[Option %s, %zu bytes, inline]\n",
			   option_names[part_id(inline_part)], c->len);
	} else if (!name) {
		buf_printf(&d->text, " %u %zu\t[Unknown option, size - skipping]\n", id, c->len);
	} else if (is_part) {
		buf_printf(&d->text, "\t\t[Option %s, %zu bytes] @ %" PRIu64 "\n", name, c->len,
			   offset);
	} else {
		buf_printf(&d->text, "%s\t\t[Option %s, %zu bytes]\n",
			   id == ID_TSC2NSEC ? "\n" : "", name, c->len);
		dump_value(d, id, c);
	}
	/* No event is lost with it. */
	return trace_file_flawed(d->file, error_wrap(cursor_check(c), "option %u", id));
}
