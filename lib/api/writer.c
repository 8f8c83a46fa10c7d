// SPDX-License-Identifier: MIT
#include "api/writer.h"

#include <errno.h>
#include <fcntl.h>

#include "api/reader.h"
#include "base/version.h"
#include "format/file-metadata.h"
#include "session/soft/events.h"

/* Of a file that is made from no other: what CLOCK_MONOTONIC reads. */
#define OWN_CLOCK "mono"

void flyrec_writer_close(struct flyrec_writer *writer)
{
	if (!writer)
		return;
	array_for_each(draft, &writer->drafts)
		draft_free(*draft);
	free((void *)writer->drafts.items);
	event_sorter_release(&writer->sorter);
	output_file_close(writer->output);
	fd_leave_scope(&writer->origin_fd);
	end_losses_drop(writer->end_losses);
	tasks_release(&writer->tasks);
	catalog_free(writer->catalog);
	metadata_release(&writer->metadata);
	error_free(writer->failure);
	free(writer->path);
	free(writer);
}
DEFINE_SCOPED(flyrec_writer, flyrec_writer_close);

static struct error *describe_anew(struct flyrec_writer *w)
{
	struct metadata *metadata = &w->metadata;

	*metadata = (struct metadata){ { .long_size = sizeof(long) }, .cpu_count = 1 };
	TRY(soft_collect_headers(metadata, OWN_CLOCK));
	TRY(metadata_append_buffer(metadata, "", OWN_CLOCK, sysconf(_SC_PAGESIZE)));
	TRY(metadata_add_text_option(metadata, ID_VERSION, "flyrec " FLYREC_VERSION));
	return catalog_create(metadata->abi, "", "", &w->catalog);
}

/* Ticks that were scaled are stored as nanoseconds, which readers know by the clock's name. */
static struct error *rename_clock(struct metadata *metadata)
{
	array_for_each(buffer, &metadata->buffers) {
		char *clock = strdup("local");

		if (!clock)
			return error_nomem();
		free(buffer->clock);
		buffer->clock = clock;
	}
	metadata_remove_options(metadata, ID_TRACECLOCK);
	return metadata_add_text_option(metadata, ID_TRACECLOCK, "[local]");
}

/* The times at which pids were reused are stored as corrected, like those of the events. */
static struct error *adopt_earlier_tasks(struct flyrec_writer *w, const struct trace *trace)
{
	const struct trace_option *option = metadata_option(&w->metadata, ID_EARLIER_TASKS);
	auto_buf struct buf text = { 0 };

	if (!option)
		return NULL;
	buf_append(&text, option->data, option->size);
	metadata_remove_options(&w->metadata, ID_EARLIER_TASKS);
	TRY(tasks_parse_earlier(&w->tasks, &text));
	array_for_each(reuse, &w->tasks.reuses)
		reuse->ts = trace_reuse_time(trace, reuse);
	return NULL;
}

static struct error *describe_as(struct flyrec_writer *w, struct trace *trace)
{
	/* Times are stored as corrected, and the rest speaks of events that may be left out. */
	static const enum trace_id outdated[] = {
		ID_DATE,    ID_OFFSET,	ID_TSC2NSEC, ID_TIME_SHIFT,    ID_CLOCK_DRIFT,
		ID_CPUSTAT, ID_TRACEID, ID_GUEST,    ID_RECORDING_END,
	};
	struct metadata *metadata = &w->metadata;
	uint64_t memory_used = trace->file->memory_used;
	size_t count;
	const struct event_format *const *formats = catalog_formats(trace->catalog, &count);

	w->origin_fd = fcntl(trace_file_named_fd(trace->file), F_DUPFD_CLOEXEC, 0);
	if (w->origin_fd < 0)
		return error_os(errno, "%s", trace->file->path);
	TRY(trace_file_read_metadata(trace->file, metadata));
	trace_file_refund(trace->file, memory_used);
	if (metadata_option(metadata, ID_TSC2NSEC))
		TRY(rename_clock(metadata));
	for (size_t i = 0; i < ARRAY_SIZE(outdated); i++)
		metadata_remove_options(metadata, outdated[i]);
	buf_release(&metadata->latency);
	TRY(tasks_parse(&w->tasks, &metadata->cmdlines));
	TRY(adopt_earlier_tasks(w, trace));
	TRY(catalog_create(metadata->abi, "", "", &w->catalog));
	for (size_t i = 0; i < count; i++)
		TRY(catalog_add_format(w->catalog, formats[i]->system, formats[i]->text,
				       strlen(formats[i]->text)));
	return NULL;
}

