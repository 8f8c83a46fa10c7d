// SPDX-License-Identifier: MIT
/* Adds to SQLite's messages where the mistake is, and what may have been meant. */
#include "base/nearest.h"
#include "base/strf.h"
#include "output/query/hints.h"

#define MOST_LISTED_TABLES 3

static const char *after(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) ? NULL : text + strlen(start);
}

static struct error *advise_table(const struct database *database, const char *name,
				  struct error *err)
{
	struct nearest nearest = { .typed = after(name, "main.") ?: name };

	array_for_each(table, &database->tables)
		nearest_offer(&nearest, table->table->name);
	/* An event is often written with its system, as sched.sched_switch. */
	if (!nearest.count && strchr(name, '.')) {
		nearest.typed = strrchr(name, '.') + 1;
		array_for_each(table, &database->tables)
			nearest_offer(&nearest, table->table->name);
	}
	return nearest.count ? nearest_advise(&nearest, err)
			     : error_advise(err, "'flyrec query --tables' lists them");
}

static struct error *list_columns(const struct table *table, struct error *err)
{
	auto_buf struct buf names = { 0 };

	for (uint32_t i = 0; i < table->column_count; i++)
		buf_printf(&names, "%s%s", i ? ", " : "", table->columns[i].name);
	return error_advise(err, "%s has %s", table->name, buf_string(&names));
}

/* Only the tables that statements have named have been described. */
static struct error *advise_column(const struct database *database, const char *name,
				   const char *sql, struct error *err)
{
	const char *dot = strrchr(name, '.');
	struct nearest nearest = { .typed = dot ? dot + 1 : name };
	bool exists = false;
	int listed = 0;

	array_for_each(table, &database->tables) {
		for (uint32_t i = 0; i < table->table->column_count; i++) {
			nearest_offer(&nearest, table->table->columns[i].name);
			exists |= !strcasecmp(nearest.typed, table->table->columns[i].name);
		}
	}
	if (nearest.count && !exists)
		err = nearest_advise(&nearest, err);
	if (strstr(sql, strf("\"%s\"", name).text))
		return error_advise(err, "text goes in single quotes, as '%s'", name);
	array_for_each(table, &database->tables)
		if ((exists || !nearest.count) && table->table->columns &&
		    listed++ < MOST_LISTED_TABLES)
			err = list_columns(table->table, err);
	return err;
}

static struct error *advise_function(const struct database *database, const char *name,
				     struct error *err)
{
	__attribute__((cleanup(arena_release))) struct arena names = { 0 };
	auto_statement sqlite3_stmt *list = NULL;
	struct nearest nearest = { .typed = name };

	sqlite3_prepare_v2(database->db, "PRAGMA function_list", -1, &list, NULL);
	while (list && sqlite3_step(list) == SQLITE_ROW) {
		const char *text = (const char *)sqlite3_column_text(list, 0);
		const char *copy = text ? arena_string(&names, text, strlen(text)) : NULL;

		if (copy && !after(copy, HINT_PREFIX))
			nearest_offer(&nearest, copy);
	}
	return nearest.count ? nearest_advise(&nearest, err)
			     : error_advise(err, "there are SQLite's own, and median, percentile, "
						 "histogram and symbol");
}

/* As other databases and their shells are asked what they hold. */
static bool asks_for_tables(const char *statement)
{
	auto_tokens struct sql_tokens tokens = { 0 };
	auto_error struct error *err = sql_tokens_split(&tokens, statement);

	return sql_token_is(&tokens, 0, "show describe desc list tables help . \\");
}

static struct error *advise(const struct database *database, int code, const char *message,
			    const char *sql)
{
	struct error *err = error_new(ERR_USAGE, "%s", message);
	const char *name;

	if ((name = after(message, "no such table: ")))
		return advise_table(database, name, err);
	if ((name = after(message, "no such column: ")))
		return advise_column(database, name, sql, err);
	if ((name = after(message, "no such function: ")))
		return advise_function(database, name, err);
	if (after(message, "near \":"))
		return error_advise(err, "an event's table is named without its system");
	if (code == SQLITE_AUTH || after(message, "not authorized") ||
	    strstr(message, "may not be modified") || after(message, "too many attached"))
		return error_advise(err, "a query only reads, though it may create views");
	return err;
}

/* A later SQLite adds quotes and a question to a name that was in double quotes. */
static void keep_only_name(char *message)
{
	char *quote = strchr(message, '"'), *question = strstr(message, "\" - should this be");

	if (after(message, "no such column: \"") && question && question != quote) {
		*question = '\0';
		memmove(quote, quote + 1, question - quote);
	}
}

struct error *explain_sql_failure(struct database *database, const char *sql, const char *statement)
{
	int code = sqlite3_errcode(database->db), offset = sqlite3_error_offset(database->db);
	auto_free char *message = strdup(sqlite3_errmsg(database->db));
	size_t line = 1;

	if (database->failure)
		return take_ptr(&database->failure);
	if (code == SQLITE_NOMEM || !message)
		return error_nomem();
	if (code == SQLITE_FULL || code == SQLITE_IOERR || code == SQLITE_CANTOPEN)
		return error_new(
			ERR_OS,
			"SQLite's temporary file: %s; set TMPDIR to a directory with more room",
			message);

	keep_only_name(message);

	struct error *err = advise(database, code, message, sql);
	const char *newline = strchr(sql, '\n');

	if (statement && asks_for_tables(statement))
		err = error_advise(err,
				   "'flyrec query --tables' lists the tables and their columns");
	if (!statement || offset < 0 || !newline || !newline[1])
		return err;
	for (const char *at = sql; *at && at < statement + offset; at++)
		line += *at == '\n';
	return error_wrap(err, "line %zu", line);
}
