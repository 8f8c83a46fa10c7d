/* SPDX-License-Identifier: MIT */
/* A timeline as the rows of tables: a syntax says how they read, and a store where they go. */
#pragma once

#include "base/digits.h"
#include "output/export/export.h"
#include "output/export/row-types.h"

struct export_row {
	struct record record;
	const struct row_type *type;
	const struct task_name *task; /* NULL for a loss, whose count is record.lost */
	const struct snippet *place;  /* the instance, and the file where there are several */
	int32_t pid;
	/* For rows.c. */
	uint32_t data_offset;
	uint32_t next_of_table;
};

/* A thread's own. */
struct row_scratch {
	struct buf value;
	struct buf text;
};

struct row_syntax {
	/* @file is NULL if there is only one. */
	void (*put_place)(const char *instance, const char *file, struct buf *out);
	/* Sets the heading and the labels. */
	struct error *(*describe)(struct row_type *type, bool has_files, struct arena *arena);
	/* From any thread. */
	void (*put_row)(const struct export_row *row, struct row_scratch *scratch, struct buf *out);
};

/* JSON lines without the member "event", which the name of its directory gives. */
extern const struct row_syntax partition_syntax;

#define NO_TABLE UINT32_MAX

struct row_store {
	/* Optional; the default is table 0. Tables count from 0, and NO_TABLE drops the rows. */
	struct error *(*choose_table)(struct row_store *store, const struct row_type *type,
				      uint32_t *table);
	/* Whole rows, in order. May run at the same time as choose_table(). */
	struct error *(*write)(struct row_store *store, uint32_t table, const char *bytes,
			       size_t len);
	bool wants_gzip;
	/* For choose_table(). Until this is set, some thousand rows in, nothing is written. */
	bool may_have_written;
};

must_check struct error *write_rows(const struct export_job *job, const struct row_syntax *syntax,
				    struct row_store *store);

/* Reserve SNIPPET_PADDED more than its length. */
static inline char *put_snippet(char *at, const struct snippet *snippet)
{
	if (likely(snippet->len <= SNIPPET_PADDED))
		memcpy(at, snippet->text, SNIPPET_PADDED);
	else
		memcpy(at, snippet->text, snippet->len);
	return at + snippet->len;
}

static inline bool is_plain_number(const struct typed_field *field)
{
	return !field->is_array && (field->type == VALUE_SIGNED || field->type == VALUE_UNSIGNED);
}

static inline char *put_plain_number(char *at, const struct typed_field *field, uint64_t number)
{
	return field->type == VALUE_SIGNED ? put_signed(at, number) : put_decimal(at, number);
}

/* Makes @value, which is no plain number, one with text. */
static inline void spell_out(const struct typed_field *field, struct typed_value *value,
			     struct buf *scratch)
{
	if (value->text)
		return;
	scratch->len = 0;
	typed_value_print(field, value, scratch);
	value->text = buf_string(scratch);
	value->len = scratch->failed ? 0 : scratch->len;
}

/* jsonl.c; a CSV cell holds an array in the same form. */
void put_json_array(const struct typed_field *field, const struct record *record,
		    struct buf *scratch, struct buf *out);