/* @reader is NULL for a writer that takes no copies. */
static struct error *create(const char *path, const struct flyrec_reader *reader, size_t file,
			    struct flyrec_writer **out)
{
	scoped(flyrec_writer) struct flyrec_writer *w = malloc(sizeof(*w));

	if (!w)
		return error_nomem();
	*w = (struct flyrec_writer){ strdup(path), .sorter.fd = -1, .origin_fd = -1 };
	if (!w->path)
		return error_nomem();
	if (reader) {
		w->origin = reader->files.items[file].status;
		w->end_losses = end_losses_share(reader->files.items[file].end_losses);
	}
	TRY(reader ? describe_as(w, reader->traces.items[file]) : describe_anew(w));
	TRY(output_file_open_to_replace(w->path, (struct file_owner){ 0 }, NULL, w->origin_fd,
					&w->output));
	w->sorter = EVENT_SORTER_IN(w->output->directory);
	*out = take_ptr(&w);
	return NULL;
}

struct flyrec_error *flyrec_writer_create(const char *path, struct flyrec_writer **writer)
{
	REQUIRE(path && writer);
	return api_error(create(path, NULL, 0, writer));
}

struct flyrec_error *flyrec_writer_create_from(const char *path, struct flyrec_reader *reader,
					       size_t file, struct flyrec_writer **writer)
{
	REQUIRE(path && reader && writer);
	if (file >= reader->traces.count)
		return api_error(error_new(ERR_USAGE,
					   "the reader has no file %zu; its %zu count from 0", file,
					   reader->traces.count));
	return api_error(create(path, reader, file, writer));
}

struct error *writer_check_open(const struct flyrec_writer *writer)
{
	if (writer->is_finished)
		return error_new(ERR_USAGE, "the writer of %s is finished", writer->path);
	return error_copy(writer->failure);
}

static struct error *note_failure(struct flyrec_writer *w, struct error *err)
{
	if (likely(!err))
		return NULL;
	w->failure = explain_write_error(err, w->path);
	return error_copy(w->failure);
}

struct error *writer_store(struct flyrec_writer *writer, uint32_t buffer,
			   const struct record *record)
{
	writer->metadata.cpu_count = MAX(writer->metadata.cpu_count, record->cpu + 1);
	if (writer->output->discards)
		return NULL;
	return note_failure(writer, event_sorter_add(&writer->sorter, buffer, record));
}

