/* SPDX-License-Identifier: MIT */
/*
 * What a file says of its recording: the command, and which CPUs and tasks each buffer covers.
 * Each ID_RECORDING option holds lines of "KEY VALUE"; Documentation/file-format.md has the keys.
 * Task ids are those that the events show. In a file without these options, all is zero.
 */
#pragma once

#include "base/cpu-set.h"
#include "format/block-devices.h"
#include "format/metadata.h"

struct trace_file;

struct recording_info {
	int32_t recorder_pid; /* 0 if the file does not say */
	int32_t command_pid;  /* 0 if there was no command, or the file does not say */
	char command[256];    /* the base name of its argv[0], as untrusted text */
	uint32_t sample_hz;   /* of --sample; 0 if the file does not say */
	uint64_t end;	      /* when it ended, as a stored timestamp; 0 if the file does not say */
	struct block_devices block_devices;
};

/* How a buffer was narrowed. All zeroes is not at all, as far as the file says. */
struct buffer_scope {
	struct cpu_set *cpus;  /* those of -M; NULL for all */
	ARRAY(int32_t) pids;   /* the processes of -F and -P, with their threads; none for all */
	bool has_children;     /* the processes that those started were followed too */
	bool was_switched_off; /* by something else, and still was when the recording ended */
};

static inline bool buffer_scope_has_cpu(const struct buffer_scope *scope, uint32_t cpu)
{
	return !scope->cpus || cpu_set_has(scope->cpus, cpu);
}

/* @command is its argv[0], or NULL. Only the base name is stored. */
must_check struct error *recording_info_store(struct metadata *metadata, int32_t recorder_pid,
					      int32_t command_pid, const char *command);
/* Stores nothing for a rate of 0. */
must_check struct error *sample_rate_store(struct metadata *metadata, uint32_t hz);
/* Stores ID_RECORDING_END, in place of any earlier one: @ts, or nothing if that is 0. */
must_check struct error *recording_end_store(struct metadata *metadata, uint64_t ts);
/* For the buffer called @name. Stores nothing if it was not narrowed. Calls add up. */
must_check struct error *buffer_scope_store(struct metadata *metadata, const char *name,
					    const struct buffer_scope *scope);
void buffer_scope_release(struct buffer_scope *scope);

/* Fills in the file's `recording`, and the `scope` of each of its buffers. */
must_check struct error *recording_info_read(struct trace_file *file);
