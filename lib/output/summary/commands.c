// SPDX-License-Identifier: MIT
#include "output/summary/commands.h"

#include "base/terminal.h"
#include "output/words.h"

void put_window_options(const struct summary *summary, struct time_window window, struct buf *out)
{
	buf_puts(out, window_options(window.from, window.to, summary->in_seconds).text);
}

/* If not, the longest of a name in the summary is the one that explain finds by itself. */
static bool is_narrowed(const struct summary *summary)
{
	const struct scan *scan = summary->scan;

	return scan->trace_count > 1 || scan->selection || summary->options.cpus ||
	       summary->options.task || timeline_has_window(scan->timeline);
}

static bool put_command(const struct summary *summary, const struct table *table,
			const struct summary_row *row, bool with_times, struct buf *out)
{
	enum explain_choice choice = table->section->explains;
	const char *name = row->group_name ?: ROW_GET(row, COL_NAME, text);
	struct time_window longest = { ROW_GET(row, COL_FROM, amount),
				       ROW_GET(row, COL_TO, amount) };

	if (choice == EXPLAIN_NOTHING || !summary->options.explain_command ||
	    (!row_has(row, COL_PID) && !strcmp(name, "(other)")))
		return false;

	bool has_times = (with_times && row_has(row, COL_TO)) ||
			 timeline_has_window(summary->scan->timeline);

	/* Files may share a pid. But one file's times may depend on the others. */
	if (!has_times && summary->options.put_explain_for_file)
		summary->options.put_explain_for_file(summary->options.context,
						      ROW_GET(row, COL_FILE, text), out);
	else
		buf_puts(out, summary->options.explain_command);
	if (choice == EXPLAIN_TASK && row_has(row, COL_PID)) {
		buf_printf(out, " --task %d", (int)ROW_GET(row, COL_PID, id));
	} else if (choice != EXPLAIN_FILE) {
		buf_puts(out, choice == EXPLAIN_TASK ? " --task " : " --span ");
		buf_append_shell_word(out, name);
	}
	if (with_times && row_has(row, COL_TO))
		put_window_options(summary, longest, out);
	else if (choice == EXPLAIN_TASK && timeline_has_window(summary->scan->timeline))
		put_window_options(summary, summary->analysis->span, out);
	return true;
}

bool put_row_explain(const struct summary *summary, const struct table *table,
		     const struct summary_row *row, struct buf *out)
{
	return put_command(summary, table, row, true, out);
}

/* Tasks are in order of importance already, but names are in order of their totals. */
bool put_table_explain(const struct summary *summary, const struct table *table, struct buf *out)
{
	struct summary_row space;

	if (!table->count)
		return false;

	struct summary_row worst = *table_row(table, 0, &space);

	if (table->section->explains != EXPLAIN_TASK)
		for_each_row(row, table)
			if (ROW_GET(row, COL_MAX, amount) > ROW_GET(&worst, COL_MAX, amount))
				worst = *row;
	return put_command(summary, table, &worst,
			   table->section->explains != EXPLAIN_NAME || is_narrowed(summary), out);
}