/* A file that was overwritten between two openings keeps its inode, but not its formats. */
static bool is_same_content(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static struct error *find_buffer(const struct flyrec_writer *w, const struct flyrec_event *event,
				 uint32_t *buffer)
{
	TRY(writer_check_open(w));
	TRY(event_check(event));

	const struct trace_file *file = event->stream->trace->file;
	const struct stat *source = &event->reader->files.items[event->stream->trace_index].status;

	if (w->origin_fd < 0 || !is_same_content(source, &w->origin))
		return error_new(ERR_USAGE,
				 "%s lacks the formats and symbols of %s; make a writer for its "
				 "events with flyrec_writer_create_from()",
				 w->path, file->path);
	*buffer = event->stream->buffer - file->buffers.items;
	return NULL;
}

static struct error *copy(struct flyrec_writer *w, const struct flyrec_event *event)
{
	uint32_t buffer = 0;

	TRY(find_buffer(w, event, &buffer));

	const struct tasks *learnt = &event->stream->trace->tasks;

	/* The name may have come from an event that is not copied. */
	if (!tasks_know(&w->tasks, event->pid) && tasks_know(learnt, event->pid)) {
		const struct task_name *name = tasks_name(learnt, event->pid);

		TRY(tasks_set(&w->tasks, event->pid, name->text, name->len));
	}
	return writer_store(w, buffer, &event->record);
}

struct flyrec_error *flyrec_writer_copy(struct flyrec_writer *writer,
					const struct flyrec_event *event)
{
	REQUIRE(writer && event);
	return api_error(copy(writer, event));
}

static struct error *skip(struct flyrec_writer *w, const struct flyrec_event *event)
{
	uint32_t buffer = 0;

	TRY(find_buffer(w, event, &buffer));

	struct record mark = { .cpu = event->record.cpu, .lost = flyrec_event_lost(event) };

	return note_failure(w, event_sorter_add_loss(&w->sorter, buffer, &mark));
}

struct flyrec_error *flyrec_writer_skip(struct flyrec_writer *writer,
					const struct flyrec_event *event)
{
	REQUIRE(writer && event);
	return api_error(skip(writer, event));
}

static struct error *name_task(struct flyrec_writer *w, pid_t pid, const char *name)
{
	size_t len = strlen(name);

	TRY(writer_check_open(w));
	if (pid <= 0)
		return error_new(ERR_USAGE, "pid %d cannot be named", pid);
	if (!len || len > TASK_NAME_MAX || strchr(name, '\n'))
		return error_new(ERR_USAGE, "a task's name is one line of 1 to %d bytes",
				 TASK_NAME_MAX);
	if (tasks_know(&w->tasks, pid) && !strcmp(tasks_name(&w->tasks, pid)->text, name))
		return NULL;
	return tasks_set(&w->tasks, pid, name, len);
}

struct flyrec_error *flyrec_writer_name_task(struct flyrec_writer *writer, pid_t pid,
					     const char *name)
{
	REQUIRE(writer && name);
	return api_error(name_task(writer, pid, name));
}

static int compare_pids(const void *left, const void *right)
{
	const struct map_slot *a = left, *b = right;

	return (a->key > b->key) - (a->key < b->key);
}

/* By pid, since a map's order is random, and the same calls should give the same file. */
static struct error *list_tasks(const struct tasks *tasks, struct buf *out)
{
	const struct map *map = &tasks->by_pid;
	auto_free struct map_slot *slots = calloc(map->count + 1, sizeof(*slots));
	size_t count = 0;

	if (!slots)
		return error_nomem();
	for (size_t i = 0; i < map->capacity; i++)
		if (map->slots[i].value)
			slots[count++] = map->slots[i];
	qsort(slots, count, sizeof(*slots), compare_pids);
	out->len = 0;
	for (size_t i = 0; i < count; i++) {
		const char *name = ((const struct task_name *)slots[i].value)->text;
		int len = (int)strcspn(name, "\n");

		/* trace-cmd's readers give up at a line with no name. */
		if (strspn(name, " \t\r\v\f") < (size_t)len)
			buf_printf(out, "%d %.*s\n", (pid_t)slots[i].key, len, name);
	}
	return buf_check(out);
}

/* A name that the caller has given to a pid holds for all its tasks. */
static struct error *list_earlier_tasks(struct flyrec_writer *w)
{
	auto_buf struct buf lines = { 0 };

	array_for_each(reuse, &w->tasks.reuses) {
		const struct task_name *last = tasks_name(&w->tasks, reuse->pid);
		const struct task_name *name =
			last->is_listed || last == &unknown_task_name ? reuse->name : last;

		tasks_print_earlier(&lines, reuse->pid, reuse->ts, reuse->tgid,
				    task_name_or_empty(name));
	}
	return metadata_extend_option(&w->metadata, ID_EARLIER_TASKS, &lines);
}

static struct error *write_file(struct flyrec_writer *w)
{
	scoped(writer) struct writer *writer = NULL;
	int fd;

	if (w->output->discards)
		return NULL;
	if (w->end_losses)
		TRY(end_losses_copy(w->end_losses, &w->sorter));
	TRY(list_tasks(&w->tasks, &w->metadata.cmdlines));
	TRY(list_earlier_tasks(w));
	TRY(output_file_create_temp(w->output, &fd));
	TRY(writer_create(fd, &w->metadata, (struct file_format){ 7, COMPRESSION_ZSTD }, NULL,
			  &writer));
	TRY(event_sorter_drain(&w->sorter, &w->metadata, writer));
	TRY(writer_finish(writer));
	return output_file_commit(w->output);
}

static struct error *finish(struct flyrec_writer *w)
{
	TRY(writer_check_open(w));
	TRY(note_failure(w, write_file(w)));
	w->is_finished = true;
	return NULL;
}

struct flyrec_error *flyrec_writer_finish(struct flyrec_writer *writer)
{
	REQUIRE(writer);
	return api_error(finish(writer));
}
