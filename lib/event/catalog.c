// SPDX-License-Identifier: MIT
#include "event/catalog.h"

#include "base/map.h"
#include "event/previous-boot.h"
#include "format/file-access.h"
#include "format/format-list.h"

/* As many as there are ids. */
#define MAX_FORMATS 65536

struct catalog {
	struct trace_file *file;
	struct trace_abi abi;
	struct arena arena;
	ARRAY(const struct event_format *) formats;
	struct map by_id;
	struct symbols *symbols;
	struct kernel_strings *strings;
	struct signatures *signatures;
	bool has_read_btf;
	const char *boot_info;
	const struct buf *added_symbols;
};

struct error *catalog_add_format(struct catalog *catalog, const char *system, const char *text,
				 size_t len)
{
	struct event_format *format = arena_alloc(&catalog->arena, sizeof(*format));
	const char *system_copy = arena_string(&catalog->arena, system, strnlen(system, NAME_MAX));

	if (!format || !system_copy)
		return error_nomem();
	TRY(event_format_parse(&catalog->arena, catalog->abi, system_copy, text, len, format));
	TRY(array_append(&catalog->formats, format));
	return map_get(&catalog->by_id, format->id) ? NULL
						    : map_put(&catalog->by_id, format->id, format);
}

static struct error *read_system(struct catalog *catalog, struct format_list *list,
				 uint32_t *allowed)
{
	for (struct format_text format; format_list_next(list, &format);) {
		if (!(*allowed)--)
			return error_new(ERR_LIMIT, "it has over %u event formats", MAX_FORMATS);
		if (!format.len)
			continue;

		struct error *err =
			catalog_add_format(catalog, list->system, format.text, format.len);

		/* Its events still show, by id, as bytes. */
		TRY(trace_file_flawed(catalog->file,
				      error_wrap(err, "skipped a format of %s", list->system)));
	}
	return NULL;
}

static struct error *read_formats(struct catalog *catalog, enum trace_part part)
{
	auto_buf struct buf body = { 0 };
	uint32_t allowed = MAX_FORMATS;

	TRY(trace_file_read_part(catalog->file, part, &body));
	if (!body.len)
		return NULL;

	struct cursor c = cursor_over(body.data, body.len, catalog->abi.swap);
	struct format_list list = format_list_begin(&c, part);

	while (format_list_next_system(&list))
		TRY(read_system(catalog, &list, &allowed));
	return cursor_check(&c);
}

struct error *catalog_open(struct trace_file *file, struct catalog **out)
{
	scoped(catalog) struct catalog *catalog = calloc(1, sizeof(*catalog));

	if (!catalog)
		return error_nomem();
	catalog->file = file;
	catalog->abi = file->abi;
	TRY(trace_file_lost(file, read_formats(catalog, PART_FTRACE_EVENTS)));
	TRY(trace_file_lost(file, read_formats(catalog, PART_EVENT_FORMATS)));
	*out = take_ptr(&catalog);
	return NULL;
}

struct error *catalog_create(struct trace_abi abi, const char *kallsyms, const char *printk_formats,
			     struct catalog **out)
{
	scoped(catalog) struct catalog *catalog = calloc(1, sizeof(*catalog));
	auto_buf struct buf text = { 0 };

	if (!catalog)
		return error_nomem();
	catalog->abi = abi;
	buf_puts(&text, kallsyms);
	TRY(symbols_parse(&text, &catalog->symbols));
	buf_puts(&text, printk_formats);
	TRY(kernel_strings_parse(&text, &catalog->strings));
	*out = take_ptr(&catalog);
	return NULL;
}

/* Leaves the signatures NULL if @btf is empty, or if it fails. */
static struct error *parse_btf(struct catalog *catalog, struct buf *btf)
{
	TRY(buf_check(btf));
	if (!btf->len)
		return NULL;
	return error_advise(error_wrap(signatures_parse(btf, &catalog->signatures), "the BTF"),
			    "function arguments are shown without their names");
}

struct error *catalog_add_btf(struct catalog *catalog, const struct buf *btf)
{
	auto_buf struct buf copy = { 0 };

