// SPDX-License-Identifier: MIT
#include "output/query/printer.h"

#include <math.h>
#include <stdio.h>

#include "base/csv.h"
#include "base/digits.h"
#include "base/json.h"
#include "base/utf8.h"
#include "output/layout.h"
#include "output/query/histogram.h"

#define FLUSH_SIZE (64 * KiB)
/* A table takes its widths from so many rows. A later, wider cell widens its column from there. */
#define MOST_HELD_ROWS 1000
/* A longer cell is printed whole, but the others in its column are not padded to match. */
#define MOST_PADDED_WIDTH 100
#define COLUMN_GAP 2

struct printed_column {
	struct buf name; /* escaped for the format */
	size_t width;
	bool has_numbers;
};

void put_real(double real, struct buf *out)
{
	char text[32];

	if (isinf(real)) {
		buf_puts(out, real < 0 ? "-9e999" : "9e999");
		return;
	}
	for (int digits = 15; digits <= 17; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, real);
		if (strtod(text, NULL) == real)
			break;
	}
	buf_puts(out, text);
	if (!strpbrk(text, ".e"))
		buf_puts(out, ".0");
}

static void put_text(enum query_format format, const char *text, size_t len, struct buf *out)
{
	if (format == QUERY_CSV)
		buf_append_csv(out, text, len);
	else if (format == QUERY_JSON)
		buf_append_json(out, text, len);
	else
		buf_append_visible(out, text, len, "");
}

static void put_value(enum query_format format, const struct result_value *value, struct buf *out)
{
	const char *quote = format == QUERY_TABLE ? "" : "\"";
	char digits[2 * DIGITS_ROOM];

	switch (value->kind) {
	case RESULT_NULL:
		buf_puts(out, format == QUERY_TABLE ? "NULL" : format == QUERY_JSON ? "null" : "");
		break;
	case RESULT_SIGNED:
		buf_append(out, digits, put_signed(digits, value->integer) - digits);
		break;
	case RESULT_UNSIGNED:
		buf_append(out, digits, put_decimal(digits, value->integer) - digits);
		break;
	case RESULT_ADDRESS:
		put_text(format, digits,
			 put_hex(put_literal(digits, "0x"), value->integer) - digits, out);
		break;
	case RESULT_REAL:
		put_real(value->real, out);
		break;
	case RESULT_TEXT:
		if (format == QUERY_JSON && is_histogram(value->bytes, value->len))
			buf_append(out, value->bytes, value->len);
		else
			put_text(format, value->bytes, value->len, out);
		break;
	case RESULT_BLOB:
		buf_puts(out, quote);
		for (size_t i = 0; i < value->len; i++)
			buf_printf(out, "%02x", (uint8_t)value->bytes[i]);
		buf_puts(out, quote);
	}
}

static bool repeats_name(const struct row_printer *printer, const struct printed_column *column)
{
	for (const struct printed_column *other = printer->columns.items; other < column; other++)
		if (other->name.len == column->name.len &&
		    !memcmp(other->name.data, column->name.data, column->name.len))
			return true;
	return false;
}

struct error *printer_add_column(struct row_printer *printer, const char *name)
{
	enum query_format format = printer->request->format;
	struct printed_column *column = array_push(&printer->columns);

	if (!column)
		return error_nomem();
	put_text(format, name, strlen(name), &column->name);
	/* Readers of JSON would keep only one of two values with the same key. */
	for (int n = 2;
	     format == QUERY_JSON && !column->name.failed && repeats_name(printer, column); n++) {
		column->name.len = 0;
		put_text(format, name, strlen(name), &column->name);
		column->name.len--;
		buf_printf(&column->name, "_%d\"", n);
	}
	column->width = MIN(characters_in(&column->name), MOST_PADDED_WIDTH);
	printer->is_holding = format == QUERY_TABLE;
	return buf_check(&column->name);
}

/* Lays out one row from @cells, where a NUL follows each cell and then the lines below the row. */
static const char *put_table_row(struct row_printer *printer, const char *cells)
{
	struct buf *out = &printer->out;
	size_t spaces = 0;

	array_for_each(column, &printer->columns) {
		struct buf cell = { (char *)cells, strlen(cells) };
		size_t padding = column->width - MIN(characters_in(&cell), column->width);

		spaces += column->has_numbers ? padding : 0;
		if (cell.len) {
			buf_fill(out, ' ', spaces);
			buf_append(out, cell.data, cell.len);
			spaces = 0;
		}
		spaces += COLUMN_GAP + (column->has_numbers ? 0 : padding);
		cells += cell.len + 1;
	}
	buf_putc(out, '\n');
	buf_puts(out, cells);
	return cells + strlen(cells) + 1;
}

static struct error *put_held_rows(struct row_printer *printer)
{
	auto_buf struct buf names = { 0 };

