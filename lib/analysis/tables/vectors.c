// SPDX-License-Identifier: MIT
/*
 * From rows to columns. The rows are taken in blocks that fit a core's cache, and each column of a
 * block is one tight loop.
 */
#include <assert.h>

#include "analysis/tables/rows.h"
#include "base/real.h"
#include "base/utf8.h"

#define BLOCK_ROWS 512
/* Of a batch's values. Fields may overlap or refer to long texts, so the rows' size is no bound. */
#define MOST_VALUES_SIZE (256 * MiB)
#define RECENT_STRING_BITS 6

/* Some rows, on their way into one vector. Those of an event table have one layout. */
struct block {
	const char *rows;
	size_t row_size;
	uint32_t count;
	const char *data;
	const struct column *column;
	size_t offset; /* the column's */
	struct vector *vector;
	struct buf *scratch; /* two */
	bool *is_null;	     /* by row; read only for a column that is nullable */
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
	return (const char *)row_at(block, i) + block->offset;
}

/* Clears the validity bits of the block's nulls, eight at a time. */
static void mark_nulls(const struct block *block)
{
	struct vector *vector = block->vector;
	uint8_t *validity = (uint8_t *)vector->validity.data + vector->count / 8;
	uint32_t shift = vector->count % 8, count = block->count, nulls = 0;

	for (uint32_t i = 0; i < count; i += 8, validity++) {
		uint64_t flags = load_u64(block->is_null + i, HOST_IS_BIG_ENDIAN);
		/* One product moves each byte's bit into the top byte, and the other adds them. */
		uint32_t bits = flags * UINT64_C(0x0102040810204080) >> 56 << shift;

		nulls += flags * UINT64_C(0x0101010101010101) >> 56;
		validity[0] &= ~bits;
		if (bits >> 8)
			validity[1] &= ~(bits >> 8);
	}
	vector->null_count += nulls;
}

static always_inline void put_offset(struct buf *offsets, size_t offset)
{
	buf_append(offsets, &(int32_t){ (int32_t)offset }, sizeof(int32_t));
}

/* It is checked for UTF-8 later, with the rest of its block. */
static always_inline void put_text(struct vector *vector, const void *text, size_t len)
{
	if (likely(vector->values.len <= MOST_VALUES_SIZE))
		buf_append(&vector->values, text, len);
	put_offset(&vector->text_offsets, vector->values.len);
	vector->value_count++;
}

static always_inline void put_string(struct vector *vector, const char *text)
{
	put_text(vector, text, strlen(text));
}

/*
 * Most texts are tasks' names, or as short. Their loops reserve room for a whole block, and keep
 * their place in this, which stays in registers.
 */
struct short_texts {
	char *bytes; /* NULL with no memory */
	size_t len;
	int32_t *offset;
};

static always_inline struct short_texts begin_short_texts(struct vector *vector, uint32_t count)
{
	bool has_room = buf_reserve(&vector->values, (size_t)count * COMM_SIZE);
	char *offset = buf_reserve(&vector->text_offsets, count * sizeof(int32_t));

	return (struct short_texts){ has_room && offset ? vector->values.data : NULL,
				     vector->values.len, (int32_t *)offset };
}

static always_inline void end_short_texts(struct vector *vector, struct short_texts texts)
{
	if (!texts.bytes)
		return;
	vector->values.len = texts.len;
	buf_commit(&vector->text_offsets, (char *)texts.offset);
	vector->value_count = vector->text_offsets.len / sizeof(int32_t) - 1;
}

/* Reads COMM_SIZE bytes. */
static always_inline void put_short_text(struct short_texts *texts, const void *padded, size_t len)
{
	memcpy(texts->bytes + texts->len, padded, COMM_SIZE);
	*texts->offset++ = (int32_t)(texts->len += len);
}

