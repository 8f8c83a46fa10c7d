// SPDX-License-Identifier: MIT
/*
 * trace-cmd's way to restore: metadata from a machine or a partial file, and a file for each CPU.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/io.h"
#include "format/file-input.h"
#include "format/file-metadata.h"
#include "kernel/collect.h"
#include "kernel/enum-names.h"
#include "kernel/setting.h"
#include "session/page-file.h"
#include "session/restore.h"

#define KALLSYMS "/proc/kallsyms"

struct cpu_file {
	const char *path;
	uint32_t cpu;
};

/* The number in a name that ends in "cpuN", or -1. */
static long cpu_in_name(const char *path)
{
	const char *digits = path + strlen(path);

	while (digits > path && strchr("0123456789", digits[-1]))
		digits--;
	if (!*digits || digits - path < 3 || strncmp(digits - 3, "cpu", 3))
		return -1;
	return strtol(digits, NULL, 10);
}

static int compare_files(const void *left, const void *right)
{
	const struct cpu_file *a = left, *b = right;

	return (a->cpu > b->cpu) - (a->cpu < b->cpu);
}

static struct error *check_holds_pages(const char *path)
{
	if (restore_is_recording(path))
		return error_new(
			ERR_USAGE,
			"%s is a trace.dat, not one CPU's pages; restore it alone, or name it with -i",
			path);

	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	return fd < 0 ? error_os(errno, "%s", path)
		      : error_wrap(refuse_foreign_or_packed(fd), "%s", path);
}

/* By their names where they can be, since a shell lists cpu10 before cpu2. */
static struct error *number_files(const char *const *paths, size_t count, struct cpu_file *files)
{
	bool by_name = true, are_empty = true;
	struct stat status;

	for (size_t i = 0; i < count; i++)
		by_name &= cpu_in_name(paths[i]) >= 0;
	for (size_t i = 0; i < count; i++) {
		long cpu = by_name ? cpu_in_name(paths[i]) : (long)i;

		if (cpu >= MAX_CPUS)
			return error_new(ERR_LIMIT, "%s: the limit is %u CPUs", paths[i], MAX_CPUS);
		if (stat(paths[i], &status))
			return error_os(errno, "%s", paths[i]);
		are_empty &= S_ISREG(status.st_mode) && !status.st_size;
		TRY(check_holds_pages(paths[i]));
		files[i] = (struct cpu_file){ paths[i], cpu };
	}
	qsort(files, count, sizeof(*files), compare_files);
	for (size_t i = 1; i < count; i++)
		if (files[i].cpu == files[i - 1].cpu)
			return error_new(ERR_USAGE,
					 "%s and %s are both CPU %u; restore one buffer at a time",
					 files[i - 1].path, files[i].path, files[i].cpu);
	if (count && are_empty)
		return error_new(ERR_DAMAGED, "%s is empty%s, so there is nothing to restore",
				 paths[0], count > 1 ? ", as are the others" : "");
	return NULL;
}

/* A page ends where its last field, "data", does. */
static struct error *add_top_buffer(struct metadata *metadata)
{
	const char *field = strstr(buf_string(&metadata->header_page), " data;");
	const char *offset = field ? strstr(field, "offset:") : NULL;
	const char *size = field ? strstr(field, "size:") : NULL;
	auto_free char *clock = NULL;

	if (!offset || !size)
		return error_new(ERR_DAMAGED, "events/header_page does not describe a page");
	clock = metadata_clock(metadata);
	if (!clock)
		return error_nomem();
	return metadata_append_buffer(metadata, "", clock,
				      strtoul(offset + strlen("offset:"), NULL, 10) +
					      strtoul(size + strlen("size:"), NULL, 10));
}

static struct error *describe_directory(int dir, const struct restore_request *request,
					struct metadata *metadata)
{
	const char *path = request->kallsyms ? request->kallsyms : KALLSYMS;
	auto_close int kallsyms = open(path, O_RDONLY | O_CLOEXEC);
	bool are_hidden;

