// SPDX-License-Identifier: MIT
/* Opens the connection, and keeps its statements from doing anything but read. */
#include "output/query/hints.h"
#include "output/query/plan.h"

/* Each of SQLite's own sorts takes as much memory as the cache, before it uses a file. */
#define SETTINGS "PRAGMA cache_size = -16384; PRAGMA temp_store = FILE"

static bool is_one_of(const char *name, const char *const *names)
{
	for (; name && *names; names++)
		if (!strcasecmp(name, *names))
			return true;
	return false;
}

static int authorize(void *context, int action, const char *first, const char *second,
		     const char *schema, const char *view)
{
	/* SQLite writes to these for views and virtual tables. Defensive mode stops statements. */
	static const char *const catalogs[] = { "sqlite_master", "sqlite_temp_master", NULL };
	static const char *const pragmas[] = { "table_info", "function_list", "module_list", NULL };
	static const char *const unsafe_functions[] = { "load_extension", "fts3_tokenizer", NULL };

	(void)context;
	(void)schema;
	(void)view;
	switch (action) {
	case SQLITE_READ:
	case SQLITE_SELECT:
	case SQLITE_RECURSIVE:
	case SQLITE_CREATE_VIEW:
	case SQLITE_CREATE_TEMP_VIEW:
	case SQLITE_DROP_VIEW:
	case SQLITE_DROP_TEMP_VIEW:
	/* No table can be written, and dropping a view asks for this. */
	case SQLITE_DELETE:
		return SQLITE_OK;
	case SQLITE_INSERT:
	case SQLITE_UPDATE:
		return is_one_of(first, catalogs) ? SQLITE_OK : SQLITE_DENY;
	case SQLITE_PRAGMA:
		return is_one_of(first, pragmas) ? SQLITE_OK : SQLITE_DENY;
	case SQLITE_FUNCTION:
		return is_one_of(second, unsafe_functions) ? SQLITE_DENY : SQLITE_OK;
	default:
		return SQLITE_DENY;
	}
}

/* Without the DQS settings, a mistyped name in double quotes would silently be a string. */
static int configure(struct database *database)
{
	const char *kept_modules[] = { "json_each", "json_tree", NULL };
	sqlite3 *db = database->db;

	sqlite3_limit(db, SQLITE_LIMIT_ATTACHED, 0);
	return sqlite3_db_config(db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL)
		       ?: sqlite3_db_config(db, SQLITE_DBCONFIG_DQS_DML, 0, NULL)
		       ?: sqlite3_db_config(db, SQLITE_DBCONFIG_DQS_DDL, 0, NULL)
		       ?: sqlite3_drop_modules(db, kept_modules)
		       ?: sqlite3_exec(db, SETTINGS, NULL, NULL, NULL)
		       ?: add_functions(database) ?: define_hints(db)
		       ?: sqlite3_set_authorizer(db, authorize, NULL);
}

struct error *database_open(struct database *database)
{
	int code = sqlite3_open_v2(":memory:", &database->db,
				   SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL)
			   ?: configure(database);

	if (code)
		return error_new(ERR_UNSUPPORTED, "cannot start SQLite: %s", sqlite3_errstr(code));
	database->budget = USUAL_SORT_BUDGET;
	return add_virtual_tables(database);
}

void database_close(struct database *database)
{
	sqlite3_close(database->db);
	plans_clear(database);
	free((void *)database->plans.items);
	free(database->tables.items);
	error_free(database->failure);
}

int database_fail(struct database *database, struct error *err)
{
	if (!err)
		return SQLITE_OK;
	database->failure = error_first(database->failure, err);
	return SQLITE_ERROR;
}
