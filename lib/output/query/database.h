/* SPDX-License-Identifier: MIT */
/* An SQLite connection in which each of the traces' tables is a virtual table. */
#pragma once

#include <sqlite3.h>

#include "analysis/tables/table-scan.h"
#include "output/query/query.h"
#include "output/query/sorter.h"
#include "output/query/sql-tokens.h"

/* Declared types with the affinity of an integer, by which a result's column is printed. */
#define ADDRESS_TYPE "ADDRESS INTEGER"
#define UNSIGNED_TYPE "UNSIGNED INTEGER"

/* What only the text of a statement tells, and that of the views which it may use. */
struct sql_traits {
	int sum_count; /* see hints.h */
	bool has_collate;
	bool has_row_in; /* as in "(a, b) IN ..." */
	bool has_union;
};

struct database {
	const struct query_request *request;
	sqlite3 *db;
	struct error *failure; /* of a callback, to which SQLite's own code would do no justice */
	struct table_losses losses;
	struct sort_budget budget;
	ARRAY(struct virtual_table) tables; /* by the tables' index */
	ARRAY(struct plan *) plans;	    /* of the current statement, by idxNum */
	bool needs_rowids;		    /* the current statement does */
	struct sql_traits traits;	    /* of the current statement */
	struct sql_traits view_traits;	    /* of all the views so far */
};

struct virtual_table {
	sqlite3_vtab base;
	struct database *database;
	struct table *table;
	int ts_column, dur_column; /* of a table of intervals; or -1 */
};

/* Two columns that SQL does not see follow the table's own. The first is an interval's ts + dur. */
static inline int end_column(const struct virtual_table *table)
{
	return (int)table->table->column_count;
}

static inline int rowid_column(const struct virtual_table *table)
{
	return end_column(table) + 1;
}

/* A list counts as text. */
static inline enum column_type type_in_sql(const struct virtual_table *table, int column)
{
	if (column >= end_column(table))
		return COLUMN_INT64;
	return table->table->columns[column].is_list ? COLUMN_TEXT
						     : table->table->columns[column].type;
}

/* database.c */
must_check struct error *database_open(struct database *database);
void database_close(struct database *database);
/* Keeps @err, unless it is NULL, and returns the code for SQLite. */
int database_fail(struct database *database, struct error *err);

static inline void statement_leave_scope(sqlite3_stmt **statement)
{
	sqlite3_finalize(*statement);
}

#define auto_statement __attribute__((cleanup(statement_leave_scope)))

/* virtual-table.c */
must_check struct error *add_virtual_tables(struct database *database);

/* functions.c. Returns SQLite's code. */
int add_functions(struct database *database);

/* matches.c: false if SQLite surely takes @text for no number. */
bool may_be_number(const char *text, size_t len);

/* sql-warnings.c: warns of a column that is compared with a literal which it can never hold. */
void warn_of_literals(const struct database *database, const struct sql_tokens *statement,
		      const struct sql_tokens *all);

/* sql-errors.c: why the statement at @statement in @sql has just failed. */
returns_error struct error *explain_sql_failure(struct database *database, const char *sql,
						const char *statement);
