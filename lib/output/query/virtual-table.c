// SPDX-License-Identifier: MIT
/* SQLite's module: each table is a virtual table that exists without CREATE. */
#include "output/query/cursor.h"
#include "output/query/hints.h"

static const char *declared_type(const struct column *column)
{
	if (column->is_list || column->type == COLUMN_TEXT)
		return "TEXT";
	if (column->type == COLUMN_REAL)
		return "REAL";
	if (column->is_address)
		return ADDRESS_TYPE;
	return column->type == COLUMN_UINT64 ? UNSIGNED_TYPE : "INTEGER";
}

/* NOT NULL lets SQLite answer min() from the first row of an index. */
static struct error *declare(struct virtual_table *self, sqlite3 *db)
{
	const struct table *table = self->table;

	TRY(table_describe(self->database->request->tables, self->table));

	sqlite3_str *schema = sqlite3_str_new(db);

	sqlite3_str_appendall(schema, "CREATE TABLE x(");
	for (int i = 0; i < end_column(self); i++) {
		const struct column *column = &table->columns[i];

		sqlite3_str_appendf(schema, "%s\"%w\" %s%s", i ? ", " : "", column->name,
				    declared_type(column), column->is_nullable ? "" : " NOT NULL");
		if (column->condition == CONDITION_TS)
			self->ts_column = i;
		if (table->derived && !strcmp(column->name, "dur"))
			self->dur_column = i;
	}
	sqlite3_str_appendall(schema, ")");

	char *text = sqlite3_str_finish(schema);
	int code = text ? sqlite3_declare_vtab(db, text) : SQLITE_NOMEM;

	sqlite3_free(text);
	if (code == SQLITE_NOMEM)
		return error_nomem();
	if (code)
		return error_new(ERR_UNSUPPORTED, "SQLite cannot have the table %s: %s",
				 table->name, sqlite3_errmsg(db));
	sqlite3_vtab_config(db, SQLITE_VTAB_INNOCUOUS);
	return NULL;
}

static int connect_table(sqlite3 *db, void *context, int argc, const char *const *argv,
			 sqlite3_vtab **out, char **message)
{
	struct virtual_table *self = context;

	(void)argc;
	(void)argv;
	(void)message;
	*out = &self->base;
	return database_fail(self->database, declare(self, db));
}

static int disconnect_table(sqlite3_vtab *base)
{
	(void)base;
	return SQLITE_OK;
}

static int best_index(sqlite3_vtab *base, sqlite3_index_info *info)
{
	struct virtual_table *self = (struct virtual_table *)base;

	return database_fail(self->database, plan_choose(self, info));
}

static struct virtual_table *table_of(sqlite3_vtab_cursor *cursor)
{
	return (struct virtual_table *)cursor->pVtab;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **out)
{
	size_t count = rowid_column((struct virtual_table *)base) + 1;
	struct row_cursor *cursor = calloc(1, sizeof(*cursor) + count * sizeof(struct cell));

	*out = (sqlite3_vtab_cursor *)cursor;
	return cursor ? SQLITE_OK : SQLITE_NOMEM;
}

static int close_cursor(sqlite3_vtab_cursor *cursor)
{
	cursor_release((struct row_cursor *)cursor);
	free(cursor);
	return SQLITE_OK;
}

static int filter(sqlite3_vtab_cursor *cursor, int plan, const char *unused, int count,
		  sqlite3_value **values)
{
	struct database *database = table_of(cursor)->database;

	(void)unused;
	(void)count;
	return database_fail(database, cursor_start((struct row_cursor *)cursor,
						    database->plans.items[plan], values));
}

static int next_row(sqlite3_vtab_cursor *cursor)
{
	struct error *err = cursor_next((struct row_cursor *)cursor);

	return err ? database_fail(table_of(cursor)->database, err) : SQLITE_OK;
}

static int is_at_end(sqlite3_vtab_cursor *cursor)
{
	return !((struct row_cursor *)cursor)->has_row;
}

static int get_column(sqlite3_vtab_cursor *cursor, sqlite3_context *result, int column)
{
	struct cell cell = cursor_cell((struct row_cursor *)cursor, column);

	if (cell.kind == CELL_TEXT)
		sqlite3_result_text(result, cell.text, (int)cell.len, SQLITE_TRANSIENT);
	else if (cell.kind == CELL_NULL)
		sqlite3_result_null(result);
	else if (type_in_sql(table_of(cursor), column) == COLUMN_REAL)
		sqlite3_result_double(result, ordinal_to_real(cell.number));
	else
		sqlite3_result_int64(result, cell.number);
	return SQLITE_OK;
}

static int get_rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *out)
{
	struct virtual_table *table = table_of(cursor);

	if (!table->database->needs_rowids)
		return database_fail(
			table->database,
			error_new(ERR_UNSUPPORTED,
				  "this version of SQLite asked for a rowid of %s unannounced",
				  table->table->name));
	*out = cursor_cell((struct row_cursor *)cursor, rowid_column(table)).number;
	return SQLITE_OK;
}

struct error *add_virtual_tables(struct database *database)
{
	static const sqlite3_module module = {
		.xConnect = connect_table,
		.xBestIndex = best_index,
		.xDisconnect = disconnect_table,
		.xOpen = open_cursor,
		.xClose = close_cursor,
		.xFilter = filter,
		.xNext = next_row,
		.xEof = is_at_end,
		.xColumn = get_column,
		.xRowid = get_rowid,
		.xFindFunction = find_hint,
	};
	size_t count;
	struct table *const *tables = tables_list(database->request->tables, &count);

	TRY(array_grow_to(&database->tables, count));
	for (size_t i = 0; i < count; i++) {
		struct virtual_table *table = &database->tables.items[i];

		*table = (struct virtual_table){ { 0 }, database, tables[i], -1, -1 };
		if (sqlite3_create_module(database->db, tables[i]->name, &module, table))
			return error_nomem();
	}
	return NULL;
}
