/* SPDX-License-Identifier: MIT */
/* What it takes to understand one file's events: formats, symbols and strings. */
#pragma once

#include "base/notice.h"
#include "event/event-format.h"
#include "event/kernel-strings.h"
#include "event/signatures.h"
#include "event/symbols.h"

struct catalog;
struct trace_file;

/* Reads the formats of @file, which must outlive it. */
must_check struct error *catalog_open(struct trace_file *file, struct catalog **out);

/* A catalog with no file behind it. The texts are copied, and may be "". */
must_check struct error *catalog_create(struct trace_abi abi, const char *kallsyms,
					const char *printk_formats, struct catalog **out);
must_check struct error *catalog_add_format(struct catalog *catalog, const char *system,
					    const char *text, size_t len);
/* For such a one. @btf is copied, and may be empty. */
must_check struct error *catalog_add_btf(struct catalog *catalog, const struct buf *btf);

/*
 * Has the symbols and strings read as they were in the boot that @info, a last_boot_info,
 * describes. It is borrowed. NULL is the boot that made the file, and with "" no address has a
 * name. Call it before they are asked for.
 */
void catalog_set_boot(struct catalog *catalog, const char *info);

/*
 * Adds the symbols in @kallsyms, which is borrowed, to the file's. Where both name an address,
 * these count. Call it before the symbols are asked for.
 */
void catalog_add_symbols(struct catalog *catalog, const struct buf *kallsyms);

void catalog_free(struct catalog *catalog);
DEFINE_SCOPED(catalog, catalog_free);

struct trace_abi catalog_abi(const struct catalog *catalog);

/* Counts what is made from the catalog, and kept, against its file's allowance of memory. */
must_check struct error *catalog_charge(struct catalog *catalog, uint64_t bytes);

/* Formats never move or change. The list is in the file's order; the others give NULL for none. */
const struct event_format *const *catalog_formats(const struct catalog *catalog, size_t *count);
const struct event_format *catalog_format_by_id(const struct catalog *catalog, uint32_t id);
const struct event_format *catalog_format_by_name(const struct catalog *catalog, const char *system,
						  const char *name);

/*
 * These are large, so the first call reads them; call from one thread at a time, when compiling
 * and not when printing. A damaged section is reported through the file, and comes out empty.
 */
must_check struct error *catalog_symbols(struct catalog *catalog, const struct symbols **out);
must_check struct error *catalog_strings(struct catalog *catalog,
					 const struct kernel_strings **out);
/* Sets *@out to NULL if the trace has no BTF, or none that can be read. */
must_check struct error *catalog_signatures(struct catalog *catalog, const struct signatures **out);
