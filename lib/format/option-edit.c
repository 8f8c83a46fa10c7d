// SPDX-License-Identifier: MIT
/*
 * In version 7 nothing moves but our time index, which has to stay last. An options section that
 * loses options keeps its size, and the added ones go in a new section at the end of the chain.
 *
 * In version 6 the options come before the data. That moves by whole pages, and so do the offsets
 * that lead to it.
 */
#include "format/option-edit.h"

#include <errno.h>

#include "base/copy.h"
#include "base/io.h"
#include "format/encode.h"
#include "format/file-internal.h"
#include "format/time-index.h"

#define OPTION_HEADER_SIZE 6
#define WHAT "the list of options"

static void encode_option(struct buf *out, const struct trace_option *option, bool swap)
{
	encode_u16(out, option->id, swap);
	encode_u32(out, option->size, swap);
	buf_append(out, option->data, option->size);
}

void option_edit_add(struct option_edit *edit, enum trace_id id, const struct buf *body, bool swap)
{
	edit->added.failed |= body->failed;
	encode_option(&edit->added, &(struct trace_option){ id, body->len, body->data }, swap);
}

bool option_edit_changes(const struct option_edit *edit, const struct trace_file *file)
{
	auto_buf struct buf dropped = { 0 };

	array_for_each(option, &file->options)
		if (edit->drops(edit->context, option, file->abi.swap))
			encode_option(&dropped, option, file->abi.swap);
	return dropped.failed || edit->added.failed || dropped.len != edit->added.len ||
	       (dropped.len && memcmp(dropped.data, edit->added.data, dropped.len));
}

/* Appends the options that stay to @out, and leaves @s after the id that ends the list. */
static struct error *keep_options(const struct option_edit *edit, struct scanner *s,
				  struct buf *out)
{
	auto_buf struct buf data = { 0 };
	bool swap = s->file->abi.swap;

	for (uint16_t id; (id = scan_uint(s, 2, WHAT)) != ID_OPTIONS;) {
		uint32_t size = scan_uint(s, 4, WHAT);

		scan_skip(s, size, WHAT);
		TRY(scan_check(s));
		TRY(file_read(s->file, s->pos - size, size, &data));

		struct trace_option option = { id, size, data.data };

		if (!edit->drops(edit->context, &option, swap))
			encode_option(out, &option, swap);
	}
	return scan_check(s);
}

static struct error *write_buf(int fd, const struct buf *bytes, uint64_t offset)
{
	TRY(buf_check(bytes));
	return write_at(fd, bytes->data, bytes->len, offset);
}

static void encode_link(struct buf *out, uint64_t next, bool swap)
{
	encode_u16(out, ID_OPTIONS, swap);
	encode_u32(out, sizeof(next), swap);
	encode_u64(out, next, swap);
}

/* Edits the options section at *@offset, and steps on. The last one gets a link to @added. */
static struct error *edit_section(const struct option_edit *edit, struct trace_file *file, int fd,
				  uint64_t *offset, uint64_t added)
{
	auto_buf struct buf options = { 0 };
	struct extent body;
	uint16_t id;

	TRY(section_locate(file, *offset, &id, &body));
	if (body.compressed)
		return error_new(
			ERR_UNSUPPORTED,
			"its options are compressed; rewrite it with 'flyrec convert' first");

	struct scanner s = { file, body.offset };

	TRY(keep_options(edit, &s, &options));
	scan_skip(&s, sizeof(uint32_t), WHAT);
	*offset = scan_uint(&s, 8, WHAT);
	TRY(scan_check(&s));
	encode_link(&options, *offset ?: added, file->abi.swap);
	buf_fill(&options, 0, s.pos - body.offset - options.len);
	return write_buf(fd, &options, body.offset);
}

static struct error *find_first_options(struct trace_file *file, uint64_t *offset)
{
	const char *what = "the header";
	struct scanner s = { file, TRACE_MAGIC_SIZE };
	char text[64];

	scan_string(&s, text, sizeof(text), what);
	/* The byte order, the size of a long, and the page size. */
	scan_skip(&s, 1 + 1 + 4, what);
	scan_string(&s, text, sizeof(text), what);
	scan_string(&s, text, sizeof(text), what);
	*offset = scan_uint(&s, 8, what);
	return scan_check(&s);
}

/* The file's size, if it has no time index. */
static uint64_t find_time_index(struct trace_file *file)
{
	uint64_t offset = time_index_offset(file);
	struct extent body;
	uint16_t id;
	auto_error struct error *err = offset ? section_locate(file, offset, &id, &body) : NULL;

	return offset && !err && id == ID_TIME_INDEX && body.offset + body.size == file->size
		       ? offset
		       : file->size;
}

/* Its entries point at the data, which stays. Only its end says where it is itself. */
static struct error *move_time_index(struct trace_file *file, uint64_t from, int fd, uint64_t to)
{
	uint64_t len = file->size - from, link;

	store_u64(&link, to, file->abi.swap);
	TRY(copy_range(file->fd, from, fd, to, len));
	return write_at(fd, &link, sizeof(link), to + len - TIME_INDEX_TRAILER_SIZE);
}

static struct error *write_v7(const struct option_edit *edit, struct trace_file *file, int fd)
{
	uint64_t end = find_time_index(file), first;
	auto_buf struct buf section = { 0 };
	bool swap = file->abi.swap;

