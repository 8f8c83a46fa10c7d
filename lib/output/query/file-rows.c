// SPDX-License-Identifier: MIT
/* Turns a plan's terms into a scan of the file, and the scan's vectors into cells. */
#include "analysis/tables/table-stream.h"
#include "base/digits.h"
#include "base/json.h"
#include "output/query/plan.h"
#include "output/query/printer.h"

#define BATCH_ROWS 8192

struct row_test {
	int column;
	struct match_list list;
};

struct file_rows {
	const struct virtual_table *table;
	struct row_test tests[MOST_TERMS];
	int test_count;
	struct arena texts; /* of the tests */
	struct cpu_set cpus;
	struct map pids;
	bool *wanted;
	bool is_narrowed; /* the scan has conditions */

	struct table_stream *stream; /* NULL if no row can match */
	struct table_batch *batch;
	uint32_t row;	 /* in that */
	int64_t rowid;	 /* the count of rows that the scan has given */
	struct buf list; /* as JSON */
};

static struct cell element(const struct column *column, const struct vector *vector, uint32_t index)
{
	size_t len;

	if (column->type == COLUMN_REAL)
		return number_cell(real_to_ordinal(vector_real(vector, index)));
	if (column->type != COLUMN_TEXT)
		return number_cell(vector_integer(vector, column->type, index));

	const char *text = vector_text(vector, index, &len);

	return (struct cell){ CELL_TEXT, len, .text = len ? text : "" };
}

static never_inline struct cell list_cell(struct file_rows *rows, const struct column *column,
					  const struct vector *vector)
{
	struct buf *out = &rows->list;

	out->len = 0;
	buf_putc(out, '[');
	for (uint32_t i = vector_list_start(vector, rows->row);
	     i < vector_list_start(vector, rows->row + 1); i++) {
		struct cell cell = element(column, vector, i);
		char digits[2 * DIGITS_ROOM];

		if (out->len > 1)
			buf_putc(out, ',');
		if (column->type == COLUMN_TEXT)
			buf_append_json(out, cell.text, cell.len);
		else if (column->type == COLUMN_REAL)
			put_real(ordinal_to_real(cell.number), out);
		else
			buf_append(out, digits, put_signed(digits, cell.number) - digits);
	}
	buf_putc(out, ']');
	/* file_rows_next() reports a failure. */
	return out->failed ? (struct cell){ CELL_NULL }
			   : (struct cell){ CELL_TEXT, out->len, .text = out->data };
}

static struct cell end_cell(const struct file_rows *rows)
{
	const struct vector *ts = &rows->batch->vectors[rows->table->ts_column];
	const struct vector *dur = &rows->batch->vectors[rows->table->dur_column];
	int64_t start, end;

	if (vector_is_null(ts, rows->row) || vector_is_null(dur, rows->row))
		return (struct cell){ CELL_NULL };
	start = vector_integer(ts, COLUMN_INT64, rows->row);
	if (__builtin_add_overflow(start, vector_integer(dur, COLUMN_INT64, rows->row), &end))
		end = start < 0 ? INT64_MIN : INT64_MAX;
	return number_cell(end);
}

struct cell file_rows_cell(struct file_rows *rows, int index)
{
	if (unlikely(index >= end_column(rows->table)))
		return index == end_column(rows->table) ? end_cell(rows) : number_cell(rows->rowid);

	const struct column *column = &rows->table->table->columns[index];
	const struct vector *vector = &rows->batch->vectors[index];

	if (vector_is_null(vector, rows->row))
		return (struct cell){ CELL_NULL };
	return column->is_list ? list_cell(rows, column, vector)
			       : element(column, vector, rows->row);
}

static bool passes_tests(struct file_rows *rows)
{
	for (const struct row_test *test = rows->tests; test < rows->tests + rows->test_count;
	     test++)
		if (!match_list_has(&test->list, file_rows_cell(rows, test->column)))
			return false;
	return true;
}

/* A file describes many events that it does not hold, such as ftrace's "wakeup". */
static void warn_if_empty(const struct file_rows *rows)
{
	const struct table *table = rows->table->table;
	const struct query_request *request = rows->table->database->request;

	if (rows->rowid || rows->is_narrowed || (table->derived && !table->source))
		return;
	if (tables_are_narrowed(request->tables))
		notify(request->notifier, NOTICE_WARNING,
		       "the table %s has no rows among the events that the options select",
		       table->name);
	else if (table->source)
		notify(request->notifier, NOTICE_WARNING,
		       "the table %s is empty; it needs a recording with %s", table->name,
		       table->source);
	else
		notify(request->notifier, NOTICE_WARNING,
		       "the table %s is empty; 'flyrec query --tables' lists those that have rows",
		       table->name);
}

