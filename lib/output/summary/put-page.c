// SPDX-License-Identifier: MIT
/* The summary as one page, which loads nothing. */
#include "output/flames.h"
#include "output/summary/commands.h"
#include "output/summary/pictures.h"
#include "output/words.h"

#define HISTOGRAMS_SHOWN 6
#define SERIES_SHOWN 256
#define ROWS_IN_VIEW 12

static const char style[] =
	".histogram rect { fill: #48c; stroke: Canvas } .series path { fill: #48c }\n"
	".series rect { fill: #8881 } .scene line { stroke: #e33; stroke-dasharray: 3 }\n";

struct page {
	const struct summary *summary;
	size_t rows;
	struct buf words; /* on their way into the page */
	struct buf *out;
};

static void put_element(struct page *page, const char *tag)
{
	put_html_element(tag, &page->words, page->out);
}

static void put_worst(struct page *page)
{
	const struct table *table = summary_table(page->summary, &worst_section);
	struct row_choice choice = table_choose(table, page->rows);

	for_each_chosen(row, table, choice) {
		put_who_waited(page->summary, row, &page->words);
		put_element(page, "h3");
		put_who_woke(page->summary, row, &page->words);
		put_what_ran(page->summary, row, &page->words);
		put_element(page, "p");
		draw_worst_case(page->summary, row->worst, page->out);
		buf_puts(&page->words, ROW_GET(row, COL_COMMAND, text));
		put_element(page, "code");
		buf_puts(page->out, "<br>");
		if (put_row_explain(page->summary, table, row, &page->words))
			put_element(page, "code");
	}
}

static void put_row(struct page *page, const struct table *table, const struct summary_row *row)
{
	buf_puts(page->out, "<tr>");
	put_row_label(page->summary, table, row, &page->words);
	put_element(page, "td");
	for (const struct shown_column *shown = table->section->shown; shown->heading; shown++) {
		put_cell_words(page->summary, row, shown->column, &page->words);
		put_element(page, "td");
	}
	if (row_has(row, COL_PLACE) || row_has(row, COL_STACK)) {
		put_cell_words(page->summary, row, COL_PLACE, &page->words);
		put_cell_words(page->summary, row, COL_STACK, &page->words);
		put_element(page, "td style=\"text-align: left\"");
	}
	buf_puts(page->out, "</tr>\n");
}

static void put_table(struct page *page, const struct table *table)
{
	struct row_choice choice = table_choose(table, page->rows);

	buf_printf(page->out, "<div class=\"rows%s\"><table><tr><th></th>",
		   table->count > ROWS_IN_VIEW ? " long" : "");
	for (const struct shown_column *shown = table->section->shown; shown->heading; shown++)
		buf_printf(page->out, "<th>%s</th>", shown->heading);
	buf_puts(page->out, "</tr>\n");
	for_each_chosen(row, table, choice)
		put_row(page, table, row);
	buf_puts(page->out, "</table></div>\n");
	if (table->count > page->rows)
		buf_printf(page->out, "<p>%s not shown; see --rows.</p>\n",
			   counted(table->count - page->rows, "row is", "rows are").text);
	if (put_table_explain(page->summary, table, &page->words))
		put_element(page, "code");
}

static void put_charts(struct page *page, const struct table *table)
{
	struct row_choice choice =
		table_choose(table, MIN(page->rows, table->section->has_series ? SERIES_SHOWN
									       : HISTOGRAMS_SHOWN));

	buf_puts(page->out, "<div class=\"charts\">\n");
	for_each_chosen(row, table, choice) {
		if (!row->series && !row->distribution.count)
			continue;
		buf_puts(page->out, "<figure>");
		put_row_label(page->summary, table, row, &page->words);
		if (row->distribution.count && row_has(row, COL_PID))
			buf_printf(&page->words, " (pid %d)", (int)ROW_GET(row, COL_PID, id));
		if (row_has(row, COL_UNIT) && *ROW_GET(row, COL_UNIT, text)) {
			buf_puts(&page->words, ", ");
			put_cell_words(page->summary, row, COL_UNIT, &page->words);
		}
		put_element(page, "figcaption");
		if (row->series)
			draw_series(page->summary, row->series, table->section->series_top,
				    page->out);
		else
			draw_histogram(page->summary, &row->distribution, page->out);
		buf_puts(page->out, "</figure>\n");
	}
	buf_puts(page->out, "</div>\n");
}

