/* SPDX-License-Identifier: MIT */
/* The functions of a program or a shared library, from its ELF symbols. */
#pragma once

#include <sys/stat.h>

#include "base/buf.h"
#include "base/string-list.h"
#include "kernel/elf.h"
#include "kernel/probes/spec.h"

struct binary {
	const char *path;
	int fd;
	struct elf_file file;
	struct stat status;
	struct buf located; /* holds the path */
};

#define BINARY_CLOSED ((struct binary){ .fd = -1 })

/* Goes through both tables of symbols. Start from binary_symbols(). */
struct binary_symbols {
	struct elf_symbol_walk at;
	const struct elf_file *file;
	bool is_in_full_table;
	size_t name_len; /* without its "@VERSION" */
};

/* @name is a path, or a short name as in locate.h. Close @binary even after a failure. */
must_check struct error *binary_open(struct binary *binary, const char *name);
void binary_close(struct binary *binary);
#define auto_binary __attribute__((cleanup(binary_close)))

struct binary_symbols binary_symbols(const struct binary *binary);
bool binary_next_symbol(struct binary_symbols *symbols);
/* Whether it is a function that the file defines, even an indirect one. */
bool symbol_is_code(const GElf_Sym *symbol);
/* False unless exactly one variable has the @len bytes of @name. */
bool binary_find_variable(const struct binary *binary, const char *name, size_t len,
			  uint64_t *address);
/* Why no function matches @name. */
must_check struct error *binary_explain_absence(const struct binary *binary, const char *name);

/* Where the file holds @address, in a segment with @permission, such as PF_X; or false. */
bool binary_offset_of(const struct binary *binary, uint64_t address, uint32_t permission,
		      uint64_t *offset);
/* The same for a function. */
must_check struct error *binary_code_offset(const struct binary *binary, uint64_t address,
					    uint64_t *offset);
/* Refuses a probe that would crash the program, or read its arguments from the wrong place. */
must_check struct error *binary_check_probe(const struct binary *binary,
					    const struct probe_spec *spec, const char *name,
					    const GElf_Sym *symbol);
/* Its architecture, such as EM_X86_64. */
int binary_machine(const struct binary *binary);
/* The register, as the kernel names it, of the argument at @position from 1; or NULL. */
const char *argument_register(int machine, unsigned int position);
/* Appends the names of the functions that can be probed, one on a line. */
must_check struct error *binary_list(const char *name, struct buf *out);
/* Sorts @names, and appends each once, one on a line. */
must_check struct error *binary_print_names(struct string_list *names, struct buf *out);
