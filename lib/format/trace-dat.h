/* SPDX-License-Identifier: MIT */
/* The numbers of the trace.dat format. See trace-cmd.dat.v6(5) and trace-cmd.dat.v7(5). */
#pragma once

#include "base/bytes.h"

#define TRACE_MAGIC "\x17\x08\x44tracing"
#define TRACE_MAGIC_SIZE (sizeof(TRACE_MAGIC) - 1)

/* Version 6 says what comes next with one of these words, NUL included. */
#define V6_WORD_SIZE 10
#define V6_OPTIONS "options  "
#define V6_FLYRECORD "flyrecord"
#define V6_LATENCY "latency  "

/* u16 id, u16 flags, u32 description, u64 size */
#define SECTION_HEADER_SIZE 16
#define SECTION_COMPRESSED 1
/* u32 compressed size, u32 plain size: before a compressed section, and before each chunk */
#define BLOCK_HEADER_SIZE 8

/* Of the flags of ID_TIME_SHIFT. */
#define SHIFT_INTERPOLATES 1

/* Options and sections share these; an option that points at a section has the section's id. */
enum trace_id {
	ID_OPTIONS = 0, /* as an option: the end of the list */
	ID_DATE = 1,
	ID_CPUSTAT = 2,
	ID_BUFFER = 3,
	ID_TRACECLOCK = 4,
	ID_UNAME = 5,
	ID_HOOK = 6,
	ID_OFFSET = 7,
	ID_CPUCOUNT = 8,
	ID_VERSION = 9,
	ID_PROCMAPS = 10,
	ID_TRACEID = 11,
	ID_TIME_SHIFT = 12,
	ID_GUEST = 13,
	ID_TSC2NSEC = 14,
	ID_STRINGS = 15,
	ID_HEADER_INFO = 16,
	ID_FTRACE_EVENTS = 17,
	ID_EVENT_FORMATS = 18,
	ID_KALLSYMS = 19,
	ID_PRINTK = 20,
	ID_CMDLINES = 21,
	ID_BUFFER_TEXT = 22,
	ID_BTF_FILE = 23,
	ID_LAST_BOOT_INFO = 24, /* text: an instance's name, a colon, and its last_boot_info */
	ID_MODULES_FILE = 25,
	/* Ours, far from trace-cmd's, which count upwards. */
	ID_LIVE_DATA = 0xf100,	  /* holds chunks while a recording is under way */
	ID_TIME_INDEX = 0xf101,	  /* see time-index.h */
	ID_SPOOL = 0xf102,	  /* "VERSION COMPRESSION DIRECTORY": the events are still there */
	ID_LATENCY_TEXT = 0xf103, /* the text itself, where version 6 has events in its place */
	ID_CLOCK_DRIFT = 0xf104,  /* as ID_TIME_SHIFT, for all buffers: one list, or one per CPU */
	ID_CUT = 0xf105,	  /* text: why the end of the recording is missing */
	/* The bodies of sections 23 and 25, in a file that is not compressed. */
	ID_INLINE_BTF = 0xf106,
	ID_INLINE_MODULES = 0xf107,
	ID_RECENT_NAMES = 0xf108,   /* see recent-names.h */
	ID_RECORDING = 0xf109,	    /* see recording-info.h */
	ID_TASK_PROCESSES = 0xf10a, /* lines "PID TGID" */
	ID_EARLIER_TASKS = 0xf10b,  /* lines "PID UNTIL TGID NAME", for pids that were reused */
	ID_TASK_SURVEY = 0xf10c,    /* see task-survey.h */
	ID_USER_NAMES = 0xf10d,	    /* lines "PID ADDRESS NAME"; see event/user-names.h */
	ID_RECORDING_END = 0xf10e,  /* see recording-info.h */
	ID_UNRECORDED = 0xf10f,	    /* text: a warning that some Python was not recorded */
};

/* The text of ID_CUT until a recording ends. */
#define CUT_WHILE_RECORDING "its recorder was killed or is still running"

/*
 * The large pieces of metadata. Every file has the first six, and version 6 has them in this order.
 *
 * The others are optional, and their body is a file of the kernel's with nothing added. They get a
 * section only in a compressed file, because trace-cmd 3.4 reads nothing from a file in which such
 * a section is plain. In any other file the body is inline, in an option that trace-cmd skips.
 */
enum trace_part {
	PART_HEADER_INFO,
	PART_FTRACE_EVENTS,
	PART_EVENT_FORMATS,
	PART_KALLSYMS,
	PART_PRINTK,
	PART_CMDLINES,
	PART_BTF,
	PART_MODULES,
	PART_COUNT,
};

#define REQUIRED_PART_COUNT PART_BTF

static inline bool part_is_optional(enum trace_part part)
{
	return part >= REQUIRED_PART_COUNT;
}

/* The id of the part's section, and of the option that points at it. */
static inline enum trace_id part_id(enum trace_part part)
{
	if (part_is_optional(part))
		return part == PART_BTF ? ID_BTF_FILE : ID_MODULES_FILE;
	return ID_HEADER_INFO + part;
}

/* The id of the option that holds an optional part inline. */
static inline enum trace_id part_inline_id(enum trace_part part)
{
	return ID_INLINE_BTF + (part - PART_BTF);
}

/* The inverses of those two. They return PART_COUNT for any other id. */
static inline enum trace_part part_by_id(uint16_t id)
{
	enum trace_part part = 0;

	while (part < PART_COUNT && part_id(part) != id)
		part++;
	return part;
}

static inline enum trace_part part_by_inline_id(uint16_t id)
{
	enum trace_part part = REQUIRED_PART_COUNT;

	while (part < PART_COUNT && part_inline_id(part) != id)
		part++;
	return part;
}

/* How the traced kernel stores numbers. */
struct trace_abi {
	bool swap;	   /* its byte order is not this machine's */
	uint8_t long_size; /* the kernel's, which user space's may differ from */
};

static inline bool abi_is_big_endian(struct trace_abi abi)
{
	return abi.swap != HOST_IS_BIG_ENDIAN;
}
