// SPDX-License-Identifier: MIT
/* Why two runs may not be comparable. A gate does not pass while there is any such doubt. */
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "output/diff/diff-internal.h"

#define EVENTS_NAMED 4
#define NOTABLE_RATIO 1.2

static const char *format_sentence(struct diff *diff, const char *format, va_list args)
{
	auto_free char *text = NULL;
	int len = vasprintf(&text, format, args);

	if (len < 0)
		text = NULL;
	return text ? arena_string(&diff->arena, text, len) : NULL;
}

struct error *add_doubt(struct diff *diff, const char *format, ...)
{
	va_list args;

	va_start(args, format);

	const char *sentence = format_sentence(diff, format, args);

	va_end(args);
	return sentence ? array_append(&diff->doubts, sentence) : error_nomem();
}

struct error *add_remark(struct diff *diff, const char *format, ...)
{
	va_list args;

	va_start(args, format);

	const char *sentence = format_sentence(diff, format, args);

	va_end(args);
	return sentence ? array_append(&diff->notes, sentence) : error_nomem();
}

static bool has_format(const struct scan *scan, const struct event_format *format)
{
	for (size_t i = 0; i < scan->trace_count; i++)
		if (catalog_format_by_name(scan->traces[i]->catalog, format->system, format->name))
			return true;
	return false;
}

/* A recorder stores the formats of the events that it enables, whether or not they occur. */
static struct error *check_events(struct diff *diff, enum side side)
{
	const struct summary *summary = diff->summaries[side];
	auto_buf struct buf names = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < summary->event_counts.count; i++) {
		const struct event_format *format = summary->scan->types.items[i]->format;

		if (!summary->event_counts.items[i] || !format ||
		    has_format(diff->summaries[!side]->scan, format))
			continue;
		if (count++ < EVENTS_NAMED)
			buf_printf(&names, "%s%s:%s", count > 1 ? ", " : "", format->system,
				   format->name);
	}
	if (count > EVENTS_NAMED)
		buf_printf(&names, " and %zu more", count - EVENTS_NAMED);

	const char *list = buf_string(&names);

	TRY(buf_check(&names));
	return count ? add_doubt(diff, "Only %s recorded %s.", side_name(side), list) : NULL;
}

/*
 * Formats do not show all: a tracer's are in every file. A stray disk request in one run is no
 * reason for doubt, but a table that matters is.
 */
static struct error *check_table(struct diff *diff, const struct diff_table *table)
{
	const struct diff_rule *rule = &table->section->diff;

	if (!table->rows.count || !rule->worse_if_higher ||
	    (table->sources[BEFORE]->count && table->sources[AFTER]->count) ||
	    (!table->changed && !rule->marks_work))
		return NULL;
	return add_doubt(diff, "Only %s has the table '%s'.",
			 side_name(table->sources[BEFORE]->count ? BEFORE : AFTER),
			 table->section->key);
}

static bool follows_some_tasks(const struct diff *diff, enum side side)
{
	return traces_only_some_tasks(&diff->summaries[side]->analysis->files[0]);
}

static struct error *check_run(struct diff *diff, enum side side)
{
	const struct summary *summary = diff->summaries[side];

	if (!summary->is_whole)
		TRY(add_doubt(diff, "%s: %s", side_name(side), summary->notes.items[0]));
	if (!summary->events)
		TRY(add_doubt(diff, "%s has no event to compare.", side_name(side)));
	if (follows_some_tasks(diff, side) && !follows_some_tasks(diff, !side) &&
	    diff->summaries[!side]->analysis->files[0].switches)
		TRY(add_doubt(diff, "%s recorded only some tasks, and %s all of them.",
			      side_name(side), side_name(!side)));
	return check_events(diff, side);
}

static struct error *remark_on_lengths(struct diff *diff)
{
	double before = (double)run_length(diff, BEFORE), after = (double)run_length(diff, AFTER);

	if (diff->work_ratio >= NOTABLE_RATIO && !diff->options->by)
		return add_remark(
			diff,
			"AFTER has every span at least %.3g times as often, so totals may grow as much.",
			diff->work_ratio);
	if (!before || !after || MAX(before, after) < NOTABLE_RATIO * MIN(before, after))
		return NULL;
	return add_remark(
		diff,
		"AFTER is %.3g times as long as BEFORE. Totals, such as CPU time, are compared as they are.",
		after / before);
}

static struct error *remark_on_machine(struct diff *diff)
{
	double chance = exp(diff->scatter[COL_MEDIAN]);

	if (fabs(diff->common_shift) >= NOTABLE_RATIO - 1)
		TRY(add_remark(
			diff, "Most rows are about %.0f%% %s, so the machine itself may have been.",
			100 * fabs(diff->common_shift),
			diff->common_shift > 0 ? "slower" : "faster"));
	if (chance < NOTABLE_RATIO || diff->options->by)
		return NULL;
	return add_remark(
		diff,
		"The runs are noisy: a change of up to %.0f%% counts only in spans and in rows that --only names.",
		100 * (chance - 1));
}

struct error *find_doubts(struct diff *diff)
{
	uint32_t cpus[SIDE_COUNT];

	for_each_side(side) {
		TRY(check_run(diff, side));
		cpus[side] = diff->summaries[side]->scan->traces[0]->file->cpu_count;
	}
	array_for_each(table, &diff->tables)
		TRY(check_table(diff, table));
	if (cpus[BEFORE] != cpus[AFTER])
		TRY(add_remark(diff, "BEFORE's machine had %s, and AFTER's %u.",
			       counted(cpus[BEFORE], "CPU", "CPUs").text, cpus[AFTER]));
	TRY(remark_on_machine(diff));
	return remark_on_lengths(diff);
}
