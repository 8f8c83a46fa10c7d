// SPDX-License-Identifier: MIT
#include "kernel/kept-events.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <time.h>

#include "base/io.h"
#include "base/lines.h"
#include "base/lock.h"
#include "base/map.h"
#include "base/quantity.h"
#include "format/live-writer.h"
#include "format/output-file.h"
#include "format/recent-names.h"
#include "kernel/collect.h"
#include "kernel/cpu-buffer.h"
#include "kernel/enum-names.h"
#include "kernel/format-ids.h"
#include "kernel/function-arguments.h"
#include "kernel/journal-copy.h"
#include "kernel/process.h"
#include "kernel/setting.h"

#define ROOM_FOR_FORMATS MiB
#define SYMBOLS_SHARE_OF_ROOM 2
/* Files beyond the newest are discarded only once they are a burden, as after a loop of kills. */
#define ALWAYS_KEPT_FILES 16
#define MAX_KEPT_SIZE (256 * MiB)

struct saver {
	const struct tracing *tracing;
	struct metadata metadata;
	struct format_ids described;
	bool has_all_formats;
	struct tracer_event_sizes sizes;
	struct output_file *output;
	struct live_writer *writer;
	struct live_batch batch;
	uint64_t events;
	struct map tasks;     /* of those events */
	struct buf processes; /* lines "PID TGID" */
};

static void saver_release(struct saver *saver)
{
	map_release(&saver->tasks);
	buf_release(&saver->processes);
	live_batch_release(&saver->batch);
	live_writer_destroy(saver->writer);
	output_file_close(saver->output);
	metadata_release(&saver->metadata);
}

void killed_recording_release(struct killed_recording *killed)
{
	array_for_each(buffer, &killed->buffers)
		instance_close(&buffer->instance);
	free(killed->buffers.items);
}

struct name_collector {
	struct buf *cmdlines, *processes;
	struct map named; /* by task id */
};

static struct error *add_task_name(void *context, pid_t pid, pid_t tid, const char *name)
{
	struct name_collector *names = context;

	buf_printf(names->processes, "%d %d\n", tid, pid);
	if (!map_get(&names->named, tid))
		buf_printf(names->cmdlines, "%d %.*s\n", tid, (int)strcspn(name, "\n"), name);
	return NULL;
}

/* The kernel's list has the last word, since an id in /proc may be a newer task's. */
static struct error *describe_tasks(int tracefs, struct buf *cmdlines, struct buf *processes)
{
	struct name_collector names = { cmdlines, processes };
	auto_buf struct buf saved = { 0 };
	struct error *err = read_file(tracefs, "saved_cmdlines", &saved);

	buf_append(cmdlines, saved.data, saved.len);

	struct lines lines = lines_of(&saved);

	for (char *line; !err && (line = lines_next(&lines));)
		err = map_put(&names.named, strtoul(line, NULL, 10), line);
	if (!err)
		err = process_visit_all_tasks(add_task_name, &names);
	map_release(&names.named);
	return error_first(err, buf_check(cmdlines));
}

static struct error *describe_buffer(struct metadata *metadata, const struct killed_buffer *buffer)
{
	auto_buf struct buf clock = { 0 };
	uint32_t page_size, index;

	TRY(setting_read(buffer->instance.dir, "trace_clock", &clock));
	TRY(instance_page_size(&buffer->instance, &page_size));
	TRY(metadata_add_buffer(metadata, buffer->name_in_file, clock.data, page_size, &index));
	TRY(collect_cpu_stats(&buffer->instance, buffer->name_in_file, metadata));
	return collect_enabled_formats(&buffer->instance, metadata);
}

static struct error *describe(struct saver *saver, const struct killed_recording *killed)
{
	struct metadata *metadata = &saver->metadata;
	int first = killed->buffers.items[0].instance.dir;

