/* SPDX-License-Identifier: MIT */
/*
 * Readies a statement for tracefs_sql(), which owns the grammar. That function names few of the
 * mistakes that it finds, mistranslates some statements, and takes more in later versions. So the
 * names are checked here, and the statement is spelt in a way that every version gets right.
 */
#pragma once

#include <event-parse.h>

#include "kernel/events.h"
#include "kernel/sqlhist/tokens.h"

/* What the events are called in the text for tracefs_sql(). */
#define ALIAS_PREFIX "__event"
#define FIRST_ALIAS ALIAS_PREFIX "1"
#define SECOND_ALIAS ALIAS_PREFIX "2"
/* libtracefs 1.6 has no stacks, so it is given an array of char with this size, which no field has.
 */
#define STACK_MARK "99999"

/* The event after FROM or JOIN. */
struct sql_table {
	const struct event_name *event;
	const char *qualifier; /* its alias, or else its name */
	struct tep_event *format;
};

/* All zeroes, before sql_statement_prepare(). */
struct sql_statement {
	struct buf text;	/* for tracefs_sql(), as is the next */
	struct tep_handle *tep; /* with the tables' formats */
	struct sql_table tables[2];
	size_t table_count;
	bool has_buckets; /* a cast to buckets=N */

	struct event_list events;
	struct sql_tokens tokens;
};

must_check struct error *sql_statement_prepare(struct sql_statement *statement, const char *sql,
					       const struct tracing *formats);
void sql_statement_release(struct sql_statement *statement);

/* For that function: loads the events that @tokens name, up to the empty one. */
must_check struct error *sql_find_tables(struct sql_statement *statement, const char *const *tokens,
					 const struct tracing *formats);
bool sql_has_field(const struct sql_table *table, const char *name);
/* Fails, with the nearest names, unless the event of one of @tables has the field @name. */
must_check struct error *sql_check_field(const struct sql_table *tables, size_t count,
					 const char *name);
