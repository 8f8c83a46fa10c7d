/* SPDX-License-Identifier: MIT */
/* The names that a JIT compiler writes to /tmp/perf-PID.map, in lines of "START SIZE NAME". */
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/buf.h"
#include "base/map.h"

struct jit_function {
	uint64_t start, size;
	uint32_t name_at, name_len; /* in the text */
};

/* All zeroes has none. */
struct jit_map {
	struct buf text;		      /* the whole lines that have been read */
	ARRAY(struct jit_function) functions; /* a later one hides an earlier */
	struct map lookups;		      /* by address */
	struct arena arena;
	uid_t owner; /* of the process, when it was last seen */
};

/*
 * Reads what is new in the map of the process @pid. A file that was last written before the time
 * of day @born_ns is an earlier process's.
 */
must_check struct error *jit_map_update(struct jit_map *map, pid_t pid, uint64_t born_ns);
/* The same from an open file. */
must_check struct error *jit_map_read(struct jit_map *map, int fd, uint64_t size);
/* *@function is NULL if there is none. */
must_check struct error *jit_map_find(struct jit_map *map, uint64_t address,
				      const struct jit_function **function);
void jit_map_release(struct jit_map *map);
