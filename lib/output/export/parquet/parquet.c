// SPDX-License-Identifier: MIT
/*
 * One scan fills every table. Each batch of rows becomes a row group, which any thread encodes and
 * compresses. One thread at a time appends them to their files, so the bytes are always the same.
 */
#include "output/export/parquet/parquet.h"

#include "output/export/parquet/file.h"

/* Twice as many would save 1% of the bytes, and take nearly twice the memory. */
#define ROW_GROUP_ROWS 32768

struct parquet_export {
	struct parquet_job *job;
	ARRAY(struct parquet_file) files; /* by table; one that has no name is not started */
	struct arena arena;
};

static bool has_column(const struct parquet_file *file, const char *name)
{
	for (uint32_t i = 0; i < file->column_count; i++)
		if (!strcasecmp(file->columns[i].name, name))
			return true;
	return false;
}

/* Readers would replace the values of a field named host or event with the directory's. */
static struct error *rename_partition_keys(struct arena *arena, struct parquet_file *file)
{
	struct column *columns = arena_alloc(arena, file->column_count * sizeof(*columns));

	if (!columns)
		return error_nomem();
	file->columns = memcpy(columns, file->columns, file->column_count * sizeof(*columns));
	for (uint32_t i = 0; i < file->column_count; i++) {
		auto_buf struct buf name = { 0 };

		if (strcasecmp(columns[i].name, "host") && strcasecmp(columns[i].name, "event"))
			continue;
		buf_printf(&name, "field_%s", columns[i].name);
		while (!name.failed && has_column(file, buf_string(&name)))
			buf_puts(&name, "_2");
		TRY(buf_check(&name));
		columns[i].name = arena_string(arena, name.data, name.len);
		if (!columns[i].name)
			return error_nomem();
	}
	return NULL;
}

/* Spark takes a file whose name starts with '_' to be hidden, even if it is given that path. */
static void put_file_name(const char *table, struct buf *out)
{
	bool looks_hidden = *table == '_';

	if (looks_hidden)
		buf_puts(out, "%5F");
	put_path_word(table + looks_hidden, "", out);
}

static struct error *start_file(struct parquet_export *self, const struct table *table,
				struct parquet_file *file)
{
	const struct partition *partition = self->job->partition;
	auto_buf struct buf name = { 0 };

	if (partition)
		partition_put_path(partition, table->name, &name);
	else
		put_file_name(table->name, &name);
	buf_puts(&name, PARQUET_SUFFIX);
	TRY(buf_check(&name));
	*file = (struct parquet_file){ self->job->directory,
				       arena_string(&self->arena, name.data, name.len),
				       table->columns, table->column_count };
	if (!file->name)
		return error_nomem();
	if (partition)
		TRY(rename_partition_keys(&self->arena, file));
	return parquet_file_start(file);
}

static struct error *encode_rows(void *context, void *group, const struct table_rows *rows)
{
	(void)context;
	return row_group_encode(group, rows);
}

static struct error *write_rows(void *context, void *group, const struct table_rows *rows)
{
	struct parquet_export *self = context;
	struct parquet_file *file = &self->files.items[rows->table->index];

	self->job->has_events |= !rows->table->derived;
	if (!file->name)
		TRY(start_file(self, rows->table, file));
	return parquet_file_add(file, group);
}

static void release_group(void *group)
{
	row_group_release(group);
}

static void parquet_export_release(struct parquet_export *self)
{
	array_for_each(file, &self->files)
		parquet_file_release(file);
	free(self->files.items);
	arena_release(&self->arena);
}

static struct error *write_files(struct parquet_job *job)
{
	static const struct table_consumer consumer = { sizeof(struct row_group), encode_rows,
							write_rows, release_group };
	__attribute__((cleanup(parquet_export_release))) struct parquet_export self = { job };
	struct table_request request = whole_table(NULL, ROW_GROUP_ROWS, job->notifier);
	size_t count;
	struct table *const *tables = tables_list(job->tables, &count);

	request.progress = job->progress;
	TRY(array_grow_to(&self.files, count));
	/* These have a file even with no rows, so that a query of them works on any trace. */
	for (size_t i = 0; i < count && tables[i]->derived; i++) {
		TRY(table_describe(job->tables, tables[i]));
		TRY(start_file(&self, tables[i], &self.files.items[i]));
	}
	TRY(tables_scan(job->tables, &request, &consumer, &self, &job->losses));
	array_for_each(file, &self.files)
		if (file->name)
			TRY(parquet_file_finish(file));
	return NULL;
}

struct error *export_parquet(struct parquet_job *job)
{
	auto_string_list struct string_list earlier = { 0 };

	TRY(write_files(job));
	TRY(table_directory_publish(job->directory));
	if (job->partition)
		TRY(partition_list_paths(job->partition, job->directory, PARQUET_SUFFIX, &earlier));
	else
		TRY(table_directory_list(job->directory, ".", "*" PARQUET_SUFFIX, &earlier));
	array_for_each(name, &earlier.names)
		TRY(table_directory_remove_stale(job->directory, *name, parquet_file_is_exported));
	if (!job->partition)
		table_directory_warn_of_others(job->directory, "*" PARQUET_SUFFIX, job->notifier);
	return NULL;
}