	if (kallsyms < 0 && request->kallsyms)
		return error_os(errno, "%s", path);
	metadata->abi.long_size = sizeof(long);
	TRY(collect_headers(dir, metadata));
	TRY(collect_all_formats(dir, metadata));
	TRY(collect_symbols(dir, kallsyms, metadata, &are_hidden));
	if (are_hidden || kallsyms < 0)
		notify(request->target.notifier, NOTICE_WARNING,
		       "%s shows no addresses, so they will have no names", path);
	if (setting_exists(dir, "saved_cmdlines"))
		TRY(read_file(dir, "saved_cmdlines", &metadata->cmdlines));
	if (setting_exists(dir, "trace_clock"))
		TRY(collect_clock(dir, metadata));
	return add_top_buffer(metadata);
}

static struct error *describe_machine(const struct restore_request *request,
				      struct metadata *metadata)
{
	const char *path = request->tracing_directory;
	struct tracing tracing;

	if (path) {
		auto_close int dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

		return dir < 0 ? error_os(errno, "%s", path)
			       : error_wrap(describe_directory(dir, request, metadata), "%s", path);
	}

	struct error *err = tracing_open_as_is(&tracing, request->target.notifier, R_OK);

	if (!err)
		err = describe_directory(tracing.dir, request, metadata);
	if (!err)
		err = enum_names_resolve(metadata, request->target.notifier);
	return error_first(err, tracing_close(&tracing));
}

static struct error *copy_file(const struct cpu_file *file, const struct metadata *metadata,
			       const struct rewrite *rewrite, bool *is_damaged)
{
	const struct output_file *output = rewrite->output;
	auto_close int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	scoped_page_writer struct page_writer out = { 0 };

	if (fd < 0)
		return error_os(errno, "%s", file->path);
	if (names_open_file(AT_FDCWD, output->path, fd))
		return error_new(ERR_USAGE, "%s is an input; choose another name with -o",
				 output->path);
	TRY(page_writer_begin(&out, rewrite->writer, metadata, 0, file->cpu));
	return page_file_copy(&(struct page_file){ file->path, fd, false, output->notifier }, &out,
			      is_damaged);
}

static struct error *read_partial(const struct restore_request *request, struct trace_file **file,
				  struct metadata *metadata)
{
	TRY(trace_file_open_unfinished(request->partial, request->target.notifier, file));
	if (names_open_file(AT_FDCWD, request->target.path, trace_file_named_fd(*file)))
		return error_new(ERR_USAGE, "%s is an input; choose another name with -o",
				 request->partial);
	TRY(trace_file_read_metadata(*file, metadata));
	/* A whole recording can lend its metadata, but these tell of its own events. */
	metadata_remove_options(metadata, ID_SPOOL);
	metadata_remove_options(metadata, ID_CPUSTAT);
	metadata_remove_options(metadata, ID_CUT);
	metadata_remove_options(metadata, ID_UNRECORDED);
	buf_release(&metadata->latency);
	return NULL;
}

struct error *restore_cpu_files(const char *const *paths, size_t count,
				const struct restore_request *request)
{
	auto_free struct cpu_file *files = calloc(count + 1, sizeof(*files));
	scoped(trace_file) struct trace_file *partial = NULL;
	auto_metadata struct metadata metadata = { .cpu_count = 1 };
	scoped_rewrite struct rewrite rewrite = { 0 };

	if (!files)
		return error_nomem();
	TRY(number_files(paths, count, files));
	TRY(request->partial ? read_partial(request, &partial, &metadata)
			     : describe_machine(request, &metadata));

	bool is_damaged = partial && partial->incomplete;

	if (count) {
		metadata.cpu_count = MAX(metadata.cpu_count, files[count - 1].cpu + 1);
		TRY(metadata_mark_cut(
			&metadata,
			"it was put together from the files of a recorder that did not finish"));
	}
	TRY(rewrite_begin(&rewrite, &request->target, partial ? trace_file_named_fd(partial) : -1,
			  &metadata, NULL));
	for (const struct cpu_file *file = files; file->path; file++)
		TRY(copy_file(file, &metadata, &rewrite, &is_damaged));
	TRY(rewrite_finish(&rewrite, is_damaged));
	return is_damaged ? rewrite_salvaged("an input", request->target.path) : NULL;
}
