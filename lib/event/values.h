/* SPDX-License-Identifier: MIT */
/*
 * An event's fields as typed values. A field has one type, which its format decides, so a table's
 * column never changes type. Safe on any bytes: what an event is too short for is 0 or empty.
 */
#pragma once

#include "base/buf.h"
#include "event/arguments.h"

enum value_type {
	VALUE_SIGNED,	/* number */
	VALUE_UNSIGNED, /* number */
	VALUE_ADDRESS,	/* number: a pointer */
	VALUE_SYMBOL, /* number: an address in the kernel's code; and symbol, if the file has it */
	VALUE_TEXT,   /* text */
	VALUE_INTERNED,	 /* number: the address of a string; and text, if the file has it */
	VALUE_ARGUMENTS, /* no one value: step through them with the field's reader */
};

struct integer_type {
	uint8_t size;
	bool is_signed;
};

/*
 * Of a scalar @field of 1, 2, 4 or 8 bytes. It is the field's own, but for a system call's
 * arguments, which are stored as unsigned longs whatever they were declared as.
 */
struct integer_type declared_type(const struct event_format *format,
				  const struct event_field *field);

/* Read-only once made, and for any thread. */
struct typed_field {
	const char *name;
	enum value_type type; /* of an array, its elements', which are never text */
	bool is_array;
	bool is_real;	     /* text that spells a floating-point number, or nan or inf */
	bool is_span_values; /* JSON, after a space that is only there for the print format */
	bool shows_offset;   /* a symbol: where in the function matters */

	/* Where the value lies, and how to read it. */
	const struct event_field *layout;
	const struct symbols *symbols;
	const struct kernel_strings *strings;
	struct print_program *message; /* makes trace_printk()'s text of its packed arguments */
	const struct argument_reader *arguments;
	uint8_t size;	   /* of a number, as stored */
	uint8_t used_size; /* and how much of that counts */
	bool swap;
	bool is_stack;
	bool drops_newline;
};

/*
 * All but the common fields, in order. In a trace with BTF, an event that may have a function's
 * arguments has one more at the end: "arguments", which gives its array `args` by name.
 */
struct typed_fields {
	struct argument_reader arguments;
	uint32_t count;
	struct typed_field items[];
};

/* Call from one thread at a time: it may load symbols and strings. @catalog must outlive it. */
must_check struct error *typed_fields_create(struct catalog *catalog,
					     const struct event_format *format,
					     struct typed_fields **out);
void typed_fields_free(struct typed_fields *fields);
DEFINE_SCOPED(typed_fields, typed_fields_free);

struct typed_value {
	uint64_t number;	     /* sign-extended for VALUE_SIGNED */
	const struct symbol *symbol; /* or NULL */
	const char *text;	     /* or NULL; any bytes but NUL, and not terminated */
	uint32_t len;
};

static inline uint64_t typed_narrowed(const struct typed_field *field, uint64_t bits)
{
	unsigned int unused = 64 - 8 * field->used_size;

	return field->type == VALUE_SIGNED ? (uint64_t)((int64_t)(bits << unused) >> unused)
					   : bits << unused >> unused;
}

/* Only the number of a field that is neither an array nor VALUE_TEXT. */
static inline uint64_t typed_number(const struct typed_field *field, const struct record *record)
{
	return typed_narrowed(field, field_bits(field->layout, record, field->swap));
}

/*
 * Of a field that is no array. The text lies in the event, the catalog or @scratch, which it may
 * overwrite; ask buf_check() of that in the end.
 */
struct typed_value typed_value_of(const struct typed_field *field, const struct record *record,
				  struct buf *scratch);

struct typed_array {
	const uint8_t *data; /* in the event */
	uint32_t count;
};

struct typed_array typed_array_of(const struct typed_field *field, const struct record *record);
struct typed_value typed_element(const struct typed_field *field, struct typed_array array,
				 uint32_t index);

/* Appends -1, 7, 0xffff8881, vfs_read, vfs_read+0x1c or the text; 0x… for what has no name. */
void typed_value_print(const struct typed_field *field, const struct typed_value *value,
		       struct buf *out);

/*
 * Names for the fields' columns, which differ from each other even to a database that ignores
 * case. One that is among the words of @reserved gets "field_" in front.
 */
must_check struct error *name_columns(struct arena *arena, const struct typed_fields *fields,
				      const char *reserved, const char ***out);

/* Stands for the events whose id has no format: "unknown", with that id and the rest as data. */
must_check struct error *unknown_event_format(struct arena *arena, struct trace_abi abi,
					      const struct event_format **out);
