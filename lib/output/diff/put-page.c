// SPDX-License-Identifier: MIT
/* A diff as one page, which loads nothing and runs nothing. */
#include <math.h>

#include "output/diff/diff-internal.h"
#include "output/page.h"
#include "output/summary/prose.h"

#define ROWS_IN_VIEW 12

static const char style[] =
	"body { max-width: 110em } tr > :first-child { min-width: 10em }\n"
	".word { text-align: left } .bars { min-width: 9em }\n"
	".bars div { height: .45em; margin: 1px 0; background: #888 }\n"
	".bars div + div { background: #48c } tr.same { color: #888 }\n"
	".better .bars div + div { background: #2a5 }\n"
	".worse .bars div + div, .regression .bars div + div { background: #e33 }\n"
	"tr.regression { font-weight: 600 }\n";

struct page {
	const struct diff *diff;
	size_t rows;
	struct buf words; /* on their way into the page */
	struct buf *out;
};

static void put_element(struct page *page, const char *tag)
{
	put_html_element(tag, &page->words, page->out);
}

static void put_bars(const struct figure *figure, struct buf *out)
{
	double larger = MAX(fabs(figure->values[BEFORE]), fabs(figure->values[AFTER]));

	buf_puts(out, "<td class=\"bars\">");
	for_each_side(side)
		buf_printf(out, "<div title=\"%s\" style=\"width: %.1f%%\"></div>", side_name(side),
			   larger ? 100 * (fabs(figure->values[side]) / larger) : 0);
	buf_puts(out, "</td>");
}

/* The columns that the summary shows, but for the count, which has a field. */
static bool has_own_column(const struct diff_table *table, const struct shown_column *shown)
{
	return shown->column != COL_COUNT && table->columns & COLUMN_BIT(shown->column);
}

static void put_other_figures(struct page *page, const struct diff_row *row)
{
	for (const struct shown_column *shown = row->table->section->shown; shown->heading;
	     shown++) {
		const struct figure *figure = row_figure(row, shown->column);

		if (!has_own_column(row->table, shown))
			continue;
		if (figure) {
			put_value(page->diff, figure, BEFORE, &page->words);
			buf_puts(&page->words, " -> ");
			put_value(page->diff, figure, AFTER, &page->words);
		}
		put_element(page, "td");
	}
}

static void put_row(struct page *page, const struct diff_row *row, bool names_table)
{
	buf_printf(page->out, "<tr class=\"%s\">", verdict_word(row));
	for (enum row_field field = 0; field < ROW_FIELD_COUNT; field++) {
		if (field == FIELD_TABLE && !names_table)
			continue;
		put_row_field(page->diff, row, field, &page->words);
		put_element(page, is_number_field(field) ? "td" : "td class=\"word\"");
		if (field == FIELD_CHANGE)
			put_bars(row->lead, page->out);
	}
	if (!names_table)
		put_other_figures(page, row);
	buf_puts(page->out, "</tr>\n");
}

static void put_headings(const struct diff_table *table, struct buf *out)
{
	buf_puts(out, "<tr>");
	for (enum row_field field = 0; field < ROW_FIELD_COUNT; field++)
		if (field != FIELD_TABLE || !table)
			buf_printf(out, "<th%s>%s</th>%s",
				   is_number_field(field) ? "" : " class=\"word\"",
				   row_field_headings[field],
				   field == FIELD_CHANGE ? "<th></th>" : "");
	for (size_t i = 0; table && table->section->shown[i].heading; i++)
		if (has_own_column(table, &table->section->shown[i]))
			buf_printf(out, "<th>%s</th>", table->section->shown[i].heading);
	buf_puts(out, "</tr>\n");
}

/* A NULL @table is the changes of all tables. */
static void put_section(struct page *page, const struct diff_table *table)
{
	const struct diff_row *const *rows = table ? table_rows(table) : page->diff->changes.items;
	size_t count = table ? table->rows.count : page->diff->changes.count;

	if (!count)
		return;
	buf_printf(page->out, "<section id=\"%s\"><h2>%s</h2>\n<div class=\"rows%s\"><table>",
		   table ? table->section->key : "changes",
		   table ? table->section->title : CHANGES_TITLE,
		   count > ROWS_IN_VIEW ? " long" : "");
	put_headings(table, page->out);
	for (size_t i = 0; i < MIN(count, page->rows); i++)
		put_row(page, rows[i], !table);
	buf_puts(page->out, "</table></div>\n");
	if (count > page->rows)
		buf_printf(page->out, "<p>%s not shown; see --rows.</p>\n",
			   counted(count - page->rows, "row is", "rows are").text);
	buf_puts(page->out, "</section>\n");
}

static void put_opening(struct page *page)
{
	const struct diff *diff = page->diff;
	enum gate_result result = diff_gate_result(diff);

	buf_puts(&page->words, "From ");
	put_name(run_path(diff, BEFORE), &page->words);
	buf_puts(&page->words, " to ");
	put_name(run_path(diff, AFTER), &page->words);
	page_start(&page->words, style, NULL, page->out);
	for_each_side(side) {
		buf_printf(&page->words, "%s ", side_name(side));
		put_headline(diff->summaries[side], &page->words);
		put_element(page, "p");
	}
	array_for_each(doubt, &diff->doubts) {
		put_name(*doubt, &page->words);
		put_element(page, "p class=\"broken\"");
	}
	array_for_each(note, &diff->notes) {
		put_name(*note, &page->words);
		put_element(page, "p");
	}
	if (!diff->changes.count)
		buf_puts(page->out, "<p>" NO_CHANGES "</p>");
	diff_put_gate_result(diff, &page->words);
	if (result != GATE_NONE)
		put_element(page, result == GATE_PASSED ? "p" : "p class=\"broken\"");
}

void diff_put_page(const struct diff *diff, size_t rows, struct buf *out)
{
	struct page page = { diff, rows, .out = out };

	put_opening(&page);
	buf_puts(out, "\n<nav>\n");
	array_for_each(table, &diff->tables)
		if (table->rows.count)
			buf_printf(out, "<a href=\"#%s\">%s</a>\n", table->section->key,
				   table->section->title);
	buf_puts(out, "</nav>\n");
	put_section(&page, NULL);
	array_for_each(table, &diff->tables)
		put_section(&page, table);
	buf_release(&page.words);
}
