// SPDX-License-Identifier: MIT
#include "output/report/ftrace-forms.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/digits.h"

/* The kernel stops at a depth of 50. */
#define DEEPEST_INDENT 512
#define DURATION_WIDTH 7
#define MAX_ERRNO 4095

#define FIELD(name) offsetof(struct ftrace_form_options, name)

static const struct {
	const char *name;
	size_t offset;
	const char *help;
	bool inverted;
} known[] = {
	{ "ftrace:parent", FIELD(parent), "Show the caller of each function" },
	{ "ftrace:indent", FIELD(no_indent), "Indent each function under its caller", true },
	{ "ftrace:offset", FIELD(offset), "Show offsets into functions" },
	{ "fgraph:tailprint", FIELD(tail_names), "Name the function at each closing brace" },
	{ "fgraph:depth", FIELD(depth), "Show the depth of each call" },
	{ "fgraph:retval-skip", FIELD(no_results), "Leave out what functions return" },
	{ "fgraph:retval-dec", FIELD(decimal_results), "Show what functions return in decimal" },
	{ "fgraph:retval-hex", FIELD(hex_results), "Show what functions return in hexadecimal" },
};

void ftrace_form_options_describe(struct buf *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		const char *name = known[i].name;
		int plugin_len = strcspn(name, ":");

		if (i)
			buf_puts(out, strncmp(name, known[i - 1].name, plugin_len + 1)
					      ? "============\n"
					      : "------------\n");
		buf_printf(out, "  plugin:\t%.*s\n  option:\t%s\n    desc:\t%s\n     set:\t%d\n",
			   plugin_len, name, name + plugin_len + 1, known[i].help,
			   known[i].inverted);
	}
}

static bool read_switch(const char *text, bool *on)
{
	static const char *const words[] = { "0", "1", "false", "true", "off", "on", "no", "yes" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (!strcasecmp(text, words[i])) {
			*on = i % 2;
			return true;
		}
	return false;
}

struct error *ftrace_form_option_set(struct ftrace_form_options *options, const char *text,
				     bool *is_known)
{
	const char *value = strchrnul(text, '=');
	size_t len = value - text;
	bool on;

	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		const char *name = known[i].name;

		if (!memchr(text, ':', len))
			name = strchr(name, ':') + 1;
		*is_known = strlen(name) == len && !strncasecmp(name, text, len);
		if (!*is_known)
			continue;
		if (!read_switch(*value ? value + 1 : "1", &on))
			return error_new(ERR_USAGE, "%s takes 0 or 1, not '%s'", name, value + 1);
		*(bool *)((char *)options + known[i].offset) = on != known[i].inverted;
		break;
	}
	return NULL;
}

struct error *ftrace_form_init(struct ftrace_form *form, struct catalog *catalog,
			       const struct event_format *format,
			       const struct ftrace_form_options *options)
{
	const struct event_field *ip = event_format_field(format, "ip");

	*form = (struct ftrace_form){
		.options = options,
		.swap = catalog_abi(catalog).swap,
		.long_size = catalog_abi(catalog).long_size,
		.function = ip ? ip : event_format_field(format, "func"),
		.parent = event_format_field(format, "parent_ip"),
		.repeats = event_format_field(format, "count"),
		.age_high = event_format_field(format, "top_delta_ts"),
		.age_low = event_format_field(format, "bottom_delta_ts"),
		.depth = event_format_field(format, "depth"),
		.call_time = event_format_field(format, "calltime"),
		.return_time = event_format_field(format, "rettime"),
		.result = event_format_field(format, "retval"),
		.return_address = event_format_field(format, "retaddr"),
		.callers = event_format_field(format, "caller"),
	};
	if (options->only_names)
		form->result = form->return_address = NULL;
	else
		TRY(argument_reader_init(&form->arguments, catalog, format));
	return catalog_symbols(catalog, &form->symbols);
}

static const struct symbol *symbol_in(const struct ftrace_form *form,
				      const struct event_field *field, const struct record *record)
{
	return symbols_find(form->symbols, field_bits(field, record, form->swap));
}

static bool same_name(const struct symbol *a, const struct symbol *b)
{
	return a == b || (a && b && a->name_len == b->name_len && !strcmp(a->name, b->name));
}

/*
 * The tracer records no returns, so this is trace-cmd's guess: a call goes one below the first
 * place where its caller was last seen, or else starts the path anew. Deeper places are not
 * forgotten.
 */
