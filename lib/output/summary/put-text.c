// SPDX-License-Identifier: MIT
/* The summary for a terminal. */
#include "format/soft-names.h"
#include "output/layout.h"
#include "output/summary/call-trees.h"
#include "output/summary/commands.h"
#include "output/summary/prose.h"
#include "output/words.h"

#define WIDEST_LABEL 50
#define MOST_ROWS_ON_SCREEN 10
#define FEWEST_ROWS_ON_SCREEN 2
#define USUAL_TREE_ROWS 100
#define WIDEST_STACK 90

struct text {
	const struct summary *summary;
	size_t rows;
	bool is_brief; /* it has to fit a screen */
	struct buf cell;
	struct buf *out;
	const struct text_output *output;
};

static void put_padding(size_t used, size_t width, struct buf *out)
{
	buf_fill(out, ' ', width - MIN(used, width));
}

static void put_sentence(struct text *text, size_t indent)
{
	put_paragraph(&text->cell, indent, text->out);
}

/* Each file is a machine of its own. */
static void put_cpu_use(struct text *text, const struct trace *trace)
{
	const struct table *cpus = summary_table(text->summary, &cpus_section);
	struct summary_row busiest = { 0 };
	size_t count = 0;
	double sum = 0;

	for_each_row(row, cpus) {
		if (ROW_GET(row, COL_FILE, text) != trace->file->path)
			continue;
		sum += ROW_GET(row, COL_PERCENT, real);
		if (!count++ ||
		    ROW_GET(row, COL_PERCENT, real) > ROW_GET(&busiest, COL_PERCENT, real))
			busiest = *row;
	}
	if (count > 1)
		buf_printf(&text->cell, "The %zu CPUs were %.0f%% busy; the busiest, ", count,
			   sum / (double)count);
	if (count) {
		put_row_label(text->summary, cpus, &busiest, &text->cell);
		buf_printf(&text->cell, count > 1 ? ", %.0f%%." : " was %.0f%% busy.",
			   ROW_GET(&busiest, COL_PERCENT, real));
	}
	put_sentence(text, 0);
}

/* A command stays on one line, so that it can be pasted. */
static void put_explain(struct text *text, const struct table *table)
{
	text->cell.len = 0;
	if (put_table_explain(text->summary, table, &text->cell))
		buf_printf(text->out, "    %s\n", buf_string(&text->cell));
	text->cell.len = 0;
}

static void put_opening(struct text *text)
{
	const struct scan *scan = text->summary->scan;

	if (put_trigger(text->summary, &text->cell)) {
		put_sentence(text, 0);
		put_explain(text, summary_table(text->summary, &triggers_section));
	}
	put_headline(text->summary, text->out);
	buf_putc(text->out, '\n');
	array_for_each(note, &text->summary->notes) {
		put_name(*note, &text->cell);
		put_sentence(text, 0);
	}
	for (size_t i = 0; text->is_brief && i < scan->trace_count; i++)
		put_cpu_use(text, scan->traces[i]);
}

static size_t rows_for(const struct text *text, const struct table *table)
{
	return text->is_brief && table->section == &worst_section ? howmany(text->rows, 2)
								  : text->rows;
}

static void put_worst(struct text *text)
{
	const struct table *table = summary_table(text->summary, &worst_section);
	struct row_choice choice = table_choose(table, rows_for(text, table));
	bool is_first = true;

	buf_printf(text->out, "\n%s\n", worst_section.title);
	for_each_chosen(row, table, choice) {
		put_who_waited(text->summary, row, &text->cell);
		put_sentence(text, 2);
		put_who_woke(text->summary, row, &text->cell);
		put_what_ran(text->summary, row, &text->cell);
		put_sentence(text, 4);
		buf_printf(text->out, "    %s\n", ROW_GET(row, COL_COMMAND, text));
		if (is_first)
			put_explain(text, table);
		is_first = false;
	}
}

/* Column 0 is the label. Returns its width. */
static size_t make_cell(struct text *text, const struct table *table, const struct summary_row *row,
			size_t column)
{
	text->cell.len = 0;
	if (!row) {
		buf_puts(&text->cell, column ? table->section->shown[column - 1].heading
					     : table->section->title);
	} else if (column) {
		put_cell_words(text->summary, row, table->section->shown[column - 1].column,
			       &text->cell);
	} else {
		buf_puts(&text->cell, "  ");
		(text->is_brief ? put_short_row_label : put_row_label)(text->summary, table, row,
								       &text->cell);
	}
	return characters_in(&text->cell);
}

/* A NULL @row is the heading. A long label pushes its own figures aside, and no others. */
static void put_line(struct text *text, const struct table *table, const struct summary_row *row,
		     const size_t *widths)
{
	size_t used = make_cell(text, table, row, 0), end = widths[0];

	buf_append(text->out, text->cell.data, text->cell.len);
	for (size_t column = 1; widths[column]; column++) {
		size_t width = make_cell(text, table, row, column);

		end += 2 + widths[column];
		if (!width)
			continue;
		put_padding(used, MAX(end - width, used + 1), text->out);
		buf_append(text->out, text->cell.data, text->cell.len);
		used = MAX(end, used + 1 + width);
	}
	buf_putc(text->out, '\n');
	text->cell.len = 0;
}

