// SPDX-License-Identifier: MIT
#include "output/summary/prose.h"

#include "base/quantity.h"
#include "output/layout.h"
#include "output/words.h"

static void put_whose(const struct summary *summary, const struct table *table,
		      const struct summary_row *row, struct buf *out)
{
	if (table->section->has_id_labels && row_has(row, COL_PID))
		buf_printf(out, " (pid %d)", (int)ROW_GET(row, COL_PID, id));
	if (table->section->has_id_labels && row_has(row, COL_CPU))
		buf_printf(out, " (CPU %d)", (int)ROW_GET(row, COL_CPU, id));
	if (table->section->sink.kinds & CALL_KINDS && row_has(row, COL_UNFINISHED))
		buf_printf(out, " (%s open)",
			   count_words(ROW_GET(row, COL_UNFINISHED, amount)).text);
	if (summary->scan->trace_count > 1) {
		buf_puts(out, " in ");
		put_name(basename(ROW_GET(row, COL_FILE, text)), out);
	}
}

void put_row_label(const struct summary *summary, const struct table *table,
		   const struct summary_row *row, struct buf *out)
{
	put_name(ROW_GET(row, COL_NAME, text), out);
	put_whose(summary, table, row, out);
}

void put_short_name(const struct summary_section *section, const char *name, struct buf *out)
{
	if (section->has_long_names)
		put_function_name(name, out);
	else
		put_name(name, out);
}

void put_short_row_label(const struct summary *summary, const struct table *table,
			 const struct summary_row *row, struct buf *out)
{
	put_short_name(table->section, ROW_GET(row, COL_NAME, text), out);
	put_whose(summary, table, row, out);
}

void put_cell(const struct summary *summary, enum cell_type type, union cell cell, struct buf *out)
{
	switch (type) {
	case CELL_TEXT:
		put_name(cell.text, out);
		break;
	case CELL_ID:
		buf_printf(out, "%lld", (long long)cell.id);
		break;
	case CELL_PRIORITY:
		buf_puts(out, priority_words(cell.id).text);
		break;
	case CELL_COUNT:
		buf_puts(out, count_words(cell.amount).text);
		break;
	case CELL_BYTES:
		buf_puts(out, describe_size(cell.amount).text);
		break;
	case CELL_DURATION:
		buf_puts(out, duration_words(cell.amount, summary->in_seconds).text);
		break;
	case CELL_TIME:
		buf_puts(out, time_words(cell.amount, summary->in_seconds).text);
		break;
	case CELL_PERCENT:
		buf_printf(out, "%.1f%%", cell.real);
		break;
	case CELL_REAL:
		buf_puts(out, real_words(cell.real).text);
	}
}

void put_cell_words(const struct summary *summary, const struct summary_row *row,
		    enum column column, struct buf *out)
{
	if (row_has(row, column))
		put_cell(summary, column_infos[column].type, row->cells[column], out);
}

void put_headline(const struct summary *summary, struct buf *out)
{
	struct time_window window = summary_window(summary);

	for (size_t i = 0; i < summary->scan->trace_count; i++) {
		const struct trace *trace = summary->scan->traces[i];

		if (trace_repeats_file(trace))
			continue;
		buf_puts(out, i ? ", " : "");
		put_name(trace->file->path, out);
	}
	buf_printf(out, ": %s", counted(summary->events, "event", "events").text);
	if (summary->events)
		buf_printf(out, " over %s",
			   duration_words(window.to - window.from, summary->in_seconds).text);
}

bool put_trigger(const struct summary *summary, struct buf *out)
{
	const struct table *table = summary_table(summary, &triggers_section);
	const struct summary_row *first = table->stored.items;

	if (!table->count)
		return false;
	buf_printf(out, "Triggered at %s: ",
		   time_words(ROW_GET(first, COL_FROM, amount), summary->in_seconds).text);
	put_row_label(summary, table, first, out);
	return true;
}

static void put_task(const struct task_snapshot *task, int priority, struct buf *out)
{
	put_name(task->name, out);
	if (task->pid && priority == NORMAL_PRIORITY)
		buf_printf(out, " (pid %d)", task->pid);
	else if (task->pid)
		buf_printf(out, " (pid %d, %s)", task->pid, priority_words(priority).text);
}

