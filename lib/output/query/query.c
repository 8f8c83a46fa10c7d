// SPDX-License-Identifier: MIT
/* Runs one statement after another. */
#include <pthread.h>

#include "base/strmap.h"
#include "output/query/hints.h"
#include "output/query/plan.h"
#include "output/query/printer.h"

/* Every scan of a damaged file would say the same. */
struct said_once {
	const struct notifier *notifier;
	pthread_mutex_t lock;
	struct strmap said;
	struct arena texts;
};

static void say_once(void *context, enum notice_level level, const char *message)
{
	struct said_once *self = context;
	size_t len = strlen(message);

	pthread_mutex_lock(&self->lock);
	if (!strmap_get(&self->said, message, len)) {
		char *copy = arena_string(&self->texts, message, len);

		/* Without memory, it is only said again. */
		if (copy)
			error_free(strmap_add(&self->said, copy, len, copy));
		notify(self->notifier, level, "%s", message);
	}
	pthread_mutex_unlock(&self->lock);
}

/*
 * SQLite tells rows apart by rowid for a RIGHT JOIN and for some ORs. It does not say so to the
 * table, but its program shows it.
 */
static struct error *check_for_rowids(struct database *database, const char *sql)
{
	__attribute__((cleanup(map_release))) struct map cursors = { 0 };
	auto_statement sqlite3_stmt *program = NULL;
	auto_buf struct buf explain = { 0 };
	enum {
		OPCODE = 1,
		CURSOR = 2
	};

	database->needs_rowids = false;
	buf_printf(&explain, "EXPLAIN %s", sql);
	TRY(buf_check(&explain));
	/* It fails for a statement that is an EXPLAIN already, which reads no table. */
	sqlite3_prepare_v2(database->db, buf_string(&explain), -1, &program, NULL);
	while (program && sqlite3_step(program) == SQLITE_ROW) {
		const char *opcode = (const char *)sqlite3_column_text(program, OPCODE) ?: "";
		int cursor = sqlite3_column_int(program, CURSOR);

		if (!strcmp(opcode, "VOpen"))
			TRY(map_put(&cursors, cursor, database));
		database->needs_rowids |= !strcmp(opcode, "Rowid") && map_get(&cursors, cursor);
	}
	return NULL;
}

/* SQLite gives the type of only one part of a UNION, and another part may be signed. */
static enum result_kind kind_of_integers(const struct database *database, sqlite3_stmt *statement,
					 int column)
{
	const char *type = sqlite3_column_decltype(statement, column) ?: "";

	if (!strcmp(type, ADDRESS_TYPE))
		return RESULT_ADDRESS;
	return strcmp(type, UNSIGNED_TYPE) || database->traits.has_union ? RESULT_SIGNED
									 : RESULT_UNSIGNED;
}

static struct error *get_value(sqlite3_value *value, enum result_kind integers,
			       struct result_value *out)
{
	int type = sqlite3_value_type(value);

	if (type == SQLITE_INTEGER) {
		*out = (struct result_value){ integers, .integer = sqlite3_value_int64(value) };
	} else if (type == SQLITE_FLOAT) {
		*out = (struct result_value){ RESULT_REAL, .real = sqlite3_value_double(value) };
	} else if (type == SQLITE_NULL) {
		*out = (struct result_value){ RESULT_NULL };
	} else {
		out->kind = type == SQLITE_TEXT ? RESULT_TEXT : RESULT_BLOB;
		out->bytes = sqlite3_value_blob(value);
		out->len = sqlite3_value_bytes(value);
		if (!out->bytes && out->len)
			return error_nomem();
		out->bytes = out->bytes ?: "";
	}
	return NULL;
}

/* The columns are named as in @typed, the statement as it was given. */
static struct error *print_rows(struct database *database, sqlite3_stmt *typed,
				sqlite3_stmt *statement, struct row_printer *printer)
{
	int count = sqlite3_column_count(typed), code;
	auto_free struct result_value *values = calloc(count + 1, sizeof(*values));
	auto_free enum result_kind *integers = calloc(count + 1, sizeof(*integers));

	if (!values || !integers)
		return error_nomem();
	for (int i = 0; i < count; i++) {
		TRY(printer_add_column(printer, sqlite3_column_name(typed, i) ?: ""));
		integers[i] = kind_of_integers(database, typed, i);
	}
	while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
		for (int i = 0; i < count; i++)
			TRY(get_value(sqlite3_column_value(statement, i), integers[i], &values[i]));
		TRY(printer_add_row(printer, values));
	}
	if (code != SQLITE_DONE)
		return explain_sql_failure(database, sqlite3_sql(typed), NULL);
	return count ? printer_end_result(printer) : NULL;
}

