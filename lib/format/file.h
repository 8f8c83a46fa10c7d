/* SPDX-License-Identifier: MIT */
/*
 * A trace.dat opened for reading: where everything in it lies. Opening reads the header and the
 * options; the rest is read when it is asked for.
 *
 * The file is not trusted. Damage that leaves something to read is no error: it goes to the
 * notifier, and reading carries on.
 */
#pragma once

#include "base/map.h"
#include "base/notice.h"
#include "format/compression.h"
#include "format/metadata.h"
#include "format/recording-info.h"

#define MIN_PAGE_SIZE 64
#define MAX_PAGE_SIZE (16 * MiB)
#define MAX_CHUNK_SIZE (64 * MiB)
#define MAX_SECTION_SIZE (256 * MiB)
/* Real metadata shrinks 4 to 20 times, and what is parsed from it takes several times its size. */
#define SECTION_ALLOWANCE(packed_size) MIN(MAX_SECTION_SIZE, 8 * MiB + 64 * (uint64_t)(packed_size))
#define MAX_BUFFERS 4096
/* Each holds at least a link, so a real file has a few for each buffer. */
#define MAX_OPTIONS_SECTIONS (256 * 1024)
/* All that is held in memory for one file, decompressed, stays within this. */
#define MEMORY_ALLOWANCE(file_size) (128 * MiB + 64 * (file_size))
/* The CPUs of a sound file share no byte. A wrong size or two may make them share some. */
#define MAX_TIMES_READ 4

struct extent {
	uint64_t offset; /* 0 if the file has no such thing */
	uint64_t size;
	bool compressed;
	bool is_repeat; /* of another CPU's, so it is not read */
};

struct cpu_data {
	uint32_t cpu;
	struct extent extent;
	uint64_t most_read;    /* bytes of the file, by any one reader */
	uint64_t index_offset; /* of its entries in the time index, once that has been read */
	uint32_t index_count;
};

struct trace_buffer {
	struct buffer_info info;
	ARRAY(struct cpu_data) cpus; /* in order; an idle one has size 0, or is left out */
	struct buffer_scope scope;
};

/* Read-only outside format/. */
struct trace_file {
	char *path; /* for messages; it may be "standard input", so never open it again */
	int fd;
	uint64_t size;
	bool is_copy;	      /* @fd is a temporary file; see file-input.h */
	int packed_fd;	      /* the regular file that it was copied from, or -1 */
	uint64_t stored_size; /* before it was unpacked */
	bool has_damaged_packing;
	const struct notifier *notifier;

	int version;
	struct trace_abi abi;
	uint32_t page_size;
	enum compression compression;
	uint32_t cpu_count;

	ARRAY(struct trace_buffer) buffers; /* the top one first, even if it has no data */
	ARRAY(struct trace_option) options; /* all that do not say where something lies */
	struct map cpus_by_offset;	    /* those that have data */
	struct extent parts[PART_COUNT];
	struct extent latency; /* the text of a latency tracer */
	struct recording_info recording;

	bool may_be_unfinished;
	bool incomplete; /* damage was found that may hide events */
	bool has_read_index;
	uint64_t memory_used;
	uint64_t data_read; /* the sum of the CPUs' most_read */
	struct codec codec;
	struct buf packed; /* the block being decompressed */
};

/*
 * @path may be "-", a pipe or a packed file. @notifier is borrowed until the file is closed. A file
 * is for one thread at a time.
 */
must_check struct error *trace_file_open(const char *path, const struct notifier *notifier,
					 struct trace_file **out);
/*
 * For `restore`: it is no damage if the file has only metadata, or its events are in spool files.
 */
must_check struct error *trace_file_open_unfinished(const char *path,
						    const struct notifier *notifier,
						    struct trace_file **out);
/* The same, for the plain file that the borrowed @fd has open. Messages call it @name. */
must_check struct error *trace_file_open_fd(int fd, const char *name,
					    const struct notifier *notifier,
					    struct trace_file **out);
/* A second reader of the open @file, whatever has its name by now. It has no notifier yet. */
must_check struct error *trace_file_reopen(const struct trace_file *file, struct trace_file **out);
/* Stands for a recording that has no file: it has @metadata's buffers and options, and no CPUs. */
must_check struct error *trace_file_from_metadata(const struct metadata *metadata, const char *name,
						  const struct notifier *notifier,
						  struct trace_file **out);
/* For such a one. @buffer is a place in the metadata's list. A buffer's CPUs come in order. */
must_check struct error *trace_file_add_cpu(struct trace_file *file, uint32_t buffer, uint32_t cpu);
void trace_file_close(struct trace_file *file);
DEFINE_SCOPED(trace_file, trace_file_close);

/* The file that the user named: for its mode and owner, and to tell it from an output. */
static inline int trace_file_named_fd(const struct trace_file *file)
{
	return file->packed_fd >= 0 ? file->packed_fd : file->fd;
}

/*
 * memory_used only grows, as reading allocates. Whoever reads one file again and again sets it back
 * to what it was, once that memory is freed or is another's to answer for.
 */
static inline void trace_file_refund(struct trace_file *file, uint64_t earlier_memory_used)
{
	file->memory_used = earlier_memory_used;
}

struct file_loan {
	struct trace_file *file;
	uint64_t earlier_memory_used;
};

static inline void file_loan_end(const struct file_loan *loan)
{
	trace_file_refund(loan->file, loan->earlier_memory_used);
}

/* For a scope that frees all that it reads from @file. */
#define REFUND_AT_SCOPE_END(file)                       \
	__attribute__((unused, cleanup(file_loan_end))) \
	const struct file_loan loan_ = { (file), (file)->memory_used }

/* The last option of that id, or NULL. */
const struct trace_option *trace_file_option(const struct trace_file *file, enum trace_id id);

/* Looks at the pages, since a live file gives even an idle CPU a size. */
bool trace_file_has_events(struct trace_file *file);
bool trace_buffer_has_events(struct trace_file *file, const struct trace_buffer *buffer);
/* Reads every page and the latency text, only to report their damage. */
must_check struct error *trace_file_check_data(struct trace_file *file);
/* Why the end of its recording is missing, as untrusted text; NULL if it is not. */
const char *trace_file_cut_reason(const struct trace_file *file);
/* Whether it has the layout of a recording that is under way. */
bool trace_file_is_live(const struct trace_file *file);

static inline struct file_format trace_file_format(const struct trace_file *file)
{
	return (struct file_format){ MAX(file->version, 6), file->compression };
}

/* Replaces @out with the body of @part: nothing if the file has none. */
must_check struct error *trace_file_read_part(struct trace_file *file, enum trace_part part,
					      struct buf *out);
/* The same for a part that is one file of the kernel's, less any size that leads it. */
must_check struct error *trace_file_read_text(struct trace_file *file, enum trace_part part,
					      struct buf *out);

/*
 * Reports damage and returns NULL, so that reading carries on; @err may be NULL. Running out of
 * memory is not the file's fault, and is handed back. With the first, events may be missing.
 */
must_check struct error *trace_file_lost(struct trace_file *file, struct error *err);
must_check struct error *trace_file_flawed(struct trace_file *file, struct error *err);
