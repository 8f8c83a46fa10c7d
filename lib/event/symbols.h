/* SPDX-License-Identifier: MIT */
/* The kernel's symbols, from the text of /proc/kallsyms. Read-only once made. */
#pragma once

#include "base/buf.h"

struct symbol {
	uint64_t address;
	const char *name;
	const char *module; /* or NULL */
	uint32_t name_len;
	char type; /* the letter in kallsyms */
};

/* A line with this name ends the symbol before it. Addresses from there on have no name. */
#define SYMBOL_GAP "[unknown]"

struct symbols;

/* Takes the contents of @kallsyms. Lines that are no symbols are skipped. */
must_check struct error *symbols_parse(struct buf *kallsyms, struct symbols **out);
/* The same, with those of @added, which may be NULL. They replace any that have their address. */
must_check struct error *symbols_parse_both(struct buf *kallsyms, const struct buf *added,
					    struct symbols **out);
void symbols_free(struct symbols *symbols);

/* The symbol that @address lies in, or NULL. The last one holds only its own address. */
const struct symbol *symbols_find(const struct symbols *symbols, uint64_t address);
/* All of them, by address. */
const struct symbol *symbols_list(const struct symbols *symbols, size_t *count);
