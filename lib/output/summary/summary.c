// SPDX-License-Identifier: MIT
/* The one pass over the events. It feeds the analysis, whose sinks are the sections. */
#include <stdarg.h>
#include <stdio.h>

#include "analysis/task-option.h"
#include "analysis/turn.h"
#include "output/summary/call-trees.h"
#include "output/summary/importance.h"

#define LONG_OUTPUT (64 * KiB)

const char *summary_text(struct summary *summary, const char *format, ...)
{
	auto_free char *text = NULL;
	va_list args;

	va_start(args, format);

	int len = vasprintf(&text, format, args);

	va_end(args);
	if (len < 0)
		text = NULL;
	return text ? arena_string(&summary->arena, text, len) : NULL;
}

struct error *add_note(struct summary *summary, const char *note)
{
	return note ? array_append(&summary->notes, note) : error_nomem();
}

struct table *summary_table(const struct summary *summary, const struct summary_section *type)
{
	struct table *table = summary->tables.items;

	while (table->section != type)
		table++;
	return table;
}

void name_row(const struct section *section, const char *name, struct summary_row *row)
{
	ROW_SET(row, COL_FILE, text, section->file->trace->file->path);
	ROW_SET(row, COL_NAME, text, name);
}

struct error *add_row(const struct section *section, const struct summary_section *type,
		      const char *name, struct summary_row **out)
{
	*out = name ? array_push(&summary_table(section->summary, type)->stored) : NULL;
	if (!*out)
		return error_nomem();
	name_row(section, name, *out);
	return NULL;
}

struct error *add_row_source(const struct section *section, const struct summary_section *type,
			     const struct row_source *source)
{
	return array_append(&summary_table(section->summary, type)->sources, source);
}

struct error *write_if_long(const struct text_output *output, struct buf *text)
{
	return text->len < LONG_OUTPUT ? NULL : text_output_write(output, text);
}

static struct error *end_if_wanted(struct interval_sink *sink, const struct interval *interval)
{
	const struct section *section = container_of(sink, struct section, sink);

	return is_wanted_task(section, interval->task) ? section->type->sink.end(sink, interval)
						       : NULL;
}

static struct error *start_section(struct summary *summary, const struct summary_section *type,
				   struct file_state *file)
{
	struct section *section = arena_alloc(&summary->arena, MAX(type->size, sizeof(*section)));
	struct section **slot = section ? array_push(&summary->sections) : NULL;

	if (!slot)
		return error_nomem();
	*section = (struct section){ type->sink, type, summary, file };
	*slot = section;
	if (summary->options.task && type->sink.end && !type->sees_every_task)
		section->sink.end = end_if_wanted;
	TRY(analysis_add_sink(file, &section->sink));
	return type->start ? type->start(section) : NULL;
}

/* The analysis takes a task's name from its switches, so only some options need the list. */
static struct error *learns_names(void *context, const struct event_format *format, bool *learns)
{
	const struct summary *summary = context;

	(void)format;
	*learns = summary->scan->selection || summary->stacks || summary->options.task;
	return NULL;
}

static bool wants_task(const void *context, const struct file_state *file, const struct task *task)
{
	const struct summary *summary = context;

	return !summary->options.task || task_matches(summary, file, task);
}

static struct error *start(struct summary *summary)
{
	const struct analysis_options options = { summary->options.cpus };
	struct scan *scan = summary->scan;

	for (size_t i = 0; i < scan->trace_count; i++)
		if (scan->traces[i]->correction.in_seconds != summary->in_seconds)
			return error_new(
				ERR_USAGE,
				"%s and %s do not both count time in seconds; summarize them apart",
				scan->traces[0]->file->path, scan->traces[i]->file->path);
	scan->learns_names_from = learns_names;
	scan->context = summary;
	if (summary->options.wants_pictures || summary->options.tree.is_wanted)
		TRY(stacks_create(scan, &summary->stacks));
	TRY(analysis_create(scan, &options, &summary->analysis));
	if (summary->stacks)
		TRY(stacks_add_calls(summary->stacks, summary->analysis,
				     (struct task_choice){ wants_task, summary }));
	for (const struct summary_section *const *type = summary_sections; *type; type++) {
		struct table *table = array_push(&summary->tables);

		if (!table)
			return error_nomem();
		table->section = *type;
		for (size_t i = 0; i < scan->trace_count; i++)
			TRY(start_section(summary, *type, &summary->analysis->files[i]));
	}
	return NULL;
}

