// SPDX-License-Identifier: MIT
#include "session/flight/backup.h"

#include <errno.h>

#include "format/recent-names.h"
#include "kernel/kept-events.h"

#define CUT_WITH_PAGES \
	"a flight recorder was killed before it could save, and these are the events that it had read"
#define CUT_WITHOUT_PAGES \
	"a flight recorder was killed while it wrote a save, and the events of that save are lost"

void backup_remove(struct backup *backup)
{
	if (backup->output)
		unlink(backup->path.text);
	live_writer_destroy(backup->writer);
	output_file_close(backup->output);
	metadata_release(&backup->metadata);
	*backup = (struct backup){ 0 };
}

static struct error *create_file(struct backup *backup, const struct metadata *metadata)
{
	struct metadata wanted = *metadata;
	struct live_writer *writer;
	int fd;

	/* The symbols take megabytes, and only events need them. */
	if (!backup->holds_pages)
		wanted.kallsyms = wanted.btf = (struct buf){ 0 };
	TRY(metadata_copy(&wanted, &backup->metadata));
	TRY(metadata_mark_cut(&backup->metadata,
			      backup->holds_pages ? CUT_WITH_PAGES : CUT_WITHOUT_PAGES));
	TRY(kept_events_open(getpid(), NULL, &backup->path, &backup->output));
	TRY(output_file_create_temp(backup->output, &fd));
	TRY(live_writer_create(fd, &backup->metadata, COMPRESSION_ZSTD, LIVE_KEEPALIVE_STEP,
			       &writer));
	backup->writer = writer;
	return output_file_publish(backup->output);
}

struct error *backup_open(struct backup *backup, const struct metadata *metadata, bool holds_pages)
{
	if (backup->is_open && backup->holds_pages >= holds_pages)
		return NULL;
	backup_remove(backup);
	backup->is_open = true;
	backup->holds_pages = holds_pages;
	return geteuid() ? NULL : create_file(backup, metadata);
}

static struct error *add_block(struct backup *backup, const struct history *history,
			       const struct page_block *block)
{
	__attribute__((cleanup(live_batch_release))) struct live_batch batch = {
		.codec.compression = COMPRESSION_ZSTD
	};
	size_t chunk_size = live_writer_chunk_size(backup->writer);
	const struct stream *stream = history->stream;
	auto_free char *chunk = malloc(chunk_size);

	if (!chunk)
		return error_nomem();
	/* Other programs need /run too. */
	if (live_writer_file_size(backup->writer) + block->size > output_file_room(backup->output))
		return error_os(ENOSPC, KEPT_DIRECTORY);
	for (size_t at = 0; at < block->size; at += chunk_size) {
		size_t len = MIN(chunk_size, block->size - at);

		memcpy(chunk, block->pages + at, len);
		for (size_t page = 0; page < len; page += stream->page_size)
			page_set_gap_cause(chunk + page, history->abi, GAP_NONE);
		TRY(live_writer_pack(backup->writer, &batch, EFFORT_HURRIED, chunk, len));
	}
	return live_writer_append(backup->writer, stream->buffer, stream->cpu, &batch);
}

/* A file that has failed keeps what it has, and takes no more. */
static struct error *stop_on_failure(struct backup *backup, struct error *err)
{
	if (err)
		live_writer_destroy(take_ptr(&backup->writer));
	return err;
}

struct error *backup_add(struct backup *backup, struct history *history)
{
	if (!backup->writer || !backup->holds_pages)
		return NULL;
	array_for_each(block, &history->blocks) {
		if (!(*block)->is_backed_up)
			TRY(stop_on_failure(backup, add_block(backup, history, *block)));
		(*block)->is_backed_up = true;
	}
	return NULL;
}

static struct error *copy_option(struct metadata *to, const struct metadata *from, enum trace_id id)
{
	const struct trace_option *option = metadata_option(from, id);

	metadata_remove_options(to, id);
	return option ? metadata_add_option(to, id, option->data, option->size) : NULL;
}

struct error *backup_update_names(struct backup *backup, const struct metadata *metadata)
{
	auto_buf struct buf names = { 0 };

	if (!backup->writer || backup->metadata.names_edition == metadata->names_edition)
		return NULL;
	buf_append(&names, metadata->cmdlines.data, metadata->cmdlines.len);
	TRY(buf_check(&names));
	metadata_set_names(&backup->metadata, &names);
	TRY(copy_option(&backup->metadata, metadata, ID_TASK_PROCESSES));
	TRY(copy_option(&backup->metadata, metadata, ID_EARLIER_TASKS));
	backup->metadata.names_edition = metadata->names_edition;
	return stop_on_failure(backup, live_writer_checkpoint(backup->writer, 0));
}
