// SPDX-License-Identifier: MIT
/* The kinds of event that a writer's caller makes up. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "api/writer.h"
#include "base/cpu-set.h"
#include "base/words.h"
#include "session/soft/events.h"

/* It fits the smallest page that a kernel has, with the headers and a count of losses. */
#define MAX_EVENT_SIZE 4000
#define MAX_FIELDS 64
#define MAX_NAME 64
#define BLANKS " \t\r\n"

enum draft_shape {
	SHAPE_NUMBER,
	SHAPE_STRING,
	SHAPE_BYTES
};

static const struct field_type {
	const char *name;
	const char *declaration;
	const char *conversion;
	uint32_t size;
	bool is_signed;
	enum draft_shape shape;
} types[] = {
	{ "u8", "u8", "%u", 1 },
	{ "u16", "u16", "%u", 2 },
	{ "u32", "u32", "%u", 4 },
	{ "u64", "u64", "%llu", 8 },
	/* trace-cmd's readers extend no sign but by the conversion's width. */
	{ "s8", "s8", "%hhd", 1, true },
	{ "s16", "s16", "%hd", 2, true },
	{ "s32", "s32", "%d", 4, true },
	{ "s64", "s64", "%lld", 8, true },
	{ "string", "__data_loc char[]", "%s", 4, false, SHAPE_STRING },
	{ "bytes", "__data_loc u8[]", "%s", 4, false, SHAPE_BYTES },
};

struct draft_field {
	const char *name;
	const struct field_type *type;
	uint32_t offset;
	struct buf value; /* unless it is a number; a string's has no NUL */
};

struct flyrec_draft {
	struct flyrec_writer *writer;
	char name[MAX_NAME + 1];
	char *words; /* holds the fields' names */
	ARRAY(struct draft_field) fields;
	uint32_t buffer;
	uint32_t fixed_size;
	uint8_t event[MAX_EVENT_SIZE]; /* the numbers stay in place from one to the next */
};

void draft_free(struct flyrec_draft *draft)
{
	if (!draft)
		return;
	array_for_each(field, &draft->fields)
		buf_release(&field->value);
	free(draft->fields.items);
	free(draft->words);
	free(draft);
}
DEFINE_SCOPED(flyrec_draft, draft_free);

static struct error *check_name(const char *name)
{
	size_t len = word_length(name);

	if (len && len <= MAX_NAME && !name[len] && !isdigit((unsigned char)*name))
		return NULL;
	return error_new(ERR_USAGE, "'%s' is not a C identifier of at most %d bytes", name,
			 MAX_NAME);
}

static struct draft_field *field_named(const struct flyrec_draft *draft, const char *name)
{
	array_for_each(field, &draft->fields)
		if (!strcmp(field->name, name))
			return field;
	return NULL;
}

static struct error *add_field(struct flyrec_draft *draft, const char *type_name, const char *name)
{
	const struct field_type *type = types;

	while (strcmp(type->name, type_name))
		if (++type == types + ARRAY_SIZE(types))
			return error_new(ERR_USAGE,
					 "there is no type '%s'; use u8, u16, u32, u64, s8, s16, "
					 "s32, s64, string or bytes",
					 type_name);
	TRY(check_name(name));
	if (field_named(draft, name) || has_prefix(name, "common_"))
		return error_new(ERR_USAGE, "the name '%s' is taken", name);
	if (draft->fields.count == MAX_FIELDS)
		return error_new(ERR_LIMIT, "an event has at most %d fields", MAX_FIELDS);

	struct draft_field *field = array_push(&draft->fields);

	if (!field)
		return error_nomem();
	*field = (struct draft_field){ name, type, roundup(draft->fixed_size, type->size) };
	draft->fixed_size = field->offset + type->size;
	return NULL;
}

static struct error *parse_fields(struct flyrec_draft *draft, const char *text)
{
	char *rest = draft->words = strdup(text);

	if (!rest)
		return error_nomem();
	for (char *words; (words = strsep(&rest, ",;"));) {
		const char *type = strtok_r(NULL, BLANKS, &words);
		const char *name = strtok_r(NULL, BLANKS, &words);

		if (!type)
			continue;
		if (!name || strtok_r(NULL, BLANKS, &words))
			return error_new(ERR_USAGE,
					 "field %zu is not a type and a name, as in 'u32 id'",
					 draft->fields.count + 1);
		TRY(add_field(draft, type, name));
	}
	return NULL;
}

