// SPDX-License-Identifier: MIT
/* The names and numbers of the footer's fields are those of parquet.thrift, in parquet-format. */
#include "output/export/parquet/file.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/version.h"
#include "output/export/parquet/thrift.h"

#define MAGIC "PAR1"
#define MAGIC_SIZE (sizeof(MAGIC) - 1)
#define FORMAT_VERSION 1
#define CODEC_ZSTD 6
/* With the file's name, this tells an export's own file from a copy that someone wants to keep. */
#define NAME_KEY "flyrec.file"
#define CREATOR "flyrec version "
/* The name is within this of the end, since what follows it is three bytes for each column. */
#define TAIL_SIZE (8 * KiB)
/* Of one file's list of row groups. There may be thousands of files. */
#define MOST_GROUPS_IN_MEMORY (4 * KiB)

enum physical_type {
	TYPE_INT32 = 1,
	TYPE_INT64,
	TYPE_DOUBLE = 5,
	TYPE_BYTE_ARRAY
};
enum repetition {
	REQUIRED,
	OPTIONAL,
	REPEATED
};
enum converted_type {
	CONVERTED_UTF8 = 0,
	CONVERTED_LIST = 3,
	CONVERTED_UINT_64 = 14
};
enum logical_type {
	LOGICAL_STRING = 1,
	LOGICAL_LIST = 3,
	LOGICAL_INTEGER = 10
};
enum {
	INTEGER_BIT_WIDTH = 1,
	INTEGER_IS_SIGNED
};
enum {
	SCHEMA_TYPE = 1,
	SCHEMA_REPETITION = 3,
	SCHEMA_NAME,
	SCHEMA_NUM_CHILDREN,
	SCHEMA_CONVERTED_TYPE,
	SCHEMA_LOGICAL_TYPE = 10,
};
enum {
	STATISTICS_NULL_COUNT = 3,
	STATISTICS_MAX = 5,
	STATISTICS_MIN,
	STATISTICS_NAN_COUNT = 9
};
enum {
	META_TYPE = 1,
	META_ENCODINGS,
	META_PATH,
	META_CODEC,
	META_NUM_VALUES,
	META_UNCOMPRESSED_SIZE,
	META_COMPRESSED_SIZE,
	META_DATA_PAGE_OFFSET = 9,
	META_DICTIONARY_PAGE_OFFSET = 11,
	META_STATISTICS,
};
enum {
	CHUNK_FILE_OFFSET = 2,
	CHUNK_META_DATA
};
enum {
	GROUP_COLUMNS = 1,
	GROUP_BYTE_SIZE,
	GROUP_NUM_ROWS,
	GROUP_OFFSET = 5,
	GROUP_COMPRESSED_SIZE
};
enum {
	PAIR_KEY = 1,
	PAIR_VALUE
};
enum {
	ORDER_OF_TYPE = 1
};
enum {
	FOOTER_VERSION = 1,
	FOOTER_SCHEMA,
	FOOTER_NUM_ROWS,
	FOOTER_ROW_GROUPS,
	FOOTER_KEY_VALUES,
	FOOTER_CREATED_BY,
	FOOTER_COLUMN_ORDERS,
};

/* A list is three levels of the schema: the column, and these. */
#define LIST_NAME "list"
#define ELEMENT_NAME "element"

static const enum physical_type physical_types[] = {
	[COLUMN_INT32] = TYPE_INT32, [COLUMN_INT64] = TYPE_INT64,     [COLUMN_UINT64] = TYPE_INT64,
	[COLUMN_REAL] = TYPE_DOUBLE, [COLUMN_TEXT] = TYPE_BYTE_ARRAY,
};

static void put_statistics(struct thrift *thrift, const struct column *column,
			   const struct chunk *chunk)
{
	thrift_begin(thrift, META_STATISTICS);
	thrift_i64(thrift, STATISTICS_NULL_COUNT, chunk->nulls);
	if (chunk->has_bounds) {
		thrift_binary(thrift, STATISTICS_MAX, chunk->max.bytes, chunk->max.len);
		thrift_binary(thrift, STATISTICS_MIN, chunk->min.bytes, chunk->min.len);
	}
	if (column->type == COLUMN_REAL)
		thrift_i64(thrift, STATISTICS_NAN_COUNT, 0);
	thrift_end(thrift);
}

