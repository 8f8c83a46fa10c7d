// SPDX-License-Identifier: MIT
/*
 * From rows to columns. The rows are taken in blocks that fit a core's cache, and each column of a
 * block is one tight loop.
 */
#include <locale.h>

#include "analysis/tables/rows.h"
#include "base/utf8.h"

#define BLOCK_ROWS 512

/* Some rows, on their way into one vector. Those of an event table have one layout. */
struct block {
	const char *rows;
	size_t row_size;
	uint32_t count;
	const char *data;
	const struct column *column;
	struct vector *vector;
	struct buf *scratch; /* two */
};

void vector_clear(struct vector *vector)
{
	vector->count = vector->null_count = vector->value_count = 0;
	vector->validity.len = vector->list_offsets.len = 0;
	vector->text_offsets.len = vector->values.len = 0;
}

void vector_release(struct vector *vector)
{
	buf_release(&vector->validity);
	buf_release(&vector->list_offsets);
	buf_release(&vector->text_offsets);
	buf_release(&vector->values);
}

static always_inline const void *row_at(const struct block *block, uint32_t i)
{
	return block->rows + i * block->row_size;
}

static always_inline const void *member_at(const struct block *block, uint32_t i)
{
	return (const char *)row_at(block, i) + block->column->offset;
}

static always_inline void mark_null(const struct block *block, uint32_t i)
{
	struct vector *vector = block->vector;
	uint32_t row = vector->count + i;

	if (!block->column->is_nullable)
		return;
	((uint8_t *)vector->validity.data)[row / 8] &= ~(1 << row % 8);
	vector->null_count++;
}

static always_inline void put_offset(struct buf *offsets, size_t offset)
{
	buf_append(offsets, &(int32_t){ (int32_t)offset }, sizeof(int32_t));
}

/* It is checked for UTF-8 later, with the rest of its block. */
static always_inline void put_text(struct vector *vector, const void *text, size_t len)
{
	if (likely(vector->values.len <= MOST_VECTOR_TEXT))
		buf_append(&vector->values, text, len);
	put_offset(&vector->text_offsets, vector->values.len);
	vector->value_count++;
}

static always_inline void put_string(struct vector *vector, const char *text)
{
	put_text(vector, text, strlen(text));
}

static size_t width_of(enum column_type type)
{
	return type == COLUMN_INT32 ? sizeof(int32_t) : sizeof(int64_t);
}

/* Room for @count numbers, which the caller must fill in; or NULL. */
static always_inline void *add_numbers(const struct block *block, uint32_t count)
{
	struct vector *vector = block->vector;
	size_t size = count * width_of(block->column->type);
	char *at = buf_reserve(&vector->values, size);

	if (at)
		buf_commit(&vector->values, at + size);
	vector->value_count += count;
	return at;
}

#define DEFINE_GATHER(name, type, is_null)                                            \
	static void name(const struct block *block)                                   \
	{                                                                             \
		typeof(type) *out = add_numbers(block, block->count);                 \
                                                                                      \
		for (uint32_t i = 0; out && i < block->count; i++) {                  \
			type value = *(const type *)member_at(block, i);              \
                                                                                      \
			out[i] = (is_null) && block->column->is_nullable ? 0 : value; \
			if (is_null)                                                  \
				mark_null(block, i);                                  \
		}                                                                     \
	}

DEFINE_GATHER(gather_int32, int32_t, value == NULL_INT32)
DEFINE_GATHER(gather_int64, int64_t, value == NULL_INT64)
DEFINE_GATHER(gather_real, double, isnan(value))

static void gather_strings(const struct block *block)
{
	for (uint32_t i = 0; i < block->count; i++) {
		const char *text = *(const char *const *)member_at(block, i);

		if (!text)
			mark_null(block, i);
		put_string(block->vector, text ?: "");
	}
}

static void gather_comms(const struct block *block)
{
	for (uint32_t i = 0; i < block->count; i++) {
		const char *comm = member_at(block, i);

		if (!*comm)
			mark_null(block, i);
		put_string(block->vector, comm);
	}
}

static void gather_stored(const struct block *block)
{
	for (uint32_t i = 0; i < block->count; i++) {
		const struct stored_bytes *stored = member_at(block, i);

		if (!stored->len)
			mark_null(block, i);
		put_text(block->vector, stored->len ? block->data + stored->offset : "",
			 stored->len);
	}
}

static void gather_stored_lists(const struct block *block)
{
	for (uint32_t i = 0; i < block->count; i++) {
		const struct stored_bytes *stored = member_at(block, i);

		for (uint32_t at = 0; at < stored->len;) {
			const char *text = block->data + stored->offset + at;

			put_string(block->vector, text);
			at += strlen(text) + 1;
		}
		put_offset(&block->vector->list_offsets, block->vector->value_count);
	}
}

