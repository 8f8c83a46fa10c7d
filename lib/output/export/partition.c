// SPDX-License-Identifier: MIT
#include "output/export/partition.h"

#include <endian.h>
#include <inttypes.h>

#include "analysis/uname.h"
#include "base/fingerprint.h"
#include "format/cpu-reader.h"
#include "output/export/rows.h"

#define UNKNOWN_HOST "unknown"
#define TRACE_NAME "/%016" PRIx64

struct partition_store {
	struct row_store store;
	struct table_directory *directory;
	const struct partition *partition;
};

static uint64_t add_number(uint64_t id, uint64_t number)
{
	uint64_t bytes = htole64(number);

	return fingerprint_add(id, &bytes, sizeof(bytes));
}

static uint64_t add_event(uint64_t id, const struct record *record)
{
	return fingerprint_add(add_number(id, record->ts), record->data, record->size);
}

static bool is_any_time(void *context, uint64_t ts)
{
	(void)context;
	(void)ts;
	return true;
}

/* Its first and last events, as stored; 0 if it has none. */
static struct error *identify_cpu(struct trace_file *file, const struct trace_buffer *buffer,
				  const struct cpu_data *data, uint64_t *id)
{
	REFUND_AT_SCOPE_END(file);
	scoped_cpu_reader struct cpu_reader first = { 0 };
	scoped_cpu_reader struct cpu_reader last = { 0 };
	const char *name = buffer->info.name;

	*id = 0;
	TRY(cpu_reader_init(&first, file, buffer, data));
	if (!cpu_reader_next(&first))
		return take_ptr(&first.failure);

	uint64_t start = fingerprint_add(FINGERPRINT_START, name, strlen(name) + 1);

	*id = start = add_event(add_number(start, data->cpu), &first.record);
	TRY(cpu_reader_init(&last, file, buffer, data));
	TRY(cpu_reader_seek(&last, is_any_time, NULL));
	while (cpu_reader_next(&last))
		*id = add_event(start, &last.record);
	return take_ptr(&last.failure);
}

/* Directories outlive versions of flyrec, so this must never change. */
static struct error *identify(struct trace_file *file, uint64_t *id)
{
	*id = 0;
	array_for_each(buffer, &file->buffers)
		array_for_each(data, &buffer->cpus) {
			uint64_t part = 0;

			if (data->extent.size)
				TRY(identify_cpu(file, buffer, data, &part));
			*id += part;
		}
	return NULL;
}

static char *recorded_host(const struct trace_file *file, const struct notifier *notifier)
{
	struct recorded_uname uname = uname_of(file);

	if (uname.host)
		return strndup(uname.host, uname.host_len);
	notify(notifier, NOTICE_WARNING,
	       "%s does not name its host, so it goes under host=" UNKNOWN_HOST
	       "; --host NAME gives it one",
	       file->path);
	return strdup(UNKNOWN_HOST);
}

struct error *partition_init(struct partition *partition, struct trace_file *file, const char *host,
			     const struct notifier *notifier)
{
	auto_free char *name = host ? strdup(host) : recorded_host(file, notifier);

	*partition = (struct partition){ 0 };
	if (!name)
		return error_nomem();
	buf_puts(&partition->host, "host=");
	put_path_word(name, "", &partition->host);
	buf_string(&partition->host);
	TRY(buf_check(&partition->host));
	return identify(file, &partition->trace_id);
}

void partition_release(struct partition *partition)
{
	buf_release(&partition->host);
}

void partition_put_path(const struct partition *partition, const char *event, struct buf *out)
{
	buf_printf(out, "%s/event=", partition->host.data);
	put_path_word(event, "", out);
	buf_printf(out, TRACE_NAME, partition->trace_id);
}

struct error *partition_list_paths(const struct partition *partition,
				   const struct table_directory *directory, const char *suffix,
				   struct string_list *out)
{
	auto_string_list struct string_list events = { 0 };

	TRY(table_directory_list(directory, partition->host.data, "event=*", &events));
	array_for_each(event, &events.names) {
		auto_buf struct buf path = { 0 };

		buf_printf(&path, "%s/%s" TRACE_NAME "%s", partition->host.data, *event,
			   partition->trace_id, suffix);
		TRY(string_list_add(out, buf_string(&path)));
		TRY(buf_check(&path));
	}
	return NULL;
}

/* Returns false if there is no file under @path. A directory may well not be readable. */
/* NOLINTNEXTLINE(misc-no-recursion): it is as deep as @globs is long. */
static bool find_files(const struct table_directory *directory, const char *path,
		       const char *const *globs, const char *suffix, bool *has_suffix)
{
	auto_string_list struct string_list list = { 0 };

	error_free(table_directory_list(directory, path, globs[0], &list));
	array_for_each(name, &list.names) {
		auto_buf struct buf inner = { 0 };

		buf_printf(&inner, "%s/%s", path, *name);
		if (!globs[1])
			*has_suffix |= !strcmp(strchr(*name, '.'), suffix);
		else if (find_files(directory, buf_string(&inner), globs + 1, suffix, has_suffix))
			return true;
	}
	return !globs[1] && list.names.count;
}

bool partitions_have_suffix(const struct table_directory *directory, const char *suffix)
{
	static const char *const globs[] = { "host=*", "event=*", "*.*", NULL };
	bool has_suffix = false;

	find_files(directory, ".", globs, suffix, &has_suffix);
	return has_suffix;
}

static struct error *choose_file(struct row_store *store, const struct row_type *type,
				 uint32_t *table)
{
	struct partition_store *self = container_of(store, struct partition_store, store);
	auto_buf struct buf name = { 0 };

	partition_put_path(self->partition, *type->format->name ? type->format->name : "unknown",
			   &name);
	buf_puts(&name, JSONL_PARTITION_SUFFIX);
	TRY(buf_check(&name));
	return table_directory_add(self->directory, buf_string(&name), table);
}

static struct error *write_file(struct row_store *store, uint32_t table, const char *bytes,
				size_t len)
{
	return table_directory_append(container_of(store, struct partition_store, store)->directory,
				      table, bytes, len);
}

struct error *export_partition(const struct export_job *job, const struct partition *partition,
			       struct table_directory *directory)
{
	struct partition_store self = { { choose_file, write_file, .wants_gzip = true },
					directory,
					partition };

	return write_rows(job, &partition_syntax, &self.store);
}
