// SPDX-License-Identifier: MIT
#include "format/rewrite.h"

#include <errno.h>
#include <fcntl.h>

#include "format/chunks.h"
#include "format/file-metadata.h"
#include "format/page-writer.h"

static struct error *open_temp(struct rewrite *rewrite, int *fd)
{
	if (!rewrite->output->discards)
		return output_file_create_temp(rewrite->output, fd);
	*fd = rewrite->null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
	return *fd < 0 ? error_os(errno, "cannot open it") : NULL;
}

struct error *rewrite_begin(struct rewrite *rewrite, const struct rewrite_target *target, int input,
			    const struct metadata *metadata, struct packed_parts *parts)
{
	int fd;

	*rewrite = (struct rewrite){ .watch = target->watch, .null_fd = -1 };
	TRY(layout_check(metadata, target->format));
	if (target->keeps_old)
		TRY(output_file_open(target->path, target->owner, target->notifier,
				     &rewrite->output));
	else
		TRY(output_file_open_to_replace(target->path, target->owner, target->notifier,
						input, &rewrite->output));
	rewrite->watch->output = rewrite->output;

	struct error *err = open_temp(rewrite, &fd);

	if (!err)
		err = writer_create(fd, metadata, target->format, parts, &rewrite->writer);
	return explain_write_error(err, target->path);
}

struct error *rewrite_finish(struct rewrite *rewrite, bool is_salvage)
{
	struct output_file *output = rewrite->output;

	if (output->discards)
		return NULL;
	if (is_salvage && !faccessat(output->dir_fd, output->name, F_OK, 0))
		return error_new(
			ERR_DAMAGED,
			"the input is damaged, so %s is left as it was; to save what can be read, name a new file with -o",
			output->path);
	TRY(explain_write_error(writer_finish(rewrite->writer), output->path));
	return explain_write_error(output_file_commit(output), output->path);
}

void rewrite_release(struct rewrite *rewrite)
{
	if (!rewrite->output)
		return;
	writer_destroy(rewrite->writer);
	output_file_drop_temp(rewrite->output);
	rewrite->watch->output = NULL;
	output_file_close(rewrite->output);
	fd_leave_scope(&rewrite->null_fd);
}

struct error *rewrite_salvaged(const char *input, const char *output)
{
	return error_new(ERR_DAMAGED, "%s is cut short or damaged; what could be read is in %s",
			 input, output);
}

/* Sets *@damage to the first that it meets, and fails only if the copy does. */
static struct error *copy_cpu(struct chunk_reader *reader, struct buf *piece,
			      struct page_writer *out, struct error **damage)
{
	if (*damage)
		page_writer_gap(out);
	while (!reader->ended) {
		struct error *err = chunk_reader_next(reader, piece);

		if (err && error_kind(err) == ERR_NOMEM)
			return err;
		if (err)
			page_writer_gap(out);
		*damage = error_first(*damage, err);
		TRY(page_writer_copy(out, piece));
	}
	if (out->damaged && !*damage)
		*damage = error_new(ERR_DAMAGED, "a page is damaged or cut short");
	return page_writer_end(out, 0);
}

static struct error *copy_buffers(struct trace_file *input, const struct metadata *metadata,
				  struct writer *writer)
{
	auto_buf struct buf piece = { 0 };

	array_for_each(buffer, &input->buffers) {
		const char *name = buffer->info.name;

		array_for_each(data, &buffer->cpus) {
			scoped_page_writer struct page_writer out = { 0 };
			struct chunk_reader reader;

			/* The reader has said that the table is damaged. */
			if (data != buffer->cpus.items && data->cpu == data[-1].cpu)
				continue;
			TRY(page_writer_begin(&out, writer, metadata, buffer - input->buffers.items,
					      data->cpu));

			auto_error struct error *damage =
				chunk_reader_init(&reader, input, &data->extent, out.page_size);

			TRY(copy_cpu(&reader, &piece, &out, &damage));
			TRY(trace_file_lost(input, error_wrap(take_ptr(&damage), "%s%sCPU %u", name,
							      *name ? ", " : "", data->cpu)));
		}
	}
	return NULL;
}

struct error *trace_file_convert(struct trace_file *input, const struct rewrite_target *target)
{
	auto_metadata struct metadata metadata = { 0 };
	scoped_rewrite struct rewrite rewrite = { 0 };

	TRY(trace_file_read_metadata(input, &metadata));
	TRY(rewrite_begin(&rewrite, target, trace_file_named_fd(input), &metadata, NULL));
	TRY(explain_write_error(copy_buffers(input, &metadata, rewrite.writer), target->path));
	TRY(rewrite_finish(&rewrite, input->incomplete));
	return input->incomplete ? rewrite_salvaged(input->path, target->path) : NULL;
}