static void gather_places(const struct block *block)
{
	for (uint32_t i = 0; i < block->count; i++) {
		const struct cpu_stream *stream =
			((const struct row_head *)row_at(block, i))->stream;

		put_string(block->vector, block->column->source == FROM_FILE
						  ? stream->trace->file->path
						  : stream->buffer->info.name);
	}
}

static always_inline struct record record_at(const struct block *block, uint32_t i)
{
	const struct event_row *row = row_at(block, i);

	return (struct record){ .data = (const uint8_t *)block->data + row->data.offset,
				.size = row->data.len };
}

static always_inline void set_integer(void *out, enum column_type type, uint32_t i, uint64_t value)
{
	if (type == COLUMN_INT32)
		((int32_t *)out)[i] = (int32_t)value;
	else
		((uint64_t *)out)[i] = value;
}

static void gather_number_field(const struct block *block, const struct typed_field *field)
{
	enum column_type type = block->column->type;
	void *out = add_numbers(block, block->count);

	for (uint32_t i = 0; out && i < block->count; i++) {
		struct record record = record_at(block, i);

		set_integer(out, type, i, typed_number(field, &record));
	}
}

static void gather_real_field(const struct block *block, const struct typed_field *field)
{
	locale_t c_locale = newlocale(LC_ALL_MASK, "C", NULL);
	double *out = add_numbers(block, block->count);

	block->vector->values.failed |= !c_locale;
	for (uint32_t i = 0; out && c_locale && i < block->count; i++) {
		struct record record = record_at(block, i);
		struct typed_value value = typed_value_of(field, &record, block->scratch);
		char digits[64], *end;

		*(char *)mempcpy(digits, value.text, MIN(value.len, sizeof(digits) - 1)) = '\0';
		out[i] = strtod_l(digits, &end, c_locale);
		if (end == digits || *end || !isfinite(out[i])) {
			out[i] = 0;
			mark_null(block, i);
		}
	}
	if (c_locale)
		freelocale(c_locale);
}

static void put_typed_text(const struct block *block, const struct typed_field *field,
			   const struct typed_value *value)
{
	struct buf *spelt = &block->scratch[1];

	if (value->text) {
		put_text(block->vector, value->text, value->len);
		return;
	}
	spelt->len = 0;
	typed_value_print(field, value, spelt);
	put_text(block->vector, spelt->data, spelt->len);
}

static void gather_text_field(const struct block *block, const struct typed_field *field)
{
	for (uint32_t i = 0; i < block->count; i++) {
		struct record record = record_at(block, i);

		if (field->type == VALUE_ARGUMENTS) {
			block->scratch->len = 0;
			arguments_print_json(arguments_of(field->arguments, &record),
					     block->scratch);
			put_text(block->vector, block->scratch->data, block->scratch->len);
		} else {
			struct typed_value value = typed_value_of(field, &record, block->scratch);

			put_typed_text(block, field, &value);
		}
	}
}

static void put_elements(const struct block *block, const struct typed_field *field,
			 struct typed_array array)
{
	enum column_type type = block->column->type;
	void *out = type == COLUMN_TEXT ? NULL : add_numbers(block, array.count);

	for (uint32_t i = 0; i < array.count; i++) {
		struct typed_value value = typed_element(field, array, i);

		if (type == COLUMN_TEXT)
			put_typed_text(block, field, &value);
		else if (out)
			set_integer(out, type, i, value.number);
	}
}

static void gather_array_field(const struct block *block, const struct typed_field *field)
{
	for (uint32_t i = 0; i < block->count; i++) {
		struct record record = record_at(block, i);

		put_elements(block, field, typed_array_of(field, &record));
		put_offset(&block->vector->list_offsets, block->vector->value_count);
	}
}

static void gather_missing_field(const struct block *block)
{
	const struct column *column = block->column;
	bool is_number = !column->is_list && column->type != COLUMN_TEXT;
	void *out = is_number ? add_numbers(block, block->count) : NULL;

	if (out)
		memset(out, 0, block->count * width_of(column->type));
	for (uint32_t i = 0; i < block->count; i++) {
		mark_null(block, i);
		if (column->is_list)
			put_offset(&block->vector->list_offsets, block->vector->value_count);
		else if (!is_number)
			put_text(block->vector, "", 0);
	}
}

static void gather_field(const struct block *block)
{
	const struct event_row *first = row_at(block, 0);
	const struct typed_field *field = first->layout->by_column[block->column->offset];

	if (!field)
		gather_missing_field(block);
	else if (field->is_array)
		gather_array_field(block, field);
	else if (block->column->type == COLUMN_TEXT)
		gather_text_field(block, field);
	else if (block->column->type == COLUMN_REAL)
		gather_real_field(block, field);
	else
		gather_number_field(block, field);
}