static always_inline size_t comm_length(const void *comm)
{
	static_assert(COMM_SIZE == 2 * sizeof(uint64_t), "a name is two words");
	uint64_t first = zero_bytes(comm), second = zero_bytes((const char *)comm + 8);

	return first	? __builtin_ctzll(first) / 8
	       : second ? 8 + __builtin_ctzll(second) / 8
			: COMM_SIZE;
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

/* Each such loop has its own copy of the block, which no store can change. */
#define DEFINE_GATHER(name, type, means_null)                             \
	static void name(const struct block *shared)                      \
	{                                                                 \
		const struct block block = *shared;                       \
		typeof(type) *out = add_numbers(shared, block.count);     \
		bool is_nullable = block.column->is_nullable;             \
                                                                          \
		for (uint32_t i = 0; out && i < block.count; i++) {       \
			type value = *(const type *)member_at(&block, i); \
                                                                          \
			block.is_null[i] = (means_null);                  \
			out[i] = (means_null) && is_nullable ? 0 : value; \
		}                                                         \
	}

DEFINE_GATHER(gather_int32, int32_t, value == NULL_INT32)
DEFINE_GATHER(gather_int64, int64_t, value == NULL_INT64)
DEFINE_GATHER(gather_real, double, isnan(value))

static always_inline const char *string_at(const struct block *block, uint32_t i,
					   enum column_source source)
{
	const struct row_head *head = row_at(block, i);

	return source == FROM_FILE	 ? head->stream->trace->file->path
	       : source == FROM_INSTANCE ? head->stream->buffer->info.name
					 : *(const char *const *)member_at(block, i);
}

/* A block has few distinct strings, so it keeps padded copies of the short ones. */
static void gather_strings(const struct block *shared)
{
	const struct block block = *shared;
	enum column_source source = block.column->source;
	struct short_texts texts = begin_short_texts(block.vector, block.count);
	struct {
		const char *text;
		size_t len;
		char padded[COMM_SIZE];
	} recent[1 << RECENT_STRING_BITS] = { 0 }, *slot;

	for (uint32_t i = 0; texts.bytes && i < block.count; i++) {
		const char *text = string_at(&block, i, source);

		block.is_null[i] = !text;
		slot = &recent[(uintptr_t)text * GOLDEN_RATIO >> (64 - RECENT_STRING_BITS)];
		if (unlikely(slot->text != text)) {
			slot->text = text;
			slot->len = text ? strlen(text) : 0;
			memcpy(slot->padded, text ?: "", MIN(slot->len, COMM_SIZE));
		}
		if (likely(slot->len <= COMM_SIZE)) {
			put_short_text(&texts, slot->padded, slot->len);
			continue;
		}
		end_short_texts(block.vector, texts);
		put_text(block.vector, text, slot->len);
		texts = begin_short_texts(block.vector, block.count - i);
	}
	end_short_texts(block.vector, texts);
}

static void gather_comms(const struct block *shared)
{
	const struct block block = *shared;
	struct short_texts texts = begin_short_texts(block.vector, block.count);

	for (uint32_t i = 0; texts.bytes && i < block.count; i++) {
		size_t len = comm_length(member_at(&block, i));

		block.is_null[i] = !len;
		put_short_text(&texts, member_at(&block, i), len);
	}
	end_short_texts(block.vector, texts);
}

static void gather_stored(const struct block *block)
{
	for (uint32_t i = 0; i < block->count; i++) {
		const struct stored_bytes *stored = member_at(block, i);

		block->is_null[i] = !stored->len;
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

static void gather_number_field(const struct block *shared, const struct typed_field *shared_field)
{
	const struct block block = *shared;
	const struct event_field layout = *shared_field->layout;
	struct typed_field field = *shared_field;
	enum column_type type = block.column->type;
	void *out = add_numbers(shared, block.count);

	field.layout = &layout;
	for (uint32_t i = 0; out && i < block.count; i++) {
		struct record record = record_at(&block, i);

		set_integer(out, type, i, typed_number(&field, &record));
	}
}

static void gather_real_field(const struct block *block, const struct typed_field *field)
{
	double *out = add_numbers(block, block->count);

	for (uint32_t i = 0; out && i < block->count; i++) {
		struct record record = record_at(block, i);
		struct typed_value value = typed_value_of(field, &record, block->scratch);

		if (!read_real(value.text, value.len, &out[i])) {
			out[i] = 0;
			block->is_null[i] = true;
		}
	}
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

static bool is_like_comm(const struct typed_field *field)
{
	return field->type == VALUE_TEXT && field->layout->size == COMM_SIZE &&
	       field->layout->kind != FIELD_DATA_LOC && field->layout->kind != FIELD_REL_LOC &&
	       !field->message && !field->is_span_values && !field->drops_newline;
}

/* Returns how many rows it took, since it stops at an event that is too short. */
static uint32_t gather_comm_field(const struct block *shared, uint64_t offset)
{
	const struct block block = *shared;
	struct short_texts texts = begin_short_texts(block.vector, block.count);
	uint32_t i = 0;

	for (; texts.bytes && i < block.count; i++) {
		struct record record = record_at(&block, i);

		if (unlikely(offset + COMM_SIZE > record.size))
			break;
		put_short_text(&texts, record.data + offset, comm_length(record.data + offset));
	}
	end_short_texts(block.vector, texts);
	return i;
}

static void gather_text_field(const struct block *block, const struct typed_field *field)
{
	uint32_t first = is_like_comm(field) ? gather_comm_field(block, field->layout->offset) : 0;

	for (uint32_t i = first; i < block->count; i++) {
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
		block->is_null[i] = true;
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
	[FROM_INSTANCE] = gather_strings,
	[FROM_FILE] = gather_strings,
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
	memset(block->is_null, false, roundup(block->count, 8));
	gatherers[column->source](block);
	TRY(check_vector(block));
	if (column->is_nullable)
		mark_nulls(block);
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

static size_t size_of_values(const struct vector *vector)
{
	return vector->values.len + vector->text_offsets.len;
}

static struct error *gather_all(const struct table_rows *rows, const bool *wanted,
				struct vector *vectors, struct buf *scratch)
{
	const struct table *table = rows->table;
	bool is_null[BLOCK_ROWS];
	size_t size = 0;
	struct block block = {
		.row_size = table->derived ? table->derived->row_size : sizeof(struct event_row),
		.data = rows->data.data ?: "",
		.scratch = scratch,
		.is_null = is_null,
	};

	for (uint32_t done = 0; done < rows->count; done += block.count) {
		block.rows = rows->structs.data + done * block.row_size;
		block.count = MIN(rows->count - done, BLOCK_ROWS);
		if (!table->derived && table->layouts->next)
			block.count = count_alike(row_at(&block, 0), block.count);
		for (uint32_t i = 0; i < table->column_count; i++) {
			block.column = &table->columns[i];
			block.offset = block.column->offset;
			block.vector = &vectors[i];
			if (wanted && !wanted[i])
				continue;
			size -= size_of_values(block.vector);
			TRY(gather(&block));
			size += size_of_values(block.vector);
			if (size > MOST_VALUES_SIZE)
				return error_new(
					ERR_LIMIT, "%u rows of the table %s take over %d MiB",
					rows->count, table->name, (int)(MOST_VALUES_SIZE / MiB));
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