static void put_print_format(const struct flyrec_draft *draft, struct buf *out)
{
	buf_putc(out, '"');
	array_for_each(field, &draft->fields)
		buf_printf(out, "%s%s=%s", field == draft->fields.items ? "" : " ", field->name,
			   field->type->conversion);
	buf_putc(out, '"');
	array_for_each(field, &draft->fields) {
		if (field->type->shape == SHAPE_NUMBER)
			buf_printf(out, ", REC->%s", field->name);
		else if (field->type->shape == SHAPE_STRING)
			buf_printf(out, ", __get_str(%s)", field->name);
		else
			buf_printf(out,
				   ", __print_hex_str(__get_dynamic_array(%s), "
				   "__get_dynamic_array_len(%s))",
				   field->name, field->name);
	}
}

static struct error *add_format(struct flyrec_draft *draft, const char *system)
{
	struct flyrec_writer *w = draft->writer;
	struct soft_field fields[MAX_FIELDS + 1] = { 0 }, *next = fields;
	auto_buf struct buf print = { 0 };
	auto_buf struct buf text = { 0 };
	uint16_t id = SOFT_LAST_ID - SOFT_FIXED_IDS;

	while (catalog_format_by_id(w->catalog, id))
		if (!--id)
			return error_new(ERR_LIMIT, "the file has no event id left");
	store_u16(draft->event, id, w->metadata.abi.swap);
	array_for_each(field, &draft->fields)
		*next++ = (struct soft_field){ field->type->declaration, field->name, field->offset,
					       field->type->size, field->type->is_signed };
	put_print_format(draft, &print);
	soft_format_print(&(struct soft_format){ system, draft->name, fields, buf_string(&print) },
			  id, &text);
	TRY(error_first(buf_check(&print), buf_check(&text)));
	TRY(catalog_add_format(w->catalog, system, text.data, text.len));
	return metadata_add_format(&w->metadata, system, text.data, text.len);
}

/* Beside copies they get an instance, so that the two need not be written in one order. */
static struct error *choose_buffer(struct flyrec_writer *w, const char *system, uint32_t *index)
{
	const struct buffer_info *top = w->metadata.buffers.items;

	*index = 0;
	if (w->origin_fd < 0)
		return NULL;
	for (; *index < w->metadata.buffers.count; ++*index)
		if (!strcmp(top[*index].name, system))
			return NULL;
	return metadata_append_buffer(&w->metadata, system, top->clock, top->page_size);
}

static struct error *define(struct flyrec_writer *w, const char *system, const char *name,
			    const char *fields, struct flyrec_draft **out)
{
	TRY(writer_check_open(w));
	TRY(check_name(system));
	TRY(check_name(name));
	/* Readers print that system's events by name, whatever their formats say. */
	if (!strcmp(system, "ftrace"))
		return error_new(ERR_USAGE, "the system ftrace is the kernel's");
	if (catalog_format_by_name(w->catalog, system, name))
		return error_refusal(EEXIST, "the file has such an event already");

	scoped(flyrec_draft) struct flyrec_draft *draft = calloc(1, sizeof(*draft));

	if (!draft)
		return error_nomem();
	draft->writer = w;
	draft->fixed_size = SOFT_HEADER_SIZE;
	memcpy(draft->name, name, strlen(name) + 1);
	TRY(parse_fields(draft, fields));
	TRY(choose_buffer(w, system, &draft->buffer));
	TRY(add_format(draft, system));

	struct flyrec_draft **last = array_push(&w->drafts);

	if (!last)
		return error_nomem();
	*out = *last = take_ptr(&draft);
	return NULL;
}

struct flyrec_error *flyrec_writer_define(struct flyrec_writer *writer, const char *system,
					  const char *name, const char *fields,
					  struct flyrec_draft **draft)
{
	REQUIRE(writer && system && name && fields && draft);
	return api_error(
		error_wrap(define(writer, system, name, fields, draft), "%s:%s", system, name));
}

static struct error *find_field(const struct flyrec_draft *draft, const char *name,
				enum draft_shape shape, struct draft_field **out)
{
	*out = field_named(draft, name);
	if (!*out)
		return error_refusal(ENOENT, "%s has no field '%s'", draft->name, name);
	if ((*out)->type->shape != shape)
		return error_new(ERR_USAGE, "the field %s of %s has the type %s", name, draft->name,
				 (*out)->type->name);
	return NULL;
}

