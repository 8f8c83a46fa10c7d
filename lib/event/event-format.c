// SPDX-License-Identifier: MIT
#include "event/event-format.h"

#include "base/words.h"

#include <ctype.h>

#include "base/lines.h"

#define MAX_FORMAT_SIZE (1 * MiB)
#define MAX_FIELDS 1024
#define BLANKS " \t"

/* What follows @prefix, past any blanks; NULL if @text does not start with it. */
static char *after(char *text, const char *prefix)
{
	size_t len = strlen(prefix);

	return strncmp(text, prefix, len) ? NULL : text + len + strspn(text + len, BLANKS);
}

static size_t trimmed_length(const char *text, size_t len)
{
	while (len && isspace((unsigned char)text[len - 1]))
		len--;
	return len;
}

static bool read_attribute(const char *attributes, const char *name, uint32_t *out)
{
	const char *at = strstr(attributes, name);
	char *end = NULL;
	unsigned long long value = at ? strtoull(at + strlen(name), &end, 10) : 0;

	if (!at || end == at + strlen(name) || value > UINT32_MAX)
		return false;
	*out = value;
	return true;
}

/* 0 if the name does not tell. */
static uint32_t size_of_type(const char *type, struct trace_abi abi)
{
	static const struct {
		const char *ending;
		uint32_t size; /* 0: a long's */
	} types[] = {
		{ "*", 0 },	    { "long long", 8 }, { "long long int", 8 },
		{ "long", 0 },	    { "long int", 0 },	{ "size_t", 0 },
		{ "cpumask_t", 0 }, { "short", 2 },	{ "short int", 2 },
		{ "int", 4 },	    { "unsigned", 4 },	{ "pid_t", 4 },
		{ "char", 1 },	    { "bool", 1 },	{ "8", 1 },
		{ "8_t", 1 },	    { "16", 2 },	{ "16_t", 2 },
		{ "32", 4 },	    { "32_t", 4 },	{ "64", 8 },
		{ "64_t", 8 },
	};
	size_t len = strlen(type);

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		size_t ending_len = strlen(types[i].ending);

		if (len >= ending_len && !strcmp(type + len - ending_len, types[i].ending))
			return types[i].size ? types[i].size : abi.long_size;
	}
	return 0;
}

/* Cuts every [...] out of @declaration. Returns the count in the only one, if it is a number. */
static uint32_t cut_brackets(char *declaration, bool *is_array)
{
	char *to = declaration;
	uint32_t count = 0;
	size_t depth = 0;

	for (char *from = declaration; *from; from++) {
		if (*from == '[' && !depth++) {
			char *end;

			count = strtoul(from + 1, &end, 0);
			count = *end == ']' && !*is_array ? count : 0;
			*is_array = true;
		} else if (!depth) {
			*to++ = *from;
		} else if (*from == ']' && !--depth) {
			*to++ = ' ';
		}
	}
	*to = '\0';
	return count;
}

/*
 * Some kernels around 3.10 give every array one declaration, such as "char NAME[32]", and only the
 * size is true. Of those that are not bytes, a format indexes a system call's six arguments.
 */
static uint32_t size_of_declared_char(const struct event_field *field, struct trace_abi abi)
{
	return !strcmp(field->name, "args") && field->size == 6u * abi.long_size ? abi.long_size
										 : 1;
}

static void size_elements(struct event_field *field, uint32_t count, struct trace_abi abi)
{
	if (field->kind == FIELD_SCALAR)
		field->element_size = field->size;
	else if (count && count != field->size && !strcmp(field->type, "char") &&
		 field->kind == FIELD_ARRAY)
		field->element_size = size_of_declared_char(field, abi);
	else if (field->kind == FIELD_ARRAY && count && field->size && field->size % count == 0)
		field->element_size = field->size / count;
	else
		field->element_size = size_of_type(field->type, abi);
	field->is_text = field->kind != FIELD_SCALAR && !field->is_pointer &&
			 (strstr(field->type, "char") || !*field->type) && field->element_size <= 1;
}

/* "unsigned long args[6];	offset:16;	size:48;	signed:0;" */
static struct error *parse_field(struct arena *arena, struct trace_abi abi, char *line,
				 struct event_field *field)
{
	char *attributes = strchr(line, ';');
	uint32_t is_signed = 0;
	bool is_array = false;

	if (!attributes || !read_attribute(attributes, "offset:", &field->offset) ||
	    !read_attribute(attributes, "size:", &field->size))
		return error_new(ERR_DAMAGED, "the field '%.60s' has no offset or size", line);
	read_attribute(attributes, "signed:", &is_signed);
	*attributes = '\0';

