// SPDX-License-Identifier: MIT
/* A diff for programs. */
#include <inttypes.h>
#include <math.h>

#include "base/json.h"
#include "output/diff/diff-internal.h"

static void put_text(const char *text, struct buf *out)
{
	buf_append_json(out, text, strlen(text));
}

static void put_number(const char *key, bool exists, double value, struct buf *out)
{
	buf_printf(out, "\"%s\": ", key);
	if (exists && isfinite(value))
		buf_printf(out, "%.15g", value);
	else
		buf_puts(out, "null");
}

static void put_values(const struct figure *figure, struct buf *out)
{
	put_number("before", figure->has[BEFORE], figure->values[BEFORE], out);
	buf_puts(out, ", ");
	put_number("after", figure->has[AFTER], figure->values[AFTER], out);
	buf_puts(out, ", ");
	put_number("percent", figure->has[BEFORE] && figure->has[AFTER],
		   100 * relative_change(figure), out);
}

static void put_row(const struct diff_row *row, struct buf *out)
{
	const char *lead = "";

	buf_printf(out, "{\"table\": \"%s\", \"name\": ", row->table->section->key);
	put_text(row->name, out);
	if (row->unit) {
		buf_puts(out, ", \"unit\": ");
		put_text(row->unit, out);
	}
	buf_printf(out, ", \"in\": \"%s\", \"verdict\": \"%s\", \"figure\": \"%s\", ",
		   is_in_both(row)	 ? "both"
		   : row->members[AFTER] ? "after"
					 : "before",
		   verdict_word(row), column_infos[row->lead->column].key);
	put_values(row->lead, out);
	buf_puts(out, ", \"figures\": {");
	for_each_figure(figure, row) {
		if (!figure->has[BEFORE] && !figure->has[AFTER])
			continue;
		buf_printf(out, "%s\"%s\": {", lead, column_infos[figure->column].key);
		put_values(figure, out);
		buf_putc(out, '}');
		lead = ", ";
	}
	buf_puts(out, "}}");
}

static void put_rows(const char *key, const struct diff_row *const *rows, size_t count,
		     struct buf *out)
{
	buf_printf(out, ",\n\"%s\": [", key);
	for (size_t i = 0; i < count; i++) {
		buf_puts(out, i ? ",\n  " : "\n  ");
		put_row(rows[i], out);
	}
	buf_puts(out, count ? "\n]" : "]");
}

static void put_sentences(const char *key, const char *const *sentences, size_t count,
			  struct buf *out)
{
	buf_printf(out, ",\n\"%s\": [", key);
	for (size_t i = 0; i < count; i++) {
		buf_puts(out, i ? ", " : "");
		put_text(sentences[i], out);
	}
	buf_putc(out, ']');
}

static void put_run(const struct diff *diff, enum side side, struct buf *out)
{
	const struct summary *summary = diff->summaries[side];

	buf_printf(out, ",\n\"%s\": {\"file\": ", side == BEFORE ? "before" : "after");
	put_text(run_path(diff, side), out);
	buf_printf(out, ", \"whole\": %s, \"events\": %" PRIu64 ", \"length\": %" PRIu64 "}",
		   summary->is_whole ? "true" : "false", summary->events, run_length(diff, side));
}

static void put_gate(const struct diff *diff, struct buf *out)
{
	static const char *const results[] = {
		[GATE_PASSED] = "passed", [GATE_FAILED] = "failed", [GATE_UNDECIDED] = "undecided"
	};

	buf_puts(out, ",\n\"gate\": ");
	if (diff->options->has_gate)
		buf_printf(
			out,
			"{\"result\": \"%s\", \"percent\": %.15g, \"judged\": %zu, \"regressions\": %zu}",
			results[diff_gate_result(diff)], 100 * diff->options->fail_above,
			diff->judged, diff->regressions);
	else
		buf_puts(out, "null");
}

void diff_put_json(const struct diff *diff, size_t rows, struct buf *out)
{
	buf_printf(out, "{\n\"time_unit\": \"%s\"", diff->in_seconds ? "ns" : "ticks");
	for_each_side(side)
		put_run(diff, side, out);
	put_gate(diff, out);
	put_sentences("doubts", diff->doubts.items, diff->doubts.count, out);
	put_sentences("notes", diff->notes.items, diff->notes.count, out);
	put_rows("changes", diff->changes.items, MIN(diff->changes.count, rows), out);
	array_for_each(table, &diff->tables)
		if (table->rows.count)
			put_rows(table->section->key, table_rows(table),
				 MIN(table->rows.count, rows), out);
	buf_puts(out, "\n}\n");
}
