/* SPDX-License-Identifier: MIT */
/* Makes a copy of a file's call frame information safe for libdw, which has no limits. */
#pragma once

#include "base/cursor.h"
#include "kernel/elf.h"

struct cfi_section {
	const char *name;
	Elf_Data data; /* empty if there is none */
	uint64_t address;
};

struct cfi_tables {
	struct cfi_section frames; /* .eh_frame or .debug_frame */
	struct cfi_section index;  /* .eh_frame_hdr */
};

/*
 * Changes @tables in place. An instruction that is past a limit becomes an invalid one, the frames
 * end before their first damaged entry, and an index that points at no checked entry is emptied.
 */
void cfi_check(const GElf_Ehdr *header, bool is_eh_frame, struct cfi_tables *tables);

/*
 * The table of an .eh_frame_hdr, which may be NULL. Linkers write only one encoding: pairs of
 * 32-bit offsets from the section, to a function and to its entry. Any other reads as empty.
 */
struct cursor eh_frame_index_pairs(const Elf_Data *index);