uint32_t call_path_enter(struct call_path *path, const struct ftrace_form *form,
			 const struct record *record)
{
	const struct symbol *parent = symbol_in(form, form->parent, record);
	const struct symbol *child = symbol_in(form, form->function, record);
	uint32_t at = 0;

	if (!parent || form->options->no_indent)
		return 0;
	while (at < path->depth && !same_name(path->calls[at], parent))
		at++;
	if (at == path->depth || at + 1 == ARRAY_SIZE(path->calls)) {
		at = 0;
		path->calls[0] = parent;
	}
	if (child)
		path->calls[at + 1] = child;
	path->depth = MAX(path->depth, at + 2);
	return at;
}

static void put_called(const struct ftrace_form *form, const struct event_field *field,
		       const struct record *record, struct buf *out)
{
	uint64_t address = field_bits(field, record, form->swap);
	const struct symbol *symbol = symbols_find(form->symbols, address);
	char *at = buf_reserve(out, (symbol ? symbol->name_len : 0) + 24 + DIGITS_ROOM);

	if (!at)
		return;
	if (!symbol) {
		at = put_hex(put_literal(at, "0x"), address);
	} else {
		at = mempcpy(at, symbol->name, symbol->name_len);
		if (form->options->offset)
			at = put_literal(put_hex(put_literal(at, "+0x"), address - symbol->address),
					 " ");
	}
	buf_commit(out, at);
}

void put_function_call(const struct ftrace_form *form, const struct record *record,
		       uint32_t nesting, struct buf *out)
{
	buf_fill(out, ' ', nesting * 3);
	put_called(form, form->function, record, out);
	if (has_arguments(&form->arguments, record))
		arguments_print(arguments_of(&form->arguments, record), out);
	if (form->options->parent) {
		buf_puts(out, " <-- ");
		put_called(form, form->parent, record, out);
	}
}

void put_function_repeats(const struct ftrace_form *form, const struct record *record,
			  struct time_format time_format, struct buf *out)
{
	uint64_t age = field_bits(form->age_high, record, form->swap) << 32 |
		       field_bits(form->age_low, record, form->swap);

	put_function_call(form, record, 0, out);
	buf_printf(out, " (count: %" PRIu64 "  last_ts: ",
		   field_bits(form->repeats, record, form->swap));
	put_time(record->ts - age, time_format, out);
	buf_putc(out, ')');
}

void put_kernel_stack(const struct ftrace_form *form, const struct record *record, struct buf *out)
{
	const uint64_t terminator = UINT64_MAX >> (64 - 8 * form->long_size);

	buf_puts(out, "<stack trace >");
	/* The format declares eight callers, whatever the event holds. */
	for (uint64_t offset = form->callers->offset; offset + form->long_size <= record->size;
	     offset += form->long_size) {
		uint64_t address = load_uint(record->data + offset, form->long_size, form->swap);
		const struct symbol *symbol = symbols_find(form->symbols, address);
		char *at = buf_reserve(out, (symbol ? symbol->name_len : 0) + 24 + DIGITS_ROOM);

		if (!at || address == terminator)
			return;
		at = put_literal(at, "\n=> ");
		if (symbol) {
			at = put_literal(mempcpy(at, symbol->name, symbol->name_len), " (");
			at = put_literal(put_hex(at, address), ")");
		} else {
			at = put_hex(at, address);
		}
		buf_commit(out, at);
	}
}

void put_user_stack(const struct ftrace_form *form, const struct record *record, struct buf *out)
{
	int32_t pid = trace_common_fields(form->trace, record).pid;

	buf_puts(out, "<user stack trace>");
	for (uint64_t offset = form->callers->offset; offset + form->long_size <= record->size;
	     offset += form->long_size) {
		uint64_t address = load_uint(record->data + offset, form->long_size, form->swap);
		const struct user_name *name =
			user_names_find(&form->trace->user_names, pid, address);

		if (name)
			buf_printf(out, "\n=> %.*s (%" PRIx64 ")", (int)name->len, name->text,
				   address);
		else if (address)
			buf_printf(out, "\n=> %" PRIx64, address);
	}
}

