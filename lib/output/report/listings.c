// SPDX-License-Identifier: MIT
#include "output/report/listings.h"

#include <inttypes.h>

#include "base/words.h"
#include "event/event-pattern.h"
#include "event/print-fmt.h"
#include "format/chunks.h"
#include "output/report/time-text.h"

void list_byte_order(const struct trace *trace, struct buf *out)
{
	buf_printf(out, "file is %s endian and host is %s endian\n",
		   abi_is_big_endian(trace->file->abi) ? "big" : "little",
		   HOST_IS_BIG_ENDIAN ? "big" : "little");
}

void list_page_size(const struct trace *trace, struct buf *out)
{
	buf_printf(out, "file page size is %u, and host page size is %ld\n", trace->file->page_size,
		   sysconf(_SC_PAGESIZE));
}

struct error *list_symbols(struct trace *trace, struct buf *out)
{
	const struct symbols *symbols;
	size_t count;

	TRY(catalog_symbols(trace->catalog, &symbols));

	const struct symbol *list = symbols_list(symbols, &count);

	for (size_t i = 0; i < count; i++) {
		buf_printf(out, "%016" PRIx64 " %s", list[i].address, list[i].name);
		if (list[i].module)
			buf_printf(out, " [%s]", list[i].module);
		buf_putc(out, '\n');
	}
	return NULL;
}

struct error *list_kernel_strings(struct trace *trace, struct buf *out)
{
	const struct kernel_strings *strings;
	size_t count;

	TRY(catalog_strings(trace->catalog, &strings));

	const struct kernel_string *list = kernel_strings_list(strings, &count);

	for (size_t i = 0; i < count; i++) {
		size_t len = strlen(list[i].text);

		if (len >= 2 && !strcmp(list[i].text + len - 2, "\\n"))
			len -= 2;
		buf_printf(out, "%016" PRIx64 " %.*s\n", list[i].address, (int)len, list[i].text);
	}
	return NULL;
}

static int compare_names(const void *left, const void *right)
{
	const struct event_format *const *a = left, *const *b = right;
	int order = strcmp((*a)->system, (*b)->system);

	return order ? order : strcmp((*a)->name, (*b)->name);
}

struct error *list_event_names(const struct trace *trace, struct buf *out)
{
	size_t count;
	const struct event_format *const *formats = catalog_formats(trace->catalog, &count);
	auto_free const struct event_format **sorted = calloc(count + 1, sizeof(*sorted));

	if (!sorted)
		return error_nomem();
	for (size_t i = 0; i < count; i++)
		sorted[i] = formats[i];
	qsort((void *)sorted, count, sizeof(*sorted), compare_names);
	for (size_t i = 0; i < count; i++)
		buf_printf(out, "%s:%s\n", sorted[i]->system, sorted[i]->name);
	return NULL;
}

/* Returns how many it listed. */
static size_t put_formats(const struct trace *trace, const struct event_pattern *pattern,
			  struct buf *out)
{
	size_t count, listed = 0;
	const struct event_format *const *formats = catalog_formats(trace->catalog, &count);
	const char *system = NULL;

	for (size_t i = 0; i < count; i++) {
		bool is_listed = strcmp(formats[i]->system, "ftrace") != 0;
		auto_error struct error *err =
			pattern ? event_pattern_match(pattern, formats[i], &is_listed) : NULL;

		out->failed |= !!err;
		if (!is_listed)
			continue;
		if (!system || strcmp(system, formats[i]->system))
			buf_printf(out, "\nsystem: %s\n", formats[i]->system);
		system = formats[i]->system;
		buf_printf(out, "%s\n", formats[i]->text);
		listed++;
	}
	return listed;
}

struct error *list_formats(const struct trace *trace, const char *text, struct buf *out)
{
	struct event_pattern pattern;

	if (!text) {
		put_formats(trace, NULL, out);
		return NULL;
	}
	TRY(event_pattern_parse(&pattern, text, MATCH_PART));

	size_t listed = put_formats(trace, &pattern, out);

	event_pattern_release(&pattern);
	TRY(buf_check(out));
	if (!listed)
		return error_new(ERR_USAGE, "no event of %s matches '%s'; -E lists them",
				 trace->file->path, text);
	return NULL;
}