/* The same with the label last, where its length moves nothing. */
static void put_figures_first(struct text *text, const struct table *table,
			      const struct summary_row *row, const size_t *widths)
{
	for (size_t column = 1; widths[column]; column++) {
		put_padding(make_cell(text, table, row, column), 2 + widths[column], text->out);
		buf_append(text->out, text->cell.data, text->cell.len);
	}
	make_cell(text, table, row, 0);
	buf_puts(text->out, row ? "" : "  ");
	buf_append(text->out, text->cell.data, text->cell.len);
	buf_putc(text->out, '\n');
	text->cell.len = 0;
}

/* On a screen, a stack is cut to the frames that fit one line. */
static void put_stack(struct text *text, const char *stack)
{
	put_name(stack, &text->cell);

	const char *start = buf_string(&text->cell), *end = strstr(start, FRAME_JOINT);

	if (text->is_brief && text->cell.len > WIDEST_STACK && end) {
		for (const char *at = end; at && at - start <= WIDEST_STACK;
		     at = strstr(at + 1, FRAME_JOINT))
			end = at;
		text->cell.len = end - start;
		buf_puts(&text->cell, FRAME_JOINT "...");
	}
	put_sentence(text, 4);
}

/* Only programs with coroutines or greenlets have use for the last column of Python's table. */
static bool has_column(const struct table *table, struct row_choice choice, size_t index)
{
	const struct shown_column *shown = &table->section->shown[index];

	if (!shown->heading || shown->column != COL_SUSPENDED)
		return shown->heading;
	for_each_chosen(row, table, choice)
		if (row_has(row, COL_SUSPENDED))
			return true;
	return false;
}

static struct error *put_table(struct text *text, const struct table *table)
{
	struct row_choice choice = table_choose(table, text->rows);
	size_t widths[MOST_SHOWN_COLUMNS + 1] = { 0 };
	typeof(put_line) *put = table->section->has_long_names ? put_figures_first : put_line;

	for (size_t column = 0; !column || has_column(table, choice, column - 1); column++) {
		widths[column] = make_cell(text, table, NULL, column);
		for_each_chosen(row, table, choice) {
			size_t width = make_cell(text, table, row, column);

			widths[column] = MAX(widths[column], width);
		}
	}
	widths[0] = MIN(MAX(widths[0], WIDEST_LABEL / 2), WIDEST_LABEL);
	buf_putc(text->out, '\n');
	put(text, table, NULL, widths);
	for_each_chosen(row, table, choice) {
		put(text, table, row, widths);
		if (row_has(row, COL_STACK))
			put_stack(text, ROW_GET(row, COL_STACK, text));
		if (!text->is_brief)
			TRY(write_if_long(text->output, text->out));
	}
	put_explain(text, table);
	return NULL;
}

/* On a screen, other lines say most of what these do, and event counts only fill an empty one. */
static bool is_shown(const struct text *text, const struct table *table, size_t tables_before)
{
	const struct summary_section *section = table->section;

	if (section == &triggers_section)
		return table->count > 1;
	if (!table->count || !text->is_brief)
		return table->count;
	return section != &coverage_section && section != &cpus_section &&
	       section != &cpu_time_section && (section != &events_section || tables_before < 2);
}

static struct error *put_all(struct text *text)
{
	size_t tables = 0, hidden = 0;

	put_opening(text);
	array_for_each(table, &text->summary->tables) {
		size_t count = table->count;

		if (!is_shown(text, table, tables))
			continue;
		if (table->section == &worst_section)
			put_worst(text);
		else
			TRY(put_table(text, table));
		tables++;
		hidden += count - MIN(count, rows_for(text, table));
	}
	if (hidden)
		buf_printf(text->out, "\n%s not shown; see --rows all%s.\n",
			   counted(hidden, "row is", "rows are").text,
			   text->summary->options.wants_pictures ? "" : ", or --html FILE");
	return buf_check(&text->cell);
}

static size_t lines_in(const struct buf *text)
{
	size_t count = 0;

	for (size_t i = 0; i < text->len; i++)
		count += text->data[i] == '\n';
	return count;
}

static void text_release(struct text *text)
{
	buf_release(&text->cell);
}

struct error *summary_write_text(const struct summary *summary, size_t rows, size_t screen_lines,
				 const struct text_output *output)
{
	auto_buf struct buf out = { 0 };
	__attribute__((cleanup(text_release))) struct text text = {
		summary, rows ?: MOST_ROWS_ON_SCREEN, !rows, .out = &out, .output = output
	};

	if (summary->options.tree.is_wanted) {
		put_opening(&text);
		TRY(put_call_trees_text(summary, rows ?: USUAL_TREE_ROWS, output, &out));
		return text_output_write(output, &out);
	}
	TRY(put_all(&text));
	while (text.is_brief && text.rows > FEWEST_ROWS_ON_SCREEN &&
	       lines_in(&out) > screen_lines) {
		out.len = 0;
		text.rows--;
		TRY(put_all(&text));
	}
	return text_output_write(output, &out);
}
