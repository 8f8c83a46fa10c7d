/* SPDX-License-Identifier: MIT */
/* All that a trace.dat says besides its events, as a recorder gathers it and a writer takes it. */
#pragma once

#include "base/array.h"
#include "base/buf.h"
#include "format/trace-dat.h"

struct trace_option {
	uint16_t id;
	uint32_t size;
	char *data; /* in the file's byte order, with a NUL after it that size does not count */
};

/* One ring buffer: the top one, an instance, or what a source other than ftrace makes up. */
struct buffer_info {
	char *name; /* "" for the top buffer */
	char *clock;
	uint32_t page_size;
};

/* Its formats have a part of the file to themselves. */
#define FTRACE_SYSTEM "ftrace"

/* The formats of one system. */
struct event_system {
	char *name;
	uint32_t count;
	struct buf formats; /* each a u64 size in the file's byte order, then the text */
};

/* All zeroes is empty, in this machine's byte order. Fill in abi and cpu_count. */
struct metadata {
	struct trace_abi abi;
	uint32_t cpu_count; /* the highest CPU number of any buffer, plus one */
	ARRAY(struct buffer_info) buffers;
	/* Never those that the writer makes itself: BUFFER, CPUCOUNT, and pointers to sections. */
	ARRAY(struct trace_option) options;
	ARRAY(struct event_system) systems;
	/* The kernel's files, as they read. */
	struct buf header_page;
	struct buf header_event;
	struct buf kallsyms;
	struct buf printk_formats;
	struct buf soft_strings;  /* more printk formats, for the events that flyrec makes up */
	uint32_t symbols_edition; /* goes up when those three change during a recording */
	uint32_t soft_format_count;
	struct buf cmdlines;
	uint32_t names_edition; /* goes up when metadata_set_names() replaces those */
	struct buf btf; /* /sys/kernel/btf/vmlinux, if events have function arguments; or empty */
	struct buf modules; /* /proc/modules, if a buffer is from the last boot; or empty */
	struct buf latency; /* a latency tracer's worst case, as the kernel prints it; or empty */
	uint64_t worst_latency_us; /* of that text, where the recorder knows it; not stored */
};

/* Sets *@index to the buffer's place in the list. The top buffer, if there is one, comes first. */
must_check struct error *metadata_add_buffer(struct metadata *metadata, const char *name,
					     const char *clock, uint32_t page_size,
					     uint32_t *index);
/* The same with no checks, for a copy of a file's buffers: two of those may have one name. */
must_check struct error *metadata_append_buffer(struct metadata *metadata, const char *name,
						const char *clock, uint32_t page_size);
/* The clock that the TRACECLOCK option has chosen, to be freed; NULL with no memory. */
char *metadata_clock(const struct metadata *metadata);
must_check struct error *metadata_add_option(struct metadata *metadata, enum trace_id id,
					     const void *data, size_t size);
/* An option that holds @text and its NUL. */
must_check struct error *metadata_add_text_option(struct metadata *metadata, enum trace_id id,
						  const char *text);
/* Appends @lines, if there are any, to the option @id, which is added if there is none. */
must_check struct error *metadata_extend_option(struct metadata *metadata, enum trace_id id,
						const struct buf *lines);
/* The last option of that id, or NULL. */
const struct trace_option *metadata_option(const struct metadata *metadata, enum trace_id id);
void metadata_remove_options(struct metadata *metadata, enum trace_id id);
/* Says that the end of the recording is missing, and why. A failure keeps an earlier reason. */
must_check struct error *metadata_mark_cut(struct metadata *metadata, const char *reason);
/* The caller adds each format once. Those of the system "ftrace" get a section of their own. */
must_check struct error *metadata_add_format(struct metadata *metadata, const char *system,
					     const char *text, size_t len);
/* The same in two steps. The first adds the system if it is new; NULL with no memory. */
struct event_system *metadata_system(struct metadata *metadata, const char *name);
must_check struct error *metadata_add_format_to(const struct metadata *metadata,
						struct event_system *system, const char *text,
						size_t len);

struct format_text {
	const char *text; /* with no NUL after it */
	size_t len;
};

/* Steps @format, which starts as all zeroes, to the next one of @system. False after the last. */
bool metadata_next_format(const struct metadata *metadata, const struct event_system *system,
			  struct format_text *format);

/* Appends the printk formats and the own strings. */
void metadata_join_strings(const struct metadata *metadata, struct buf *out);
/* The body of an optional part. */
const struct buf *metadata_optional_part(const struct metadata *metadata, enum trace_part part);
/* Appends the body of @part, which is the same in both versions. */
must_check struct error *metadata_encode(const struct metadata *metadata, enum trace_part part,
					 struct buf *out);
/* About how many bytes that is. */
uint64_t metadata_part_size(const struct metadata *metadata, enum trace_part part);
/* Into the empty @copy. Release that even after a failure. */
must_check struct error *metadata_copy(const struct metadata *metadata, struct metadata *copy);
void metadata_release(struct metadata *metadata);
#define auto_metadata __attribute__((cleanup(metadata_release)))
