// SPDX-License-Identifier: MIT
#include "event/printer.h"

#include "event/fields.h"
#include "event/forms/form.h"
#include "event/plugins.h"

/* Every printer but the forms. Each way of printing uses the members that it needs. */
struct general_printer {
	struct printer printer;
	struct general_printer *older;
	struct print_program *program;
	struct raw_fields *raw;
	struct plugins *plugins;
	struct tep_event *event;
	const struct printer *plain;
};

struct printers {
	struct catalog *catalog;
	struct printer_options options;
	struct arena arena;
	struct general_printer *newest;
	struct plugins *plugins; /* loaded when first needed */
};

static const struct general_printer *general_of(const struct printer *printer)
{
	return container_of(printer, const struct general_printer, printer);
}

static void print_compiled(const struct printer *printer, const struct record *record,
			   struct buf *out)
{
	print_program_run(general_of(printer)->program, record, out);
}

static void print_uncompiled(const struct printer *printer, const struct record *record,
			     struct buf *out)
{
	buf_puts(out, "[FAILED TO PARSE]");
	raw_fields_print(general_of(printer)->raw, record, out);
}

static void print_raw(const struct printer *printer, const struct record *record, struct buf *out)
{
	raw_fields_print(general_of(printer)->raw, record, out);
}

static void print_by_plugin(const struct printer *printer, const struct record *record,
			    struct buf *out)
{
	const struct general_printer *general = general_of(printer);

	if (!plugins_print(general->plugins, general->event, record, out))
		general->plain->print(general->plain, record, out);
}

struct error *printers_create(struct catalog *catalog, const struct printer_options *options,
			      struct printers **out)
{
	struct printers *printers = calloc(1, sizeof(*printers));

	if (!printers)
		return error_nomem();
	printers->catalog = catalog;
	printers->options = *options;
	*out = printers;
	return NULL;
}

void printers_free(struct printers *printers)
{
	if (!printers)
		return;
	for (struct general_printer *general = printers->newest; general;
	     general = general->older) {
		print_program_free(general->program);
		raw_fields_free(general->raw);
	}
	plugins_free(printers->plugins);
	arena_release(&printers->arena);
	free(printers);
}

static struct error *need_plugins(struct printers *printers)
{
	if (printers->plugins)
		return NULL;
	return plugins_load(printers->catalog, printers->options.plugins == PLUGINS_LOCAL,
			    &printers->plugins);
}

struct error *printers_set_option(struct printers *printers, const char *option)
{
	if (printers->options.plugins == PLUGINS_NONE)
		return error_new(ERR_USAGE, "'%s' would be for a plugin, and none is loaded",
				 option);
	TRY(need_plugins(printers));
	return plugins_set_option(option);
}

static struct general_printer *add_general(struct printers *printers)
{
	struct general_printer *general = arena_alloc(&printers->arena, sizeof(*general));

	if (general) {
		general->older = printers->newest;
		printers->newest = general;
	}
	return general;
}

static struct error *make_raw(struct printers *printers, const struct event_format *format,
			      const struct printer **out)
{
	struct general_printer *general = add_general(printers);

	if (!general)
		return error_nomem();
	TRY(raw_fields_create(printers->catalog, format, &general->raw));
	if (printers->options.hides_addresses)
		raw_fields_hide_addresses(general->raw);
	general->printer.print = print_raw;
	*out = &general->printer;
	return NULL;
}

static struct error *make_plain(struct printers *printers, const struct event_format *format,
				const struct printer **out)
{
	struct general_printer *general = add_general(printers);

	if (!general)
		return error_nomem();

	auto_error struct error *err =
		printers->options.plugins == PLUGINS_NONE
			? print_program_compile_exact(printers->catalog, format, &general->program)
			: print_program_compile(printers->catalog, format, &general->program);

	if (err && (error_kind(err) == ERR_NOMEM || error_kind(err) == ERR_OS))
		return take_ptr(&err);
	if (err) {
		notify(printers->options.notifier, NOTICE_DEBUG, "%s:%s prints its fields: %s",
		       format->system, format->name, error_message(err));
		TRY(raw_fields_create(printers->catalog, format, &general->raw));
	}
	general->printer.print = err ? print_uncompiled : print_compiled;
	*out = &general->printer;
	return NULL;
}

static struct error *make_form(struct printers *printers, const struct form *form,
			       const struct event_format *format, const struct printer **out)
{
	struct form_printer *made = arena_alloc(&printers->arena, sizeof(*made));

	if (!made)
		return error_nomem();
	if (!event_bind_fields(format, form->fields, FORM_MOST_FIELDS, made->fields))
		return make_plain(printers, format, out);
	made->printer.print = form->print;
	made->swap = catalog_abi(printers->catalog).swap;
	if (form->needs_symbols)
		TRY(catalog_symbols(printers->catalog, &made->symbols));
	if (form->needs_plain)
		TRY(make_plain(printers, format, &made->plain));
	if (form->prepare)
		form->prepare(made, format);
	*out = &made->printer;
	return NULL;
}

static struct error *make_by_plugin(struct printers *printers, const struct event_format *format,
				    const struct printer **out)
{
	struct tep_event *event;

	TRY(need_plugins(printers));
	TRY(plugins_find(printers->plugins, format, &event));
	if (!event)
		return make_plain(printers, format, out);

	struct general_printer *general = add_general(printers);

	if (!general)
		return error_nomem();
	TRY(make_plain(printers, format, &general->plain));
	general->printer.print = print_by_plugin;
	general->plugins = printers->plugins;
	general->event = event;
	*out = &general->printer;
	return NULL;
}

struct error *printers_make(struct printers *printers, const struct event_format *format,
			    enum print_style style, const struct printer **out)
{
	enum plugin_choice plugins = printers->options.plugins;
	const struct form *form = plugins == PLUGINS_ALL ? form_find(format) : NULL;

	if (style == PRINT_RAW)
		return make_raw(printers, format, out);
	if (style == PRINT_NO_PLUGIN || plugins == PLUGINS_NONE)
		return make_plain(printers, format, out);
	return form ? make_form(printers, form, format, out)
		    : make_by_plugin(printers, format, out);
}
