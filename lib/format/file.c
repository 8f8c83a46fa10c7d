// SPDX-License-Identifier: MIT
/* Opening a trace.dat, and what its two versions have in common. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/cpu-set.h"
#include "format/file-input.h"
#include "format/file-internal.h"

static const char *const part_names[PART_COUNT] = {
	"the page layout",    "the ftrace formats", "the event formats", "the symbols",
	"the printk formats", "the task names",	    "the BTF",		 "the list of modules",
};

static struct error *report_damage(struct trace_file *file, enum notice_level level,
				   struct error *err)
{
	if (!err || error_kind(err) == ERR_NOMEM)
		return err;
	file->incomplete |= level == NOTICE_ERROR;
	notify(file->notifier, level, "%s: %s", file->path, error_message(err));
	error_free(err);
	return NULL;
}

struct error *trace_file_lost(struct trace_file *file, struct error *err)
{
	return report_damage(file, NOTICE_ERROR, err);
}

struct error *trace_file_flawed(struct trace_file *file, struct error *err)
{
	return report_damage(file, NOTICE_WARNING, err);
}

static bool option_size_fits(uint16_t id, uint32_t size)
{
	switch (id) {
	case ID_CPUCOUNT:
		return size == 4;
	case ID_TRACEID:
		return size == 8;
	case ID_TSC2NSEC:
		return size == 16;
	default:
		return true;
	}
}

struct error *file_add_option(struct trace_file *file, uint16_t id, const void *data, uint32_t size)
{
	if (!option_size_fits(id, size))
		return trace_file_flawed(
			file,
			error_new(ERR_DAMAGED, "skipped option %u, which cannot be %u bytes long",
				  id, size));
	if (id == ID_CPUCOUNT) {
		uint32_t count = load_u32(data, file->abi.swap);

		if (count > MAX_CPUS)
			return trace_file_flawed(
				file,
				error_new(ERR_LIMIT, "skipped a CPU count of %u; the limit is %u",
					  count, MAX_CPUS));
		file->cpu_count = count;
		return NULL;
	}
	TRY(file_charge(file, sizeof(struct trace_option) + size));

	auto_free char *copy = malloc((size_t)size + 1);
	struct trace_option *option = copy ? array_push(&file->options) : NULL;

	if (!option)
		return error_nomem();
	*(char *)mempcpy(copy, data, size) = '\0';
	*option = (struct trace_option){ id, size, take_ptr(&copy) };
	return NULL;
}

struct extent *file_inline_extent(struct trace_file *file, uint16_t id)
{
	enum trace_part part = part_by_inline_id(id);

	if (part < PART_COUNT)
		return &file->parts[part];
	return id == ID_LATENCY_TEXT ? &file->latency : NULL;
}

struct error *file_lacks_part(struct trace_file *file, enum trace_part part)
{
	return trace_file_flawed(
		file,
		error_new(
			ERR_DAMAGED,
			"%s is not where option %u says; trace-cmd's convert and split lose it, and flyrec's keep it",
			part_names[part], part_id(part)));
}

const struct trace_option *trace_file_option(const struct trace_file *file, enum trace_id id)
{
	for (size_t i = file->options.count; i--;)
		if (file->options.items[i].id == id)
			return &file->options.items[i];
	return NULL;
}

static void buffer_release(struct trace_buffer *buffer)
{
	free(buffer->info.name);
	free(buffer->info.clock);
	free(buffer->cpus.items);
	buffer_scope_release(&buffer->scope);
}

struct error *file_add_buffer(struct trace_file *file, const char *name, const char *clock,
			      uint32_t page_size, struct trace_buffer **out)
{
	bool replaces_top = !*name && file->buffers.count;

	if (page_size < MIN_PAGE_SIZE || page_size > MAX_PAGE_SIZE || page_size % 4)
		return error_new(ERR_DAMAGED, "%u bytes is no page size", page_size);
	/* Too large a size would pass over whole pages with no other sign. */
	if (!powerof2(page_size))
		TRY(trace_file_lost(file, error_new(ERR_DAMAGED, "no kernel has pages of %u bytes",
						    page_size)));
	if (!replaces_top && file->buffers.count == MAX_BUFFERS)
		return error_new(ERR_LIMIT, "it has over %u buffers", MAX_BUFFERS);
	if (strlen(name) > NAME_MAX || strlen(clock) > NAME_MAX)
		return error_new(ERR_LIMIT, "a buffer's name or clock is over %u bytes", NAME_MAX);

	struct trace_buffer *buffer =
		replaces_top ? file->buffers.items : array_push(&file->buffers);

	if (!buffer)
		return error_nomem();
	buffer_release(buffer);
	*buffer = (struct trace_buffer){ { strdup(name), strdup(clock), page_size } };
	*out = buffer;
	return buffer->info.name && buffer->info.clock ? NULL : error_nomem();
}