/* A group in parentheses with a comma of its own. */
static bool is_row(const struct sql_tokens *tokens, size_t open)
{
	const struct sql_token *items = tokens->list.items;

	for (size_t at = open + 1; at < items[open].group_end; at = items[at].group_end + 1)
		if (sql_token_is(tokens, at, ","))
			return true;
	return false;
}

static void find_traits(const struct sql_tokens *tokens, struct sql_traits *traits)
{
	for (size_t i = 0; i < tokens->list.count; i++) {
		traits->has_collate |= sql_token_is(tokens, i, "collate");
		traits->has_union |= sql_token_is(tokens, i, "union");
		if (!sql_token_is(tokens, i, "(") || !is_row(tokens, i))
			continue;

		size_t after = tokens->list.items[i].group_end + 1;

		for (size_t before = i - 1;
		     sql_token_is(tokens, before, "(") && sql_token_is(tokens, after, ")");
		     before--)
			after++;
		traits->has_row_in |= sql_token_is(tokens, after, "in");
	}
}

/* @typed was planned before its traits were known, so it serves only for its names and types. */
static struct error *prepare_to_run(struct database *database, sqlite3_stmt *typed,
				    const struct sql_tokens *all_tokens, sqlite3_stmt **out)
{
	auto_tokens struct sql_tokens tokens = { 0 };
	auto_buf struct buf hinted = { 0 };
	const char *text = sqlite3_sql(typed);

	TRY(sql_tokens_split(&tokens, text));
	warn_of_literals(database, &tokens, all_tokens);
	database->traits = database->view_traits;
	find_traits(&tokens, &database->traits);
	TRY(add_hints(&tokens, text, &database->traits.sum_count, &hinted));
	if (!sqlite3_column_count(typed))
		database->view_traits = database->traits;
	/* A column with a keyword's name can spoil the hints, and the statement needs none. */
	if (sqlite3_prepare_v2(database->db, buf_string(&hinted), -1, out, NULL) &&
	    sqlite3_prepare_v2(database->db, text, -1, out, NULL))
		return explain_sql_failure(database, text, NULL);
	TRY(check_for_rowids(database, sqlite3_sql(*out)));
	return take_ptr(&database->failure);
}

struct script {
	const char *sql, *rest;
	struct sql_tokens tokens;
	bool has_run;
};

/* Runs the next statement, if there is one. */
static struct error *run_statement(struct database *database, struct script *script,
				   struct row_printer *printer)
{
	auto_statement sqlite3_stmt *typed = NULL;
	auto_statement sqlite3_stmt *statement = NULL;
	const char *start = script->rest;

	plans_clear(database);
	if (sqlite3_prepare_v2(database->db, start, -1, &typed, &script->rest))
		return explain_sql_failure(database, script->sql, start);
	if (!typed)
		return NULL;
	script->has_run = true;
	if (sqlite3_bind_parameter_count(typed))
		return error_new(ERR_USAGE, "nothing gives the parameter %s a value",
				 sqlite3_bind_parameter_name(typed, 1) ?: "?");
	TRY(prepare_to_run(database, typed, &script->tokens, &statement));
	return print_rows(database, typed, statement, printer);
}

/* So a query that was written for several files also runs on one. */
static void add_file_column_if_named(struct tables *tables, const struct sql_tokens *tokens)
{
	for (size_t i = 0; i < tokens->list.count; i++)
		if (sql_token_is_name(tokens, i, "file"))
			tables_add_file_column(tables);
}

static struct error *run_statements(const struct query_request *request, const char *sql)
{
	__attribute__((cleanup(database_close))) struct database database = { request };
	__attribute__((cleanup(printer_release))) struct row_printer printer = { request };
	auto_tokens struct sql_tokens tokens = { 0 };

	TRY(sql_tokens_split(&tokens, sql));
	add_file_column_if_named(request->tables, &tokens);
	TRY(database_open(&database));

	struct script script = { sql, sql, tokens };

	while (*script.rest)
		TRY(run_statement(&database, &script, &printer));
	if (!script.has_run)
		return error_new(ERR_USAGE, "the SQL has no statement");
	return tables_check_whole(request->tables, &database.losses, request->notifier);
}

struct error *query_run(const struct query_request *request, const char *sql)
{
	struct said_once once = { request->notifier, PTHREAD_MUTEX_INITIALIZER };
	struct notifier notifier = { say_once, &once };
	struct query_request quieter = *request;

	quieter.notifier = &notifier;

	struct error *err = run_statements(&quieter, sql);

	strmap_release(&once.said);
	arena_release(&once.texts);
	return err;
}
