// SPDX-License-Identifier: MIT
#include "output/report/line-types.h"

#include <fnmatch.h>

#include "base/nearest.h"

#define NAME_COLUMN 20

static struct error *check_matches(const struct event_pattern *pattern, const char *text,
				   struct trace *const *traces, size_t trace_count)
{
	struct nearest nearest = { .typed = text };

	for (size_t t = 0; t < trace_count; t++) {
		size_t count;
		const struct event_format *const *formats =
			catalog_formats(traces[t]->catalog, &count);

		for (size_t i = 0; i < count; i++) {
			bool matches;

			TRY(event_pattern_match(pattern, formats[i], &matches));
			if (matches)
				return NULL;
			nearest_offer(&nearest, formats[i]->name);
		}
	}
	return nearest_advise(&nearest,
			      error_new(ERR_USAGE, "no event of the trace matches '%s'", text));
}

static struct error *add_patterns(struct event_patterns *patterns, struct option_words words,
				  struct trace *const *traces, size_t count)
{
	for (size_t i = 0; i < words.count; i++) {
		struct event_pattern *pattern = array_push(&patterns->list);

		if (!pattern)
			return error_nomem();
		patterns->list.count--;
		TRY(event_pattern_parse(pattern, words.items[i], MATCH_WHOLE));
		patterns->list.count++;
		TRY(check_matches(pattern, words.items[i], traces, count));
	}
	return NULL;
}

static void release_patterns(struct event_patterns *patterns)
{
	array_for_each(pattern, &patterns->list)
		event_pattern_release(pattern);
	free(patterns->list.items);
}

static struct error *match_any(const struct event_patterns *patterns,
			       const struct event_format *format, bool *matches)
{
	*matches = false;
	array_for_each(pattern, &patterns->list)
		if (!*matches)
			TRY(event_pattern_match(pattern, format, matches));
	return NULL;
}

struct error *line_rules_init(struct line_rules *rules, struct trace *const *traces, size_t count,
			      const struct report_options *options)
{
	*rules = (struct line_rules){ .options = options };
	rules->ftrace.only_names = options->line_format == LINES_3_1;
	TRY(error_wrap(add_patterns(&rules->raw, options->raw_events, traces, count), "-r"));
	return error_wrap(add_patterns(&rules->no_plugin, options->no_plugin_events, traces, count),
			  "-n");
}

void line_rules_release(struct line_rules *rules)
{
	release_patterns(&rules->raw);
	release_patterns(&rules->no_plugin);
}

/* As in trace-cmd, an unknown option is no failure: its plugin may be on another machine only. */
static struct error *set_plugin_option(struct line_types *line_types, const char *option)
{
	auto_error struct error *err = printers_set_option(line_types->printers, option);

	if (err && error_kind(err) != ERR_USAGE)
		return error_wrap(take_ptr(&err), "-O");
	if (err && !line_types->trace_index)
		notify(line_types->rules->options->notifier, NOTICE_WARNING,
		       "-O: %s, so it is ignored; 'flyrec options' lists the options",
		       error_message(err));
	return NULL;
}

struct error *line_types_init(struct line_types *line_types, struct scan *scan, size_t trace_index,
			      struct line_rules *rules)
{
	const struct report_options *options = rules->options;
	struct printer_options printing = { .plugins = options->plugins,
					    .hides_addresses = options->line_format == LINES_3_1,
					    .notifier = options->notifier };

	*line_types = (struct line_types){ scan, trace_index, rules };
	TRY(printers_create(scan->traces[trace_index]->catalog, &printing, &line_types->printers));
	for (size_t i = 0; i < options->plugin_options.count; i++) {
		const char *option = options->plugin_options.items[i];
		bool is_built_in;

		TRY(error_wrap(ftrace_form_option_set(&rules->ftrace, option, &is_built_in), "-O"));
		if (!is_built_in)
			TRY(set_plugin_option(line_types, option));
	}
	return NULL;
}