static void put_chunk(struct thrift *thrift, const struct column *column, const struct chunk *chunk,
		      uint64_t group_offset)
{
	bool has_dictionary = chunk->encoding == ENCODING_RLE_DICTIONARY;

	thrift_begin(thrift, NO_FIELD);
	/* It is required, but no longer has a meaning. */
	thrift_i64(thrift, CHUNK_FILE_OFFSET, 0);
	thrift_begin(thrift, CHUNK_META_DATA);
	thrift_i32(thrift, META_TYPE, physical_types[column->type]);
	thrift_list(thrift, META_ENCODINGS, THRIFT_I32, 2 + has_dictionary);
	if (has_dictionary)
		thrift_i32(thrift, NO_FIELD, ENCODING_PLAIN);
	thrift_i32(thrift, NO_FIELD, ENCODING_RLE);
	thrift_i32(thrift, NO_FIELD, chunk->encoding);
	thrift_list(thrift, META_PATH, THRIFT_BINARY, column->is_list ? 3 : 1);
	thrift_string(thrift, NO_FIELD, column->name);
	if (column->is_list) {
		thrift_string(thrift, NO_FIELD, LIST_NAME);
		thrift_string(thrift, NO_FIELD, ELEMENT_NAME);
	}
	thrift_i32(thrift, META_CODEC, CODEC_ZSTD);
	thrift_i64(thrift, META_NUM_VALUES, chunk->entries);
	thrift_i64(thrift, META_UNCOMPRESSED_SIZE, (int64_t)chunk->plain_size);
	thrift_i64(thrift, META_COMPRESSED_SIZE, (int64_t)(chunk->end - chunk->start));
	thrift_i64(thrift, META_DATA_PAGE_OFFSET, (int64_t)(group_offset + chunk->data_page));
	if (has_dictionary)
		thrift_i64(thrift, META_DICTIONARY_PAGE_OFFSET,
			   (int64_t)(group_offset + chunk->start));
	put_statistics(thrift, column, chunk);
	thrift_end(thrift);
	thrift_end(thrift);
}

static void put_row_group(struct parquet_file *file, const struct row_group *group)
{
	struct thrift thrift = { &file->groups };
	size_t plain_size = 0;

	thrift_begin(&thrift, NO_FIELD);
	thrift_list(&thrift, GROUP_COLUMNS, THRIFT_STRUCT, file->column_count);
	for (uint32_t i = 0; i < file->column_count; i++) {
		put_chunk(&thrift, &file->columns[i], &group->chunks.items[i], file->size);
		plain_size += group->chunks.items[i].plain_size;
	}
	thrift_i64(&thrift, GROUP_BYTE_SIZE, (int64_t)plain_size);
	thrift_i64(&thrift, GROUP_NUM_ROWS, group->row_count);
	thrift_i64(&thrift, GROUP_OFFSET, (int64_t)file->size);
	thrift_i64(&thrift, GROUP_COMPRESSED_SIZE, (int64_t)group->bytes.len);
	thrift_end(&thrift);
}

static struct error *append(struct parquet_file *file, const struct buf *bytes)
{
	TRY(buf_check(bytes));
	file->size += bytes->len;
	return table_directory_append(file->directory, file->number, bytes->data, bytes->len);
}

struct error *parquet_file_start(struct parquet_file *file)
{
	TRY(table_directory_add(file->directory, file->name, &file->number));
	file->size = MAGIC_SIZE;
	return table_directory_append(file->directory, file->number, MAGIC, MAGIC_SIZE);
}

struct error *parquet_file_add(struct parquet_file *file, const struct row_group *group)
{
	put_row_group(file, group);
	TRY(buf_check(&file->groups));
	file->row_count += group->row_count;
	file->group_count++;
	if (file->groups.len > MOST_GROUPS_IN_MEMORY) {
		TRY(table_directory_spill(file->directory, file->number, file->groups.data,
					  file->groups.len));
		file->spilled_size += file->groups.len;
		buf_release(&file->groups);
	}
	return append(file, &group->bytes);
}

/* Older readers know only the first of the two. */
static void put_annotation(struct thrift *thrift, enum converted_type converted,
			   enum logical_type logical)
{
	thrift_i32(thrift, SCHEMA_CONVERTED_TYPE, converted);
	thrift_begin(thrift, SCHEMA_LOGICAL_TYPE);
	thrift_begin(thrift, logical);
	if (logical == LOGICAL_INTEGER) {
		thrift_field(thrift, INTEGER_BIT_WIDTH, THRIFT_I8);
		buf_putc(thrift->out, 64);
		thrift_field(thrift, INTEGER_IS_SIGNED, THRIFT_FALSE);
	}
	thrift_end(thrift);
	thrift_end(thrift);
}

static void put_list_level(struct thrift *thrift, const char *name, enum repetition repetition)
{
	thrift_begin(thrift, NO_FIELD);
	thrift_i32(thrift, SCHEMA_REPETITION, repetition);
	thrift_string(thrift, SCHEMA_NAME, name);
	thrift_i32(thrift, SCHEMA_NUM_CHILDREN, 1);
	if (repetition != REPEATED)
		put_annotation(thrift, CONVERTED_LIST, LOGICAL_LIST);
	thrift_end(thrift);
}

