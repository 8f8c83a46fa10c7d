/* SPDX-License-Identifier: MIT */
/* The functions of a program or a library, by their places in its file. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "sources/perf/debug-files.h"

struct elf_function {
	uint64_t address;
	const char *name;
	uint32_t size;
	bool is_local;
};

struct elf_segment {
	uint64_t offset, size, address;
};

/* All zeroes has none. */
struct elf_symbols {
	ARRAY(struct elf_segment) segments;
	ARRAY(struct elf_function) functions;
	ARRAY(struct elf_function) stubs; /* of the PLT */
	ARRAY(uint64_t) starts;		  /* of all the functions of a stripped file, in order */
	struct arena names;
};

/*
 * A file that is no ELF, is damaged or is past a limit has none, or fewer. A stripped one's are
 * looked for where @search says, and in its .gnu_debugdata.
 */
must_check struct error *elf_symbols_read(int fd, const struct debug_search *search,
					  struct elf_symbols *symbols);
/* The address at which the file was linked to have @offset. */
bool elf_symbols_address(const struct elf_symbols *symbols, uint64_t offset, uint64_t *address);
/* The function at a linked @address, or NULL. */
const char *elf_symbols_find_address(const struct elf_symbols *symbols, uint64_t address);
/* The function or stub at @offset, or NULL. */
const char *elf_symbols_find(const struct elf_symbols *symbols, uint64_t offset);
/* Where the last function before @offset starts, by .eh_frame_hdr; or @offset itself. */
uint64_t elf_symbols_find_start(const struct elf_symbols *symbols, uint64_t offset);
void elf_symbols_release(struct elf_symbols *symbols);
