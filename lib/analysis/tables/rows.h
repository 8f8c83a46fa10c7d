/* SPDX-License-Identifier: MIT */
/*
 * What the files of this folder share. A scan gathers each row as a small struct, and a column
 * says where in that struct its value is. An event's fields stay in the event until they are read.
 */
#pragma once

#include <math.h>

#include "analysis/analysis.h"
#include "analysis/tables/table-scan.h"
#include "base/strmap.h"

/* What stands for a null in a row, in a column that is nullable. */
#define NULL_INT32 INT32_MIN
#define NULL_INT64 INT64_MIN

enum column_source {
	FROM_INT32,
	FROM_INT64,
	FROM_REAL,	  /* NAN is null */
	FROM_STRING,	  /* a const char * that lasts as long as the scan; NULL is null */
	FROM_COMM,	  /* a char[COMM_SIZE + 1]; an empty one is null, if the column may be */
	FROM_STORED,	  /* a struct stored_bytes; empty ones are null */
	FROM_STORED_LIST, /* the same, of texts that each end in a NUL */
	FROM_INSTANCE,	  /* the row's stream, as is the next */
	FROM_FILE,
	FROM_FIELD, /* an event's field; its offset is the column's place in the layouts */
};

/* In the rows' data. */
struct stored_bytes {
	uint32_t offset, len;
};

/* Every row starts with this. */
struct row_head {
	int64_t ts;
	const struct cpu_stream *stream;
	int32_t cpu, pid;
};

/* clang-format off */
#define ROW_COLUMN(row, member, column_name, column_type, from, ...) \
	{ column_name, column_type, .source = (from), .offset = offsetof(row, member), __VA_ARGS__ }
#define TYPE_OF_SOURCE(from) \
	((from) == FROM_INT32 ? COLUMN_INT32 : (from) == FROM_INT64 ? COLUMN_INT64 : \
	 (from) == FROM_REAL ? COLUMN_REAL : COLUMN_TEXT)
