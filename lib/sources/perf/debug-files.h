/* SPDX-License-Identifier: MIT */
/* Finds the symbols that were stripped from a program. Each call returns a descriptor, or -1. */
#pragma once

#include "kernel/elf.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

struct debug_search {
	const char *directory; /* DEBUG_DIRECTORY */
	const char *root;      /* of the program's process, which is tried before ours; or NULL */
	const char *path;      /* of the program under that root; or NULL */
};

/* By its build id, or else by its .gnu_debuglink. One of another build is passed over. */
int debug_file_open(const struct elf_file *stripped, const struct debug_search *search);
/* The file in its .gnu_debugdata, which has only the symbols that .dynsym lacks. */
int debug_file_unpack(const struct elf_file *stripped);
