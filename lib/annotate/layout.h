/* SPDX-License-Identifier: MIT */
/*
 * The memory that an application shares with a recorder: a sealed memfd with a header, and then
 * one ring for each thread. Programs carry this layout inside them, so it may only be added to.
 * It is the same for 32-bit and 64-bit programs.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define ANNOTATE_SECTION ".flyrec.annotate"
/* Of the script that sets the hook in a running Python. */
#define ATTACH_SCRIPT_PREFIX "/tmp/flyrec-attach-"
#define SEGMENT_MAGIC UINT64_C(0x316365727966616e)
/* Offsets are multiples of the largest page size. */
#define SEGMENT_HEADER_SIZE (64 * 1024)
#define RING_UNITS (128 * 1024)
#define RING_STRIDE (64 * 1024 + RING_UNITS * 16)
#define MAX_RINGS 4096

/*
 * Locks on bytes of the memfd. The recorder that reads it holds the first. The second lasts as long
 * as the application's mapping. The third, plus the number of the application's descriptor, is how
 * a recorder finds it in /proc/locks.
 */
#define LOCK_OF_RECORDER 0
#define LOCK_OF_LIFE 1
#define LOCK_OF_NOTICE INT64_C(0x666c790000000000)

/* What a process needs to join a recording by itself. */
struct invitation {
	uint64_t socket_id; /* names the recorder's socket; 0 if nobody is invited */
	uint64_t secret;
	uint32_t recording; /* not 0 */
	int32_t clock;
};

struct segment_header {
	uint64_t magic;
	int32_t pid; /* as the application knows it */
	_Atomic uint32_t ring_count;
	_Atomic uint32_t ringless; /* threads that could not be given one */
	/* The switch: that of the invitation, or 0 for off. */
	_Atomic uint32_t recording;
	struct invitation invitation; /* set before the switch; for forked children too */
};

enum unit_kind {
	/* @time is the tid, and @label the recording. The thread's name is its tail. */
	UNIT_THREAD = 1,
	/*
	 * Gives @label a meaning. @time is a line's number, and the tail has a name, a module and a
	 * file, each with a NUL. Labels count up from 0, and may start over.
	 */
	UNIT_LABEL,
	UNIT_LOSS, /* @label is the ring's count of losses so far */

	UNIT_SPAN_BEGIN, /* this and the end may have a tail, which starts with a uint64_t token */
	UNIT_SPAN_END,
	UNIT_MARK,
	UNIT_COUNTER,	   /* its tail starts with an int64_t */
	UNIT_COUNTER_REAL, /* and here with a double */
	UNIT_THREAD_NAME,
	UNIT_PY_CALL,
	UNIT_PY_RETURN,
	UNIT_PY_DISPLACED, /* the label says by what */
	UNIT_PY_HOOKED,
	/* As a span's, but the token is an id that pairs them across the process's threads. */
	UNIT_ASYNC_BEGIN,
	UNIT_ASYNC_END,
	/*
	 * Follows a ring's first values, so that a recorder which cannot read them warns. That one
	 * counts it as lost on the CPU of the event before, where the gap soon ends.
	 */
	UNIT_USES_VALUES,
	UNIT_PY_UNRECORDED, /* the label says what the program has started */
	/*
	 * A call that is the outermost of a task or a greenlet. A task's tail is a uint64_t, with
	 * its number in the low half and its creator's, or 0, in the high half.
	 */
	UNIT_PY_TASK,
	UNIT_PY_SUSPEND, /* the tail of this and the next starts with a uint64_t key */
	UNIT_PY_RESUME,
	UNIT_THREAD_END, /* in no ring: the recorder adds it */
	UNIT_KIND_COUNT
};

struct unit {
	uint64_t time;
	uint32_t label;
	uint16_t cpu;
	uint8_t kind;
	uint8_t tail_units; /* that follow it */
};

#define LONGEST_TAIL (UINT8_MAX * sizeof(struct unit))
#define LONGEST_NAME 1000
/*
 * What follows a text that was cut. A name gets it from the recorder, if its label has that line.
 */
#define CUT_ENDING "..."
#define LINE_OF_CUT_NAME UINT32_MAX
#define MAX_LABELS (24 * 1024)

/*
 * A begin's values start in the second unit of its tail. Each is a byte for its enum
 * flyrec_span_type, a key with a NUL, and a text with a NUL or a number of 8 bytes. Zeroes fill the
 * last unit. Past MAX_VALUES, one more with the key CUT_ENDING counts those that were left out.
 */
#define MAX_VALUES 8
#define LONGEST_KEY 32
#define LONGEST_VALUE 256

/* One thread writes, and one recorder reads. Positions count units, and wrap. */
struct ring {
	_Atomic uint32_t head;
	_Atomic uint32_t lost;
	char own_cache_lines[120];
	_Atomic uint32_t tail;
	char apart_from_units[124];
	struct unit units[RING_UNITS];
};

_Static_assert(sizeof(struct ring) <= RING_STRIDE, "a ring overlaps the next");

static inline int64_t ring_offset(uint32_t index)
{
	return SEGMENT_HEADER_SIZE + (int64_t)index * RING_STRIDE;
}
