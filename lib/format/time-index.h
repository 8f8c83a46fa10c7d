/* SPDX-License-Identifier: MIT */
/*
 * Our section ID_TIME_INDEX lets a reader start in the middle of compressed data. It is optional,
 * and the last thing in the file. No option points at it, since trace-cmd tools warn of unknown
 * options and `convert` would carry the stale offset over. It is not compressed:
 *
 *   for each CPU that has data:
 *     u64 the CPU's data offset, as its BUFFER option gives it
 *     u32 number of entries, each:
 *       u64 the timestamp of a chunk's first page, as stored
 *       u64 the file offset of that chunk's header
 *       u32 the number of chunks before it, gaps included
 *   u64 the file offset of this section's header
 *   TIME_INDEX_MAGIC
 *
 * Entries are in file order, and need not cover every chunk.
 */
#pragma once

#include "format/trace-dat.h"

#define TIME_INDEX_MAGIC "flyindex"
#define TIME_INDEX_MAGIC_SIZE 8
#define TIME_INDEX_ENTRY_SIZE 20
#define TIME_INDEX_TRAILER_SIZE (sizeof(uint64_t) + TIME_INDEX_MAGIC_SIZE)

struct trace_file;

/* Where the end of @file says that the section's header is, which is not checked; or 0. */
uint64_t time_index_offset(struct trace_file *file);
