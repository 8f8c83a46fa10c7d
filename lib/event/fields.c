// SPDX-License-Identifier: MIT
#include "event/fields.h"

#include <inttypes.h>

#include "base/digits.h"
#include "event/arguments.h"
#include "event/field-uses.h"
#include "event/print/pointers.h"

static bool may_be_text(const struct event_field *field)
{
	return field->is_text || strstr(field->type, "u8") || strstr(field->type, "s8");
}

/* Whatever the locale. */
static bool is_printable(struct field_bytes text)
{
	for (uint32_t i = 0; i < text.len; i++) {
		uint8_t c = text.data[i];

		if ((c < ' ' || c > '~') && (c < '\t' || c > '\r'))
			return false;
	}
	return true;
}

static void print_bare_array(const struct event_field *field, bool is_binary, bool swap,
			     const struct record *record, struct buf *out)
{
	struct field_bytes text =
		is_binary ? field_unpadded(field, record, swap) : field_text(field, record, swap);
	struct field_bytes bytes = field_bytes(field, record, swap);

	if (may_be_text(field) && ((!field->size && !is_binary) || is_printable(text))) {
		buf_append(out, text.data, text.len);
		return;
	}
	/* Nothing says how much of the event's tail an array of no size fills. */
	if (!field->size && !(is_binary && may_be_text(field)))
		bytes.len = 0;

	char *at = buf_reserve(out, sizeof("ARRAY[]") + (size_t)4 * bytes.len + DIGITS_ROOM);

	if (!at)
		return;
	at = put_literal(at, "ARRAY[");
	for (uint32_t i = 0; i < bytes.len; i++)
		at = put_hex_digits(i ? put_literal(at, ", ") : at, bytes.data[i], 2);
	buf_commit(out, put_literal(at, "]"));
}

static void print_argument_words(const struct event_field *field, bool swap,
				 const struct record *record, struct buf *out)
{
	uint32_t count = argument_word_count(field, record->size);
	char *at = buf_reserve(out, ARGUMENT_ROOM(count) + count);

	if (!at)
		return;
	at = put_literal(at, "ARRAY[");
	for (size_t i = 0; i < count; i++)
		at = put_hex(i ? put_literal(at, ", 0x") : put_literal(at, "0x"),
			     load_uint(record->data + field->offset + i * field->element_size,
				       field->element_size, swap));
	buf_commit(out, put_literal(at, "]"));
}

static void print_bare_value(const struct event_format *format, const struct event_field *field,
			     bool is_binary, bool swap, const struct record *record,
			     struct buf *out)
{
	/* To trace-cmd, the array that ends an old kernel's bprint is a number, always 0. */
	bool lacks_brackets = !field->size && !field->is_text && strstr(format->text, " buf;");

	if (!field->size && field == argument_words_field(format)) {
		print_argument_words(field, swap, record, out);
		return;
	}
	if (field->kind != FIELD_SCALAR && !lacks_brackets) {
		print_bare_array(field, is_binary, swap, record, out);
		return;
	}

	uint64_t bits = field_bits(field, record, swap);
	int64_t value = field_value(field, record, swap);
	bool is_long = strstr(field->type, "long");
	char *at = buf_reserve(out, 2 * DIGITS_ROOM);

	if (!at)
		return;
	if (field->is_pointer || (is_long && (!field->is_signed || field->size == 4)))
		at = put_hex(put_literal(at, "0x"), bits);
	else if (!field->is_signed)
		at = put_decimal(at, bits);
	else if (field->size == 2 && value >= 0)
		at = put_decimal_right(at, value, 2);
	else
		at = put_signed(at, value);
	buf_commit(out, at);
}

static void print_label(const struct event_field *field, struct buf *out)
{
	buf_putc(out, ' ');
	buf_puts(out, field->name);
	buf_putc(out, '=');
}

/* As trace-cmd searches: onwards from the last find and around, until one ends the format. */
static const struct format_use *next_use(struct format_uses *uses, const struct event_field *field)
{
	for (size_t i = 0; i < uses->list.count; i++) {
		size_t at = (uses->next + i) % uses->list.count;
		const struct format_use *use = &uses->list.items[at];

		if (use->field.kind != TOKEN_WORD || !token_is(use->field, field->name))
			continue;
		uses->next = at + 1;
		if (use->ends_format)
			uses->list.count = 0;
		return use;
	}
	return NULL;
}

struct raw_field {
	struct print_program *program; /* or NULL, for the bare value */
	bool is_symbol;
};