	buf_append(&copy, btf->data, btf->len);
	return parse_btf(catalog, &copy);
}

void catalog_set_boot(struct catalog *catalog, const char *info)
{
	catalog->boot_info = info;
}

void catalog_add_symbols(struct catalog *catalog, const struct buf *kallsyms)
{
	catalog->added_symbols = kallsyms;
}

void catalog_free(struct catalog *catalog)
{
	if (!catalog)
		return;
	symbols_free(catalog->symbols);
	kernel_strings_free(catalog->strings);
	signatures_free(catalog->signatures);
	map_release(&catalog->by_id);
	free(catalog->formats.items);
	arena_release(&catalog->arena);
	free(catalog);
}

struct trace_abi catalog_abi(const struct catalog *catalog)
{
	return catalog->abi;
}

struct error *catalog_charge(struct catalog *catalog, uint64_t bytes)
{
	return catalog->file ? file_charge(catalog->file, bytes) : NULL;
}

const struct event_format *const *catalog_formats(const struct catalog *catalog, size_t *count)
{
	*count = catalog->formats.count;
	return catalog->formats.items;
}

const struct event_format *catalog_format_by_id(const struct catalog *catalog, uint32_t id)
{
	return map_get(&catalog->by_id, id);
}

const struct event_format *catalog_format_by_name(const struct catalog *catalog, const char *system,
						  const char *name)
{
	array_for_each(format, &catalog->formats)
		if (!strcmp((*format)->name, name) && !strcmp((*format)->system, system))
			return *format;
	return NULL;
}

static struct error *read_text(struct catalog *catalog, enum trace_part part, struct buf *out)
{
	return trace_file_flawed(catalog->file, trace_file_read_text(catalog->file, part, out));
}

static struct error *parse_symbols(struct catalog *catalog, struct buf *kallsyms)
{
	return symbols_parse_both(kallsyms, catalog->added_symbols, &catalog->symbols);
}

/* The strings are placed by means of the symbols, so both are read at once. */
static struct error *read_previous_boot(struct catalog *catalog)
{
	auto_buf struct buf kallsyms = { 0 };
	auto_buf struct buf strings = { 0 };
	auto_buf struct buf modules = { 0 };

	TRY(read_text(catalog, PART_KALLSYMS, &kallsyms));
	TRY(read_text(catalog, PART_PRINTK, &strings));
	TRY(read_text(catalog, PART_MODULES, &modules));

	struct previous_boot boot = { catalog->boot_info, buf_string(&modules) };

	TRY(trace_file_flawed(catalog->file,
			      previous_boot_restore(&boot, &kallsyms, &strings, NULL)));
	if (!catalog->symbols)
		TRY(parse_symbols(catalog, &kallsyms));
	return kernel_strings_parse(&strings, &catalog->strings);
}

struct error *catalog_symbols(struct catalog *catalog, const struct symbols **out)
{
	auto_buf struct buf text = { 0 };

	if (!catalog->symbols && catalog->boot_info)
		TRY(read_previous_boot(catalog));
	if (!catalog->symbols) {
		TRY(read_text(catalog, PART_KALLSYMS, &text));
		TRY(parse_symbols(catalog, &text));
	}
	*out = catalog->symbols;
	return NULL;
}

struct error *catalog_strings(struct catalog *catalog, const struct kernel_strings **out)
{
	auto_buf struct buf text = { 0 };

	if (!catalog->strings && catalog->boot_info)
		TRY(read_previous_boot(catalog));
	if (!catalog->strings) {
		TRY(read_text(catalog, PART_PRINTK, &text));
		TRY(kernel_strings_parse(&text, &catalog->strings));
	}
	*out = catalog->strings;
	return NULL;
}

struct error *catalog_signatures(struct catalog *catalog, const struct signatures **out)
{
	auto_buf struct buf btf = { 0 };

	if (catalog->file && !catalog->has_read_btf) {
		catalog->has_read_btf = true;
		TRY(read_text(catalog, PART_BTF, &btf));
		TRY(trace_file_flawed(catalog->file, parse_btf(catalog, &btf)));
	}
	*out = catalog->signatures;
	return NULL;
}