static struct error *set_number(struct flyrec_draft *draft, const char *name, uint64_t bits,
				bool is_negative)
{
	bool swap = draft->writer->metadata.abi.swap;
	struct draft_field *field;

	TRY(find_field(draft, name, SHAPE_NUMBER, &field));

	const struct field_type *type = field->type;
	uint64_t most = UINT64_MAX >> (64 - 8 * type->size + type->is_signed);
	uint8_t *at = draft->event + field->offset;

	if (is_negative ? !type->is_signed || ~bits > most : bits > most)
		return error_refusal(ERANGE, "%s%" PRIu64 " does not fit the field '%s %s' of %s",
				     is_negative ? "-" : "", is_negative ? -bits : bits, type->name,
				     name, draft->name);
	if (type->size == sizeof(uint64_t))
		store_u64(at, bits, swap);
	else if (type->size == sizeof(uint32_t))
		store_u32(at, bits, swap);
	else if (type->size == sizeof(uint16_t))
		store_u16(at, bits, swap);
	else
		*at = bits;
	return NULL;
}

struct flyrec_error *flyrec_draft_set_int(struct flyrec_draft *draft, const char *field,
					  int64_t value)
{
	REQUIRE(draft && field);
	return api_error(set_number(draft, field, value, value < 0));
}

struct flyrec_error *flyrec_draft_set_uint(struct flyrec_draft *draft, const char *field,
					   uint64_t value)
{
	REQUIRE(draft && field);
	return api_error(set_number(draft, field, value, false));
}

static struct error *too_large(const struct flyrec_draft *draft)
{
	return error_new(ERR_LIMIT, "an event of %s would be over the limit of %d bytes",
			 draft->name, MAX_EVENT_SIZE);
}

static struct error *set_contents(struct flyrec_draft *draft, const char *name,
				  enum draft_shape shape, const void *bytes, size_t size)
{
	struct draft_field *field;

	TRY(find_field(draft, name, shape, &field));
	if (size > MAX_EVENT_SIZE)
		return too_large(draft);
	field->value.len = 0;
	buf_append(&field->value, bytes, size);
	return buf_check(&field->value);
}

struct flyrec_error *flyrec_draft_set_string(struct flyrec_draft *draft, const char *field,
					     const char *text)
{
	REQUIRE(draft && field && text);
	return api_error(set_contents(draft, field, SHAPE_STRING, text, strlen(text)));
}

struct flyrec_error *flyrec_draft_set_bytes(struct flyrec_draft *draft, const char *field,
					    const void *bytes, size_t size)
{
	REQUIRE(draft && field && (bytes || !size));
	return api_error(set_contents(draft, field, SHAPE_BYTES, bytes, size));
}

/* Puts the strings and bytes after the numbers. */
static struct error *assemble(struct flyrec_draft *draft, uint32_t *size)
{
	uint32_t end = draft->fixed_size;

	array_for_each(field, &draft->fields) {
		uint32_t len = field->value.len + (field->type->shape == SHAPE_STRING);

		if (field->type->shape == SHAPE_NUMBER)
			continue;
		if (end + len > MAX_EVENT_SIZE)
			return too_large(draft);
		memcpy(draft->event + end, buf_string(&field->value),
		       field->value.failed ? 0 : len);
		TRY(buf_check(&field->value));
		store_u32(draft->event + field->offset, len << 16 | end,
			  draft->writer->metadata.abi.swap);
		end += len;
	}
	*size = roundup(end, sizeof(uint32_t));
	memset(draft->event + end, 0, *size - end);
	return NULL;
}

static struct error *write_event(struct flyrec_draft *draft, uint64_t time, uint32_t cpu, pid_t pid)
{
	struct flyrec_writer *w = draft->writer;
	struct record record = { time, draft->event, .cpu = cpu };
	uint64_t last = event_sorter_last_time(&w->sorter, draft->buffer, cpu);

	TRY(writer_check_open(w));
	if (cpu >= MAX_CPUS)
		return error_new(ERR_LIMIT, "there is no CPU %u; a file has %d at most", cpu,
				 MAX_CPUS);
	if (time < last)
		return error_new(ERR_USAGE,
				 "the time %" PRIu64 " is before CPU %u's last, %" PRIu64
				 "; write each CPU's events in order",
				 time, cpu, last);
	TRY(assemble(draft, &record.size));
	store_u32(draft->event + SOFT_HEADER_SIZE - sizeof(pid), pid, w->metadata.abi.swap);
	return writer_store(w, draft->buffer, &record);
}

struct flyrec_error *flyrec_draft_write(struct flyrec_draft *draft, uint64_t time, unsigned int cpu,
					pid_t pid)
{
	REQUIRE(draft);
	return api_error(write_event(draft, time, cpu, pid));
}