static void (*const gatherers[])(const struct block *block) = {
	[FROM_INT32] = gather_int32,
	[FROM_INT64] = gather_int64,
	[FROM_REAL] = gather_real,
	[FROM_STRING] = gather_strings,
	[FROM_COMM] = gather_comms,
	[FROM_STORED] = gather_stored,
	[FROM_STORED_LIST] = gather_stored_lists,
	[FROM_INSTANCE] = gather_places,
	[FROM_FILE] = gather_places,
	[FROM_FIELD] = gather_field,
};

static bool is_ascii(const char *bytes, size_t len)
{
	uint64_t all = 0;
	size_t at = 0;

	for (; at + sizeof(all) <= len; at += sizeof(all))
		all |= load_u64((const uint8_t *)bytes + at, false);
	while (at < len)
		all |= (uint8_t)bytes[at++];
	return !(all & UINT64_C(0x8080808080808080));
}

/* Makes the texts from @first on valid UTF-8. */
static void repair_texts(struct vector *vector, uint32_t first, struct buf *copy)
{
	int32_t *offsets = (int32_t *)vector->text_offsets.data;
	int32_t start = offsets[first];

	if (is_ascii(vector->values.data + start, vector->values.len - start))
		return;
	copy->len = 0;
	buf_append(copy, vector->values.data + start, vector->values.len - start);
	vector->values.len = start;
	for (int32_t from = start; !copy->failed && first < vector->value_count; first++) {
		buf_append_utf8(&vector->values, copy->data + (from - start),
				offsets[first + 1] - from);
		from = offsets[first + 1];
		offsets[first + 1] = (int32_t)vector->values.len;
	}
}

static struct error *check_vector(const struct block *block)
{
	const struct vector *vector = block->vector;

	if (vector->validity.failed || vector->list_offsets.failed || vector->values.failed ||
	    vector->text_offsets.failed || block->scratch[0].failed || block->scratch[1].failed)
		return error_nomem();
	if (block->column->type == COLUMN_TEXT && vector->values.len > MOST_VECTOR_TEXT)
		return error_new(ERR_LIMIT, "the column %s has over %d MiB of text in %u rows",
				 block->column->name, (int)(MOST_VECTOR_TEXT / MiB),
				 vector->count + block->count);
	return NULL;
}

static struct error *gather(const struct block *block)
{
	const struct column *column = block->column;
	struct vector *vector = block->vector;
	uint32_t first_value = vector->value_count;

	/* So that even a column of empty texts or lists has an address. */
	buf_reserve(&vector->values, 1);
	if (column->is_list && !vector->list_offsets.len)
		put_offset(&vector->list_offsets, 0);
	if (column->type == COLUMN_TEXT && !vector->text_offsets.len)
		put_offset(&vector->text_offsets, 0);
	if (column->is_nullable)
		buf_fill(&vector->validity, (char)UINT8_MAX,
			 (vector->count + block->count + 7) / 8 - vector->validity.len);
	TRY(check_vector(block));
	gatherers[column->source](block);
	TRY(check_vector(block));
	if (column->type == COLUMN_TEXT)
		repair_texts(vector, first_value, block->scratch);
	vector->count += block->count;
	return check_vector(block);
}

/* How many of the @most rows from @first on have its layout. */
static uint32_t count_alike(const struct event_row *first, uint32_t most)
{
	uint32_t count = 1;

	while (count < most && first[count].layout == first->layout)
		count++;
	return count;
}

static struct error *gather_all(const struct table_rows *rows, const bool *wanted,
				struct vector *vectors, struct buf *scratch)
{
	const struct table *table = rows->table;
	struct block block = {
		.row_size = table->derived ? table->derived->row_size : sizeof(struct event_row),
		.data = rows->data.data ?: "",
		.scratch = scratch,
	};

	for (uint32_t done = 0; done < rows->count; done += block.count) {
		block.rows = rows->structs.data + done * block.row_size;
		block.count = MIN(rows->count - done, BLOCK_ROWS);
		if (!table->derived && table->layouts->next)
			block.count = count_alike(row_at(&block, 0), block.count);
		for (uint32_t i = 0; i < table->column_count; i++) {
			block.column = &table->columns[i];
			block.vector = &vectors[i];
			if (!wanted || wanted[i])
				TRY(gather(&block));
		}
	}
	return NULL;
}

struct error *table_rows_to_vectors(const struct table_rows *rows, const bool *wanted,
				    struct vector *vectors)
{
	struct buf scratch[2] = { 0 };
	struct error *err = gather_all(rows, wanted, vectors, scratch);

	buf_release(&scratch[0]);
	buf_release(&scratch[1]);
	return err;
}
