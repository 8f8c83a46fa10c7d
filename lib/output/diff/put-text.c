// SPDX-License-Identifier: MIT
/* A diff for a terminal. */
#include "output/diff/diff-internal.h"
#include "output/layout.h"
#include "output/summary/prose.h"

#define CHANGES_ON_SCREEN 8
#define ROWS_ON_SCREEN 4
#define NARROWEST_NAME 24
#define WIDEST_NAME 44

struct listing {
	const struct diff *diff;
	const char *title;
	const struct diff_row *const *rows;
	size_t count;
	bool names_tables;
	size_t widths[ROW_FIELD_COUNT];
};

/* A NULL @row is the heading. Returns the width. */
static size_t make_cell(const struct listing *listing, const struct diff_row *row,
			enum row_field field, struct buf *cell)
{
	cell->len = 0;
	if (field == FIELD_TABLE && !listing->names_tables)
		return 0;
	if (row && field == FIELD_NAME)
		buf_puts(cell, "  ");
	if (row)
		put_row_field(listing->diff, row, field, cell);
	else
		buf_puts(cell, field == FIELD_NAME ? listing->title : row_field_headings[field]);
	return characters_in(cell);
}

/* A long name pushes its own figures aside, and no others. */
static void put_line(const struct listing *listing, const struct diff_row *row, struct buf *cell,
		     struct buf *out)
{
	size_t used = 0, start = 0;

	for (enum row_field field = 0; field < ROW_FIELD_COUNT; field++) {
		size_t width = make_cell(listing, row, field, cell), room = listing->widths[field];

		if (width) {
			size_t at = start + (is_number_field(field) ? room - width : 0);

			at = MAX(at, used ? used + 1 : 0);
			buf_fill(out, ' ', at - used);
			buf_append(out, cell->data, cell->len);
			used = at + width;
		}
		start += room ? room + 2 : 0;
	}
	buf_putc(out, '\n');
}

static void put_listing(struct listing *listing, struct buf *out)
{
	auto_buf struct buf cell = { 0 };
	size_t *widths = listing->widths;

	if (!listing->count)
		return;
	for (enum row_field field = 0; field < ROW_FIELD_COUNT; field++) {
		widths[field] = make_cell(listing, NULL, field, &cell);
		for (size_t i = 0; i < listing->count; i++) {
			size_t width = make_cell(listing, listing->rows[i], field, &cell);

			widths[field] = MAX(widths[field], width);
		}
	}
	widths[FIELD_NAME] = MIN(MAX(widths[FIELD_NAME], NARROWEST_NAME), WIDEST_NAME);
	buf_putc(out, '\n');
	put_line(listing, NULL, &cell, out);
	for (size_t i = 0; i < listing->count; i++)
		put_line(listing, listing->rows[i], &cell, out);
	out->failed |= cell.failed;
}

static void put_opening(const struct diff *diff, struct buf *out)
{
	auto_buf struct buf words = { 0 };

	for_each_side(side) {
		buf_printf(out, "%-7s", side_name(side));
		put_headline(diff->summaries[side], out);
		buf_putc(out, '\n');
	}
	array_for_each(doubt, &diff->doubts) {
		put_name(*doubt, &words);
		put_paragraph(&words, 0, out);
	}
	array_for_each(note, &diff->notes) {
		put_name(*note, &words);
		put_paragraph(&words, 0, out);
	}
	if (!diff->changes.count)
		buf_puts(out, "\n" NO_CHANGES "\n");
}

/* Of a table that could be worse but has not changed, one row shows that it was compared. */
static size_t rows_on_screen(const struct diff *diff, const struct diff_table *table)
{
	if (diff->options->only.list.count)
		return CHANGES_ON_SCREEN;
	if (table->section->diff.worse_if_higher)
		return MIN(MAX(table->changed, 1), ROWS_ON_SCREEN);
	return MIN(table->changed, ROWS_ON_SCREEN / 2);
}

void diff_put_text(const struct diff *diff, size_t rows, struct buf *out)
{
	auto_buf struct buf words = { 0 };
	/* A gate's log names every row that failed it. */
	size_t changes = MAX(rows ?: CHANGES_ON_SCREEN, diff->regressions), hidden = 0;

	put_opening(diff, out);
	put_listing(&(struct listing){ diff, CHANGES_TITLE, diff->changes.items,
				       MIN(diff->changes.count, changes), .names_tables = true },
		    out);
	array_for_each(table, &diff->tables) {
		size_t shown = MIN(table->rows.count, rows ?: rows_on_screen(diff, table));

		put_listing(
			&(struct listing){ diff, table->section->title, table_rows(table), shown },
			out);
		hidden += table->rows.count - shown;
	}
	if (hidden)
		buf_printf(out, "\n%s not shown; see --rows all, or --html FILE.\n",
			   counted(hidden, "row is", "rows are").text);
	diff_put_gate_result(diff, &words);
	buf_puts(out, words.len ? "\n" : "");
	put_paragraph(&words, 0, out);
}
