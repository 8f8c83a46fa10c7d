/* SPDX-License-Identifier: MIT */
/*
 * The sections, symbols and segments of an ELF file that may be hostile. Whatever is damaged or is
 * past a limit reads as absent.
 */
#pragma once

#include <gelf.h>

#include "base/compiler.h"

/* Enough for the symbols of very large programs. A sparse file may claim any size at no cost. */
#define ELF_LARGEST_TABLE (256 * MiB)

/* All zeroes is a closed one, which has no sections and no segments. */
struct elf_file {
	Elf *elf;
	GElf_Ehdr header;
	uint64_t largest_table; /* in bytes; a larger section is not read */
};

/* @fd is borrowed. Returns a closed one if that is not a regular ELF file. */
struct elf_file elf_file_open(int fd, uint64_t largest_table);
void elf_file_close(struct elf_file *file);
#define auto_elf_file __attribute__((cleanup(elf_file_close)))

bool elf_file_has_section(const struct elf_file *file, const char *name);
/* Its uncompressed contents, which last as long as @file; or NULL. @address may be NULL. */
const Elf_Data *elf_file_section(const struct elf_file *file, const char *name, uint64_t *address);
/* Whether it is linked against a shared library whose name contains @library. */
bool elf_file_needs(const struct elf_file *file, const char *library);
/* Returns the length of *@id, or 0. */
size_t elf_file_build_id(const struct elf_file *file, const uint8_t **id);
/* Walks the loadable segments. Start with *@index at 0. */
bool elf_file_next_segment(const struct elf_file *file, int *index, GElf_Phdr *segment);

struct elf_strings {
	const char *text;
	size_t size; /* up to and including the last NUL */
};

struct elf_symbol_walk {
	Elf_Data *table; /* NULL if the file has none */
	struct elf_strings names;
	int index;

	GElf_Sym symbol;
	const char *name;
};

/* @type is SHT_SYMTAB or SHT_DYNSYM. ELF allows one table of each, so others are ignored. */
struct elf_symbol_walk elf_file_symbols(const struct elf_file *file, GElf_Word type);
/* Moves to the next symbol that has a name. */
bool elf_symbol_next(struct elf_symbol_walk *walk);
/* Of any symbol in the walk's table; empty if there is none. */
const char *elf_symbol_name(const struct elf_symbol_walk *walk, size_t index);
