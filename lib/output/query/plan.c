// SPDX-License-Identifier: MIT
/* Tells SQLite which conditions and which order a table can serve, and at what cost. */
#include "output/query/plan.h"

#include "output/query/hints.h"

/* Guesses, since only a scan could count the rows. They serve to order the tables of a join. */
#define USUAL_ROWS 1e6
#define USUAL_TASKS 1e3
#define NARROW_SHARE 1e-5
#define SEEK_COST 20
/* Over a half, so that an OR of literals is not split into a scan for each. */
#define COST_WITH_LITERALS 0.7

enum {
	LOWER_LIMIT = 1,
	UPPER_LIMIT = 2,
	BOTH_LIMITS = 3
};

static bool find_comparison(sqlite3_index_info *info, int i, enum comparison *out)
{
	switch (info->aConstraint[i].op) {
	case SQLITE_INDEX_CONSTRAINT_EQ:
		*out = sqlite3_vtab_in(info, i, -1) ? COMPARE_IN : COMPARE_EQUAL;
		return true;
	case SQLITE_INDEX_CONSTRAINT_IS:
		*out = COMPARE_IS;
		return true;
	case SQLITE_INDEX_CONSTRAINT_GT:
	case SQLITE_INDEX_CONSTRAINT_GE:
		*out = COMPARE_AT_LEAST;
		return true;
	case SQLITE_INDEX_CONSTRAINT_LT:
	case SQLITE_INDEX_CONSTRAINT_LE:
		*out = COMPARE_AT_MOST;
		return true;
	default:
		return false;
	}
}

static bool has_constraint(const sqlite3_index_info *info, int column, int op)
{
	for (int i = 0; i < info->nConstraint; i++)
		if (info->aConstraint[i].iColumn == column && info->aConstraint[i].op == op)
			return true;
	return false;
}

/* No duration is negative, so an interval starts no later than it ends. */
static bool read_hint(const struct virtual_table *table, const sqlite3_index_info *info, int i,
		      struct term *term)
{
	int op = info->aConstraint[i].op;
	int kind = (op - SQLITE_INDEX_CONSTRAINT_FUNCTION) % HINT_KINDS;

	if (op >= SQLITE_INDEX_CONSTRAINT_FUNCTION + HINT_TS_AT_LEAST) {
		term->comparison = op == SQLITE_INDEX_CONSTRAINT_FUNCTION + HINT_TS_AT_LEAST
					   ? COMPARE_AT_LEAST
					   : COMPARE_AT_MOST;
		term->is_hint = true;
		return term->column == table->ts_column;
	}
	if (op < SQLITE_INDEX_CONSTRAINT_FUNCTION || kind == HINT_TS ||
	    term->column != table->dur_column ||
	    !has_constraint(info, table->ts_column, op - kind + HINT_TS))
		return false;
	*term = kind == HINT_END_AT_LEAST ? (struct term){ end_column(table), COMPARE_AT_LEAST }
					  : (struct term){ table->ts_column, COMPARE_AT_MOST };
	term->is_hint = true;
	return true;
}

static bool is_limit(const struct term *term)
{
	return term->comparison == COMPARE_AT_LEAST || term->comparison == COMPARE_AT_MOST;
}

/*
 * SQLite does not tell the collation of an IN's values. It offers each part of a row's IN as an
 * equality, which has lost that part's affinity too.
 */
static bool compares_bytes(const struct sql_traits *traits, sqlite3_index_info *info, int i,
			   const struct term *term)
{
	if (is_limit(term) || strcasecmp(sqlite3_vtab_collation(info, i), "BINARY"))
		return false;
	if (term->comparison == COMPARE_IN)
		return !traits->has_collate;
	return term->is_literal || !traits->has_row_in;
}

static void take_terms(struct plan *plan, sqlite3_index_info *info)
{
	for (int i = 0; i < MIN(info->nConstraint, MOST_TERMS); i++) {
		struct term term = { info->aConstraint[i].iColumn };
		sqlite3_value *value;

		if (!info->aConstraint[i].usable || term.column < 0 ||
		    !(find_comparison(info, i, &term.comparison) ||
		      read_hint(plan->table, info, i, &term)))
			continue;
		term.is_literal = term.comparison != COMPARE_IN &&
				  sqlite3_vtab_rhs_value(info, i, &value) == SQLITE_OK;
		if (type_in_sql(plan->table, term.column) == COLUMN_TEXT &&
		    !compares_bytes(&plan->table->database->traits, info, i, &term))
			continue;
		if (term.comparison == COMPARE_IN)
			sqlite3_vtab_in(info, i, 1);
		term.is_key = !term.is_literal && term.comparison <= COMPARE_IS;
		plan->terms[plan->term_count++] = term;
		info->aConstraintUsage[i].argvIndex = plan->term_count;
	}
}

/* Those that may differ each time. */
static int limits_of(const struct plan *plan, int column)
{
	int limits = 0;

	for (const struct term *term = plan->terms; term < plan->terms + plan->term_count; term++)
		if (term->column == column && !term->is_literal && is_limit(term))
			limits |= term->comparison == COMPARE_AT_LEAST ? LOWER_LIMIT : UPPER_LIMIT;
	return limits;
}