	metadata->abi.long_size = sizeof(long);
	metadata->cpu_count = saver->tracing->cpu_count;
	TRY(describe_tasks(saver->tracing->dir, &metadata->cmdlines, &saver->processes));
	TRY(collect_headers(first, metadata));
	TRY(collect_clock(first, metadata));
	TRY(collect_recorder(metadata));
	TRY(collect_printk_formats(saver->tracing->dir, metadata));
	array_for_each(buffer, &killed->buffers)
		TRY(describe_buffer(metadata, buffer));
	TRY(enum_names_resolve(metadata, saver->tracing->notifier));
	format_ids_collect(&saver->described, metadata);
	return metadata_mark_cut(
		metadata, strf("%s was killed, and these are the events that it had not read",
			       killed->owner.text)
				  .text);
}

/* Pages may not compress, and one that is read but does not fit is lost. */
static struct error *check_room(const struct output_file *output, uint64_t bytes)
{
	uint64_t needed = bytes + ROOM_FOR_FORMATS;
	uint64_t room = output_file_room(output);

	if (needed <= room)
		return NULL;
	return error_new(ERR_LIMIT, "they may need %s, and " KEPT_DIRECTORY " has room for %s",
			 describe_size(needed).text, describe_size(room).text);
}

/* Someone may have disabled an event since it was recorded. */
static struct error *describe_page(struct saver *saver, const void *page, size_t size)
{
	struct page_cursor cursor = page_open(page, size, saver->metadata.abi);
	struct error *err = NULL;
	bool lacks_format = false;

	for (struct record record; page_next(&cursor, &record); saver->events++) {
		tracer_event_sizes_note(&saver->sizes, &record, false);
		lacks_format |= !format_ids_cover(&saver->described, &record);
		if (record.size >= COMMON_PID_OFFSET + sizeof(pid_t))
			err = err
				      ?: map_put(&saver->tasks,
						 load_u32(record.data + COMMON_PID_OFFSET, false),
						 saver);
	}
	TRY(err);
	if (!lacks_format || saver->has_all_formats)
		return NULL;
	saver->has_all_formats = true;
	TRY(collect_all_formats(saver->tracing->dir, &saver->metadata));
	TRY(enum_names_resolve(&saver->metadata, saver->tracing->notifier));
	return live_writer_checkpoint(saver->writer, 0);
}

/* Sets *@len to less than @size if the buffer is now empty, and also after a failure. */
static struct error *read_chunk(struct saver *saver, struct cpu_buffer *pages, bool is_first,
				char *chunk, size_t size, size_t *len)
{
	for (*len = 0; *len < size; *len += pages->page_size) {
		char *page = chunk + *len;
		size_t got;

		/* Only the first page can follow a loss. */
		TRY(is_first && !*len ? cpu_buffer_read_counted_page(pages, page, &got)
				      : cpu_buffer_read_page(pages, page, &got));
		if (!got)
			return pages->was_busy ? error_os(EBUSY, "read CPU %u", pages->cpu) : NULL;
		/* The page is consumed, so it is stored even without its formats. */
		warn_if_failed(saver->tracing->notifier, describe_page(saver, page, got));
	}
	return NULL;
}

static struct error *move_cpu(struct saver *saver, const struct instance *instance, uint32_t buffer,
			      uint32_t cpu)
{
	uint32_t page_size = saver->metadata.buffers.items[buffer].page_size;
	size_t size = live_writer_chunk_size(saver->writer), len = size;
	auto_free char *chunk = calloc(1, size);
	struct cpu_stats stats;

	if (!chunk)
		return error_nomem();
	TRY(cpu_stats_read(instance, cpu, &stats));
	if (!stats.unread)
		return NULL;

	__attribute__((cleanup(cpu_buffer_close))) struct cpu_buffer pages;
	struct error *err = cpu_buffer_open(&pages, instance, cpu, page_size);
	/* Bounded, since someone else may switch tracing on again. */
	uint64_t end = saver->events + stats.unread;

	for (bool is_first = true; !err && len == size && saver->events < end; is_first = false) {
		err = read_chunk(saver, &pages, is_first, chunk, size, &len);
		if (len)
			err = error_first(err, live_writer_pack(saver->writer, &saver->batch,
								EFFORT_USUAL, chunk, len));
		err = error_first(err,
				  live_writer_append(saver->writer, buffer, cpu, &saver->batch));
	}
	return err;
}