static char *put_duration(char *at, uint64_t ns)
{
	unsigned int weight = (ns > 10 * NSEC_PER_USEC) + (ns > 100 * NSEC_PER_USEC) +
			      (ns > NSEC_PER_MSEC) + (ns > NSEC_PER_SEC);

	*at++ = " +!#$"[weight];
	*at++ = ' ';

	char *number = at;

	at = put_decimal(at, ns / NSEC_PER_USEC);
	if (at - number < DURATION_WIDTH) {
		*at++ = '.';
		at = put_decimal_fixed(at, ns % NSEC_PER_USEC, 3);
	}

	size_t width = at - number;

	return put_spaces(put_literal(at, " us "), DURATION_WIDTH - MIN(width, DURATION_WIDTH));
}

static char *put_graph_name(char *at, const struct symbol *symbol, uint64_t address)
{
	return symbol ? mempcpy(at, symbol->name, symbol->name_len) : put_hex(at, address);
}

static void put_return_address(const struct ftrace_form *form, const struct record *record,
			       struct buf *out)
{
	const struct symbol *caller = symbol_in(form, form->return_address, record);

	if (!caller)
		return;
	buf_puts(out, " /* <-");
	buf_append(out, caller->name, caller->name_len);
	buf_puts(out, " */");
}

static void put_graph_depth(const struct ftrace_form *form, int32_t depth, struct buf *out)
{
	char *at = form->options->depth ? buf_reserve(out, 2 * DIGITS_ROOM) : NULL;

	if (at)
		buf_commit(out, put_literal(put_signed(put_literal(at, " ("), depth), ")"));
}

/* What follows the name, where there is more to show than empty parentheses. */
static void put_call_details(const struct ftrace_form *form, const struct record *record,
			     enum graph_shape shape, int32_t depth, struct buf *out)
{
	if (form->arguments.words)
		arguments_print(arguments_of(&form->arguments, record), out);
	else
		buf_puts(out, "()");
	if (shape == GRAPH_LEAF) {
		buf_putc(out, ';');
		put_graph_depth(form, depth, out);
	}
	if (form->return_address)
		put_return_address(form, record, out);
	if (shape == GRAPH_OPEN) {
		buf_puts(out, " {");
		put_graph_depth(form, depth, out);
	}
}

void put_graph_line(const struct ftrace_form *form, const struct record *record,
		    enum graph_shape shape, uint64_t duration, struct buf *out)
{
	bool is_named = shape != GRAPH_CLOSE || form->options->tail_names;
	uint64_t address = field_bits(form->function, record, form->swap);
	const struct symbol *symbol = is_named ? symbols_find(form->symbols, address) : NULL;
	int32_t depth = field_value(form->depth, record, form->swap);
	size_t indent = 2 * MIN(MAX(depth, 0), DEEPEST_INDENT);
	char *at = buf_reserve(out, indent + (symbol ? symbol->name_len : 0) + 96 + DIGITS_ROOM);

	if (!at)
		return;
	at = shape == GRAPH_OPEN ? put_spaces(at, 13) : put_duration(at, duration);
	at = put_spaces(put_literal(at, "|"), 2 + indent);
	if (shape == GRAPH_CLOSE) {
		*at++ = '}';
		if (symbol)
			at = put_literal(put_graph_name(put_literal(at, " /* "), symbol, 0), " */");
	} else if (form->return_address || form->arguments.signatures ||
		   has_arguments(&form->arguments, record)) {
		buf_commit(out, put_graph_name(at, symbol, address));
		put_call_details(form, record, shape, depth, out);
		return;
	} else {
		at = put_graph_name(at, symbol, address);
		at = shape == GRAPH_OPEN ? put_literal(at, "() {") : put_literal(at, "();");
	}
	buf_commit(out, at);
	put_graph_depth(form, depth, out);
	if (shape == GRAPH_CLOSE && form->result)
		put_graph_result(form, field_bits(form->result, record, form->swap), out);
}

void put_graph_result(const struct ftrace_form *exit, uint64_t result, struct buf *out)
{
	const struct ftrace_form_options *options = exit->options;
	bool is_error = result >= (uint64_t)-MAX_ERRNO;
	char *at = buf_reserve(out, sizeof(" (ret=0x)") + 2 * DIGITS_ROOM);

	if (!at || options->no_results)
		return;
	at = put_literal(at, " (ret=");
	if (options->decimal_results || (is_error && !options->hex_results))
		at = put_signed(at, result);
	else
		at = put_hex(put_literal(at, "0x"), result);
	buf_commit(out, put_literal(at, ")"));
}