/* Returns whether the range is narrow, as one with two limits is likely to be. */
static bool choose_range(struct plan *plan, const sqlite3_index_info *info)
{
	const struct virtual_table *table = plan->table;
	int best = 0;

	plan->seeks_ends = limits_of(plan, end_column(table)) & LOWER_LIMIT;
	for (const struct term *term = plan->terms; term < plan->terms + plan->term_count; term++) {
		int limits = limits_of(plan, term->column);
		bool is_narrow = limits == BOTH_LIMITS ||
				 (term->column == table->ts_column && limits && plan->seeks_ends);
		bool is_order = info->nOrderBy && info->aOrderBy[0].iColumn == term->column;
		int score = limits ? 1 + 2 * is_order + 4 * is_narrow : 0;

		score += score && term->column == table->ts_column;
		if (score > best) {
			best = score;
			plan->range_column = term->column;
		}
	}
	return best > 4;
}

static bool has_keys(const struct plan *plan)
{
	for (int i = 0; i < plan->term_count; i++)
		if (plan->terms[i].is_key)
			return true;
	return false;
}

/*
 * Sorting here is quicker than SQLite's sorter for GROUP BY. For ORDER BY it pays only in an index,
 * where "the next row after this one" then takes one seek.
 */
static void take_order(struct plan *plan, sqlite3_index_info *info)
{
	int distinct = sqlite3_vtab_distinct(info);
	bool seeks = has_keys(plan) || plan->range_column >= 0;

	if (!info->nOrderBy || info->nOrderBy > MOST_ORDER_COLUMNS ||
	    !(distinct == 1 || (distinct == 0 && seeks)) ||
	    (plan->range_column >= 0 && plan->range_column != info->aOrderBy[0].iColumn))
		return;
	for (int i = 0; i < info->nOrderBy; i++) {
		if (info->aOrderBy[i].iColumn < 0)
			return;
		plan->order[i] =
			(struct key_column){ info->aOrderBy[i].iColumn, info->aOrderBy[i].desc };
	}
	plan->order_count = info->nOrderBy;
	info->orderByConsumed = true;
}

/* A list may be long and the same each time, so it is a key only if nothing else is. */
static void choose_list_key(struct plan *plan)
{
	if (has_keys(plan) || plan->range_column >= 0 || plan->order_count)
		return;
	for (int i = 0; i < plan->term_count && !has_keys(plan); i++)
		plan->terms[i].is_key = plan->terms[i].comparison == COMPARE_IN;
}

static double distinct_values(const struct virtual_table *table, int column)
{
	if (column >= end_column(table))
		return USUAL_ROWS;

	const struct column *named = &table->table->columns[column];

	if (named->condition == CONDITION_CPU || named->condition == CONDITION_KIND)
		return 4;
	return named->condition == CONDITION_TS || !strcmp(named->name, "id") ? USUAL_ROWS : 100;
}

/* If a join limits the column too but cannot be used here, the plan's limits may be constants. */
static bool has_unusable_limit(sqlite3_index_info *info, int column)
{
	struct term term;

	for (int i = 0; i < MIN(info->nConstraint, MOST_TERMS); i++)
		if (!info->aConstraint[i].usable && info->aConstraint[i].iColumn == column &&
		    find_comparison(info, i, &term.comparison) && is_limit(&term))
			return true;
	return false;
}

static void estimate(const struct plan *plan, bool is_narrow, sqlite3_index_info *info)
{
	const struct table *table = plan->table->table;
	double rows = table->derived && !strcmp(table->name, "task") ? USUAL_TASKS : USUAL_ROWS;
	double cost = rows, share = 1;
	bool has_literals = false, has_list_key = false;

	for (const struct term *term = plan->terms; term < plan->terms + plan->term_count; term++) {
		if (term->is_literal || term->comparison == COMPARE_IN) {
			rows /= is_limit(term) ? 2 : 4;
			has_literals = true;
			has_list_key |= term->is_key;
		} else if (term->is_key) {
			share /= distinct_values(plan->table, term->column);
		}
	}
	if (has_literals)
		cost *= has_list_key ? COST_WITH_LITERALS * 0.8 : COST_WITH_LITERALS;
	if (is_narrow) {
		rows *= has_unusable_limit(info, plan->range_column) ? 1e-3 : NARROW_SHARE;
		cost *= share * NARROW_SHARE;
	} else {
		/*
		 * A join by a range with one limit is quadratic. It must lose to the other order,
		 * even if limits such as 10 * 1e9, which we cannot tell from a join's, make the
		 * outer table look small.
		 */
		cost *= plan->range_column >= 0 ? 0.4 : share;
	}
	info->estimatedRows = (sqlite3_int64)MAX(rows * share, 2);
	info->estimatedCost = cost + SEEK_COST;
}

struct error *plan_choose(struct virtual_table *table, sqlite3_index_info *info)
{
	struct database *database = table->database;
	auto_free struct plan *plan = malloc(sizeof(*plan));

	if (!plan)
		return error_nomem();
	*plan = (struct plan){ table, info->colUsed, .range_column = -1 };
	take_terms(plan, info);

	bool is_narrow = choose_range(plan, info);

	take_order(plan, info);
	choose_list_key(plan);
	estimate(plan, is_narrow, info);
	info->idxNum = (int)database->plans.count;
	return array_append(&database->plans, take_ptr(&plan));
}

void plans_clear(struct database *database)
{
	array_for_each(plan, &database->plans) {
		row_index_release(&(*plan)->keyed);
		row_index_release(&(*plan)->unkeyed);
		free(*plan);
	}
	database->plans.count = 0;
}
