// SPDX-License-Identifier: MIT
/*
 * A consumer may move a child out of its parent, and keep it after it has released the rest. So
 * each schema and each array owns its own memory, and nothing points into the structure itself.
 */
#include "output/arrow/arrow.h"

static const char *const formats[] = {
	[COLUMN_INT32] = "i", [COLUMN_INT64] = "l", [COLUMN_UINT64] = "L",
	[COLUMN_REAL] = "g",  [COLUMN_TEXT] = "u",
};

struct schema_memory {
	char *name;
	struct ArrowSchema **pointers;
	struct ArrowSchema children[];
};

static void release_schema(struct ArrowSchema *schema)
{
	struct schema_memory *memory = schema->private_data;

	for (int64_t i = 0; i < schema->n_children; i++)
		if (memory->children[i].release)
			memory->children[i].release(&memory->children[i]);
	free(memory->name);
	free((void *)memory->pointers);
	free(memory);
	schema->release = NULL;
}

/* Its @count children are for the caller to fill in. */
static struct error *make_schema(const char *format, const char *name, size_t count,
				 struct ArrowSchema *out)
{
	auto_free struct schema_memory *memory = calloc(1, sizeof(*memory) + count * sizeof(*out));
	auto_free struct ArrowSchema **pointers = calloc(count + 1, sizeof(void *));

	if (!memory || !pointers || !(memory->name = strdup(name)))
		return error_nomem();
	for (size_t i = 0; i < count; i++)
		pointers[i] = &memory->children[i];
	memory->pointers = take_ptr(&pointers);
	*out = (struct ArrowSchema){ format, memory->name, .n_children = (int64_t)count,
				     .children = memory->pointers, .release = release_schema };
	out->private_data = take_ptr(&memory);
	return NULL;
}

static struct error *export_column(const struct column *column, struct ArrowSchema *out)
{
	const char *format = formats[column->type];

	TRY(make_schema(column->is_list ? "+l" : format, column->name, column->is_list, out));
	out->flags = column->is_nullable ? ARROW_FLAG_NULLABLE : 0;
	return column->is_list ? make_schema(format, "element", 0, out->children[0]) : NULL;
}

struct error *arrow_export_schema(const struct arrow_columns *columns, struct ArrowSchema *out)
{
	struct error *err = NULL;

	TRY(make_schema("+s", "", columns->places.count, out));
	for (size_t i = 0; !err && i < columns->places.count; i++)
		err = export_column(&columns->table->columns[columns->places.items[i]],
				    out->children[i]);
	if (err)
		release_schema(out);
	return err;
}

/* The validity, then offsets or values or both. */
#define MOST_BUFFERS 3

struct array_memory {
	const void *buffers[MOST_BUFFERS];
	struct ArrowArray **pointers;
	struct ArrowArray children[];
};

static void release_array(struct ArrowArray *array)
{
	struct array_memory *memory = array->private_data;

	for (int64_t i = 0; i < array->n_children; i++)
		if (memory->children[i].release)
			memory->children[i].release(&memory->children[i]);
	for (size_t i = 0; i < MOST_BUFFERS; i++)
		free((void *)memory->buffers[i]);
	free((void *)memory->pointers);
	free(memory);
	array->release = NULL;
}

/* It has no nulls and no other buffer yet. Its @count children are for the caller to fill in. */
static struct error *make_array(uint32_t length, size_t count, struct ArrowArray *out)
{
	auto_free struct array_memory *memory = calloc(1, sizeof(*memory) + count * sizeof(*out));

	if (!memory || !(memory->pointers = calloc(count + 1, sizeof(void *))))
		return error_nomem();
	for (size_t i = 0; i < count; i++)
		memory->pointers[i] = &memory->children[i];
	*out = (struct ArrowArray){ .length = length,
				    .n_buffers = 1,
				    .n_children = (int64_t)count,
				    .buffers = memory->buffers,
				    .children = memory->pointers,
				    .release = release_array };
	out->private_data = take_ptr(&memory);
	return NULL;
}

static void *take_bytes(struct buf *buf)
{
	void *bytes = buf->data;

	*buf = (struct buf){ 0 };
	return bytes;
}

static struct error *export_vector(const struct column *column, struct vector *vector,
				   struct ArrowArray *out)
{
	struct ArrowArray *values = out;

	TRY(make_array(vector->count, column->is_list, out));
	out->null_count = vector->null_count;
	if (vector->null_count)
		out->buffers[0] = take_bytes(&vector->validity);
	if (column->is_list) {
		out->buffers[out->n_buffers++] = take_bytes(&vector->list_offsets);
		values = out->children[0];
		TRY(make_array(vector->value_count, 0, values));
	}
	if (column->type == COLUMN_TEXT)
		values->buffers[values->n_buffers++] = take_bytes(&vector->text_offsets);
	values->buffers[values->n_buffers++] = take_bytes(&vector->values);
	return NULL;
}

struct error *arrow_export_batch(const struct arrow_columns *columns, struct table_batch *batch,
				 struct ArrowArray *out)
{
	struct error *err = NULL;

	TRY(make_array(batch->count, columns->places.count, out));
	for (size_t i = 0; !err && i < columns->places.count; i++) {
		uint32_t place = columns->places.items[i];

		err = export_vector(&columns->table->columns[place], &batch->vectors[place],
				    out->children[i]);
	}
	if (err)
		release_array(out);
	return err;
}
