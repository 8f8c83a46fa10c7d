/* The functions of a program or a library, by their places in its file. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"

struct elf_function {
	uint64_t offset, size;
	const char *name;
};

/* All zeroes has none. */
struct elf_symbols {
	ARRAY(struct elf_function) functions;
	struct arena names;
};

/* A file that is no ELF, or is damaged, has none, or fewer. */
must_check struct error *elf_symbols_read(int fd, struct elf_symbols *symbols);
/* Or NULL. */
const char *elf_symbols_find(const struct elf_symbols *symbols, uint64_t offset);
void elf_symbols_release(struct elf_symbols *symbols);
