// SPDX-License-Identifier: MIT
/*
 * The metadata of an extract. Reading it makes events of its own, which a running buffer stores
 * in the place of those that are wanted, so most of it waits until they are taken. But
 * no event is stored before its format.
 */
#include "kernel/collect.h"

#include "base/io.h"
#include "kernel/enum-names.h"
#include "kernel/kallsyms.h"
#include "sources/extract/internal.h"

static struct error *add_task(void *table, pid_t pid, pid_t tid, const char *name)
{
	TRY(task_table_place(table, tid, pid));
	return task_table_offer_name(table, tid, TASK_NOW, name, COMM_SIZE);
}

/* The kernel's list has the last word: it knows the tasks that have ended, but only a few. */
static struct error *describe_tasks(struct extract_source *extract, bool asks_proc)
{
	struct task_names *names = extract->context.task_names;
	auto_buf struct buf saved = { 0 };

	/* The formats may come last, so the events cannot be searched for their tasks. */
	names->follows_all = names->has_unseen_events = true;
	if (asks_proc)
		TRY(process_visit_all_tasks(add_task, &names->table));
	buf_append(&saved, extract->saved_cmdlines.data, extract->saved_cmdlines.len);
	return task_table_fill_gaps(&names->table, &saved);
}

/* The buffers may hold events that have since been disabled, so every format is needed. */
static struct error *describe_formats(struct extract_source *extract)
{
	struct metadata *metadata = extract->context.metadata;

	TRY(collect_all_formats(extract->tracing->dir, metadata));
	extract->lacks_formats = false;
	return enum_names_resolve(metadata, extract->context.notifier);
}

/* So that the file can be read even if we are killed, once events have been consumed. */
static struct error *collect_likely_formats(struct extract_source *extract)
{
	struct metadata *metadata = extract->context.metadata;

	array_for_each(buffer, &extract->buffers)
		TRY(collect_enabled_formats(&buffer->instance, metadata));
	format_ids_collect(&extract->first_formats, metadata);
	return enum_names_resolve(metadata, extract->context.notifier);
}

struct error *extract_collect_missing(struct extract_source *extract)
{
	struct sink *sink = extract->sink;
	struct error *err = NULL;

	pthread_mutex_lock(&extract->formats_lock);
	if (extract->lacks_formats && !extract->has_tried_formats) {
		extract->has_tried_formats = true;
		err = describe_formats(extract) ?: sink_call(sink, checkpoint);
	}
	pthread_mutex_unlock(&extract->formats_lock);
	return err;
}

struct error *extract_collect_first(struct extract_source *extract)
{
	const struct instance *first = &extract->buffers.items[0].instance;
	struct metadata *metadata = extract->context.metadata;

	/* The pids and addresses of a previous boot now mean something else. */
	if (!extract->findings->is_previous_boot) {
		error_free(read_file(extract->tracing->dir, "saved_cmdlines",
				     &extract->saved_cmdlines));
		TRY(describe_tasks(extract, false));
		TRY(collect_printk_formats(extract->tracing->dir, metadata));
	}
	TRY(collect_headers(first->dir, metadata));
	TRY(collect_clock(first->dir, metadata));
	if (extract->config->date)
		TRY(error_wrap(collect_date(first, (struct tick_scale){ 0 }, metadata), "--date"));
	array_for_each(buffer, &extract->buffers) {
		/* The kernel keeps no counts for a snapshot. */
		if (buffer->part == EXTRACT_LIVE)
			TRY(collect_cpu_stats(&buffer->instance, buffer->instance.name, metadata));
		extract->lacks_formats |= buffer->is_running;
	}
	TRY(kallsyms_open_or_warn(extract->tracing, extract->config->show_symbols,
				  &extract->kallsyms_fd));
	if (!extract->findings->is_previous_boot)
		return extract->lacks_formats ? collect_likely_formats(extract)
					      : describe_formats(extract);
	/* Whatever can fail comes before a crash log is taken. */
	TRY(describe_formats(extract));
	return extract_collect_previous_boot(extract);
}

static struct error *describe_kernel_symbols(struct extract_source *extract)
{
	bool are_hidden;

	TRY(collect_symbols(extract->tracing->dir, extract->kallsyms_fd, extract->context.metadata,
			    &are_hidden));
	if (are_hidden)
		kallsyms_warn_hidden(extract->tracing, extract->config->show_symbols, false);
	return NULL;
}

/* The events decide: the options may have changed since, or the events be from the last boot. */
static struct error *describe_arguments(struct extract_source *extract)
{
	array_for_each(base, &extract->source.streams)
		TRY(collect_btf_if_needed(
			extract->context.metadata,
			&container_of(*base, struct extract_stream, stream)->sizes));
	return NULL;
}

struct error *extract_collect_last(struct extract_source *extract)
{
	struct error *err = extract->lacks_formats ? describe_formats(extract) : NULL;

	if (!extract->findings->is_previous_boot) {
		warn_if_failed(extract->context.notifier, describe_tasks(extract, true));
		warn_if_failed(extract->context.notifier, describe_kernel_symbols(extract));
	}
	warn_if_failed(extract->context.notifier, describe_arguments(extract));
	return err;
}
