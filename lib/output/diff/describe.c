// SPDX-License-Identifier: MIT
/* A diff's findings in words, for the text and the page. */
#include <math.h>

#include "output/diff/diff-internal.h"
#include "output/summary/prose.h"

const char *verdict_word(const struct diff_row *row)
{
	static const char *const words[] = {
		[VERDICT_SAME] = "same",
		[VERDICT_CHANGED] = "changed",
		[VERDICT_BETTER] = "better",
		[VERDICT_WORSE] = "worse",
		[VERDICT_REGRESSION] = "regression",
	};

	return words[row->lead->verdict];
}

const char *shown_heading(const struct diff_row *row, enum column column)
{
	for (const struct shown_column *shown = row->table->section->shown; shown->heading; shown++)
		if (shown->column == column)
			return shown->heading;
	return NULL;
}

static const char *lead_heading(const struct diff_row *row)
{
	return shown_heading(row, row->lead->column) ?: column_infos[row->lead->column].key;
}

void put_value(const struct diff *diff, const struct figure *figure, enum side side,
	       struct buf *out)
{
	double value = figure->values[side];
	union cell cell = { .real = value };

	if (figure->type != CELL_REAL && figure->type != CELL_PERCENT)
		cell.amount = value < 0x1p64 ? (uint64_t)value : UINT64_MAX;
	if (figure->has[side])
		put_cell(diff->summaries[side], figure->type, cell, out);
	else
		buf_putc(out, '-');
}

void put_change(const struct figure *figure, struct buf *out)
{
	double change = relative_change(figure);

	if (!figure->has[BEFORE] || !figure->has[AFTER])
		buf_puts(out, figure->has[AFTER] ? "new" : "gone");
	else if (!isfinite(change))
		buf_puts(out, "from 0");
	else if (change >= 9)
		buf_printf(out, "x%s", real_words(round(1 + change)).text);
	else
		buf_printf(out, change ? "%+.*f%%" : "%.*f%%", change && fabs(change) < 0.0995,
			   100 * change);
}

static void put_counts(const struct diff *diff, const struct diff_row *row, struct buf *out)
{
	const struct figure *count = row_figure(row, COL_COUNT);

	if (!count || count == row->lead)
		return;
	if (count->has[BEFORE])
		put_value(diff, count, BEFORE, out);
	if (is_in_both(row) && !relative_change(count))
		return;
	buf_puts(out, is_in_both(row) ? " -> " : "");
	if (count->has[AFTER])
		put_value(diff, count, AFTER, out);
}

const char *const row_field_headings[ROW_FIELD_COUNT] = {
	[FIELD_NAME] = "",	   [FIELD_TABLE] = "table", [FIELD_FIGURE] = "figure",
	[FIELD_BEFORE] = "before", [FIELD_AFTER] = "after", [FIELD_CHANGE] = "change",
	[FIELD_COUNTS] = "count",  [FIELD_VERDICT] = "",
};

void put_row_field(const struct diff *diff, const struct diff_row *row, enum row_field field,
		   struct buf *out)
{
	switch (field) {
	case FIELD_NAME:
		put_short_name(row->table->section, row->name, out);
		if (row->unit && *row->unit) {
			buf_puts(out, ", ");
			put_name(row->unit, out);
		}
		break;
	case FIELD_TABLE:
		buf_puts(out, row->table->section->key);
		break;
	case FIELD_FIGURE:
		buf_puts(out, lead_heading(row));
		break;
	case FIELD_BEFORE:
	case FIELD_AFTER:
		put_value(diff, row->lead, field == FIELD_BEFORE ? BEFORE : AFTER, out);
		break;
	case FIELD_CHANGE:
		put_change(row->lead, out);
		break;
	case FIELD_COUNTS:
		put_counts(diff, row, out);
		break;
	default:
		if (row->lead->verdict != VERDICT_SAME)
			buf_puts(out, verdict_word(row));
		else if (fabs(relative_change(row->lead)) >= LEAST_RELATIVE_CHANGE)
			buf_puts(out, "may be noise");
	}
}

static void put_worst_regression(const struct diff *diff, struct buf *out)
{
	const struct diff_row *row = diff->changes.items[0];

	buf_printf(out, "%s:", row->table->section->key);
	put_name(row->name, out);
	buf_printf(out,
		   row->members[BEFORE] ? ", whose %s went from " : ", which is new: its %s is ",
		   lead_heading(row));
	if (row->members[BEFORE]) {
		put_value(diff, row->lead, BEFORE, out);
		buf_puts(out, " to ");
	}
	put_value(diff, row->lead, AFTER, out);
	buf_putc(out, '.');
}

void diff_put_gate_result(const struct diff *diff, struct buf *out)
{
	double percent = 100 * diff->options->fail_above;

	switch (diff_gate_result(diff)) {
	case GATE_NONE:
		break;
	case GATE_PASSED:
		buf_printf(out, "Passed: no regression above %g%% in %s.", percent,
			   counted(diff->judged, "row", "rows").text);
		if (diff->excused)
			buf_printf(out, " %s by more, but by too little time or within noise.",
				   counted(diff->excused, "row rose", "rows rose").text);
		break;
	case GATE_FAILED:
		buf_printf(out, "Failed: %s above %g%%%s ",
			   counted(diff->regressions, "regression", "regressions").text, percent,
			   diff->regressions > 1 ? ". The first is" : ", in");
		put_worst_regression(diff, out);
		break;
	case GATE_UNDECIDED:
		buf_puts(out, "Not judged: the runs may not be comparable.");
		array_for_each(doubt, &diff->doubts) {
			buf_putc(out, ' ');
			put_name(*doubt, out);
		}
		buf_puts(out, " Record both alike and whole, or add --force.");
	}
}