	if (printer->is_holding) {
		array_for_each(column, &printer->columns)
			buf_append(&names, buf_string(&column->name), column->name.len + 1);
		buf_putc(&names, '\0');
		TRY(buf_check(&names));
		buf_puts(&printer->out, printer->results ? "\n" : "");
		put_table_row(printer, names.data);
		printer->is_holding = false;
	}
	TRY(buf_check(&printer->held));
	for (size_t at = 0; at < printer->held.len;)
		at = put_table_row(printer, printer->held.data + at) - printer->held.data;
	printer->held.len = 0;
	return NULL;
}

static struct error *add_table_row(struct row_printer *printer, const struct result_value *value)
{
	auto_buf struct buf bars = { 0 };
	struct buf *cell = &printer->cell;

	array_for_each(column, &printer->columns) {
		cell->len = 0;
		if (value->kind == RESULT_TEXT && is_histogram(value->bytes, value->len))
			histogram_draw(value->bytes, value->len, cell, &bars);
		else if (value->kind == RESULT_REAL && isfinite(value->real))
			buf_printf(cell, "%.15g", value->real);
		else
			put_value(QUERY_TABLE, value, cell);
		column->width = MAX(column->width, MIN(characters_in(cell), MOST_PADDED_WIDTH));
		column->has_numbers |= value->kind != RESULT_NULL && value->kind < RESULT_TEXT;
		buf_append(&printer->held, cell->data, cell->len);
		buf_putc(&printer->held, '\0');
		value++;
	}
	TRY(buf_check(cell));
	TRY(buf_check(&bars));
	buf_append(&printer->held, bars.data, bars.len);
	buf_putc(&printer->held, '\0');
	if (printer->is_holding && printer->rows < MOST_HELD_ROWS && printer->held.len < 16 * MiB)
		return NULL;
	return put_held_rows(printer);
}

static void put_csv_header(struct row_printer *printer)
{
	buf_puts(&printer->out, printer->results ? "\n" : "");
	array_for_each(column, &printer->columns) {
		buf_append(&printer->out, column->name.data, column->name.len);
		buf_putc(&printer->out, ',');
	}
	printer->out.len -= !printer->out.failed;
	buf_putc(&printer->out, '\n');
}

static void put_data_row(struct row_printer *printer, const struct result_value *values)
{
	enum query_format format = printer->request->format;
	struct buf *out = &printer->out;

	if (format == QUERY_JSON)
		buf_puts(out, printer->rows ? ",\n{" : "[\n{");
	else if (!printer->rows)
		put_csv_header(printer);
	for (size_t i = 0; i < printer->columns.count; i++) {
		const struct buf *name = &printer->columns.items[i].name;

		if (i)
			buf_putc(out, ',');
		if (format == QUERY_JSON) {
			buf_append(out, name->data, name->len);
			buf_putc(out, ':');
		}
		put_value(format, &values[i], out);
	}
	/* Readers of CSV skip an empty line. */
	if (format == QUERY_CSV && printer->columns.count == 1 && values->kind == RESULT_NULL)
		buf_puts(out, "\"\"");
	buf_putc(out, format == QUERY_JSON ? '}' : '\n');
}

/* CSV and JSON are escaped already, and stay UTF-8 in any locale. */
static struct error *flush(struct row_printer *printer)
{
	const struct query_request *request = printer->request;

	return request->format == QUERY_TABLE ? text_output_flush(&request->output, &printer->out)
					      : text_output_write(&request->output, &printer->out);
}

struct error *printer_add_row(struct row_printer *printer, const struct result_value *values)
{
	if (printer->request->format == QUERY_TABLE)
		TRY(add_table_row(printer, values));
	else
		put_data_row(printer, values);
	printer->rows++;
	if (printer->out.len < (printer->request->output.is_terminal ? 1 : FLUSH_SIZE))
		return buf_check(&printer->out);
	return flush(printer);
}

static void clear_columns(struct row_printer *printer)
{
	array_for_each(column, &printer->columns)
		buf_release(&column->name);
	printer->columns.count = 0;
}

struct error *printer_end_result(struct row_printer *printer)
{
	if (printer->request->format == QUERY_TABLE)
		TRY(put_held_rows(printer));
	else if (printer->request->format == QUERY_JSON)
		buf_puts(&printer->out, printer->rows ? "\n]\n" : "[]\n");
	else if (!printer->rows)
		put_csv_header(printer);
	clear_columns(printer);
	printer->rows = 0;
	printer->results++;
	return flush(printer);
}

void printer_release(struct row_printer *printer)
{
	clear_columns(printer);
	free(printer->columns.items);
	buf_release(&printer->out);
	buf_release(&printer->cell);
	buf_release(&printer->held);
}