void line_types_release(struct line_types *line_types)
{
	printers_free(line_types->printers);
	guest_symbols_release(&line_types->guests);
	arena_release(&line_types->arena);
	index_map_release(&line_types->by_event);
}

static struct catalog *catalog_of(const struct line_types *line_types)
{
	return line_types->scan->traces[line_types->trace_index]->catalog;
}

static bool is_named(const struct event_format *format, const char *system, const char *name)
{
	return !strcmp(format->name, name) && !strcmp(format->system, system);
}

static void find_extra_flags(struct line_type *type, const struct event_format *format)
{
	const struct event_field *migrate = event_format_field(format, "common_migrate_disable");
	const struct event_field *lock_depth = event_format_field(format, "common_lock_depth");

	/* trace-cmd shows a lone lock depth in both columns. */
	type->extra_flags[0] = migrate ? migrate : lock_depth;
	type->extra_flags[1] = lock_depth;
	type->extra_flag_count = lock_depth ? 2 : !!migrate;
}

/* A name that is kept apart from its field may be anywhere, which offset 0 stands for. */
static void find_names(struct line_type *type, const struct event_format *format)
{
	for (uint32_t i = format->common_count; i < format->field_count; i++) {
		const struct event_field *field = &format->fields[i];

		if (field->is_text && !fnmatch("*comm", field->name, 0) &&
		    type->name_count < ARRAY_SIZE(type->name_offsets))
			type->name_offsets[type->name_count++] =
				field->size == COMM_SIZE ? field->offset : 0;
	}
}

/*
 * In trace-cmd, function_graph's forms are built in, and the others come from a system-wide plugin.
 */
static enum line_form wanted_form(const struct event_format *format, enum plugin_choice plugins,
				  bool has_user_names)
{
	if (plugins != PLUGINS_NONE && (is_named(format, "ftrace", "funcgraph_entry") ||
					is_named(format, "ftrace", "fgraph_retaddr_entry")))
		return FORM_GRAPH_ENTRY;
	if (plugins != PLUGINS_NONE && is_named(format, "ftrace", "funcgraph_exit"))
		return FORM_GRAPH_EXIT;
	if (plugins == PLUGINS_ALL && is_named(format, "ftrace", "function"))
		return FORM_FUNCTION;
	if (plugins == PLUGINS_ALL && is_named(format, "ftrace", "func_repeats"))
		return FORM_FUNCTION_REPEATS;
	if (plugins == PLUGINS_ALL && is_named(format, "ftrace", "kernel_stack"))
		return FORM_KERNEL_STACK;
	if (plugins == PLUGINS_ALL && has_user_names && is_named(format, "ftrace", "user_stack"))
		return FORM_USER_STACK;
	return FORM_PRINTER;
}

static bool has_fields_for(enum line_form form, const struct ftrace_form *fields)
{
	switch (form) {
	case FORM_FUNCTION:
		return fields->function && fields->parent;
	case FORM_FUNCTION_REPEATS:
		return fields->function && fields->parent && fields->repeats && fields->age_high &&
		       fields->age_low;
	case FORM_KERNEL_STACK:
	case FORM_USER_STACK:
		return fields->callers;
	case FORM_GRAPH_ENTRY:
		return fields->function && fields->depth;
	default:
		return fields->function && fields->depth && fields->call_time &&
		       fields->return_time;
	}
}

static struct error *find_graph_exit(struct line_types *line_types, struct line_type *entry)
{
	const struct catalog *catalog = catalog_of(line_types);
	const struct event_format *format =
		catalog_format_by_name(catalog, "ftrace", "funcgraph_exit");
	const struct event_type *event;
	const struct line_type *exit;