/* A column with the name of its member. */
#define COLUMN(row, member, from, ...) \
	ROW_COLUMN(row, member, #member, TYPE_OF_SOURCE(from), from, __VA_ARGS__)
#define NULLABLE .is_nullable = true
#define ONE_OF(array) .words = (array), .word_count = ARRAY_SIZE(array)
#define TS_COLUMN(...) COLUMN(struct row_head, ts, FROM_INT64, .condition = CONDITION_TS, __VA_ARGS__)
#define CPU_COLUMN(...) COLUMN(struct row_head, cpu, FROM_INT32, .condition = CONDITION_CPU, __VA_ARGS__)
#define PID_COLUMN(...) COLUMN(struct row_head, pid, FROM_INT32, .condition = CONDITION_PID, __VA_ARGS__)
/* clang-format on */

static inline int32_t tgid_or_null(int32_t pid, int32_t tgid)
{
	return tgid || !pid ? tgid : NULL_INT32;
}

/* One format of an event table's, in one file. */
struct event_layout {
	struct event_layout *next;
	struct table *table;
	const struct event_format *format;
	uint32_t trace_index;
	/* Set by table_describe(). */
	struct typed_fields *fields;
	const struct typed_field **by_column; /* NULL for one that it lacks */
};

struct event_row {
	struct row_head head;
	const struct event_layout *layout;
	const char *comm;
	struct stored_bytes data;
	int32_t tgid;
};

struct table_file {
	struct map layouts;	      /* by event id */
	struct event_layout *unknown; /* for the ids that have no format */
};

struct tables {
	struct trace *const *traces;
	size_t trace_count;
	struct tables_options options;
	struct table_file *files; /* by trace */
	ARRAY(struct table *) list;
	struct strmap by_name; /* in lower case */
	struct arena arena;
	bool has_file_column;
};

/* Gathers the rows of one table in one scan. */
struct row_writer {
	struct row_writers *all;
	const struct table *table;
	struct table_rows *rows; /* NULL until there is one */
	bool is_reusing;	 /* whether those were spare ones */
};

/* The writers of one scan. */
struct row_writers {
	const struct tables *tables;
	const struct table_request *request;
	ARRAY(struct row_writer) by_table;
	ARRAY(struct table_rows *) full; /* a queue */
	size_t first_full;
	size_t unfinished_size;	     /* of the rows that are not yet in it */
	struct table_rows *spare[2]; /* whose memory has had its page faults */
	size_t spare_count, reusing_count;
};

static always_inline bool meets_conditions(const struct table_conditions *conditions,
					   const struct row_head *head)
{
	return (uint64_t)head->ts >= conditions->ts.from &&
	       (uint64_t)head->ts <= conditions->ts.to &&
	       (likely(!conditions->cpus) || cpu_set_has(conditions->cpus, head->cpu)) &&
	       (likely(!conditions->pids) || map_get(conditions->pids, (uint32_t)head->pid));
}

/* row-writers.c */
must_check struct error *row_writers_init(struct row_writers *all, const struct tables *tables,
					  const struct table_request *request);
void row_writers_release(struct row_writers *all);
/* Queues the unfinished rows of every table. */
must_check struct error *row_writers_flush(struct row_writers *all);
/* The first of the queue, or NULL. Give it to one of the next two functions in the end. */
struct table_rows *row_writers_take(struct row_writers *all);
void row_writers_recycle(struct row_writers *all, struct table_rows *rows);
void table_rows_free(struct table_rows *rows);
/* For row_push(). */
must_check struct error *row_writer_make_room(struct row_writer *writer, size_t size);

#define MOST_BATCH_DATA (8 * MiB)

/* Sets *@row to @size bytes for the caller to fill in. Its stored bytes may be added after this. */
static always_inline must_check struct error *row_push(struct row_writer *writer, size_t size,
						       void **row)
{
	struct table_rows *rows = writer->rows;

	if (unlikely(!rows || rows->count == writer->all->request->batch_rows ||
		     rows->structs.capacity - rows->structs.len < size ||
		     rows->data.len > MOST_BATCH_DATA))
		TRY(row_writer_make_room(writer, size));
	rows = writer->rows;
	*row = rows->structs.data + rows->structs.len;
	rows->structs.len += size;
	rows->count++;
	writer->all->unfinished_size += size;
	return NULL;
}

/* For the latest row. A lack of memory is noticed when the rows are read. */
static always_inline struct stored_bytes row_store(struct row_writer *writer, const void *bytes,
						   size_t len)
{
	struct stored_bytes stored = { writer->rows->data.len, len };

	buf_append(&writer->rows->data, bytes, len);
	writer->all->unfinished_size += len;
	return stored;
}

/* A derived table's part in the analysis of one file. Its state starts with this. */
struct table_sink {
	struct interval_sink sink;
	struct row_writer *writer;
	struct file_state *file;
	uint64_t *last_id; /* for rows that need one; the files of a scan share it */
};

#define TABLE_SINK_STATE(of_sink, type) ((type *)container_of(of_sink, struct table_sink, sink))

/* Sets *@row as row_push() does, with its head filled in; or to NULL if it is not wanted. */
static always_inline must_check struct error *row_add(const struct table_sink *self,
						      struct row_head head, size_t size, void **row)
{
	*row = NULL;
	if (!meets_conditions(&self->writer->all->request->conditions, &head))
		return NULL;
	TRY(row_push(self->writer, size, row));
	*(struct row_head *)*row = head;
	return NULL;
}

/* Whether the user's choice of events and CPUs takes in the latest event of @stream. */
static inline bool is_chosen(const struct stream_state *stream)
{
	return stream->last_is_selected && stream->cpu->is_chosen;
}

enum cut_reason {
	CUT_LOSS,
	CUT_UNSURE,
	CUT_NO_END,
	CUT_NO_BEGIN,
	CUT_OPEN,
	CUT_REASONS
};

extern const char *const cut_words[CUT_REASONS];
/* Why the end or the start of an interval with @flags is not exact; NULL if both are. */
const char *cut_word(uint32_t flags);

struct derived_table {
	const char *name, *about;
	const struct column *columns;
	uint32_t column_count;
	size_t row_size, state_size;
	const char *source; /* see struct table */
	struct interval_sink sink;
	/* Optional, as are the rest. Called before the sink is added, which it may change. */
	void (*start)(struct table_sink *self, const struct table_conditions *conditions);
	struct error *(*finish)(struct table_sink *self); /* after analysis_finish() */
	void (*release)(struct table_sink *self);
};

#define COLUMNS(array) .columns = (array), .column_count = ARRAY_SIZE(array)

extern const struct derived_table thread_state_table, slice_table, task_table, counter_table,
	sample_table, loss_table;

/* event-columns.c */
must_check struct error *describe_event_table(struct tables *tables, struct table *table,
					      struct column **columns, uint32_t *count);
