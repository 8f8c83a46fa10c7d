// SPDX-License-Identifier: MIT
#include "output/summary/tables.h"

#include <string.h>

#include "output/summary/section.h"

const struct column_info column_infos[COLUMN_COUNT] = {
	[COL_FILE] = { "file", CELL_TEXT },
	[COL_BUFFER] = { "instance", CELL_TEXT },
	[COL_NAME] = { "name", CELL_TEXT },
	[COL_PLACE] = { "place", CELL_TEXT },
	[COL_PID] = { "pid", CELL_ID },
	[COL_PRIORITY] = { "priority", CELL_PRIORITY },
	[COL_CPU] = { "cpu", CELL_ID },
	[COL_COUNT] = { "count", CELL_COUNT },
	[COL_TOTAL] = { "total", CELL_DURATION },
	[COL_PERCENT] = { "percent", CELL_PERCENT },
	[COL_OWN] = { "own", CELL_DURATION },
	[COL_SUSPENDED] = { "suspended", CELL_DURATION },
	[COL_MEDIAN] = { "median", CELL_DURATION },
	[COL_P99] = { "p99", CELL_DURATION },
	[COL_MAX] = { "max", CELL_DURATION },
	[COL_FROM] = { "from", CELL_TIME },
	[COL_TO] = { "to", CELL_TIME },
	[COL_ERRORS] = { "errors", CELL_COUNT },
	[COL_BYTES] = { "bytes", CELL_BYTES },
	[COL_UNIT] = { "unit", CELL_TEXT },
	[COL_LOWEST] = { "lowest", CELL_REAL },
	[COL_MEAN] = { "mean", CELL_REAL },
	[COL_HIGHEST] = { "highest", CELL_REAL },
	[COL_CHANGE] = { "change", CELL_REAL },
	[COL_GAPS] = { "gaps", CELL_COUNT },
	[COL_LOST] = { "lost", CELL_COUNT },
	[COL_WAKER] = { "waker", CELL_TEXT },
	[COL_WAKER_PID] = { "waker_pid", CELL_ID },
	[COL_WAKER_CPU] = { "waker_cpu", CELL_ID },
	[COL_WOKEN_FROM] = { "woken_from", CELL_TEXT },
	[COL_QUEUED_ON] = { "queued_on", CELL_ID },
	[COL_BEHIND] = { "behind", CELL_TEXT },
	[COL_BEHIND_PID] = { "behind_pid", CELL_ID },
	[COL_COMMAND] = { "command", CELL_TEXT },
	[COL_UNFINISHED] = { "unfinished", CELL_COUNT },
	[COL_RUNNING] = { "running", CELL_DURATION },
	[COL_RUNNABLE] = { "runnable", CELL_DURATION },
	[COL_SLEEPING] = { "sleeping", CELL_DURATION },
	[COL_BLOCKED] = { "blocked", CELL_DURATION },
	[COL_PREEMPTIONS] = { "preempted", CELL_COUNT },
	[COL_AFTER] = { "after", CELL_TEXT },
	[COL_EXPLAIN] = { "explain", CELL_TEXT },
	[COL_STACK] = { "stack", CELL_TEXT },
	[COL_TOTAL_COUNT] = { "total_count", CELL_COUNT },
	[COL_TOTAL_PERCENT] = { "total_percent", CELL_PERCENT },
};

struct error *summary_find_column(const char *key, const struct column_info **out)
{
	for (enum column column = 0; column < COLUMN_COUNT; column++) {
		*out = &column_infos[column];
		if (column != COL_EXPLAIN && !strcmp(key, (*out)->key))
			return NULL;
	}
	return error_new(ERR_USAGE,
			 "no column is called '%s'; use a key of the JSON's rows, such as total, "
			 "own, count, max, p99, running, runnable, blocked or name",
			 key);
}

static int compare_cells(const struct summary_row *a, const struct summary_row *b,
			 enum column column)
{
	union cell x = a->cells[column], y = b->cells[column];

	if (!row_has(a, column) || !row_has(b, column))
		return row_has(a, column) - row_has(b, column);
	if (column_infos[column].type == CELL_TEXT)
		return strcmp(x.text, y.text);
	return (x.id > y.id) - (x.id < y.id);
}

static int compare_rows(const void *a, const void *b)
{
	int order = 0;

	for (int column = 0; !order && column < COLUMN_COUNT; column++)
		order = compare_cells(a, b, column);
	return order;
}

