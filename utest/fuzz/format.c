// SPDX-License-Identifier: MIT
/*
 * The format compiler. An input is a byte of choices; a system's name, a format file, a printk
 * format and a filter, each with a NUL after it; and then the bytes of one event.
 */
#include "event/filter.h"
#include "event/forms/form.h"
#include "event/print-fmt.h"
#include "event/printer.h"
#include "event/values.h"
#include "fuzz.h"

enum choice {
	BIG_ENDIAN_KERNEL = 1,
	SHORT_LONGS = 2,
	WITH_PLUGINS = 4, /* loading them takes longer than all the rest */
};

static const char kallsyms[] = "0000000000001000 T alpha\n"
			       "0000000000002000 t beta\t[module]\n"
			       "0000000000003000 D vmemmap_base\n"
			       "0000000000004000 T last\n";

struct subject {
	struct catalog *catalog;
	const struct event_format *format;
	struct record record;
};

static void print(const struct subject *subject, enum plugin_choice plugins, enum print_style style)
{
	scoped(printers) struct printers *printers = NULL;
	auto_buf struct buf first = { 0 }, second = { 0 };
	const struct printer *printer;

	REQUIRE(succeeds(printers_create(
		subject->catalog, &(struct printer_options){ .plugins = plugins }, &printers)));
	REQUIRE(succeeds(printers_make(printers, subject->format, style, &printer)));
	printer->print(printer, &subject->record, &first);

	/* Only appending, and the same each time: no state is kept, and nothing unset is read. */
	buf_putc(&second, '>');
	printer->print(printer, &subject->record, &second);
	REQUIRE(second.len == first.len + 1 && second.data[0] == '>');
	REQUIRE(!memcmp(buf_string(&first), second.data + 1, first.len));
}

static void check(const struct subject *subject)
{
	struct outside_names names = { 0 };
	struct shortfall shortfall;
	size_t len = strlen(subject->format->print_fmt);

	succeeds(print_format_check(subject->catalog, subject->format, &shortfall));
	succeeds(print_format_find_names(subject->catalog, subject->format, &names));
	array_for_each(name, &names.list)
		REQUIRE((uint64_t)name->offset + name->len <= len);
	free(names.list.items);
}

static void print_values(const struct subject *subject)
{
	scoped(typed_fields) struct typed_fields *fields = NULL;
	auto_buf struct buf text = { 0 }, scratch = { 0 };

	if (!succeeds(typed_fields_create(subject->catalog, subject->format, &fields)))
		return;
	for (uint32_t i = 0; i < fields->count; i++) {
		const struct typed_field *field = &fields->items[i];
		struct typed_value value;

		if (!field->is_array) {
			value = typed_value_of(field, &subject->record, &scratch);
			typed_value_print(field, &value, &text);
			continue;
		}

		struct typed_array array = typed_array_of(field, &subject->record);

		for (uint32_t j = 0; j < array.count; j++) {
			value = typed_element(field, array, j);
			typed_value_print(field, &value, &text);
		}
	}
}

static void ignore_notice(void *context, enum notice_level level, const char *message)
{
	(void)context;
	(void)level;
	(void)message;
}

static void apply_filter(const struct subject *subject, const char *text)
{
	scoped(filter) struct filter *filter = NULL;

	REQUIRE(succeeds(filter_create(subject->catalog, &filter)));
	if (succeeds(filter_check(text, &subject->catalog, 1,
				  &(struct notifier){ ignore_notice })) &&
	    succeeds(filter_add(filter, text, false)))
		filter_shows(filter, subject->format, &subject->record, "worker");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor c = cursor_over(data, size, false);
	unsigned int choices = cursor_uint(&c, 1, "the choices");
	const char *system = cursor_string(&c, "the system");
	const char *format = cursor_string(&c, "the format");
	const char *printk_format = cursor_string(&c, "the printk format");
	const char *filter = cursor_string(&c, "the filter");
	struct trace_abi abi = { !!(choices & BIG_ENDIAN_KERNEL) != HOST_IS_BIG_ENDIAN,
				 choices & SHORT_LONGS ? 4 : 8 };
	scoped(catalog) struct catalog *catalog = NULL;
	auto_buf struct buf strings = { 0 };
	size_t count;

	buf_printf(&strings, "0x5000 : \"%s\"\n", printk_format);
	REQUIRE(succeeds(catalog_create(abi, kallsyms, buf_string(&strings), &catalog)));
	if (c.missing || !succeeds(catalog_add_format(catalog, system, format, strlen(format))))
		return 0;

	struct subject subject = {
		.catalog = catalog,
		.format = *catalog_formats(catalog, &count),
		.record = { .data = data + c.pos, .size = cursor_left(&c) },
	};

	print(&subject, PLUGINS_ALL, PRINT_NO_PLUGIN);
	print(&subject, PLUGINS_NONE, PRINT_USUAL);
	print(&subject, PLUGINS_ALL, PRINT_RAW);
	if (choices & WITH_PLUGINS || form_find(subject.format))
		print(&subject, PLUGINS_ALL, PRINT_USUAL);
	check(&subject);
	print_values(&subject);
	if (*filter)
		apply_filter(&subject, filter);
	return 0;
}