static void put_column(struct thrift *thrift, const struct column *column)
{
	enum repetition repetition = column->is_nullable ? OPTIONAL : REQUIRED;

	if (column->is_list) {
		put_list_level(thrift, column->name, repetition);
		put_list_level(thrift, LIST_NAME, REPEATED);
	}
	thrift_begin(thrift, NO_FIELD);
	thrift_i32(thrift, SCHEMA_TYPE, physical_types[column->type]);
	thrift_i32(thrift, SCHEMA_REPETITION, column->is_list ? REQUIRED : repetition);
	thrift_string(thrift, SCHEMA_NAME, column->is_list ? ELEMENT_NAME : column->name);
	if (column->type == COLUMN_TEXT)
		put_annotation(thrift, CONVERTED_UTF8, LOGICAL_STRING);
	else if (column->type == COLUMN_UINT64)
		put_annotation(thrift, CONVERTED_UINT_64, LOGICAL_INTEGER);
	thrift_end(thrift);
}

static void put_schema(struct thrift *thrift, const struct parquet_file *file)
{
	uint32_t count = 1;

	for (uint32_t i = 0; i < file->column_count; i++)
		count += file->columns[i].is_list ? 3 : 1;
	thrift_list(thrift, FOOTER_SCHEMA, THRIFT_STRUCT, count);
	thrift_begin(thrift, NO_FIELD);
	thrift_string(thrift, SCHEMA_NAME, "schema");
	thrift_i32(thrift, SCHEMA_NUM_CHILDREN, (int32_t)file->column_count);
	thrift_end(thrift);
	for (uint32_t i = 0; i < file->column_count; i++)
		put_column(thrift, &file->columns[i]);
}

static void put_name_pair(struct thrift *thrift, const char *name)
{
	thrift_begin(thrift, NO_FIELD);
	thrift_string(thrift, PAIR_KEY, NAME_KEY);
	thrift_string(thrift, PAIR_VALUE, name);
	thrift_end(thrift);
}

static void put_footer_end(struct thrift *thrift, const struct parquet_file *file)
{
	thrift_list(thrift, FOOTER_KEY_VALUES, THRIFT_STRUCT, 1);
	put_name_pair(thrift, file->name);
	thrift_string(thrift, FOOTER_CREATED_BY, CREATOR FLYREC_VERSION);
	/* Without these, readers ignore the bounds. */
	thrift_list(thrift, FOOTER_COLUMN_ORDERS, THRIFT_STRUCT, file->column_count);
	for (uint32_t i = 0; i < file->column_count; i++) {
		thrift_begin(thrift, NO_FIELD);
		thrift_begin(thrift, ORDER_OF_TYPE);
		thrift_end(thrift);
		thrift_end(thrift);
	}
	thrift_end(thrift);
}

struct error *parquet_file_finish(struct parquet_file *file)
{
	auto_buf struct buf start = { 0 };
	struct thrift thrift = { &start };

	thrift_begin(&thrift, NO_FIELD);
	thrift_i32(&thrift, FOOTER_VERSION, FORMAT_VERSION);
	put_schema(&thrift, file);
	thrift_i64(&thrift, FOOTER_NUM_ROWS, (int64_t)file->row_count);
	thrift_list(&thrift, FOOTER_ROW_GROUPS, THRIFT_STRUCT, file->group_count);
	thrift.out = &file->groups;
	put_footer_end(&thrift, file);

	uint64_t size = start.len + file->spilled_size + file->groups.len;

	if (size > INT32_MAX)
		return error_new(ERR_LIMIT, "%s has too many rows for Parquet; use --from and --to",
				 file->name);
	buf_append(&file->groups, &(uint32_t){ htole32(size) }, sizeof(uint32_t));
	buf_puts(&file->groups, MAGIC);
	TRY(append(file, &start));
	if (file->spilled_size)
		TRY(table_directory_append_spilled(file->directory, file->number));
	return append(file, &file->groups);
}

void parquet_file_release(struct parquet_file *file)
{
	buf_release(&file->groups);
}

struct error *parquet_file_is_exported(int fd, const char *name, bool *is_exported)
{
	auto_buf struct buf pair = { 0 };
	char tail[TAIL_SIZE];
	struct stat status;

	if (fstat(fd, &status))
		return error_os(errno, "read");

	size_t len = MIN((uint64_t)status.st_size, sizeof(tail));

	TRY(read_at(fd, tail, len, status.st_size - len));
	put_name_pair(&(struct thrift){ &pair }, name);
	TRY(buf_check(&pair));
	/* A tool that rewrites a file may keep the pair, but names itself as the creator. */
	*is_exported = memmem(tail, len, pair.data, pair.len) &&
		       memmem(tail, len, CREATOR, strlen(CREATOR));
	return NULL;
}
