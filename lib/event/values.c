// SPDX-License-Identifier: MIT
#include "event/values.h"

#include "base/digits.h"
#include "event/field-uses.h"
#include "event/print-fmt.h"
#include "event/print/pointers.h"

static bool is_event(const struct event_format *format, const char *system, const char *name)
{
	return !strcmp(format->name, name) && !strcmp(format->system, system);
}

struct integer_type declared_type(const struct event_format *format,
				  const struct event_field *field)
{
	struct integer_type declared = { field->size, field->is_signed };

	if (strcmp(format->system, "syscalls") || field->is_pointer)
		return declared;

	struct token word = token_at(field->type + (strncmp(field->type, "const ", 6) ? 0 : 6));
	bool is_int = token_is_among(
		word, "int pid_t clockid_t timer_t key_t key_serial_t mqd_t rwf_t __s32");

	declared.is_signed |= is_int || token_is_among(word, "long off_t loff_t");
	if (is_int || !strcmp(word.text, "unsigned int"))
		declared.size = MIN(field->size, sizeof(int32_t));
	return declared;
}

static void type_number(struct typed_field *field, const struct event_format *format,
			const struct conversion *shown)
{
	const struct event_field *layout = field->layout;

	if (shown->letter == 'p' && conversion_is_symbol(shown)) {
		field->type = VALUE_SYMBOL;
		field->shows_offset = !strchr("sf", shown->extension[0]);
	} else if (token_is_among(token_at(field->name),
				  "__probe_ip __probe_func __probe_ret_ip")) {
		field->type = VALUE_SYMBOL;
		field->shows_offset = true;
	} else if (shown->letter == 's') {
		field->type = VALUE_INTERNED;
	} else if (layout->is_pointer || shown->letter == 'p' ||
		   (is_event(format, "flyrec", "sample") && !strcmp(field->name, "ip"))) {
		field->type = VALUE_ADDRESS;
	} else {
		struct integer_type declared = declared_type(format, layout);

		field->type = declared.is_signed ? VALUE_SIGNED : VALUE_UNSIGNED;
		field->used_size = declared.size;
	}
}

static void type_array(struct typed_field *field, const struct event_format *format,
		       struct trace_abi abi)
{
	const struct event_field *layout = field->layout;
	bool is_kernels = is_event(format, "ftrace", "kernel_stack");

	field->is_array = true;
	field->is_stack = (is_kernels || is_event(format, "ftrace", "user_stack")) &&
			  !strcmp(field->name, "caller");
	if (field->is_stack) {
		field->type = is_kernels ? VALUE_SYMBOL : VALUE_ADDRESS;
		field->size = field->used_size = abi.long_size;
	} else if (!is_integer_size(layout->element_size) || layout->is_text) {
		field->type = VALUE_UNSIGNED;
		field->size = field->used_size = 1;
	} else if (layout->is_pointer) {
		field->type = VALUE_ADDRESS;
	}
}

static struct error *type_field(struct typed_field *field, struct catalog *catalog,
				const struct event_format *format, const struct field_use *use)
{
	const struct event_field *layout = field->layout;

	if (is_event(format, "ftrace", "bprint") && !strcmp(field->name, "buf")) {
		auto_error struct error *err =
			print_program_compile(catalog, format, &field->message);

		if (err && error_kind(err) == ERR_NOMEM)
			return take_ptr(&err);
	}
	if (field->message || use->content == CONTENT_TEXT)
		field->type = VALUE_TEXT;
	else if (layout->kind == FIELD_SCALAR && is_integer_size(layout->size))
		type_number(field, format, &use->shown);
	else
		type_array(field, format, catalog_abi(catalog));
	field->is_real = field->type == VALUE_TEXT && is_event(format, "flyrec", "counter_real");
	field->is_span_values = !strcmp(field->name, "args") && !strcmp(format->system, "flyrec");
	if (field->type == VALUE_SYMBOL)
		return catalog_symbols(catalog, &field->symbols);
	return field->type == VALUE_INTERNED ? catalog_strings(catalog, &field->strings) : NULL;
}

