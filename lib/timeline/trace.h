/* SPDX-License-Identifier: MIT */
/* A file, with all that it takes to make sense of its events. */
#pragma once

#include "event/catalog.h"
#include "event/tasks.h"
#include "event/user-names.h"
#include "timeline/boots.h"
#include "timeline/correction.h"

#define TRACE_FLAG_IRQS_OFF 0x01
#define TRACE_FLAG_NEED_RESCHED_LAZY 0x02
#define TRACE_FLAG_NEED_RESCHED 0x04
#define TRACE_FLAG_HARDIRQ 0x08
#define TRACE_FLAG_SOFTIRQ 0x10
#define TRACE_FLAG_NMI 0x40

/* Ids are 16 bits wide; this one stands for an event that is too short to have one. */
#define NO_EVENT_ID 65536
#define EVENT_ID_COUNT (NO_EVENT_ID + 1)

struct trace {
	struct trace_file *file;
	struct catalog *catalog;
	struct tasks tasks;
	struct user_names user_names;
	uint32_t renames_left; /* 0 if the file lists the names; see analysis/scan.c */
	struct correction_options asked;
	struct correction correction;
	bool swap;
	struct boots boots;
	bool is_of_listed_boot; /* the one whose tasks the file lists */
	bool is_one_of_boots;	/* it stands for only one of the file's boots */
	size_t boot;		/* which one */
};

must_check struct error *trace_open(const char *path, const struct correction_options *options,
				    const struct notifier *notifier, struct trace **out);
/* The same again, for a scan beside one of @first. What opening it said is not said twice. */
must_check struct error *trace_reopen(const struct trace *first, const struct notifier *notifier,
				      struct trace **out);
/*
 * Addresses and pids mean different things in different boots. So if boots.count is over 1, a trace
 * names none of them until it is narrowed to one boot, just after opening. To read all the events,
 * open the file once for each boot, and pass the traces on in that order.
 */
must_check struct error *trace_narrow_to_boot(struct trace *trace, size_t boot);
/* False for a buffer that belongs to another of the file's boots. */
bool trace_has_buffer(const struct trace *trace, const struct trace_buffer *buffer);

/* Reads the file's list of each task's process, if it has one. Opening a file does not. */
must_check struct error *trace_load_processes(struct trace *trace);
/* The time of @reuse, corrected as those of events are. */
uint64_t trace_reuse_time(const struct trace *trace, const struct pid_reuse *reuse);

/* Whether an earlier trace stands for the same file, and so tells what concerns all of it. */
static inline bool trace_repeats_file(const struct trace *trace)
{
	return trace->boot > 0;
}

/* For traces in that order. */
bool traces_have_several_files(struct trace *const *traces, size_t count);

void trace_close(struct trace *trace);
DEFINE_SCOPED(trace, trace_close);

/* An ARRAY() of traces, in that order. All zeroes is an empty one. */
struct trace_list {
	struct trace **items;
	size_t count, capacity;
};

/* Appends a trace for each of the file's boots. Close the list even after a failure. */
must_check struct error *trace_list_open(struct trace_list *list, const char *path,
					 const struct correction_options *options,
					 const struct notifier *notifier);
void trace_list_close(struct trace_list *list);

/* For a reader that has no use for a latency tracer's text: fails if the file has nothing else. */
must_check struct error *trace_need_events(const struct trace *trace,
					   const struct notifier *notifier);

/* The failure to end with, if reading has met damage that may hide events. */
must_check struct error *trace_check_whole(const struct trace *trace);
returns_error struct error *trace_damage_error(const struct trace *trace);

/* The eight bytes that every kernel's events start with. */
struct common_fields {
	uint32_t id;
	uint8_t flags;
	uint8_t preempt_count;
	int32_t pid;
};

static inline struct common_fields trace_common_fields(const struct trace *trace,
						       const struct record *record)
{
	const uint8_t *data = record->data;

	if (unlikely(record->size < 8))
		return (struct common_fields){ .id = NO_EVENT_ID };
	return (struct common_fields){ load_u16(data, trace->swap), data[2], data[3],
				       load_u32(data + 4, trace->swap) };
}

/*
 * A preemptible kernel takes 1 from the word that holds the flags and the preempt count, to make
 * up for a tracepoint's own count. A uprobe has none, so the subtraction borrows from the flags,
 * and an event in a plain task reads as "dNHff". No real count is that high.
 */
static inline uint8_t trace_true_flags(struct common_fields common)
{
	return common.flags + (common.preempt_count == UINT8_MAX);
}
