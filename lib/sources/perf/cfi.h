/* SPDX-License-Identifier: MIT */
/* One section of a file's call frame information (CFI), opened with libdw. */
#pragma once

#include "kernel/elf.h"

enum cfi_kind {
	CFI_EH_FRAME,
	CFI_DEBUG_FRAME,
	CFI_KIND_COUNT
};

/* All zeroes has none. */
struct cfi {
	struct Dwarf_CFI_s *handle;
	struct Dwarf *dwarf; /* owns the handle of a .debug_frame */
	struct elf_file copy;
};

/* Overwrites parts of the section in @file's memory. The result does not depend on @file. */
struct cfi cfi_open(const struct elf_file *file, enum cfi_kind kind);
void cfi_close(struct cfi *cfi);
