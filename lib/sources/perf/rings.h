/* SPDX-License-Identifier: MIT */
/* The rings that the kernel writes perf records to, read as one, in the order of time. */
#pragma once

#include "base/cursor.h"
#include "session/soft/buffer.h"
#include "sources/perf/event.h"

/* How often they are read, if none fills up sooner. */
#define RING_PERIOD (20 * NSEC_PER_MSEC)
/* Two for each CPU are within what kernel.perf_event_mlock_kb grants anyone. */
#define RING_SIZE (256 * KiB)

struct perf_ring {
	struct perf_event_mmap_page *control; /* NULL if it is not mapped */
	size_t size; /* a power of two, set before it is mapped; or 0 for RING_SIZE */
	void *owner;
	uint64_t lost; /* as far as its records have told */
	/* Of its CPU, in a pid namespace. It is closed when this ring is unmapped. */
	struct foreign_tasks *foreign;
	bool is_of_foreign_tasks;
	bool samples_switches; /* so a sample is of the task that sched_switch has just taken off */
};

struct perf_record {
	struct perf_ring *ring;
	struct perf_event_header header;
	pid_t pid, tid;
	uint32_t cpu;
	uint64_t ts;
	size_t at; /* in the copies */
};

/* Fill in the first three. All zeroes can be closed. */
struct perf_rings {
	/* @body is what follows the header; in a sample, what follows the CPU. */
	struct error *(*take)(struct perf_rings *rings, const struct perf_record *record,
			      struct cursor body);
	const struct source_context *context;
	struct soft_buffer
		*buffer; /* is told of losses; NULL if no events are made of the records */

	bool is_open;
	int poll_fd;
	ARRAY(struct perf_ring *) mapped;
	struct buf copies;
	ARRAY(struct perf_record) records;
	struct map names; /* of tasks, by tid */
	struct arena arena;
};

must_check struct error *perf_rings_open(struct perf_rings *rings);
void perf_rings_close(struct perf_rings *rings);
/* Asks for the fields, the clock and the records of tasks that every ring must have. */
void perf_rings_prepare(const struct perf_rings *rings, struct perf_event_attr *attr);
/* @ring must not move until it is unmapped. */
must_check struct error *perf_rings_map(struct perf_rings *rings, struct perf_ring *ring, int fd);
void perf_rings_unmap(struct perf_rings *rings, struct perf_ring *ring);
/* Hands over what has happened until now. */
must_check struct error *perf_rings_drain(struct perf_rings *rings);
/*
 * Sets the *@id for an event of @thread, which the sample @record names. Tells the session of the
 * task's process, and of its name as far as the records have been handed over.
 */
must_check struct error *perf_rings_identify(struct perf_rings *rings,
					     const struct perf_record *record,
					     struct perf_thread thread, pid_t *id);