static struct error *move_events(struct saver *saver, const struct killed_recording *killed)
{
	const struct tracing *tracing = saver->tracing;

	for (uint32_t i = 0; i < killed->buffers.count; i++)
		for (uint32_t cpu = 0; cpu < tracing->cpu_count; cpu++)
			if (cpu_set_has(&tracing->cpus, cpu))
				TRY(move_cpu(saver, &killed->buffers.items[i].instance, i, cpu));
	return NULL;
}

static void copy_needed_lines(const struct saver *saver, struct buf *text, struct buf *out)
{
	struct lines lines = lines_of(text);

	for (const char *line; (line = lines_next(&lines));)
		if (map_get(&saver->tasks, strtoul(line, NULL, 10)))
			buf_printf(out, "%s\n", line);
}

/* The scheduler's events carry the names of the other tasks that they refer to. */
static struct error *drop_unneeded_names(struct saver *saver)
{
	auto_buf struct buf needed = { 0 };
	auto_buf struct buf processes = { 0 };

	copy_needed_lines(saver, &saver->processes, &processes);
	TRY(metadata_extend_option(&saver->metadata, ID_TASK_PROCESSES, &processes));
	copy_needed_lines(saver, &saver->metadata.cmdlines, &needed);
	metadata_set_names(&saver->metadata, &needed);
	return buf_check(&saver->metadata.cmdlines) ?: live_writer_checkpoint(saver->writer, 0);
}

static struct error *add_symbols(struct saver *saver)
{
	auto_close int kallsyms = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
	bool are_hidden;

	TRY(collect_symbols(saver->tracing->dir, kallsyms, &saver->metadata, &are_hidden));
	TRY(collect_btf_if_needed(&saver->metadata, &saver->sizes));
	TRY(live_writer_checkpoint(saver->writer,
				   output_file_room(saver->output) / SYMBOLS_SHARE_OF_ROOM));
	if (live_writer_lacks_symbols(saver->writer))
		return error_os(ENOSPC, KEPT_DIRECTORY);
	return are_hidden ? error_new(ERR_UNSUPPORTED, "their addresses are hidden") : NULL;
}

static struct error *discard(const char *path)
{
	return unlink(path) && errno != ENOENT ? error_os(errno, "remove %s", path) : NULL;
}

static uint64_t size_of(const char *path)
{
	struct stat status;

	return stat(path, &status) ? 0 : status.st_size;
}

/* The @newest file is still locked, so it is not among those listed. */
static struct error *discard_oldest(const struct output_file *newest)
{
	auto_string_list struct string_list paths = { 0 };
	uint64_t total = size_of(newest->path);

	TRY(kept_events_list(&paths));
	array_for_each(path, &paths.names)
		total += size_of(*path);

	uint64_t limit = MIN(MAX_KEPT_SIZE, total / 2 + output_file_room(newest) / 2);

	for (size_t i = 0; total > limit && i + ALWAYS_KEPT_FILES <= paths.names.count; i++) {
		total -= size_of(paths.names.items[i]);
		TRY(discard(paths.names.items[i]));
		notify(newest->notifier, NOTICE_WARNING,
		       "discarded %s, since the killed recordings took more than %s",
		       paths.names.items[i], describe_size(limit).text);
	}
	return NULL;
}

/* The names sort by time. */
struct error *kept_events_open(pid_t recorder, const struct notifier *notifier,
			       struct short_text *path, struct output_file **out)
{
	auto_close int directory = -1;
	struct timespec now;
	struct tm date;
	char text[32];