struct error *list_unprintable_events(struct catalog *catalog, bool lists_names,
				      struct unprintable_counts *counts, struct buf *out)
{
	size_t count;
	const struct event_format *const *formats = catalog_formats(catalog, &count);

	for (size_t i = 0; i < count; i++) {
		struct shortfall shortfall;

		TRY(print_format_check(catalog, formats[i], &shortfall));
		if (shortfall.kind == SHORT_OF_NAME && !lists_names) {
			counts->unlisted++;
		} else if (shortfall.kind != SHORT_OF_NOTHING) {
			buf_printf(out, "%s:%s: %s\n", formats[i]->system, formats[i]->name,
				   shortfall.reason);
			counts->listed++;
		}
	}
	return NULL;
}

bool trace_is_flyrecs(const struct trace *trace)
{
	const struct trace_option *version = trace_file_option(trace->file, ID_VERSION);

	return version && has_prefix(version->data, "flyrec ");
}

struct error *unprintable_events_error(size_t count)
{
	return error_new(ERR_UNSUPPORTED,
			 "%zu kind%s of event cannot be printed as the kernel does", count,
			 count == 1 ? "" : "s");
}

/* For compressed data, trace-cmd gives the places that it would have in a file of nothing else. */
static struct error *list_data_sizes(struct trace_file *file, struct buf *out)
{
	uint64_t plain_offset = file->page_size;

	array_for_each(data, &file->buffers.items[0].cpus) {
		struct chunk_reader reader;
		uint64_t size;

		TRY(trace_file_lost(file, chunk_reader_init(&reader, file, &data->extent, 1)));
		TRY(trace_file_lost(file, chunk_reader_measure(&reader, &size)));
		buf_printf(out,
			   "CPU%u data recorded at offset=0x%" PRIx64 "\n    %" PRIu64
			   " bytes in size\n",
			   data->cpu, data->extent.compressed ? plain_offset : data->extent.offset,
			   size);
		plain_offset += size;
	}
	return NULL;
}

struct error *list_statistics(struct trace *trace, struct buf *out)
{
	buf_puts(out,
		 "\nKernel buffer statistics:\n"
		 "  Note: \"entries\" are the entries left in the kernel ring buffer and are not\n"
		 "        recorded in the trace data. They should all be zero.\n\n");
	array_for_each(option, &trace->file->options)
		if (option->id == ID_CPUSTAT)
			buf_printf(out, "%s\n", option->data);
	buf_puts(out,
		 trace_file_option(trace->file, ID_CPUSTAT) ? "\n" : " No stats in this file\n");
	return list_data_sizes(trace->file, out);
}

static void put_option(const struct trace *trace, enum trace_id id, const char *name,
		       struct buf *out)
{
	const struct trace_option *option = trace_file_option(trace->file, id);

	if (option)
		buf_printf(out, "%s\n", option->data);
	else
		buf_printf(out, " %s was not recorded in this file\n", name);
}

void list_uname(const struct trace *trace, struct buf *out)
{
	put_option(trace, ID_UNAME, "uname", out);
}

void list_recorder_version(const struct trace *trace, struct buf *out)
{
	put_option(trace, ID_VERSION, "version", out);
}

struct error *list_cpus(const struct trace *trace, const struct timeline *timeline,
			struct cpu_listing listing, struct buf *out)
{
	struct time_format format = { trace->correction.shown_in_seconds, listing.nanoseconds };

	buf_printf(out, "List of CPUs in %s with data:\n", trace->file->path);
	for (size_t i = 0; i < timeline_stream_count(timeline); i++) {
		const struct cpu_stream *stream = timeline_stream(timeline, i);
		struct time_window span;
		bool has_events = false;

		if (stream->buffer == trace->file->buffers.items)
			TRY(timeline_stream_span(timeline, i, &has_events, &span));
		if (!has_events)
			continue;
		buf_printf(out, "  %u", stream->cpu);
		if (listing.first_event) {
			buf_puts(out, "\tFirst event:");
			put_time(span.from, format, out);
		}
		if (listing.last_event) {
			buf_puts(out, "\tLast event:");
			put_time(span.to, format, out);
		}
		buf_putc(out, '\n');
	}
	return NULL;
}