	if (!format || catalog_format_by_id(catalog, format->id) != format)
		return NULL;
	TRY(scan_type(line_types->scan, line_types->trace_index, format->id, &event));
	TRY(line_types_get(line_types, event, &exit));
	if (has_fields_for(FORM_GRAPH_EXIT, &exit->ftrace))
		entry->graph_exit = exit;
	return NULL;
}

static struct error *choose_style(const struct line_rules *rules, const struct event_format *format,
				  enum print_style *style)
{
	bool is_raw, has_no_plugin;

	TRY(match_any(&rules->raw, format, &is_raw));
	TRY(match_any(&rules->no_plugin, format, &has_no_plugin));
	*style = rules->options->raw || is_raw ? PRINT_RAW
		 : has_no_plugin	       ? PRINT_NO_PLUGIN
					       : PRINT_USUAL;
	return NULL;
}

struct error *line_rules_teach_names(void *context, const struct event_format *format,
				     bool *teaches)
{
	const struct line_rules *rules = context;
	enum print_style style;

	TRY(choose_style(rules, format, &style));
	*teaches = style == PRINT_USUAL && rules->options->plugins == PLUGINS_ALL;
	return NULL;
}

/* In trace-cmd, it is the kvm plugin that names the guest's functions. */
static struct error *add_guest_symbols(struct line_types *line_types, struct line_type *type,
				       const struct event_format *format)
{
	const struct scan *scan = line_types->scan;

	type->guest_address = guest_address_field(format);
	if (!type->guest_address)
		return NULL;
	TRY(guest_symbols_load(&line_types->guests, scan->traces[line_types->trace_index],
			       scan->traces, scan->trace_count));
	type->guests = &line_types->guests;
	if (type->guests->by_pid.count)
		type->form = FORM_GUEST_ADDRESS;
	return NULL;
}

static struct error *choose_form(struct line_types *line_types, struct line_type *type,
				 const struct event_format *format)
{
	enum plugin_choice plugins = line_types->rules->options->plugins;
	const struct trace *trace = line_types->scan->traces[line_types->trace_index];
	bool is_3_1 = line_types->rules->options->line_format == LINES_3_1;
	enum line_form form = wanted_form(format, plugins, !is_3_1 && trace->user_names.list.count);
	enum print_style style;

	TRY(choose_style(line_types->rules, format, &style));
	if (style == PRINT_USUAL && plugins == PLUGINS_ALL)
		TRY(add_guest_symbols(line_types, type, format));
	/* Whatever its own style, an exit's fields serve to fold a leaf. */
	if (form != FORM_PRINTER)
		TRY(ftrace_form_init(&type->ftrace, catalog_of(line_types), format,
				     &line_types->rules->ftrace));
	if (form == FORM_PRINTER || style != PRINT_USUAL || !has_fields_for(form, &type->ftrace))
		return printers_make(line_types->printers, format, style, &type->printer);
	type->form = form;
	type->ftrace.trace = trace;
	return form == FORM_GRAPH_ENTRY ? find_graph_exit(line_types, type) : NULL;
}

struct error *line_types_make(struct line_types *line_types, const struct event_type *event,
			      const struct line_type **out)
{
	const struct event_format *format = event->format;
	const char *name = format ? format->name : "unknown";
	size_t len = MAX(strlen(name), NAME_COLUMN) + strlen(": ");
	struct line_type *type = arena_alloc(&line_types->arena, sizeof(*type));
	char *heading = arena_alloc(&line_types->arena, len + HEADING_PADDED);

	if (!type || !heading)
		return error_nomem();
	*(char *)mempcpy(memset(heading, ' ', len), name, strlen(name)) = ':';
	*type = (struct line_type){ .id = event->id, .heading = heading, .heading_len = len };
	if (format) {
		find_extra_flags(type, format);
		find_names(type, format);
		TRY(choose_form(line_types, type, format));
	} else {
		type->form = FORM_UNKNOWN;
	}
	*out = type;
	return index_map_put(&line_types->by_event, event->index, type);
}