	char *absolute = after(line, "__data_loc "), *relative = after(line, "__rel_loc ");
	char *type = absolute ? absolute : relative ? relative : line;
	uint32_t count = cut_brackets(type, &is_array);
	char *name_end = type + trimmed_length(type, strlen(type)), *name = name_end;

	while (name > type && !strchr(BLANKS "*", name[-1]))
		name--;
	field->name = arena_string(arena, name, name_end - name);
	field->type = arena_string(arena, type, trimmed_length(type, name - type));
	if (!field->name || !field->type)
		return error_nomem();
	/* Old kernels write an array that ends the event as "char buf", of size 0. */
	field->kind = absolute			 ? FIELD_DATA_LOC
		      : relative		 ? FIELD_REL_LOC
		      : is_array || !field->size ? FIELD_ARRAY
						 : FIELD_SCALAR;
	field->is_signed = is_signed;
	field->is_pointer = strchr(field->type, '*');
	size_elements(field, count, abi);
	return NULL;
}

static struct error *parse_lines(struct arena *arena, struct trace_abi abi, struct buf *text,
				 struct event_field *fields, struct event_format *out)
{
	struct lines lines = lines_of(text);
	bool has_id = false;
	char *line, *rest;

	TRY(buf_check(text));
	while ((line = lines_next(&lines))) {
		line += strspn(line, BLANKS);
		if ((rest = after(line, "field:")) || (rest = after(line, "field special:"))) {
			struct event_field *field = &fields[out->field_count++];

			TRY(parse_field(arena, abi, rest, field));
			if (out->common_count + 1 == out->field_count &&
			    has_prefix(field->name, "common_"))
				out->common_count++;
		} else if ((rest = after(line, "name:"))) {
			out->name = arena_string(arena, rest, trimmed_length(rest, strlen(rest)));
			if (!out->name)
				return error_nomem();
		} else if (after(line, "ID:")) {
			has_id = read_attribute(line, "ID:", &out->id) && out->id <= UINT16_MAX;
		}
	}
	if (!out->name || !has_id)
		return error_new(ERR_DAMAGED, "it has no name or no id");
	return NULL;
}

struct error *event_format_parse(struct arena *arena, struct trace_abi abi, const char *system,
				 const char *text, size_t len, struct event_format *out)
{
	static const char print_heading[] = "\nprint fmt:";
	auto_buf struct buf layout = { 0 };
	size_t most_fields = 0;

	if (len > MAX_FORMAT_SIZE)
		return error_new(ERR_LIMIT, "it is over 1 MiB long");
	*out = (struct event_format){ .system = system, .text = arena_string(arena, text, len) };
	if (!out->text)
		return error_nomem();

	const char *print = strstr(out->text, print_heading);

	buf_append(&layout, out->text, print ? (size_t)(print - out->text) : strlen(out->text));
	print = print ? print + strlen(print_heading) : "";
	print += strspn(print, BLANKS);
	out->print_fmt = arena_string(arena, print, trimmed_length(print, strlen(print)));

	for (const char *at = buf_string(&layout); (at = strstr(at, "field")); at++)
		most_fields++;
	if (most_fields > MAX_FIELDS)
		return error_new(ERR_LIMIT, "it has over %u fields", MAX_FIELDS);

	struct event_field *fields = arena_alloc(arena, most_fields * sizeof(*fields));

	if (!fields || !out->print_fmt)
		return error_nomem();
	out->fields = fields;

	struct error *err = parse_lines(arena, abi, &layout, fields, out);

	return out->name ? error_wrap(err, "%s", out->name) : err;
}

const struct event_field *event_format_field(const struct event_format *format, const char *name)
{
	for (uint32_t i = 0; i < format->field_count; i++)
		if (!strcmp(format->fields[i].name, name))
			return &format->fields[i];
	return NULL;
}

static const struct event_field *find_bound_field(const struct event_format *format,
						  const char *names)
{
	names += *names == '?';
	for (uint32_t i = 0; i < format->field_count; i++) {
		const struct event_field *field = &format->fields[i];
		bool has_type = *names == '$' ? field->is_text
					      : *names == '*' || field->kind == FIELD_SCALAR;

		if (has_type && words_have(names + strspn(names, "$*"), field->name))
			return field;
	}
	return NULL;
}

bool event_bind_fields(const struct event_format *format, const char *const *names, size_t count,
		       struct event_field *out)
{
	for (size_t i = 0; i < count; i++) {
		const struct event_field *field =
			names[i] ? find_bound_field(format, names[i]) : NULL;

		if (!field && names[i] && *names[i] != '?')
			return false;
		out[i] = field ? *field : (struct event_field){ .offset = UINT32_MAX };
	}
	return true;
}
