/* The six parts of the metadata that both versions have. */
#include <inttypes.h>

#include "output/dump-internal.h"

/* @width is that of the size, which comes first. A NULL @title prints no line for the size. */
static struct error *dump_text(struct dump *d, struct cursor *c, size_t width, const char *title,
			       bool in_full)
{
	uint64_t len = cursor_uint(c, width, "a text of the metadata");
	const char *text = cursor_take(c, len, "a text of the metadata");

	TRY(cursor_check(c));
	if (title && (in_full || d->show->summary))
		buf_printf(&d->text, "\t[%s, %" PRIu64 " bytes]\n", title, len);
	if (in_full)
		dump_line(d, text, len);
	return NULL;
}

static struct error *dump_headers(struct dump *d, struct cursor *c)
{
	cursor_string(c, "the page layout");
	TRY(dump_text(d, c, 8, "Header page", d->show->header_page));
	cursor_string(c, "the page layout");
	return dump_text(d, c, 8, "Header event", d->show->header_event);
}

static struct error *dump_formats(struct dump *d, struct cursor *c, uint32_t count, bool in_full)
{
	while (count--)
		TRY(dump_text(d, c, 8, NULL, in_full));
	return NULL;
}

static struct error *dump_ftrace_events(struct dump *d, struct cursor *c)
{
	uint32_t count = cursor_u32(c, "the list of event formats");

	TRY(cursor_check(c));
	if (d->show->summary || d->show->ftrace_events)
		buf_printf(&d->text, "\t[Ftrace format, %u events]\n", count);
	return dump_formats(d, c, count, d->show->ftrace_events);
}

static struct error *dump_systems(struct dump *d, struct cursor *c)
{
	uint32_t systems = cursor_u32(c, "the list of systems");

	TRY(cursor_check(c));
	if (d->show->summary || d->show->systems || d->show->events)
		buf_printf(&d->text, "\t[Events format, %u systems]\n", systems);
	while (systems--) {
		const char *name = cursor_string(c, "a system's name");
		uint32_t count = cursor_u32(c, "the list of event formats");

		TRY(cursor_check(c));
		if (d->show->systems)
			buf_printf(&d->text, "\t\t%s %u [system, events]\n", name, count);
		TRY(dump_formats(d, c, count, d->show->events));
	}
	return NULL;
}

struct error *dump_part(struct dump *d, enum trace_part part, uint64_t section)
{
	const struct dump_options *show = d->show;
	const bool is_asked_for[PART_COUNT] = {
		[PART_HEADER_INFO] = show->header_page || show->header_event,
		[PART_FTRACE_EVENTS] = show->ftrace_events,
		[PART_EVENT_FORMATS] = show->systems || show->events,
		[PART_KALLSYMS] = show->kallsyms,
		[PART_PRINTK] = show->printk,
		[PART_CMDLINES] = show->cmdlines,
	};

	if (is_asked_for[part])
		TRY(dump_section_heading(d, section));
	else if (!show->summary && !show->validate)
		return NULL;
	TRY(trace_file_read_part(d->file, part, &d->body));

	struct cursor c = cursor_over(d->body.data, d->body.len, d->file->abi.swap);

	switch (part) {
	case PART_HEADER_INFO:
		return dump_headers(d, &c);
	case PART_FTRACE_EVENTS:
		return dump_ftrace_events(d, &c);
	case PART_EVENT_FORMATS:
		return dump_systems(d, &c);
	case PART_KALLSYMS:
		return dump_text(d, &c, 4, "Kallsyms", show->kallsyms);
	case PART_PRINTK:
		return dump_text(d, &c, 4, "Trace printk", show->printk);
	default:
		return dump_text(d, &c, 8, "Saved command lines", show->cmdlines);
	}
}