/* NULL if its source has no row for @id. */
static const struct summary_row *row_with_id(const struct table *table, size_t id,
					     struct summary_row *space)
{
	const struct row_source *const *source = table->sources.items;

	if (id < table->stored.count)
		return &table->stored.items[id];
	for (id -= table->stored.count; id >= (*source)->count; source++)
		id -= (*source)->count;
	*space = (struct summary_row){ 0 };
	return (*source)->make_row(*source, id, space) ? space : NULL;
}

/* Rows are sorted by this first. */
enum rank {
	RANK_BY_COLUMN,
	RANK_URGENT,
	RANK_BY_WEIGHT
};

struct sort_key {
	union {
		double weight;
		const char *text;
	};
	uint32_t id;
	uint8_t rank;
	bool is_last, is_text;
};

/* The largest amounts come first; names, ids, priorities and times ascend. */
static void sort_by_cell(struct sort_key *key, union cell cell, enum cell_type type)
{
	key->rank = RANK_BY_COLUMN;
	key->is_text = type == CELL_TEXT;
	if (key->is_text)
		key->text = cell.text;
	else if (type == CELL_ID || type == CELL_PRIORITY)
		key->weight = -(double)cell.id;
	else if (type == CELL_PERCENT || type == CELL_REAL)
		key->weight = cell.real;
	else
		key->weight = type == CELL_TIME ? -(double)cell.amount : (double)cell.amount;
}

static struct sort_key key_of(const struct summary_row *row, uint32_t id,
			      const struct column_info *sort_by)
{
	struct sort_key key = { .weight = row->weight,
				id,
				row->is_urgent ? RANK_URGENT : RANK_BY_WEIGHT,
				row->is_last };

	if (sort_by && row_has(row, sort_by - column_infos))
		sort_by_cell(&key, row->cells[sort_by - column_infos], sort_by->type);
	return key;
}

static int compare_keys(const void *first, const void *second)
{
	const struct sort_key *a = first, *b = second;
	int order = a->is_last - b->is_last ?: a->rank - b->rank;

	if (!order)
		order = a->is_text ? strcmp(a->text, b->text)
				   : (a->weight < b->weight) - (a->weight > b->weight);
	return order ?: (a->id > b->id) - (a->id < b->id);
}

struct error *table_arrange(struct table *table, const struct column_info *sort_by)
{
	size_t ids = table->stored.count;
	struct summary_row space;

	array_for_each(source, &table->sources)
		ids += (*source)->count;

	auto_free struct sort_key *keys = ids < UINT32_MAX ? calloc(ids + 1, sizeof(*keys)) : NULL;

	if (!keys)
		return error_nomem();
	/* Ids break ties, and stored rows come out of hash tables in no fixed order. */
	if (!table->section->keeps_order && table->stored.count)
		qsort(table->stored.items, table->stored.count, sizeof(space), compare_rows);
	for (size_t id = 0; id < ids; id++) {
		const struct summary_row *row = row_with_id(table, id, &space);

		if (row)
			keys[table->count++] = key_of(row, id, sort_by);
	}
	qsort(keys, table->count, sizeof(*keys), compare_keys);
	while (table->urgent_count < table->count && keys[table->urgent_count].rank == RANK_URGENT)
		table->urgent_count++;
	table->order = calloc(table->count + 1, sizeof(*table->order));
	if (!table->order)
		return error_nomem();
	for (size_t i = 0; i < table->count; i++)
		table->order[i] = keys[i].id;
	return NULL;
}

void table_release(struct table *table)
{
	free(table->stored.items);
	free((void *)table->sources.items);
	free(table->order);
}

const struct summary_row *table_row(const struct table *table, size_t index,
				    struct summary_row *space)
{
	return row_with_id(table, table->order[index], space);
}

struct row_choice table_choose(const struct table *table, size_t limit)
{
	size_t urgent = table->urgent_count;

	limit = MIN(limit, table->count);

	size_t urgent_end = MIN(urgent, limit - MIN(table->count - urgent, limit / 3));

	return (struct row_choice){ urgent_end, urgent, urgent + limit - urgent_end };
}

const struct summary_row *row_cursor_next(struct row_cursor *cursor)
{
	if (cursor->next == cursor->choice.urgent_end)
		cursor->next = cursor->choice.rest_start;
	if (cursor->next >= cursor->choice.rest_end)
		return NULL;
	return table_row(cursor->table, cursor->next++, &cursor->space);
}