static struct error *add_arguments(struct typed_fields *fields, struct catalog *catalog,
				   const struct event_format *format)
{
	TRY(argument_reader_init(&fields->arguments, catalog, format));
	if (fields->arguments.signatures)
		fields->items[fields->count++] = (struct typed_field){
			.name = "arguments",
			.type = VALUE_ARGUMENTS,
			.layout = fields->arguments.words,
			.arguments = &fields->arguments,
		};
	return NULL;
}

struct error *typed_fields_create(struct catalog *catalog, const struct event_format *format,
				  struct typed_fields **out)
{
	uint32_t count = format->field_count - format->common_count;
	scoped(typed_fields) struct typed_fields *fields =
		calloc(1, sizeof(*fields) + (count + 1) * sizeof(fields->items[0]));
	auto_free struct field_use *uses = NULL;

	if (!fields)
		return error_nomem();
	TRY(find_field_uses(format, catalog_abi(catalog), &uses));
	for (uint32_t i = format->common_count; i < format->field_count; i++) {
		const struct event_field *layout = &format->fields[i];
		struct typed_field *field = &fields->items[fields->count++];

		*field = (struct typed_field){
			.name = layout->name,
			.type = layout->is_signed ? VALUE_SIGNED : VALUE_UNSIGNED,
			.layout = layout,
			.size = layout->element_size,
			.used_size = layout->element_size,
			.swap = catalog_abi(catalog).swap,
			.drops_newline = !strcmp(format->system, "ftrace"),
		};
		TRY(type_field(field, catalog, format, &uses[i]));
	}
	TRY(add_arguments(fields, catalog, format));
	*out = take_ptr(&fields);
	return NULL;
}

void typed_fields_free(struct typed_fields *fields)
{
	for (uint32_t i = 0; fields && i < fields->count; i++)
		print_program_free(fields->items[i].message);
	free(fields);
}

static struct typed_value text_value(const struct typed_field *field, const char *text, size_t len)
{
	len -= field->drops_newline && len && text[len - 1] == '\n';
	return (struct typed_value){ .text = text, .len = len };
}

static struct typed_value message_of(const struct typed_field *field, const struct record *record,
				     struct buf *scratch)
{
	scratch->len = 0;
	print_program_run(field->message, record, scratch);

	/* The caller's name comes first, and has a field of its own. */
	const char *line = buf_string(scratch), *colon = strstr(line, ": ");
	const char *text = colon ? colon + strlen(": ") : line;

	return text_value(field, text, strlen(text));
}

static struct typed_value interned_at(const struct typed_field *field, uint64_t address,
				      struct buf *scratch)
{
	const struct kernel_string *string = kernel_strings_find(field->strings, address);
	struct typed_value value = { 0 };

	if (string) {
		const char *text = string->text;

		if (strchr(text, '\\')) {
			scratch->len = 0;
			append_kernel_text(scratch, text, strlen(text));
			text = buf_string(scratch);
		}
		value = text_value(field, text, strlen(text));
	}
	value.number = address;
	return value;
}

static struct typed_value number_value(const struct typed_field *field, uint64_t number)
{
	return (struct typed_value){ number,
				     field->symbols ? symbols_find(field->symbols, number) : NULL };
}

struct typed_value typed_value_of(const struct typed_field *field, const struct record *record,
				  struct buf *scratch)
{
	if (field->type == VALUE_INTERNED)
		return interned_at(field, typed_number(field, record), scratch);
	if (field->type != VALUE_TEXT)
		return number_value(field, typed_number(field, record));
	if (unlikely(field->message))
		return message_of(field, record, scratch);

	struct field_bytes text = field_text(field->layout, record, field->swap);

	if (field->is_span_values && text.len && *text.data == ' ')
		text = (struct field_bytes){ text.data + 1, text.len - 1 };

