// SPDX-License-Identifier: MIT
#include "format/file-access.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/quantity.h"

static bool is_within(const struct trace_file *file, uint64_t offset, uint64_t len)
{
	struct stat now;

	if (offset <= file->size && len <= file->size - offset)
		return true;
	/* A recording that is under way may have grown since it was opened. */
	return !fstat(file->fd, &now) && offset <= (uint64_t)now.st_size &&
	       len <= (uint64_t)now.st_size - offset;
}

static struct error *past_the_end(const char *what, uint64_t offset)
{
	return error_new(ERR_DAMAGED,
			 "the file is cut short or damaged: %s at byte %" PRIu64
			 " runs past its end",
			 what, offset);
}

void scan_skip(struct scanner *s, uint64_t len, const char *what)
{
	if (!s->err && !is_within(s->file, s->pos, len))
		s->err = past_the_end(what, s->pos);
	if (!s->err)
		s->pos += len;
}

void scan_bytes(struct scanner *s, void *out, size_t len, const char *what)
{
	scan_skip(s, len, what);
	if (!s->err)
		s->err = read_at(s->file->fd, out, len, s->pos - len);
	if (s->err)
		memset(out, 0, len);
}

uint64_t scan_uint(struct scanner *s, size_t size, const char *what)
{
	uint8_t bytes[sizeof(uint64_t)];

	scan_bytes(s, bytes, size, what);
	return load_uint(bytes, size, s->file->abi.swap);
}

void scan_string(struct scanner *s, char *out, size_t size, const char *what)
{
	for (size_t i = 0; i < size; i++) {
		scan_bytes(s, &out[i], 1, what);
		if (!out[i])
			return;
	}
	out[0] = '\0';
	s->err = error_new(ERR_DAMAGED, "%s is longer than %zu bytes", what, size - 1);
}

struct error *scan_check(struct scanner *s)
{
	return take_ptr(&s->err);
}

struct error *file_charge(struct trace_file *file, uint64_t bytes)
{
	uint64_t allowance = MEMORY_ALLOWANCE(file->stored_size);

	if (bytes > allowance - file->memory_used)
		return error_new(
			ERR_LIMIT,
			"reading it would take over %s of memory, which a file of %s does not justify",
			describe_size(allowance).text, describe_size(file->stored_size).text);
	file->memory_used += bytes;
	return NULL;
}

struct error *file_count_read(struct trace_file *file, struct cpu_data *data, uint64_t bytes)
{
	if (bytes <= data->most_read)
		return NULL;

	uint64_t total = file->data_read + (bytes - data->most_read);

	if (!is_within(file, 0, total / MAX_TIMES_READ))
		return error_new(ERR_DAMAGED, "its data overlaps that of other CPUs");
	file->data_read = total;
	data->most_read = bytes;
	return NULL;
}

struct error *file_make_room(struct trace_file *file, uint64_t len, uint64_t limit, struct buf *out)
{
	out->len = 0;
	if (len > limit)
		return error_new(ERR_LIMIT, "it claims to hold %s, and the limit is %s",
				 describe_size(len).text, describe_size(limit).text);
	if (len > out->capacity)
		TRY(file_charge(file, len - out->capacity));
	if (!buf_reserve(out, len))
		return error_nomem();
	out->len = len;
	return NULL;
}

struct error *file_read(struct trace_file *file, uint64_t offset, uint64_t len, struct buf *out)
{
	out->len = 0;
	if (!is_within(file, offset, len))
		return past_the_end("the data", offset);
	TRY(file_make_room(file, len, MAX_SECTION_SIZE, out));

	struct error *err = read_at(file->fd, out->data, len, offset);

	if (err)
		out->len = 0;
	return err;
}

struct error *block_locate(struct trace_file *file, uint64_t offset, struct block *out)
{
	struct scanner s = { file, offset };
	uint8_t header[BLOCK_HEADER_SIZE];

	scan_bytes(&s, header, sizeof(header), "a compressed block");
	*out = (struct block){ s.pos, load_u32(header, file->abi.swap),
			       load_u32(header + 4, file->abi.swap) };
	scan_skip(&s, out->payload_size, "a compressed block");
	TRY(scan_check(&s));
	if (!out->payload_size)
		return error_new(ERR_DAMAGED, "the compressed block at byte %" PRIu64 " is blank",
				 offset);
	return NULL;
}

struct error *block_read(struct trace_file *file, const struct block *block, uint64_t limit,
			 struct buf *out)
{
	struct error *err = file_make_room(file, block->plain_size, limit, out);

	if (!err)
		err = file_read(file, block->payload_offset, block->payload_size, &file->packed);
	if (!err)
		err = codec_decompress(&file->codec, file->packed.data, file->packed.len, out->data,
				       out->len);
	if (err)
		out->len = 0;
	return error_wrap(err, "the block at byte %" PRIu64,
			  block->payload_offset - BLOCK_HEADER_SIZE);
}

struct error *section_read(struct trace_file *file, const struct extent *body, struct buf *out)
{
	struct block block;

	if (!body->compressed)
		return file_read(file, body->offset, body->size, out);
	out->len = 0;
	TRY(block_locate(file, body->offset, &block));
	return block_read(file, &block, SECTION_ALLOWANCE(block.payload_size), out);
}

struct error *section_locate(struct trace_file *file, uint64_t offset, uint16_t *id,
			     struct extent *body)
{
	struct scanner s = { file, offset };
	uint8_t header[SECTION_HEADER_SIZE];
	bool swap = file->abi.swap;

	scan_bytes(&s, header, sizeof(header), "a section header");
	*id = load_u16(header, swap);
	*body = (struct extent){
		.offset = s.pos,
		.size = load_u64(header + 8, swap),
		.compressed = load_u16(header + 2, swap) & SECTION_COMPRESSED &&
			      file->compression != COMPRESSION_NONE,
	};
	return scan_check(&s);
}