struct error *buffer_add_cpu(struct trace_file *file, struct trace_buffer *buffer, uint32_t cpu,
			     struct extent extent)
{
	if (cpu >= MAX_CPUS || buffer->cpus.count == MAX_CPUS)
		return error_new(ERR_LIMIT, "it has data for CPU %u, and the limit is %u CPUs", cpu,
				 MAX_CPUS);
	/* Stands for all that reading a CPU takes, besides its pages. */
	TRY(file_charge(file, 256));

	return array_append(&buffer->cpus, (struct cpu_data){ cpu, extent });
}

static int compare_cpus(const void *left, const void *right)
{
	const struct cpu_data *a = left, *b = right;

	if (a->cpu != b->cpu)
		return a->cpu < b->cpu ? -1 : 1;
	return (a->extent.offset > b->extent.offset) - (a->extent.offset < b->extent.offset);
}

static struct error *order_cpus(struct trace_file *file, struct trace_buffer *buffer)
{
	struct cpu_data *cpus = buffer->cpus.items;

	if (!buffer->cpus.count)
		return NULL;
	qsort(cpus, buffer->cpus.count, sizeof(*cpus), compare_cpus);
	if (buffer == file->buffers.items)
		file->cpu_count = MAX(file->cpu_count, cpus[buffer->cpus.count - 1].cpu + 1);
	for (size_t i = 1; i < buffer->cpus.count; i++)
		if (cpus[i].cpu == cpus[i - 1].cpu)
			return error_new(
				ERR_DAMAGED,
				"a buffer lists CPU %u twice, so another CPU may be missing",
				cpus[i].cpu);
	return NULL;
}

static struct error *map_cpus(struct trace_file *file)
{
	bool has_repeats = false;

	array_for_each(buffer, &file->buffers) {
		array_for_each(data, &buffer->cpus) {
			if (!data->extent.size)
				continue;
			if (map_get(&file->cpus_by_offset, data->extent.offset))
				data->extent.is_repeat = has_repeats = true;
			else
				TRY(map_put(&file->cpus_by_offset, data->extent.offset, data));
		}
	}
	if (has_repeats)
		return error_new(
			ERR_DAMAGED,
			"several CPUs list the same data, which is read for the first only");
	return NULL;
}

/* The header gives user space's long size. The kernel's is that of a page's `commit` field. */
static struct error *read_kernel_long_size(struct trace_file *file)
{
	auto_buf struct buf body = { 0 };

	TRY(trace_file_read_part(file, PART_HEADER_INFO, &body));

	struct cursor c = cursor_over(body.data, body.len, file->abi.swap);

	cursor_string(&c, "header_page");

	uint64_t len = cursor_u64(&c, "header_page");
	const char *text = cursor_take(&c, len, "header_page");
	const char *field = text ? memmem(text, len, "commit;", strlen("commit;")) : NULL;
	const char *size = field ? memmem(field, text + len - field, "size:", 5) : NULL;

	if (size && size + 5 < text + len && (size[5] == '4' || size[5] == '8'))
		file->abi.long_size = size[5] - '0';
	else if (!text || len)
		return error_new(ERR_DAMAGED, "%s is missing", part_names[PART_HEADER_INFO]);
	return NULL;
}

static struct error *check_finished(const struct trace_file *file)
{
	const struct trace_option *spool = trace_file_option(file, ID_SPOOL);
	int directory = 0;

	if (!spool || file->may_be_unfinished)
		return NULL;
	sscanf(spool->data, "%*s %*s %n", &directory);
	return error_new(
		ERR_DAMAGED,
		"the recording has not been finished; its events are in the spool files in %s; 'flyrec restore %s' finishes it",
		spool->data + directory, file->path);
}