	TRY(find_first_options(file, &first));
	TRY(copy_range(file->fd, 0, fd, 0, end));
	for (uint64_t offset = first, left = MAX_OPTIONS_SECTIONS; offset && left; left--)
		TRY(edit_section(edit, file, fd, &offset, end));

	/* The id, the flags and the description are those of the first. */
	TRY(file_read(file, first, SECTION_HEADER_SIZE - sizeof(uint64_t), &section));
	encode_u64(&section, edit->added.len + OPTION_HEADER_SIZE + sizeof(uint64_t), swap);
	buf_append(&section, edit->added.data, edit->added.len);
	encode_link(&section, 0, swap);
	TRY(write_buf(fd, &section, end));
	return end < file->size ? move_time_index(file, end, fd, end + section.len) : NULL;
}

struct v6_copy {
	struct trace_file *file;
	int fd;
	struct buf options;	 /* the new list, without the word before it or the id after it */
	ARRAY(size_t) instances; /* where in that list each has the offset of its table of CPUs */
	uint64_t table;		 /* of the top buffer, in the old file */
	uint64_t data;		 /* the first byte there that an offset leads to */
	uint64_t shift;		 /* how far that moves */
};

static void v6_copy_release(struct v6_copy *copy)
{
	buf_release(&copy->options);
	free(copy->instances.items);
}

static struct error *find_v6_data(struct v6_copy *copy)
{
	const struct trace_file *file = copy->file;
	struct cursor c = cursor_over(copy->options.data, copy->options.len, file->abi.swap);

	copy->data = file->size;
	while (cursor_left(&c)) {
		uint16_t id = cursor_uint(&c, 2, WHAT);
		uint32_t size = cursor_u32(&c, WHAT);
		const void *body = cursor_take(&c, size, WHAT);

		if (id != ID_BUFFER || size < sizeof(uint64_t))
			continue;
		TRY(array_append(&copy->instances, c.pos - size));
		copy->data = MIN(copy->data, load_u64(body, c.swap));
	}
	array_for_each(buffer, &file->buffers)
		array_for_each(cpu, &buffer->cpus)
			if (cpu->extent.size)
				copy->data = MIN(copy->data, cpu->extent.offset);
	if (copy->data < copy->table + V6_WORD_SIZE + 2 * sizeof(uint64_t) * file->cpu_count)
		return error_new(ERR_DAMAGED, "its data overlaps its metadata");
	return NULL;
}

/* Returns what the offset was. An idle CPU's may be 0, which stays. */
static uint64_t shift_offset(const struct v6_copy *copy, char *stored)
{
	uint64_t offset = load_u64(stored, copy->file->abi.swap);

	store_u64(stored, offset ? offset + copy->shift : 0, copy->file->abi.swap);
	return offset;
}

static struct error *shift_table(const struct v6_copy *copy, uint64_t from, uint64_t to)
{
	const size_t row_size = 2 * sizeof(uint64_t);
	auto_buf struct buf rows = { 0 };

	REFUND_AT_SCOPE_END(copy->file);
	TRY(file_read(copy->file, from + V6_WORD_SIZE, row_size * copy->file->cpu_count, &rows));
	for (size_t at = 0; at < rows.len; at += row_size)
		shift_offset(copy, rows.data + at);
	return write_buf(copy->fd, &rows, to + V6_WORD_SIZE);
}

static struct error *write_v6(const struct option_edit *edit, struct trace_file *file, int fd)
{
	__attribute__((cleanup(v6_copy_release))) struct v6_copy copy = { file, fd };
	/* The count of CPUs follows the last part, and then the options, if there are any. */
	uint64_t start = file->parts[PART_CMDLINES].offset + file->parts[PART_CMDLINES].size + 4;
	struct scanner s = { file, start };
	char word[V6_WORD_SIZE];

	scan_bytes(&s, word, sizeof(word), WHAT);
	TRY(scan_check(&s));
	if (memcmp(word, V6_OPTIONS, sizeof(word)))
		s.pos = start;
	else
		TRY(keep_options(edit, &s, &copy.options));
	copy.table = s.pos;
	buf_append(&copy.options, edit->added.data, edit->added.len);
	TRY(buf_check(&copy.options));
	TRY(find_v6_data(&copy));

	uint64_t table = start + V6_WORD_SIZE + copy.options.len + sizeof(uint16_t);

	copy.shift = table > copy.table ? roundup(table - copy.table, file->page_size) : 0;
	TRY(copy_range(file->fd, 0, fd, 0, start));
	TRY(copy_range(file->fd, copy.table, fd, table, copy.data - copy.table));
	TRY(copy_range(file->fd, copy.data, fd, copy.data + copy.shift, file->size - copy.data));
	TRY(shift_table(&copy, copy.table, table));
	array_for_each(at, &copy.instances) {
		uint64_t old = shift_offset(&copy, copy.options.data + *at);

		TRY(shift_table(&copy, old, old + copy.shift));
	}
	encode_u16(&copy.options, ID_OPTIONS, file->abi.swap);
	TRY(write_at(fd, V6_OPTIONS, V6_WORD_SIZE, start));
	TRY(write_buf(fd, &copy.options, start + V6_WORD_SIZE));
	/* An idle CPU's offset may be the end of the file, which has to move with the rest. */
	return ftruncate(fd, file->size + copy.shift) ? error_os(errno, "write") : NULL;
}

struct error *option_edit_write(const struct option_edit *edit, struct trace_file *file, int fd)
{
	TRY(buf_check(&edit->added));
	return file->version >= 7 ? write_v7(edit, file, fd) : write_v6(edit, file, fd);
}