void put_who_waited(const struct summary *summary, const struct summary_row *row, struct buf *out)
{
	const struct worst_case *one = row->worst;
	const struct competitor *chief = one->competitors;
	uint64_t length = ROW_GET(row, COL_MAX, amount);
	bool chief_has_most = one->competitor_count && chief->time > length / 2;

	put_task(&one->task, one->wait.priority, out);
	buf_printf(out, " waited %s on CPU %u", duration_words(length, summary->in_seconds).text,
		   one->cpu->number);
	if (summary->scan->trace_count > 1) {
		buf_puts(out, " of ");
		put_name(basename(ROW_GET(row, COL_FILE, text)), out);
	}
	if (one->wait.queued_on && one->wait.queued_on != one->cpu)
		buf_printf(out, ", at first on CPU %u,", one->wait.queued_on->number);
	if (chief_has_most && !chief->task.pid) {
		buf_puts(out, " with the CPU idle");
		if (one->is_after_preemption && !one->wait.arrived &&
		    one->wait.queued_on == one->cpu)
			buf_puts(out, ", as when a task is throttled");
	} else if (chief_has_most) {
		buf_puts(out, " behind ");
		put_task(&chief->task, chief->task.priority, out);
	} else if (one->unknown_time < length / 2) {
		buf_printf(out, " behind %s",
			   counted(one->competitor_count + one->other_competitors, "task", "tasks")
				   .text);
	} else if (one->lacks_other_tasks) {
		buf_puts(out, " behind tasks that were not followed");
	} else {
		buf_puts(out, " for a reason that is not known");
	}
	buf_puts(out, one->is_unfinished ? ", and was still waiting at the end." : ".");
}

static void put_preemption(const struct summary *summary, const struct worst_case *one,
			   struct buf *out)
{
	struct phrase time = time_words(one->start, summary->in_seconds);

	/* A later wake-up has taken the place of what was known of the preemption. */
	if (one->wait.is_woken) {
		buf_printf(out, "Preempted at %s, on its way to sleep.", time.text);
	} else if (!one->waker.pid) {
		buf_printf(out, "Taken off its CPU at %s, while still runnable.", time.text);
	} else if (one->waker.pid < 0) {
		buf_printf(out, "Preempted at %s by a task that the trace does not name.",
			   time.text);
	} else {
		buf_printf(out, "Preempted at %s by ", time.text);
		put_task(&one->waker, NORMAL_PRIORITY, out);
		buf_putc(out, '.');
	}
}

void put_who_woke(const struct summary *summary, const struct summary_row *row, struct buf *out)
{
	const struct waker *waker = &row->worst->wait.waker;

	if (row->worst->is_after_preemption) {
		put_preemption(summary, row->worst, out);
		return;
	}
	buf_printf(out, "Woken at %s by ", time_words(waker->ts, summary->in_seconds).text);
	if (waker->flags & TRACE_FLAG_HARDIRQ) {
		put_name(waker->handler ? waker->handler->text : "an interrupt", out);
	} else {
		buf_puts(out, waker->flags & TRACE_FLAG_SOFTIRQ ? "a softirq in " : "");
		put_task(&row->worst->waker, NORMAL_PRIORITY, out);
	}
	buf_printf(out, " on CPU %u", waker->cpu);
	/* The wait counts from sched_wakeup, which may come long after sched_waking. */
	if (ROW_GET(row, COL_FROM, amount) - waker->ts > ROW_GET(row, COL_MAX, amount) / 10)
		buf_printf(out, ", and queued at %s",
			   time_words(ROW_GET(row, COL_FROM, amount), summary->in_seconds).text);
	buf_putc(out, '.');
}

void put_what_ran(const struct summary *summary, const struct summary_row *row, struct buf *out)
{
	const struct worst_case *one = row->worst;
	bool in_seconds = summary->in_seconds;

	if (!one->competitor_count)
		return;
	for (size_t i = 0; i < one->competitor_count; i++) {
		buf_puts(out, i ? ", " : " Ran instead: ");
		put_name(one->competitors[i].task.name, out);
		buf_printf(out, " %s", duration_words(one->competitors[i].time, in_seconds).text);
	}
	if (one->other_competitors)
		buf_printf(out, ", %s %s", counted(one->other_competitors, "other", "others").text,
			   duration_words(one->other_time, in_seconds).text);
	if (one->unknown_time)
		buf_printf(out, ", not known %s",
			   duration_words(one->unknown_time, in_seconds).text);
	if (one->interrupt_time)
		buf_printf(out, "; interrupts took %s of that",
			   duration_words(one->interrupt_time, in_seconds).text);
	buf_putc(out, '.');
}