const char *trace_file_cut_reason(const struct trace_file *file)
{
	const struct trace_option *cut = trace_file_option(file, ID_CUT);

	if (cut)
		return cut->data;
	/* The first release wrote no mark when it was killed, but then it wrote no statistics. */
	return trace_file_is_live(file) && !trace_file_option(file, ID_CPUSTAT)
		       ? CUT_WHILE_RECORDING
		       : NULL;
}

/* It is no damage: all that the file holds can be read. */
static void warn_if_cut(const struct trace_file *file)
{
	const char *reason = trace_file_cut_reason(file);

	if (reason && !file->may_be_unfinished)
		notify(file->notifier, NOTICE_WARNING,
		       "%s: the recording is cut, so its end is missing: %.1000s", file->path,
		       reason);
}

static struct error *read_magic(struct scanner *s)
{
	char magic[TRACE_MAGIC_SIZE];

	if (!s->file->size)
		return error_new(ERR_DAMAGED, "the file is empty");

	size_t len = MIN(sizeof(magic), s->file->size);

	scan_bytes(s, magic, len, "the header");
	TRY(scan_check(s));
	return starts_as_trace(magic, len) ? NULL : error_new(ERR_DAMAGED, "not a trace.dat file");
}

static struct error *read_layout(struct trace_file *file)
{
	struct scanner s = { file };
	struct trace_buffer *top;
	char version[16];

	TRY(read_magic(&s));
	scan_string(&s, version, sizeof(version), "the version");
	file->version = strtol(version, NULL, 10);
	file->abi.swap = !!scan_uint(&s, 1, "the header") != HOST_IS_BIG_ENDIAN;
	file->abi.long_size = scan_uint(&s, 1, "the header") == 4 ? 4 : 8;
	file->page_size = scan_uint(&s, 4, "the header");
	TRY(scan_check(&s));
	if (file->version > 7)
		return error_new(ERR_UNSUPPORTED,
				 "the file has version %s, and flyrec reads up to 7", version);
	TRY(file_add_buffer(file, "", "", file->page_size, &top));
	TRY(file->version == 7 ? file_read_v7(&s) : file_read_v6(&s));
	TRY(trace_file_lost(file, check_finished(file)));
	warn_if_cut(file);
	TRY(trace_file_flawed(file, recording_info_read(file)));
	array_for_each(buffer, &file->buffers)
		TRY(trace_file_lost(file, order_cpus(file, buffer)));
	TRY(trace_file_lost(file, map_cpus(file)));
	return trace_file_lost(file, error_advise(read_kernel_long_size(file),
						  "taking the kernel to be %d-bit",
						  file->abi.long_size * 8));
}

static struct error *share_descriptor(int fd, int *copy)
{
	*copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return *copy < 0 ? error_os(errno, "cannot open it") : NULL;
}

static struct error *open_descriptor(struct trace_file *file, int fd)
{
	struct stat status;

	TRY(share_descriptor(fd, &file->fd));
	if (fstat(file->fd, &status))
		return error_os(errno, "cannot open it");
	file->size = file->stored_size = status.st_size;
	return NULL;
}

static struct error *open_again(struct trace_file *file, const struct trace_file *first)
{
	TRY(open_descriptor(file, first->fd));
	if (!first->is_copy)
		return NULL;
	file->is_copy = true;
	file->stored_size = first->stored_size;
	file->incomplete = file->has_damaged_packing = first->has_damaged_packing;
	return first->packed_fd < 0 ? NULL : share_descriptor(first->packed_fd, &file->packed_fd);
}

static struct trace_file *file_create(const char *path, const struct notifier *notifier)
{
	auto_free char *copy = strdup(path);
	struct trace_file *file = copy ? malloc(sizeof(*file)) : NULL;

	if (file)
		*file = (struct trace_file){
			.path = take_ptr(&copy), .fd = -1, .packed_fd = -1, .notifier = notifier
		};
	return file;
}

/* One of these is set. */
struct file_source {
	const char *path;
	const struct trace_file *first;
	int fd;
};

static struct error *open_source(struct trace_file *file, struct file_source source)
{
	if (source.path)
		return file_open_input(file, source.path);
	return source.first ? open_again(file, source.first) : open_descriptor(file, source.fd);
}

