// SPDX-License-Identifier: MIT
/* The summary for programs: JSON and CSV. */
#include <inttypes.h>
#include <math.h>

#include "base/csv.h"
#include "base/json.h"
#include "output/summary/call-trees.h"
#include "output/summary/commands.h"
#include "output/summary/worst.h"

/* False, with nothing appended, for a number that neither format can hold. */
static bool put_number(union cell cell, enum cell_type type, struct buf *out)
{
	if (type == CELL_ID || type == CELL_PRIORITY)
		buf_printf(out, "%" PRId64, cell.id);
	else if (type != CELL_PERCENT && type != CELL_REAL)
		buf_printf(out, "%" PRIu64, cell.amount);
	else if (isfinite(cell.real))
		buf_printf(out, "%.15g", cell.real);
	else
		return false;
	return true;
}

/* The copy lasts until @command is used again. */
static struct summary_row with_explain(const struct summary *summary, const struct table *table,
				       const struct summary_row *row, struct buf *command)
{
	struct summary_row copy = *row;

	command->len = 0;
	if (put_row_explain(summary, table, row, command))
		ROW_SET(&copy, COL_EXPLAIN, text, buf_string(command));
	return copy;
}

static void put_json_text(const char *text, struct buf *out)
{
	buf_append_json(out, text, strlen(text));
}

static void put_json_competitors(const struct worst_case *one, struct buf *out)
{
	buf_puts(out, ", \"ran_instead\": [");
	for (size_t i = 0; i < one->competitor_count; i++) {
		const struct competitor *competitor = &one->competitors[i];

		buf_printf(out, "%s{\"name\": ", i ? ", " : "");
		put_json_text(competitor->task.name, out);
		buf_printf(out, ", \"pid\": %d, \"priority\": %d, \"total\": %" PRIu64 "}",
			   competitor->task.pid, competitor->task.priority, competitor->time);
	}
	buf_printf(out,
		   "], \"other_time\": %" PRIu64 ", \"unknown_time\": %" PRIu64
		   ", \"interrupt_time\": %" PRIu64,
		   one->other_time, one->unknown_time, one->interrupt_time);
}

static void put_json_row(const struct summary_row *row, struct buf *out)
{
	const char *lead = "{";

	for (enum column column = 0; column < COLUMN_COUNT; column++) {
		if (!row_has(row, column))
			continue;
		buf_printf(out, "%s\"%s\": ", lead, column_infos[column].key);
		lead = ", ";
		if (column_infos[column].type == CELL_TEXT)
			put_json_text(ROW_GET(row, column, text), out);
		else if (!put_number(row->cells[column], column_infos[column].type, out))
			buf_puts(out, "null");
	}
	if (row->worst)
		put_json_competitors(row->worst, out);
	buf_putc(out, '}');
}

static void put_json_window(const char *key, bool exists, struct time_window window,
			    struct buf *out)
{
	buf_printf(out, ",\n\"%s\": ", key);
	if (exists)
		buf_printf(out, "{\"from\": %" PRIu64 ", \"to\": %" PRIu64 "}", window.from,
			   window.to);
	else
		buf_puts(out, "null");
}

static void put_json_opening(const struct summary *summary, struct buf *out)
{
	buf_printf(out,
		   "{\n\"whole\": %s,\n\"events\": %" PRIu64 ",\n\"gaps\": %" PRIu64
		   ",\n\"lost\": %" PRIu64 ",\n\"left_out\": %" PRIu64 ",\n\"time_unit\": \"%s\"",
		   summary->is_whole ? "true" : "false", summary->events, summary->gaps,
		   summary->lost, summary->analysis->across_gaps,
		   summary->in_seconds ? "ns" : "ticks");
	put_json_window("window", summary->analysis->has_span, summary_window(summary), out);
	put_json_window("common_window", summary->has_common_window, summary->common_window, out);
	array_for_each(note, &summary->notes) {
		buf_puts(out, note == summary->notes.items ? ",\n\"notes\": [" : ", ");
		put_json_text(*note, out);
	}
	buf_putc(out, ']');
}

struct error *summary_write_json(const struct summary *summary, size_t rows,
				 const struct text_output *output)
{
	auto_buf struct buf text = { 0 };
	auto_buf struct buf command = { 0 };

	put_json_opening(summary, &text);
	array_for_each(table, &summary->tables) {
		const char *lead = "\n  ";

		if (!table->count)
			continue;
		buf_printf(&text, ",\n\"%s\": [", table->section->key);
		for_each_chosen(row, table, table_choose(table, rows)) {
			struct summary_row full = with_explain(summary, table, row, &command);

			buf_puts(&text, lead);
			put_json_row(&full, &text);
			lead = ",\n  ";
			TRY(write_if_long(output, &text));
		}
		buf_puts(&text, "\n]");
	}
	if (summary->options.tree.is_wanted)
		TRY(put_call_trees_json(summary, rows, output, &text));
	buf_puts(&text, "\n}\n");
	TRY(buf_check(&command));
	return text_output_write(output, &text);
}

static void put_csv_row(const char *part, const struct summary_row *row, struct buf *out)
{
	buf_printf(out, "\"%s\"", part);
	for (enum column column = 0; column < COLUMN_COUNT; column++) {
		union cell cell = row->cells[column];

		buf_putc(out, ',');
		if (row_has(row, column) && column_infos[column].type == CELL_TEXT)
			buf_append_csv(out, cell.text, strlen(cell.text));
		else if (row_has(row, column))
			put_number(cell, column_infos[column].type, out);
	}
	buf_putc(out, '\n');
}

static struct summary_row row_of_trace(const struct summary *summary)
{
	struct summary_row row = { 0 };

	ROW_SET(&row, COL_NAME, text, summary->is_whole ? "whole" : "not whole");
	ROW_SET(&row, COL_UNIT, text, summary->in_seconds ? "ns" : "ticks");
	ROW_SET(&row, COL_COUNT, amount, summary->events);
	ROW_SET(&row, COL_GAPS, amount, summary->gaps);
	ROW_SET(&row, COL_LOST, amount, summary->lost);
	if (summary->has_common_window) {
		ROW_SET(&row, COL_FROM, amount, summary->common_window.from);
		ROW_SET(&row, COL_TO, amount, summary->common_window.to);
	}
	return row;
}

static void put_csv_opening(const struct summary *summary, struct buf *out)
{
	struct summary_row extra = row_of_trace(summary);

	buf_puts(out, "\"part\"");
	for (enum column column = 0; column < COLUMN_COUNT; column++)
		buf_printf(out, ",\"%s\"", column_infos[column].key);
	buf_putc(out, '\n');
	put_csv_row("trace", &extra, out);
	array_for_each(note, &summary->notes) {
		extra.present = 0;
		ROW_SET(&extra, COL_NAME, text, *note);
		put_csv_row("notes", &extra, out);
	}
}

struct error *summary_write_csv(const struct summary *summary, size_t rows,
				const struct text_output *output)
{
	auto_buf struct buf text = { 0 };
	auto_buf struct buf command = { 0 };

	put_csv_opening(summary, &text);
	array_for_each(table, &summary->tables) {
		for_each_chosen(row, table, table_choose(table, rows)) {
			struct summary_row full = with_explain(summary, table, row, &command);

			put_csv_row(table->section->key, &full, &text);
			TRY(write_if_long(output, &text));
		}
	}
	TRY(buf_check(&command));
	return text_output_write(output, &text);
}