	return text_value(field, (const char *)text.data, text.len);
}

/* The format declares eight callers, whatever the event holds; 0 or all ones ends them early. */
static struct typed_array callers_of(const struct typed_field *field, const struct record *record)
{
	uint32_t offset = MIN(field->layout->offset, record->size);
	struct typed_array array = { record->data + offset };

	for (; array.count < (record->size - offset) / field->size; array.count++) {
		uint64_t address = load_uint(array.data + (size_t)array.count * field->size,
					     field->size, field->swap);

		if (!address || address == typed_narrowed(field, UINT64_MAX))
			break;
	}
	return array;
}

struct typed_array typed_array_of(const struct typed_field *field, const struct record *record)
{
	if (field->is_stack)
		return callers_of(field, record);

	struct field_bytes bytes = field_bytes(field->layout, record, field->swap);

	return (struct typed_array){ bytes.data, bytes.len / field->size };
}

struct typed_value typed_element(const struct typed_field *field, struct typed_array array,
				 uint32_t index)
{
	uint64_t bits =
		load_uint(array.data + (size_t)index * field->size, field->size, field->swap);

	return number_value(field, typed_narrowed(field, bits));
}

void typed_value_print(const struct typed_field *field, const struct typed_value *value,
		       struct buf *out)
{
	const struct symbol *symbol = value->symbol;
	char *at = buf_reserve(out, (symbol ? symbol->name_len : value->len) + 2 * DIGITS_ROOM);

	if (!at)
		return;
	if (value->text) {
		at = mempcpy(at, value->text, value->len);
	} else if (symbol) {
		at = mempcpy(at, symbol->name, symbol->name_len);
		if (field->shows_offset && value->number != symbol->address)
			at = put_hex(put_literal(at, "+0x"), value->number - symbol->address);
	} else if (field->type == VALUE_SIGNED) {
		at = put_signed(at, value->number);
	} else if (field->type == VALUE_UNSIGNED) {
		at = put_decimal(at, value->number);
	} else {
		at = put_hex(put_literal(at, "0x"), value->number);
	}
	buf_commit(out, at);
}

static bool is_reserved(const char *name, const char *reserved)
{
	for (size_t len; (len = strcspn(reserved, " ")); reserved += len + !!reserved[len])
		if (!strncasecmp(name, reserved, len) && !name[len])
			return true;
	return false;
}

static bool is_taken(const char *name, const char *const *names, uint32_t count)
{
	while (count--)
		if (!strcasecmp(name, names[count]))
			return true;
	return false;
}

struct error *name_columns(struct arena *arena, const struct typed_fields *fields,
			   const char *reserved, const char ***out)
{
	const char **names = arena_alloc(arena, (fields->count + 1) * sizeof(*names));
	auto_buf struct buf name = { 0 };

	if (!names)
		return error_nomem();
	for (uint32_t i = 0; i < fields->count; i++) {
		const char *own = fields->items[i].name;

		name.len = 0;
		buf_printf(&name, "%s%s", is_reserved(own, reserved) ? "field_" : "", own);
		while (!name.failed && is_taken(buf_string(&name), names, i))
			buf_printf(&name, "_%u", i + 1);
		TRY(buf_check(&name));
		names[i] = arena_string(arena, buf_string(&name), name.len);
		if (!names[i])
			return error_nomem();
	}
	*out = names;
	return NULL;
}

struct error *unknown_event_format(struct arena *arena, struct trace_abi abi,
				   const struct event_format **out)
{
	static const char text[] = "name: unknown\nID: 0\n"
				   "field:unsigned short id; offset:0; size:2;\n"
				   "field:u8 data[]; offset:8; size:0;\n";
	struct event_format *format = arena_alloc(arena, sizeof(*format));

	*out = format;
	return format ? event_format_parse(arena, abi, "flyrec", text, strlen(text), format)
		      : error_nomem();
}