static never_inline struct error *count_with_options(struct summary *summary,
						     const struct scan_event *event)
{
	if (summary->options.task &&
	    !pid_matches(summary, summary->analysis->latest->file, event->pid))
		return NULL;
	TRY(array_grow_to(&summary->event_counts, (size_t)event->type->index + 1));
	summary->event_counts.items[event->type->index]++;
	if (!summary->options.task && !summary->stacks)
		summary->plain_types = summary->event_counts.count;
	return summary->stacks ? stacks_add(summary->stacks, event) : NULL;
}

static always_inline struct error *count_event(void *context, const struct scan_event *event)
{
	struct summary *summary = context;

	if (!event->is_selected || !summary->analysis->latest->cpu->is_chosen)
		return NULL;
	if (unlikely(event->type->index >= summary->plain_types))
		return count_with_options(summary, event);
	summary->event_counts.items[event->type->index]++;
	return NULL;
}

static struct error *take_turn(void *context, void *batch, bool *last)
{
	struct summary *summary = context;

	(void)batch;
	return analysis_take_turn(summary->analysis, count_event, NULL, summary, last);
}

/* An empty summary of a misspelt name would look like that of a healthy task. */
static struct error *check_task_exists(const struct summary *summary)
{
	if (!summary->options.task || summary->event_counts.count)
		return NULL;
	for (size_t i = 0; i < summary->scan->trace_count; i++) {
		const struct file_state *file = &summary->analysis->files[i];

		array_for_each(task, &file->tasks)
			if (task_matches(summary, file, *task))
				return NULL;
	}
	return error_new(ERR_USAGE,
			 "no selected event is of a thread or process '%s'; without --task, "
			 "--rows all lists them",
			 summary->options.task);
}

static void move_table_after(struct table *table, struct table *earlier)
{
	struct table moved = *table;

	memmove(earlier + 2, earlier + 1, (table - earlier - 1) * sizeof(*table));
	earlier[1] = moved;
}

static struct error *arrange_tables(struct summary *summary)
{
	if (summary->samples > summary->events / 2)
		move_table_after(summary_table(summary, &hot_functions_section),
				 summary_table(summary, &triggers_section));
	/* With very many tasks, sorting needs about as much memory as this frees. */
	for (size_t i = 0; i < summary->scan->trace_count; i++)
		tasks_drop_index(&summary->analysis->files[i]);
	array_for_each(table, &summary->tables)
		TRY(table_arrange(table, summary->options.sort_by));
	return NULL;
}

static struct error *finish(struct summary *summary)
{
	TRY(analysis_finish(summary->analysis));
	TRY(check_task_exists(summary));
	TRY(add_notes(summary));
	array_for_each(section, &summary->sections)
		if ((*section)->type->finish)
			TRY((*section)->type->finish(*section));
	marks_warn_of_limit(summary->analysis->marks, summary->options.notifier);
	if (summary->stacks)
		TRY(stacks_finish(summary->stacks));
	return summary->options.tree.is_wanted ? call_trees_finish(summary) : NULL;
}

struct error *summary_make(struct scan *scan, const struct summary_options *options,
			   struct summary **out)
{
	scoped(summary) struct summary *summary = calloc(1, sizeof(*summary));

	if (!summary)
		return error_nomem();
	summary->options = *options;
	summary->scan = scan;
	summary->in_seconds = scan->traces[0]->correction.in_seconds;
	if (options->task)
		TRY(task_option_pid(options->task, &summary->task_pid));
	TRY(start(summary));
	TRY(scan_run(scan, &(struct scan_ops){ .fill = take_turn }, summary));
	TRY(finish(summary));
	TRY(arrange_tables(summary));
	*out = take_ptr(&summary);
	return NULL;
}

void summary_free(struct summary *summary)
{
	if (!summary)
		return;
	array_for_each(section, &summary->sections)
		if ((*section)->type->release)
			(*section)->type->release(*section);
	array_for_each(table, &summary->tables)
		table_release(table);
	stacks_free(summary->stacks);
	analysis_free(summary->analysis);
	arena_release(&summary->arena);
	free((void *)summary->sections.items);
	free((void *)summary->notes.items);
	free(summary->event_counts.items);
	free(summary->tables.items);
	free(summary);
}