struct error *file_rows_next(struct file_rows *rows, bool *has_row)
{
	*has_row = false;
	TRY(buf_check(&rows->list));
	while (rows->stream && !*has_row) {
		if (!rows->batch || ++rows->row == rows->batch->count) {
			TRY(table_stream_next(rows->stream, &rows->batch));
			rows->row = 0;
			if (!rows->batch) {
				warn_if_empty(rows);
				return NULL;
			}
		}
		rows->rowid++;
		*has_row = passes_tests(rows);
	}
	return NULL;
}

/* To a scan, a time before zero is a very late one, and no longer in order. */
static bool may_have_negative_times(const struct query_request *query)
{
	for (size_t i = 0; i < query->trace_count; i++)
		if (query->traces[i]->correction.offset < 0)
			return true;
	return false;
}

static void narrow_window(const struct match_list *list, struct time_window *window)
{
	int64_t low = list->matches.items[0].low;
	int64_t high = list->matches.items[list->matches.count - 1].high;

	if (high < 0)
		return;
	window->from = MAX(window->from, (uint64_t)MAX(low, 0));
	if (high < INT64_MAX)
		window->to = MIN(window->to, (uint64_t)high);
}

static void narrow_cpus(const struct match_list *list, struct cpu_set *cpus, bool is_first)
{
	struct cpu_set chosen = { 0 };

	array_for_each(match, &list->matches)
		for (int64_t cpu = MAX(match->low, 0); cpu <= MIN(match->high, MAX_CPUS - 1); cpu++)
			if (is_first || cpu_set_has(cpus, cpu))
				cpu_set_add(&chosen, cpu);
	*cpus = chosen;
}

static struct error *add_condition(struct file_rows *rows, const struct row_test *test,
				   struct table_conditions *conditions)
{
	const struct match *first = test->list.matches.items;

	if (test->column >= end_column(rows->table) || test->list.has_any ||
	    (first->kind == MATCH_CELL && first->cell.kind == CELL_NULL))
		return NULL;

	enum column_condition condition = rows->table->table->columns[test->column].condition;

	rows->is_narrowed |= condition != CONDITION_NONE;
	if (condition == CONDITION_TS) {
		if (!may_have_negative_times(rows->table->database->request))
			narrow_window(&test->list, &conditions->ts);
	} else if (condition == CONDITION_CPU) {
		narrow_cpus(&test->list, &rows->cpus, !conditions->cpus);
		conditions->cpus = &rows->cpus;
	} else if (condition == CONDITION_KIND && test->list.matches.count == 1) {
		conditions->kind = first->cell.text;
	} else if (condition == CONDITION_PID && first->kind == MATCH_CELL && !conditions->pids) {
		array_for_each(match, &test->list.matches)
			TRY(map_put(&rows->pids, (uint32_t)match->low, rows));
		conditions->pids = &rows->pids;
	}
	return NULL;
}

static struct error *start_scan(struct file_rows *rows, const struct plan *plan)
{
	const struct virtual_table *table = plan->table;
	const struct query_request *query = table->database->request;
	struct table_request request = whole_table(table->table, BATCH_ROWS, query->notifier);

	for (const struct row_test *test = rows->tests; test < rows->tests + rows->test_count;
	     test++) {
		if (!test->list.matches.count && !test->list.has_any)
			return NULL;
		/* A rowid is a row's place in the whole table. */
		if (!table->database->needs_rowids)
			TRY(add_condition(rows, test, &request.conditions));
	}
	if (request.conditions.ts.from > request.conditions.ts.to ||
	    (request.conditions.cpus && !cpu_set_count(&rows->cpus)))
		return NULL;
	request.wanted = rows->wanted = calloc(end_column(table), sizeof(*rows->wanted));
	if (!rows->wanted)
		return error_nomem();
	for (int i = 0; i < end_column(table); i++)
		rows->wanted[i] = plan_uses(plan, i);
	return table_stream_open(query->tables, &request, &rows->stream);
}

struct error *file_rows_open(const struct plan *plan, sqlite3_value **values, bool only_literals,
			     struct file_rows **out)
{
	scoped(file_rows) struct file_rows *rows = calloc(1, sizeof(*rows));

	if (!rows)
		return error_nomem();
	rows->table = plan->table;
	for (int i = 0; i < plan->term_count; i++) {
		if (only_literals && !plan->terms[i].is_literal)
			continue;

		struct row_test *test = &rows->tests[rows->test_count++];

		test->column = plan->terms[i].column;
		TRY(match_values(plan->table, &plan->terms[i], values[i], &rows->texts,
				 &test->list));
	}
	TRY(start_scan(rows, plan));
	*out = take_ptr(&rows);
	return NULL;
}

void file_rows_close(struct file_rows *rows)
{
	if (!rows)
		return;
	table_stream_close(rows->stream, &rows->table->database->losses);
	table_batch_free(rows->batch);
	for (int i = 0; i < rows->test_count; i++)
		free(rows->tests[i].list.matches.items);
	arena_release(&rows->texts);
	map_release(&rows->pids);
	buf_release(&rows->list);
	free(rows->wanted);
	free(rows);
}