/* These have no table. */
static const struct summary_section flame_graphs[STACK_SOURCE_COUNT] = {
	[STACKS_OF_SAMPLES] = { "samples", "Flame graph of samples" },
	[STACKS_OF_EVENTS] = { "stacks", "Flame graph of events' stacks" },
	[STACKS_OF_PYTHON] = { "python_flames", "Flame graph of Python functions" },
	[STACKS_OF_FUNCTIONS] = { "function_flames", "Flame graph of kernel functions" },
	[STACKS_OF_SPANS] = { "span_flames", "Flame graph of spans" },
	[STACKS_OFF_CPU] = { "off_cpu_flames", "Flame graph of off-CPU time" },
};

static void open_section(struct page *page, const struct summary_section *info, struct buf *links)
{
	buf_printf(links, "<a href=\"#%s\">%s</a>\n", info->key, info->title);
	buf_printf(page->out, "<section id=\"%s\"><h2>%s</h2>\n", info->key, info->title);
}

static void put_section(struct page *page, const struct table *table, struct buf *links)
{
	if (!table->count)
		return;
	open_section(page, table->section, links);
	if (table->section == &worst_section) {
		put_worst(page);
	} else {
		put_table(page, table);
		put_charts(page, table);
	}
	buf_puts(page->out, "</section>\n");
}

static bool has_flame_graphs(const struct summary *summary)
{
	for (enum stack_source source = 0; source < STACK_SOURCE_COUNT; source++)
		if (stack_tree_has_weight(stacks_tree(summary->stacks, source)))
			return true;
	return false;
}

static void put_flame_graphs(struct page *page, struct buf *links)
{
	enum flame_unit time =
		page->summary->in_seconds ? FLAMES_COUNT_NANOSECONDS : FLAMES_COUNT_TICKS;

	for (enum stack_source source = 0; source < STACK_SOURCE_COUNT; source++) {
		const struct stack_tree *tree = stacks_tree(page->summary->stacks, source);

		if (!stack_tree_has_weight(tree))
			continue;
		open_section(page, &flame_graphs[source], links);
		draw_flames(tree, stacks_weigh_time(source) ? time : FLAMES_COUNT_STACKS,
			    page->out);
		buf_puts(page->out, "</section>\n");
	}
}

static void put_sections(struct page *page, struct buf *links)
{
	array_for_each(table, &page->summary->tables)
		if (table->section != &coverage_section && table->section != &events_section)
			put_section(page, table, links);
	put_flame_graphs(page, links);
	put_section(page, summary_table(page->summary, &events_section), links);
	put_section(page, summary_table(page->summary, &coverage_section), links);
}

void summary_put_page(const struct summary *summary, size_t rows, struct buf *out)
{
	auto_buf struct buf sections = { 0 };
	bool has_flames = has_flame_graphs(summary);
	struct page page = { summary, rows, .out = out };

	put_headline(summary, &page.words);
	page_start(&page.words, style, has_flames ? FLAMES_SCRIPT_HASH : NULL, out);
	if (has_flames)
		put_flames_style(out);
	if (put_trigger(summary, &page.words))
		put_element(&page, "p");
	array_for_each(note, &summary->notes) {
		put_name(*note, &page.words);
		put_element(&page, note == summary->notes.items && !summary->is_whole
					   ? "p class=\"broken\""
					   : "p");
	}
	buf_puts(out, "\n<nav>\n");
	page.out = &sections;
	put_sections(&page, out);
	buf_puts(out, "</nav>\n");
	buf_append(out, sections.data, sections.len);
	if (has_flames)
		put_flames_script(out);
	out->failed |= sections.failed;
	buf_release(&page.words);
}
