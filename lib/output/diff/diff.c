// SPDX-License-Identifier: MIT
/* Takes two summaries through the steps of a diff, and puts the changes in order. */
#include "output/diff/diff-internal.h"

/* A slower span is the symptom that the user knows, and its causes are in the other tables. */
#define CHOSEN_ROW_FACTOR 10

static int descending(double a, double b)
{
	return (a < b) - (a > b);
}

static int compare_names(const struct diff_row *a, const struct diff_row *b)
{
	return strcmp(a->table->section->key, b->table->section->key) ?: strcmp(a->name, b->name);
}

static int by_size(const void *first, const void *second)
{
	const struct diff_row *a = *(struct diff_row *const *)first;
	const struct diff_row *b = *(struct diff_row *const *)second;

	return descending(a->lead->verdict != VERDICT_SAME, b->lead->verdict != VERDICT_SAME)
		       ?: descending(!a->is_kernel_thread, !b->is_kernel_thread) ?: descending(a->lead->size, b->lead->size)
		       ?: compare_names(a, b);
}

static double importance(const struct diff_row *row)
{
	return figure_weight(row->lead) * (is_chosen_by_user(row) ? CHOSEN_ROW_FACTOR : 1);
}

static int by_importance(const void *first, const void *second)
{
	const struct diff_row *a = *(struct diff_row *const *)first;
	const struct diff_row *b = *(struct diff_row *const *)second;

	return descending(a->lead->verdict == VERDICT_REGRESSION,
			  b->lead->verdict == VERDICT_REGRESSION)
		       ?: descending(a->lead->type == CELL_DURATION, b->lead->type == CELL_DURATION)
		       ?: descending(importance(a), importance(b))
		       ?: compare_names(a, b);
}

/* Time that was gained or lost, as against a count, or the sleep of a task that had no work. */
static bool is_among_changes(const struct diff_row *row)
{
	const struct figure *median = row_figure(row, COL_MEDIAN);

	if (row->lead->verdict != VERDICT_CHANGED)
		return row->lead->verdict != VERDICT_SAME;
	return median && median->is_judged && row->lead->type == CELL_DURATION;
}

static struct error *judge_table(struct diff *diff, struct diff_table *table)
{
	size_t kept = 0;

	/* A row with no figure in both runs, such as a counter that is not a number, is dropped. */
	array_for_each(row, &table->rows) {
		judge_row(diff, *row);
		if ((*row)->lead)
			table->rows.items[kept++] = *row;
		else
			row_release(*row);
	}
	table->rows.count = kept;
	if (kept)
		qsort((void *)table->rows.items, kept, sizeof(struct diff_row *), by_size);
	array_for_each(row, &table->rows) {
		table->changed += (*row)->lead->verdict != VERDICT_SAME;
		diff->regressions += (*row)->lead->verdict == VERDICT_REGRESSION;
		if (is_among_changes(*row))
			TRY(array_append(&diff->changes, *row));
	}
	return NULL;
}

static struct error *add_tables(struct diff *diff, bool judged)
{
	array_for_each(before, &diff->summaries[BEFORE]->tables) {
		const struct summary_section *section = before->section;
		const struct table *after = summary_table(diff->summaries[AFTER], section);

		if (!!section->diff.worse_if_higher == judged)
			TRY(array_append(&diff->tables,
					 (struct diff_table){ section, { before, after } }));
	}
	return NULL;
}

static struct error *match_tables(struct diff *diff)
{
	TRY(add_tables(diff, true));
	TRY(add_tables(diff, false));
	/* Only now do the tables stay in place for their rows to point at. */
	array_for_each(table, &diff->tables)
		TRY(match_rows(diff, table));
	return NULL;
}

/* Even --force does not make a gate pass with nothing to look at. */
static struct error *check_gate(const struct diff *diff)
{
	if (!diff->options->has_gate || diff->judged || diff_gate_result(diff) != GATE_PASSED)
		return NULL;
	return error_new(
		ERR_USAGE, "--fail-above has nothing to judge: %s",
		diff->options->by
			? "no chosen row of both runs has a figure of --by"
			: "no chosen row of AFTER has a time that is worse when higher; name a figure, as in --by count");
}

struct error *diff_make(const struct summary *before, const struct summary *after,
			const struct diff_options *options, struct diff **out)
{
	scoped(diff) struct diff *diff = calloc(1, sizeof(*diff));

	if (!diff)
		return error_nomem();
	*diff = (struct diff){ options, { before, after }, before->in_seconds };
	if (before->in_seconds != after->in_seconds)
		return error_new(
			ERR_USAGE,
			"%s and %s do not both count time in seconds; convert the ticks with --ts2secs",
			run_path(diff, BEFORE), run_path(diff, AFTER));
	TRY(match_tables(diff));
	TRY(measure_background(diff));
	TRY(select_rows(diff));
	array_for_each(table, &diff->tables)
		TRY(judge_table(diff, table));
	if (diff->changes.count)
		qsort((void *)diff->changes.items, diff->changes.count, sizeof(struct diff_row *),
		      by_importance);
	TRY(find_doubts(diff));
	TRY(check_gate(diff));
	*out = take_ptr(&diff);
	return NULL;
}

void diff_free(struct diff *diff)
{
	if (!diff)
		return;
	array_for_each(table, &diff->tables) {
		array_for_each(row, &table->rows)
			row_release(*row);
		free((void *)table->rows.items);
	}
	free(diff->tables.items);
	free((void *)diff->changes.items);
	free((void *)diff->doubts.items);
	free((void *)diff->notes.items);
	arena_release(&diff->arena);
	free(diff);
}

enum gate_result diff_gate_result(const struct diff *diff)
{
	if (!diff->options->has_gate)
		return GATE_NONE;
	if (diff->doubts.count && !diff->options->force)
		return GATE_UNDECIDED;
	return diff->regressions ? GATE_FAILED : GATE_PASSED;
}