struct raw_fields {
	const struct event_format *format;
	bool swap;
	const struct symbols *symbols;
	struct field_use *uses; /* by field */
	struct arena arena;
	struct raw_field fields[];
};

/* Leaves *@out NULL if @print_fmt does not compile. */
static struct error *try_compile(struct raw_fields *raw, struct catalog *catalog,
				 const char *print_fmt, struct print_program **out)
{
	struct event_format *part = arena_alloc(&raw->arena, sizeof(*part));

	if (!part)
		return error_nomem();
	*part = *raw->format;
	part->print_fmt = arena_string(&raw->arena, print_fmt, strlen(print_fmt));
	if (!part->print_fmt)
		return error_nomem();

	auto_error struct error *err = print_program_compile(catalog, part, out);

	return err && error_kind(err) == ERR_NOMEM ? take_ptr(&err) : NULL;
}

static struct error *compile_use(struct raw_fields *raw, struct catalog *catalog,
				 const struct format_use *use, struct raw_field *out)
{
	auto_buf struct buf text = { 0 };

	buf_printf(&text, "\"%s%.*s\", %.*s", use->follows_0x ? "0x" : "", use->len, use->text,
		   use->argument_len, use->argument);
	TRY(try_compile(raw, catalog, buf_string(&text), &out->program));
	out->is_symbol = use->conversion.letter == 'p' && conversion_is_symbol(&use->conversion);
	if (out->is_symbol)
		TRY(catalog_symbols(catalog, &raw->symbols));
	return buf_check(&text);
}

static struct error *compile_uses(struct raw_fields *raw, struct catalog *catalog,
				  struct format_uses *uses)
{
	const struct event_format *format = raw->format;
	scoped(print_program) struct print_program *whole = NULL;
	auto_buf struct buf text = { 0 };

	if (!strcmp(format->system, "ftrace") && !strcmp(format->name, "bprint"))
		return NULL;
	/* The conversions of a format that does not compile are not to be trusted. */
	TRY(try_compile(raw, catalog, format->print_fmt, &whole));
	if (!whole)
		return NULL;
	TRY(find_uses(format->print_fmt, catalog_abi(catalog), &text, uses));
	for (uint32_t i = format->common_count; i < format->field_count; i++) {
		const struct format_use *use = next_use(uses, &format->fields[i]);

		if (use && format->fields[i].kind == FIELD_SCALAR)
			TRY(compile_use(raw, catalog, use, &raw->fields[i]));
	}
	return NULL;
}

struct error *raw_fields_create(struct catalog *catalog, const struct event_format *format,
				struct raw_fields **out)
{
	scoped(raw_fields) struct raw_fields *raw =
		calloc(1, sizeof(*raw) + format->field_count * sizeof(raw->fields[0]));
	struct format_uses uses = { 0 };

	if (!raw)
		return error_nomem();
	raw->format = format;
	raw->swap = catalog_abi(catalog).swap;
	TRY(find_field_uses(format, catalog_abi(catalog), &raw->uses));

	struct error *err = compile_uses(raw, catalog, &uses);

	free(uses.list.items);
	if (!err)
		*out = take_ptr(&raw);
	return err;
}

void raw_fields_hide_addresses(struct raw_fields *raw)
{
	for (uint32_t i = 0; i < raw->format->field_count; i++)
		raw->fields[i].is_symbol = false;
}

void raw_fields_print(const struct raw_fields *raw, const struct record *record, struct buf *out)
{
	for (uint32_t i = raw->format->common_count; i < raw->format->field_count; i++) {
		const struct event_field *field = &raw->format->fields[i];
		const struct raw_field *how = &raw->fields[i];

		print_label(field, out);
		if (!how->program) {
			print_bare_value(raw->format, field, raw->uses[i].content == CONTENT_BINARY,
					 raw->swap, record, out);
		} else if (how->is_symbol) {
			uint64_t address = field_bits(field, record, raw->swap);

			if (symbols_find(raw->symbols, address))
				print_program_run(how->program, record, out);
			buf_printf(out, " (0x%" PRIx64 ")", address);
		} else {
			print_program_run(how->program, record, out);
		}
	}
}

void raw_fields_free(struct raw_fields *raw)
{
	if (!raw)
		return;
	for (uint32_t i = 0; i < raw->format->field_count; i++)
		print_program_free(raw->fields[i].program);
	arena_release(&raw->arena);
	free(raw->uses);
	free(raw);
}
