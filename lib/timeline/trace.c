// SPDX-License-Identifier: MIT
#include "timeline/trace.h"

#include "format/recent-names.h"

/* Each keeps its memory to the end. */
#define MOST_RENAMES 1000000

static struct error *parse_option(struct trace *trace, enum trace_id id,
				  struct error *(*parse)(struct tasks *, struct buf *))
{
	const struct trace_option *option = trace_file_option(trace->file, id);
	auto_buf struct buf text = { 0 };

	if (!option)
		return NULL;
	buf_append(&text, option->data, option->size);
	return parse(&trace->tasks, &text);
}

struct error *trace_load_processes(struct trace *trace)
{
	if (!trace->is_of_listed_boot || trace->tasks.lists_processes)
		return NULL;
	return parse_option(trace, ID_TASK_PROCESSES, tasks_parse_processes);
}

static struct error *load_earlier_tasks(struct trace *trace)
{
	if (!trace_file_option(trace->file, ID_EARLIER_TASKS))
		return NULL;
	/* That list is of each pid's last task, so it cannot be read once a scan has gone back. */
	TRY(trace_load_processes(trace));
	return parse_option(trace, ID_EARLIER_TASKS, tasks_parse_earlier);
}

uint64_t trace_reuse_time(const struct trace *trace, const struct pid_reuse *reuse)
{
	const struct correction *correction = &trace->correction;

	return correction_apply(correction, correction_shift(correction, true, 0), reuse->ts);
}

/* The file's task names are those of the boot that made it. */
static struct error *adopt_boot(struct trace *trace, const char *info)
{
	auto_buf struct buf names = { 0 };

	catalog_set_boot(trace->catalog, info);
	trace->is_of_listed_boot = !info;
	if (!info) {
		TRY(trace_file_flawed(trace->file,
				      trace_file_read_text(trace->file, PART_CMDLINES, &names)));
		TRY(recent_names_merge(trace_file_option(trace->file, ID_RECENT_NAMES), &names));
		TRY(tasks_parse(&trace->tasks, &names));
		TRY(load_earlier_tasks(trace));
		TRY(user_names_parse(&trace->user_names,
				     trace_file_option(trace->file, ID_USER_NAMES)));
	}
	trace->renames_left = trace->tasks.by_pid.count ? 0 : MOST_RENAMES;
	return NULL;
}

static struct error *read_descriptions(struct trace *trace,
				       const struct correction_options *options)
{
	trace->swap = trace->file->abi.swap;
	trace->asked = *options;
	TRY(catalog_open(trace->file, &trace->catalog));
	TRY(correction_init(&trace->correction, trace->file, options));
	TRY(error_wrap(boots_find(&trace->boots, trace->file), "%s", trace->file->path));
	return adopt_boot(trace, trace->boots.count > 1 ? "" : trace->boots.infos[0]);
}

struct error *trace_open(const char *path, const struct correction_options *options,
			 const struct notifier *notifier, struct trace **out)
{
	scoped(trace) struct trace *trace = calloc(1, sizeof(*trace));

	if (!trace)
		return error_nomem();
	TRY(trace_file_open(path, notifier, &trace->file));
	TRY(read_descriptions(trace, options));
	*out = take_ptr(&trace);
	return NULL;
}

struct error *trace_reopen(const struct trace *first, const struct notifier *notifier,
			   struct trace **out)
{
	scoped(trace) struct trace *trace = calloc(1, sizeof(*trace));

	if (!trace)
		return error_nomem();
	TRY(trace_file_reopen(first->file, &trace->file));
	TRY(read_descriptions(trace, &first->asked));
	if (first->is_one_of_boots)
		TRY(trace_narrow_to_boot(trace, first->boot));
	trace->file->notifier = notifier;
	*out = take_ptr(&trace);
	return NULL;
}

struct error *trace_narrow_to_boot(struct trace *trace, size_t boot)
{
	if (boot >= trace->boots.count)
		return error_new(ERR_DAMAGED, "%s changed while it was read", trace->file->path);
	trace->is_one_of_boots = true;
	trace->boot = boot;
	return adopt_boot(trace, trace->boots.infos[boot]);
}

bool trace_has_buffer(const struct trace *trace, const struct trace_buffer *buffer)
{
	return !trace->is_one_of_boots ||
	       trace->boots.by_buffer[buffer - trace->file->buffers.items] == trace->boot;
}

bool traces_have_several_files(struct trace *const *traces, size_t count)
{
	for (size_t i = 1; i < count; i++)
		if (!trace_repeats_file(traces[i]))
			return true;
	return false;
}

void trace_close(struct trace *trace)
{
	if (!trace)
		return;
	boots_release(&trace->boots);
	correction_release(&trace->correction);
	free(trace->user_names.list.items);
	tasks_release(&trace->tasks);
	catalog_free(trace->catalog);
	trace_file_close(trace->file);
	free(trace);
}

struct error *trace_list_open(struct trace_list *list, const char *path,
			      const struct correction_options *options,
			      const struct notifier *notifier)
{
	size_t first = list->count;

	for (size_t boot = 0, count = 1; boot < count; boot++) {
		struct trace **trace = array_push(list);

		if (!trace)
			return error_nomem();
		TRY(boot ? trace_reopen(list->items[first], notifier, trace)
			 : trace_open(path, options, notifier, trace));
		count = list->items[first]->boots.count;
	}
	for (size_t i = first; list->count - first > 1 && i < list->count; i++)
		TRY(trace_narrow_to_boot(list->items[i], i - first));
	return NULL;
}

void trace_list_close(struct trace_list *list)
{
	array_for_each(trace, list)
		trace_close(*trace);
	free((void *)list->items);
}

struct error *trace_need_events(const struct trace *trace, const struct notifier *notifier)
{
	struct trace_file *file = trace->file;

	if (!file->latency.offset)
		return NULL;
	if (!trace_file_has_events(file))
		return error_new(
			ERR_UNSUPPORTED,
			"%s holds a latency tracer's text, and no events; 'flyrec report' prints it",
			file->path);
	notify(notifier, NOTICE_WARNING,
	       "%s also holds a latency trace, which is left out; 'flyrec report --latency' prints it",
	       file->path);
	return NULL;
}

struct error *trace_damage_error(const struct trace *trace)
{
	return error_new(ERR_DAMAGED, "%s is cut short or damaged, so events may be missing",
			 trace->file->path);
}

struct error *trace_check_whole(const struct trace *trace)
{
	return trace->file->incomplete ? trace_damage_error(trace) : NULL;
}
