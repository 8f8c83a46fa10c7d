/* SPDX-License-Identifier: MIT */
/* The stubs of a file's procedure linkage table (PLT), which have no symbols of their own. */
#pragma once

#include "sources/perf/elf-symbols.h"

/*
 * Adds to @symbols->stubs, in no order, a NAME@plt for each stub of an x86-64 or arm64 file.
 * Its functions must be sorted already.
 */
must_check struct error *plt_read_stubs(const struct elf_file *file, struct elf_symbols *symbols);
