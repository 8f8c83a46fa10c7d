/* SPDX-License-Identifier: MIT */
/* What the numbers of system calls mean on the machine that a file was recorded on. */
#pragma once

#include "analysis/names.h"

/* scripts/list-syscalls.c writes these. Each is one string, so that loading costs nothing. */
struct syscall_table {
	const char *architecture; /* as libseccomp calls it; NULL after the last */
	const char *names;	  /* " 0=read 1=write" */
};

extern const struct syscall_table syscall_tables[];

enum syscall_abi {
	ABI_NATIVE,
	ABI_COMPAT, /* of a 32-bit task on a 64-bit kernel that numbers its calls differently */
	ABI_EITHER,
	ABI_COUNT
};

/* The calls that change what a task is. */
enum syscall_effect {
	SYSCALL_EXECS = 1 << 0,
	SYSCALL_FORKS = 1 << 1,
	SYSCALL_EXITS = 1 << 2,
	SYSCALL_SETS_AFFINITY = 1 << 3,
};

struct syscall_meaning {
	/* "syscall 20" if it has no name, or if it has two and the ABI may be either. */
	struct interned_name *names[ABI_COUNT];
	uint8_t effects[ABI_COUNT]; /* enum syscall_effect; for ABI_EITHER, those it may have */
	bool has_native_name;
	const struct trace_buffer *named_in; /* the latest with a `syscalls` event for it */
};

/* All zeroes is empty. */
struct syscall_names {
	struct map by_number;
	struct interned_names names;
	const struct syscall_machine *machine; /* NULL until the first number is added */
	bool has_compat;
	bool exec_returns_abi; /* an exec returns with the number that execve has in the new ABI */
};

must_check struct error *syscall_names_add(struct syscall_names *names, struct trace *trace,
					   int32_t number, struct syscall_meaning **out);

static always_inline must_check struct error *syscall_names_get(struct syscall_names *names,
								struct trace *trace, int32_t number,
								struct syscall_meaning **out)
{
	*out = map_get(&names->by_number, (uint32_t)number);
	return likely(*out) ? NULL : syscall_names_add(names, trace, number, out);
}

/* The kernel's own name, from a `syscalls` event, replaces that of the table. @text is borrowed. */
must_check struct error *syscall_names_learn(struct syscall_names *names,
					     struct syscall_meaning *meaning, const char *text);

void syscall_names_release(struct syscall_names *names);