static struct error *open_file(const char *name, struct file_source source,
			       const struct notifier *notifier, bool may_be_unfinished,
			       struct trace_file **out)
{
	scoped(trace_file) struct trace_file *file = file_create(name, notifier);

	if (!file)
		return error_nomem();
	file->may_be_unfinished = may_be_unfinished;
	TRY(error_wrap(open_source(file, source), "%s", name));
	TRY(error_wrap(read_layout(file), "%s", name));
	*out = take_ptr(&file);
	return NULL;
}

struct error *trace_file_open(const char *path, const struct notifier *notifier,
			      struct trace_file **out)
{
	return open_file(trace_name_of_path(path), (struct file_source){ path }, notifier, false,
			 out);
}

struct error *trace_file_open_unfinished(const char *path, const struct notifier *notifier,
					 struct trace_file **out)
{
	return open_file(trace_name_of_path(path), (struct file_source){ path }, notifier, true,
			 out);
}

struct error *trace_file_open_fd(int fd, const char *name, const struct notifier *notifier,
				 struct trace_file **out)
{
	return open_file(name, (struct file_source){ .fd = fd }, notifier, true, out);
}

struct error *trace_file_reopen(const struct trace_file *file, struct trace_file **out)
{
	return open_file(file->path, (struct file_source){ .first = file }, NULL,
			 file->may_be_unfinished, out);
}

struct error *trace_file_from_metadata(const struct metadata *metadata, const char *name,
				       const struct notifier *notifier, struct trace_file **out)
{
	scoped(trace_file) struct trace_file *file = file_create(name, notifier);
	struct trace_buffer *buffer;

	if (!file)
		return error_nomem();
	file->abi = metadata->abi;
	file->cpu_count = metadata->cpu_count;
	array_for_each(info, &metadata->buffers)
		TRY(file_add_buffer(file, info->name, info->clock, info->page_size, &buffer));
	array_for_each(option, &metadata->options)
		TRY(file_add_option(file, option->id, option->data, option->size));
	TRY(recording_info_read(file));
	*out = take_ptr(&file);
	return NULL;
}

struct error *trace_file_add_cpu(struct trace_file *file, uint32_t buffer, uint32_t cpu)
{
	return buffer_add_cpu(file, &file->buffers.items[buffer], cpu, (struct extent){ 0 });
}

bool trace_file_is_live(const struct trace_file *file)
{
	/* A finished file gives a CPU the size of its chunks, or 0. */
	array_for_each(buffer, &file->buffers)
		array_for_each(data, &buffer->cpus)
			if (data->extent.compressed && data->extent.size == sizeof(uint32_t))
				return true;
	return false;
}

void trace_file_close(struct trace_file *file)
{
	if (!file)
		return;
	array_for_each(buffer, &file->buffers)
		buffer_release(buffer);
	array_for_each(option, &file->options)
		free(option->data);
	free(file->buffers.items);
	free(file->options.items);
	block_devices_release(&file->recording.block_devices);
	map_release(&file->cpus_by_offset);
	codec_release(&file->codec);
	buf_release(&file->packed);
	fd_leave_scope(&file->fd);
	fd_leave_scope(&file->packed_fd);
	free(file->path);
	free(file);
}

struct error *trace_file_read_part(struct trace_file *file, enum trace_part part, struct buf *out)
{
	out->len = 0;
	if (!file->parts[part].offset)
		return NULL;

	struct error *err = section_read(file, &file->parts[part], out);

	/* A section is far larger than the chunks that follow. */
	buf_release(&file->packed);
	return error_wrap(err, "cannot read %s", part_names[part]);
}

struct error *trace_file_read_text(struct trace_file *file, enum trace_part part, struct buf *out)
{
	TRY(trace_file_read_part(file, part, out));
	if (!out->len || part_is_optional(part))
		return NULL;

	struct cursor c = cursor_over(out->data, out->len, file->abi.swap);
	uint64_t len = cursor_uint(&c, part == PART_CMDLINES ? 8 : 4, "the size");

	out->len = MIN(len, cursor_left(&c));
	memmove(out->data, out->data + c.pos, out->len);
	cursor_take(&c, len, "the text");
	return error_wrap(cursor_check(&c), "%s", part_names[part]);
}
