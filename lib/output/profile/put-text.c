// SPDX-License-Identifier: MIT
/* A profile's blocks and rows, in trace-cmd's layout. */
#include "analysis/softirq-names.h"
#include "base/digits.h"
#include "output/profile/profile-internal.h"
#include "output/report/labels.h"
#include "output/report/time-text.h"
#include "output/wholeness.h"
#include "output/words.h"

#define DRAIN_SIZE (64 * KiB)

/* Rows are sorted by these, in order, so that comparing two reads neither. */
struct sorted_row {
	uint64_t kind, rank, value;
	const struct row *row;
};

struct row_order {
	ARRAY(struct sorted_row) rows;
};

struct error *printer_drain(struct profile_printer *printer)
{
	if (printer->text.len < DRAIN_SIZE)
		return buf_check(&printer->text);
	return text_output_flush(printer->output, &printer->text);
}

static void put_number(struct buf *out, const char *label, uint64_t value, bool is_hex)
{
	char *at = buf_reserve(out, strlen(label) + 2 * DIGITS_ROOM);

	if (!at)
		return;
	at = stpcpy(at, label);
	buf_commit(out, is_hex ? put_hex(at, value) : put_decimal(at, value));
}

void put_extreme(struct profile_printer *printer, const char *label, uint64_t value, uint64_t ts)
{
	struct time_format format = { true, printer->nanoseconds, .unpadded = true };
	struct buf *out = &printer->text;

	put_number(out, label, value, false);
	buf_puts(out, "(ts:");
	if (printer->trace->correction.in_seconds)
		put_time(ts, format, out);
	else
		put_number(out, "", ts, false);
	buf_putc(out, ')');
}

static void put_state(const struct file_profile *file, uint64_t state, struct buf *out)
{
	char *at = buf_reserve(out, LONGEST_TASK_STATE);

	if (at)
		buf_commit(out, state == STATE_PREEMPTED
					? put_literal(at, "R+")
					: put_task_state(at, &file->states, state));
}

static struct error *put_function(struct profile_printer *printer, uint64_t address)
{
	const struct symbols *symbols;

	TRY(catalog_symbols(printer->trace->catalog, &symbols));

	const struct symbol *symbol = symbols_find(symbols, address);

	if (!symbol) {
		put_number(&printer->text, "func: 0x", address, true);
		return NULL;
	}
	buf_puts(&printer->text, "func: ");
	buf_puts(&printer->text, symbol->name);
	buf_puts(&printer->text, "()");
	return NULL;
}

static struct error *put_key(struct profile_printer *printer, const struct file_profile *file,
			     const struct row_key *key)
{
	enum value_form form = key->kind->form;
	struct buf *out = &printer->text;

	if (form == FORM_FUNCTION)
		return put_function(printer, key->value);
	buf_puts(out, key->kind->name);
	buf_putc(out, ':');
	if (form == FORM_STATE)
		put_state(file, key->value, out);
	else if (form == FORM_SOFTIRQ)
		put_softirq_name(key->value, out);
	else if (form == FORM_SYSCALL)
		buf_printf(out, "%d", (int32_t)key->value);
	else if (form == FORM_OTHER)
		buf_puts(out, OTHER_NAME);
	else
		put_number(out, "0x", key->value, true);
	return NULL;
}

static struct error *put_row(struct profile_printer *printer, const struct file_profile *file,
			     const struct row *row)
{
	const struct timing *timing = &row->timing;
	struct buf *out = &printer->text;

	buf_puts(out, "  Event: ");
	TRY(put_key(printer, file, &row->key));
	put_number(out, " (", timing->count, false);
	buf_putc(out, ')');
	if (row->key.kind->is_timed) {
		put_number(out, " Total: ", timing->total, false);
		put_number(out, " Avg: ", timing->total / timing->count, false);
		put_extreme(printer, " Max: ", timing->max, timing->max_ts);
		put_extreme(printer, " Min:", timing->min, timing->min_ts);
	}
	buf_putc(out, '\n');
	if (stacks_of(row))
		TRY(put_row_stacks(printer, row));
	return printer_drain(printer);
}

