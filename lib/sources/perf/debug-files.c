// SPDX-License-Identifier: MIT
#include "sources/perf/debug-files.h"

#include <sys/mman.h>
#include <zlib.h>

#include "base/cursor.h"
#include "base/io.h"
#include "base/scope.h"
#include "base/strf.h"
#include "base/xz.h"

#define LONGEST_BUILD_ID 64

/* What a debug file must match: the build id, or with none the checksum. */
struct identity {
	const uint8_t *id;
	size_t id_len;
	uint32_t crc;
};

static bool has_checksum(int fd, uint32_t wanted)
{
	uint8_t block[16 * KiB];
	uLong crc = 0;

	for (off_t at = 0; at <= (off_t)ELF_LARGEST_TABLE;) {
		ssize_t got = pread(fd, block, sizeof(block), at);

		if (got <= 0)
			return !got && crc == wanted;
		crc = crc32(crc, block, got);
		at += got;
	}
	return false;
}

static int open_if_matching(const char *root, const char *path, const struct identity *wanted)
{
	auto_close int fd = open_regular_file(strf("%s%s", root, path).text, 0);
	auto_elf_file struct elf_file file = elf_file_open(fd, ELF_LARGEST_TABLE);
	const uint8_t *id = NULL;

	if (!elf_file_has_section(&file, ".symtab"))
		return -1;
	if (!wanted->id_len)
		return has_checksum(fd, wanted->crc) ? take_fd(&fd) : -1;
	if (elf_file_build_id(&file, &id) != wanted->id_len ||
	    memcmp(id, wanted->id, wanted->id_len))
		return -1;
	return take_fd(&fd);
}

static int open_under_roots(const struct debug_search *search, const char *path,
			    const struct identity *wanted)
{
	int fd = search->root ? open_if_matching(search->root, path, wanted) : -1;

	return fd < 0 ? open_if_matching("", path, wanted) : fd;
}

static int open_by_id(const struct debug_search *search, const struct identity *wanted)
{
	auto_buf struct buf path = { 0 };

	if (!wanted->id_len || wanted->id_len > LONGEST_BUILD_ID)
		return -1;
	buf_printf(&path, "%s/.build-id/", search->directory);
	for (size_t i = 0; i < wanted->id_len; i++)
		buf_printf(&path, i ? "%02x" : "%02x/", wanted->id[i]);
	buf_puts(&path, ".debug");
	return open_under_roots(search, buf_string(&path), wanted);
}

/* The section has a file's name, padding to four bytes, and a checksum. The places are gdb's. */
static int open_by_link(const struct elf_file *stripped, const struct debug_search *search,
			struct identity *wanted)
{
	const Elf_Data *data = elf_file_section(stripped, ".gnu_debuglink", NULL);
	const char *slash = search->path ? strrchr(search->path, '/') : NULL;

	if (!data || !slash)
		return -1;

	struct cursor link = cursor_over(data->d_buf, data->d_size, false);
	const char *name = cursor_string(&link, "a name");
	const char *const places[][2] = { { "", "" },
					  { "", "/.debug" },
					  { search->directory, "" } };
	int fd = -1;

	cursor_take(&link, -link.pos % sizeof(uint32_t), "padding");
	wanted->crc = cursor_u32(&link, "a checksum");
	if (link.missing || strchr(name, '/'))
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(places) && fd < 0; i++) {
		struct short_text path =
			strf("%s%.*s%s/%s", places[i][0], (int)(slash - search->path), search->path,
			     places[i][1], name);

		fd = open_under_roots(search, path.text, wanted);
	}
	return fd;
}

int debug_file_open(const struct elf_file *stripped, const struct debug_search *search)
{
	struct identity wanted = { 0 };

	wanted.id_len = elf_file_build_id(stripped, &wanted.id);

	int fd = open_by_id(search, &wanted);

	return fd < 0 ? open_by_link(stripped, search, &wanted) : fd;
}

int debug_file_unpack(const struct elf_file *stripped)
{
	const Elf_Data *data = elf_file_section(stripped, ".gnu_debugdata", NULL);
	auto_close int fd = data ? memfd_create("debugdata", MFD_CLOEXEC) : -1;

	if (fd < 0 || !xz_decompress(data->d_buf, data->d_size, stripped->largest_table, fd))
		return -1;
	return take_fd(&fd);
}