	clock_gettime(CLOCK_REALTIME, &now);
	strftime(text, sizeof(text), "%Y%m%d-%H%M%S", gmtime_r(&now.tv_sec, &date));
	*path = strf(KEPT_DIRECTORY "/%s.%03ld-%d.dat", text, now.tv_nsec / 1000000, recorder);
	TRY(directory_open_private(KEPT_DIRECTORY, &directory));
	return output_file_open(path->text, (struct file_owner){ 0 }, notifier, out);
}

static struct error *sum_unread(const struct killed_recording *killed, struct cpu_stats *sum)
{
	array_for_each(buffer, &killed->buffers) {
		struct cpu_stats total;
		uint64_t size_kb;

		TRY(instance_sum_stats(&buffer->instance, &total));
		TRY(setting_read_number(buffer->instance.dir, "buffer_total_size_kb", &size_kb));
		sum->unread += total.unread;
		/* Older kernels miscount the bytes of a buffer that has wrapped. */
		sum->bytes += MIN(total.bytes, size_kb * KiB);
	}
	return NULL;
}

static struct error *save(const struct tracing *tracing, const struct killed_recording *killed)
{
	const struct notifier *notifier = tracing->notifier;
	struct short_text path;
	__attribute__((cleanup(saver_release))) struct saver saver = {
		.tracing = tracing,
		.batch.codec.compression = COMPRESSION_ZSTD,
	};
	struct cpu_stats sum = { 0 };
	int fd;

	TRY(sum_unread(killed, &sum));
	if (!sum.unread)
		return NULL;
	TRY(kept_events_open((pid_t)strtol(killed->name, NULL, 10), notifier, &path,
			     &saver.output));
	TRY(check_room(saver.output, sum.bytes));
	TRY(describe(&saver, killed));
	TRY(output_file_create_temp(saver.output, &fd));
	TRY(live_writer_create(fd, &saver.metadata, COMPRESSION_ZSTD, LIVE_KEEPALIVE_STEP,
			       &saver.writer));
	TRY(output_file_publish(saver.output));

	struct error *err = move_events(&saver, killed);

	if (!saver.events)
		return error_first(err, discard(path.text));
	notify(notifier, NOTICE_WARNING,
	       "%s was killed with %" PRIu64 " event%s unread, now kept in %s; " KEPT_ADVICE,
	       killed->owner.text, saver.events, saver.events == 1 ? "" : "s", path.text);
	if (journal_needs_copy())
		notify(notifier, NOTICE_WARNING,
		       "that file may vanish with this container, so save it from inside");
	warn_if_failed(notifier, drop_unneeded_names(&saver));
	warn_if_failed(notifier,
		       error_wrap(add_symbols(&saver), "that file lacks the kernel's symbols"));
	warn_if_failed(notifier, discard_oldest(saver.output));
	return err;
}

/* Reading consumes, so Ctrl-C would lose the pages that are not yet in the file. */
struct error *kept_events_save(const struct tracing *tracing, const struct killed_recording *killed)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);

	struct error *err = save(tracing, killed);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return err;
}

struct error *kept_events_list(struct string_list *paths)
{
	auto_close int dir = open(KEPT_DIRECTORY, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	auto_string_list struct string_list files = { 0 };
	struct stat status;

	if (dir < 0 || fstat(dir, &status) || !is_ours_alone(&status))
		return NULL;
	TRY(directory_list(dir, ".", "*.dat", &files));
	string_list_sort(&files);
	array_for_each(name, &files.names) {
		auto_close int fd = openat(dir, *name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

		if (fd >= 0 && !file_is_locked(fd))
			TRY(string_list_add(paths, strf(KEPT_DIRECTORY "/%s", *name).text));
	}
	return NULL;
}

struct error *kept_events_discard(const struct notifier *notifier)
{
	auto_string_list struct string_list paths = { 0 };

	TRY(kept_events_list(&paths));
	array_for_each(path, &paths.names) {
		TRY(discard(*path));
		notify(notifier, NOTICE_WARNING, "discarded %s, the events of a killed recording",
		       *path);
	}
	return NULL;
}
