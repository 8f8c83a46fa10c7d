// SPDX-License-Identifier: MIT
#include "sources/perf/code-file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/directory.h"
#include "base/io.h"
#include "kernel/process.h"
#include "sources/perf/frame-names.h"

#define LARGEST_VDSO (256 * KiB)

/* The path may by now be another file's. */
static int open_same_inode(const struct code_file *file, const char *path, struct stat *status)
{
	auto_close int fd = open_regular_file(path, 0);

	return fd < 0 || fstat(fd, status) || status->st_ino != file->inode ? -1 : take_fd(&fd);
}

/* Goes by the mapping's start: a loader maps a whole file, then other parts over its end. */
static int open_by_mapping(const struct code_mapping *mapping, pid_t tid, struct stat *status)
{
	struct short_text files = process_path(tid, "map_files");
	auto_string_list struct string_list found = { 0 };

	error_free(directory_list(AT_FDCWD, files.text, strf("%" PRIx64 "-*", mapping->start).text,
				  &found));
	if (!found.names.count)
		return -1;
	return open_same_inode(mapping->file, strf("%s/%s", files.text, found.names.items[0]).text,
			       status);
}

static uint64_t modified_ns(const struct stat *status)
{
	return status->st_mtim.tv_sec * NSEC_PER_SEC + status->st_mtim.tv_nsec;
}

/* The task may be in a container, or have ended; its file may have been deleted or replaced. */
static int open_file(const struct code_mapping *mapping, pid_t tid, struct stat *status,
		     bool *is_by_task)
{
	const struct code_file *file = mapping->file;
	auto_buf struct buf rooted = { 0 };

	buf_printf(&rooted, "%s%s", process_path(tid, "root").text, file->path);

	int fd = open_same_inode(file, buf_string(&rooted), status);

	/* Unlike map_files, this needs no privilege. */
	if (fd < 0)
		fd = open_same_inode(file, process_path(tid, "exe").text, status);
	if (fd < 0)
		fd = open_by_mapping(mapping, tid, status);
	*is_by_task = fd >= 0;
	return fd < 0 ? open_same_inode(file, file->path, status) : fd;
}

/* A time in the future is that of a file server's clock. */
static bool was_written_since(const struct code_mapping *mapping, const struct stat *status)
{
	return mapping->made_ns && modified_ns(status) > mapping->made_ns &&
	       modified_ns(status) <= clock_read_ns(CLOCK_REALTIME);
}

bool code_file_is_newer(const struct code_mapping *mapping)
{
	return was_written_since(mapping, &mapping->file->status);
}

/* Once a program has ended, another can be copied over it before its samples are read. */
static int open_unchanged_file(const struct code_mapping *mapping, pid_t tid)
{
	struct stat status;
	bool is_by_task;
	auto_close int fd = open_file(mapping, tid, &status, &is_by_task);

	if (fd < 0 || (!is_by_task && was_written_since(mapping, &status)))
		return -1;
	mapping->file->status = status;
	return take_fd(&fd);
}

/* A task of our own word size has the same vDSO as we have, which needs no privilege to read. */
static int copy_vdso(const struct code_mapping *mapping, pid_t tid)
{
	uint64_t ours = getauxval(AT_SYSINFO_EHDR), len = mapping->end - mapping->start;
	bool is_like_ours = (mapping->start > UINT32_MAX) == (ours > UINT32_MAX);
	auto_close int memory = -1, copy = memfd_create("vdso", MFD_CLOEXEC);
	auto_free void *bytes = NULL;

	if (len > LARGEST_VDSO || mapping->offset)
		return -1;
	/* write() fails, where memcpy() would crash, if ours is shorter after all. */
	if (is_like_ours)
		return write(copy, (void *)(uintptr_t)ours, len) > 0 ? take_fd(&copy) : -1;
	memory = open(process_path(tid, "mem").text, O_RDONLY | O_CLOEXEC);
	bytes = malloc(len);
	if (!bytes || pread(memory, bytes, len, (off_t)mapping->start) != (ssize_t)len)
		return -1;
	return write(copy, bytes, len) > 0 ? take_fd(&copy) : -1;
}

static void read_unwind_table(struct code_file *file, int fd)
{
	auto_elf_file struct elf_file elf = elf_file_open(fd, ELF_LARGEST_TABLE);

	file->is_elf = elf.elf;
	file->unwind_table = unwind_table_read(&elf);
}

struct error *code_file_read(const struct code_mapping *mapping, pid_t tid)
{
	struct code_file *file = mapping->file;
	auto_close int fd =
		file->inode ? open_unchanged_file(mapping, tid) : copy_vdso(mapping, tid);
	struct short_text root = process_path(tid, "root");
	const struct debug_search search = { DEBUG_DIRECTORY, root.text, file->path };

	file->was_read = true;
	if (fd < 0)
		return NULL;
	read_unwind_table(file, fd);
	return elf_symbols_read(fd, &search, &file->symbols);
}

bool code_file_is_outdated(const struct code_mapping *mapping, pid_t tid)
{
	const struct code_file *file = mapping->file;
	struct stat now;

	if (!file->was_read)
		return false;
	if (!file->inode)
		return !file->is_elf;

	auto_close int fd = open_file(mapping, tid, &now, &(bool){ false });

	/* The change time too, since "cp -p" and reproducible builds set the other. */
	return fd >= 0 && (now.st_size != file->status.st_size ||
			   modified_ns(&now) != modified_ns(&file->status) ||
			   now.st_ctim.tv_sec != file->status.st_ctim.tv_sec ||
			   now.st_ctim.tv_nsec != file->status.st_ctim.tv_nsec);
}

static struct error *name_symbol(struct code_file *file, const char *symbol, const char **name)
{
	auto_buf struct buf text = { 0 };

	*name = map_get(&file->names, (uintptr_t)symbol);
	if (*name)
		return NULL;
	frame_name_put_symbol(&text, symbol);
	TRY(buf_check(&text));
	*name = arena_string(&file->arena, buf_string(&text), text.len);
	return *name ? map_put(&file->names, (uintptr_t)symbol, (void *)*name) : error_nomem();
}

struct error *code_file_find(struct code_file *file, uint64_t offset, const char **name,
			     const struct unwind_rule **rule)
{
	const char *symbol = elf_symbols_find(&file->symbols, offset);
	uint64_t address;

	*name = NULL;
	*rule = NULL;
	if (elf_symbols_address(&file->symbols, offset, &address))
		TRY(unwind_table_find(&file->unwind_table, address, rule));
	return symbol ? name_symbol(file, symbol, name) : NULL;
}

void code_file_print_place(const struct code_file *file, uint64_t offset, bool is_return,
			   bool has_rule, struct buf *out)
{
	const char *name = basename(file->path);

	if (has_rule && file->symbols.starts.count)
		offset = elf_symbols_find_start(&file->symbols, offset - is_return);
	frame_name_put(out, name, strlen(name));
	buf_printf(out, "+0x%" PRIx64, offset);
}

void code_file_release(struct code_file *file)
{
	unwind_table_release(&file->unwind_table);
	elf_symbols_release(&file->symbols);
	map_release(&file->names);
	arena_release(&file->arena);
}
