// SPDX-License-Identifier: MIT
#include "kernel/probes/locate.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/directory.h"
#include "base/lines.h"
#include "base/program.h"
#include "base/strf.h"
#include "base/words.h"
#include "kernel/elf.h"
#include "kernel/setting.h"

#define LOADER_CONFIG "/etc/ld.so.conf"
#define DEFAULT_LIBRARY_PATH "/lib64:/usr/lib64:/lib:/usr/lib"

/* EM_NONE unless it is an ELF file: libc.so, for one, is a script for the linker. */
static int machine_of(const char *path)
{
	auto_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	auto_elf_file struct elf_file file = elf_file_open(fd, 0);

	return file.header.e_machine;
}

static struct error *add_configured(const char *config, struct buf *directories)
{
	auto_buf struct buf text = { 0 };

	TRY(setting_read_optional(AT_FDCWD, config, &text));

	struct lines lines = lines_of(&text);

	for (char *line; (line = lines_next(&lines));) {
		line += strspn(line, " \t");
		if (*line == '/')
			buf_printf(directories, "%.*s:", (int)strcspn(line, " \t#"), line);
	}
	return buf_check(&text);
}

/* In the dynamic loader's order, with colons between them. */
static struct error *list_library_directories(struct buf *directories)
{
	auto_string_list struct string_list configs = { 0 };

	buf_printf(directories, "%s:", getenv("LD_LIBRARY_PATH") ?: "");
	error_free(directory_list(AT_FDCWD, LOADER_CONFIG ".d", "*.conf", &configs));
	string_list_sort(&configs);
	array_for_each(config, &configs.names)
		TRY(add_configured(strf(LOADER_CONFIG ".d/%s", *config).text, directories));
	TRY(add_configured(LOADER_CONFIG, directories));
	buf_puts(directories, DEFAULT_LIBRARY_PATH);
	return buf_check(directories);
}

/* Whether @file is @name, with or without ".so" and a version after it. */
static bool is_library_named(const char *file, const char *name)
{
	if (!has_prefix(file, name))
		return false;
	file += strlen(name);
	if (has_prefix(file, ".so"))
		file += strlen(".so");
	else if (!strstr(name, ".so"))
		return false;
	return !*file || (*file == '.' && !file[strspn(file, ".0123456789")]);
}

static struct error *search_directory(const char *directory, const char *name, int machine,
				      struct buf *path)
{
	auto_string_list struct string_list files = { 0 };
	struct stat found = { 0 }, status;

	/* As the loader does, pass over a directory that cannot be read. */
	error_free(directory_list(AT_FDCWD, directory, "*.so*", &files));
	string_list_sort(&files);
	array_for_each(file, &files.names) {
		struct short_text candidate = strf("%s/%s", directory, *file);

		if (!is_library_named(*file, name) || machine_of(candidate.text) != machine ||
		    stat(candidate.text, &status))
			continue;
		if (!path->len) {
			buf_puts(path, candidate.text);
			found = status;
		} else if (status.st_ino != found.st_ino || status.st_dev != found.st_dev) {
			return error_new(ERR_USAGE, "%s may be %s or %s; give the path of one",
					 name, buf_string(path), candidate.text);
		}
	}
	return NULL;
}

static struct error *find_library(const char *name, struct buf *path)
{
	auto_buf struct buf directories = { 0 };
	int machine = machine_of("/proc/self/exe");

	TRY(list_library_directories(&directories));
	buf_string(&directories);

	char *rest = directories.data;

	for (char *directory; !path->len && (directory = strtok_r(NULL, ":", &rest));)
		TRY(search_directory(directory, name, machine, path));
	return NULL;
}

struct error *locate_binary(const char *name, struct buf *path)
{
	char program[PATH_MAX];
	struct stat status;

	if (strchr(name, '/') || (!stat(name, &status) && !S_ISDIR(status.st_mode)))
		buf_puts(path, name);
	else if (!program_search(name, program))
		buf_puts(path, program);
	if (!path->len)
		TRY(find_library(name, path));
	if (!path->len)
		TRY(find_library(strf("lib%s", name).text, path));
	TRY(buf_check(path));
	if (!path->len)
		return error_new(ERR_USAGE,
				 "found no program '%s' in PATH, and no such library; give the "
				 "file's whole path",
				 name);
	return NULL;
}
