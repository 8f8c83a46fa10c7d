/* SPDX-License-Identifier: MIT */
/* One version of a program, a library or the vDSO: its functions' names and its unwind rules. */
#pragma once

#include <sys/stat.h>

#include "base/buf.h"
#include "sources/perf/elf-symbols.h"
#include "sources/perf/unwind-table.h"

#define VDSO_PATH "[vdso]"

/* Fill in the first two. */
struct code_file {
	const char *path;
	uint64_t inode; /* 0 if it is no file */

	bool was_read, is_elf;
	struct stat status; /* when it was read; all zeroes if that failed */
	struct elf_symbols symbols;
	struct unwind_table unwind_table;
	struct map names; /* as frames show them, by the place of their symbols in memory */
	struct arena arena;
};

struct code_mapping {
	uint64_t start, end, offset;
	uint64_t made_ns; /* the time of day; 0 if it is older than what perf has told */
	struct code_file *file;
};

/* Reads the file of a @mapping of the task @tid. One that is out of reach is left empty. */
must_check struct error *code_file_read(const struct code_mapping *mapping, pid_t tid);
/* Whether the file of a new @mapping now differs from what was read of it. */
bool code_file_is_outdated(const struct code_mapping *mapping, pid_t tid);
/* Whether what was read of its file was written after @mapping was made. */
bool code_file_is_newer(const struct code_mapping *mapping);
/* Of the code at @offset in the file. Each result is NULL if there is none. */
must_check struct error *code_file_find(struct code_file *file, uint64_t offset, const char **name,
					const struct unwind_rule **rule);
/*
 * Appends FILE+OFFSET, for code that has no symbol. If it @has_rule, that is the offset of its
 * function, so that all the samples of one function have one name.
 */
void code_file_print_place(const struct code_file *file, uint64_t offset, bool is_return,
			   bool has_rule, struct buf *out);
void code_file_release(struct code_file *file);