/* Switches go by their state. Within any other kind, the most time or the highest count leads. */
static struct sorted_row place_of(const struct row *row)
{
	const struct row_kind *kind = row->key.kind;
	uint64_t place = kind->form <= FORM_FUNCTION ? kind->form : FORM_HEX + kind->event_id;
	uint64_t weight = kind->is_timed ? row->timing.total : row->timing.count;

	return (struct sorted_row){ place << 32 | kind->serial,
				    kind->form == FORM_STATE ? 0 : ~weight, row->key.value, row };
}

static int compare_rows(const void *left, const void *right)
{
	const struct sorted_row *a = left, *b = right;

	return COMPARE(a->kind, b->kind) ?: COMPARE(a->rank, b->rank) ?: COMPARE(a->value, b->value);
}

static void put_heading(const struct block *block, struct buf *out)
{
	if (block->type == BLOCK_GLOBAL) {
		buf_puts(out, "Global Events\n");
	} else if (block->type == BLOCK_CPU) {
		buf_printf(out, "Global CPU[%d] Events\n", block->number);
	} else {
		buf_puts(out, block->type == BLOCK_GROUP ? "\ngroup: " : "\ntask: ");
		put_name(block->name, out);
		if (block->type == BLOCK_TASK)
			buf_printf(out, "-%d", block->number);
		buf_putc(out, '\n');
	}
}

static struct error *put_block(struct profile_printer *printer, const struct file_profile *file,
			       const struct block *block, struct row_order *order)
{
	order->rows.count = 0;
	for (const struct row *row = block->rows; row; row = row->next)
		if (row->timing.count)
			TRY(array_append(&order->rows, place_of(row)));
	if (!order->rows.count)
		return NULL;
	qsort(order->rows.items, order->rows.count, sizeof(*order->rows.items), compare_rows);
	put_heading(block, &printer->text);
	array_for_each(sorted, &order->rows)
		TRY(put_row(printer, file, sorted->row));
	return NULL;
}

static struct error *put_blocks(struct profile_printer *printer, const struct file_profile *file)
{
	struct row_order order = { 0 };
	struct error *err = NULL;

	for (size_t i = 0; !err && i < file->blocks.count; i++)
		err = put_block(printer, file, file->blocks.items[i], &order);
	free(order.rows.items);
	return err;
}

/* The line stays with a profile that is saved, and the warning tells whoever saves it. */
static struct error *put_faults(struct profile_printer *printer, const struct task_profile *profile)
{
	auto_buf struct buf faults = { 0 };

	put_trace_faults(profile->analysis, profile->analysis->across_gaps + profile->across_gaps,
			 &faults);
	if (!faults.len)
		return buf_check(&faults);
	buf_printf(&printer->text, NOT_WHOLE "%s\n", buf_string(&faults));
	if (!printer->output->is_terminal)
		notify(profile->options.notifier, NOTICE_WARNING, NOT_WHOLE "%s",
		       buf_string(&faults));
	return buf_check(&faults);
}

static struct error *put_files(struct profile_printer *printer, const struct task_profile *profile)
{
	const struct scan *scan = profile->analysis->scan;
	struct labels labels = labels_for(scan->traces, scan->trace_count);

	for (size_t i = 0; i < scan->trace_count; i++) {
		printer->trace = scan->traces[i];
		if (i)
			buf_putc(&printer->text, '\n');
		put_cpu_count(&labels, printer->trace, &printer->text);
		if (!i)
			TRY(put_faults(printer, profile));
		TRY(put_blocks(printer, &profile->files[i]));
	}
	if (printer->has_cut_stacks)
		notify(profile->options.notifier, NOTICE_WARNING,
		       "for the limits in flyrec-profile(1), some stacks lack their outer frames");
	return text_output_flush(printer->output, &printer->text);
}

struct error *task_profile_write(const struct task_profile *profile,
				 const struct text_output *output)
{
	struct profile_printer printer = { output, .nanoseconds = profile->options.nanoseconds };
	struct error *err = put_files(&printer, profile);

	buf_release(&printer.text);
	return err;
}
