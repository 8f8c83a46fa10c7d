// SPDX-License-Identifier: MIT
#include "analysis/selection.h"

#include "analysis/scan.h"
#include "event/filter.h"

struct trace_filters {
	struct filter *wanted;	 /* NULL if there is no such filter */
	struct filter *unwanted; /* those after -v */
	struct task_filter tasks;
};

struct selection {
	struct timeline *timeline;
	ARRAY(struct trace_filters) traces;
	bool *last_was_wanted; /* by stream */
	uint8_t hidden_flags;
};

static struct error *add_filter(struct selection *selection, struct trace *const *traces,
				const struct filter_request *request)
{
	auto_free struct catalog **catalogs =
		calloc(selection->traces.count + 1, sizeof(*catalogs));
	size_t count = 0;
	int file = -1;

	if (!catalogs)
		return error_nomem();
	for (size_t i = 0; i < selection->traces.count; i++) {
		struct trace_filters *filters = &selection->traces.items[i];
		struct filter **filter = request->negated ? &filters->unwanted : &filters->wanted;

		file += !trace_repeats_file(traces[i]);
		if (request->trace_index != EVERY_TRACE && request->trace_index != file)
			continue;
		if (!*filter)
			TRY(filter_create(traces[i]->catalog, filter));
		TRY(filter_add(*filter, request->text, request->negated));
		catalogs[count++] = traces[i]->catalog;
	}
	return filter_check(request->text, catalogs, count,
			    count ? traces[0]->file->notifier : NULL);
}

static struct error *add_task(struct selection *selection, struct trace *const *traces,
			      const struct task_request *request)
{
	int file = -1;

	for (size_t i = 0; i < selection->traces.count; i++) {
		file += !trace_repeats_file(traces[i]);
		if (request->trace_index == EVERY_TRACE || request->trace_index == file)
			TRY(task_filter_add(&selection->traces.items[i].tasks, traces[i]->catalog,
					    request));
	}
	return NULL;
}

bool selection_may_hide(const struct selection_options *options)
{
	return options->filters.count || options->tasks.count || options->hide_hardirq ||
	       options->hide_softirq;
}

struct error *selection_create(struct trace *const *traces, size_t count, struct timeline *timeline,
			       const struct selection_options *options, struct selection **out)
{
	*out = NULL;
	if (!selection_may_hide(options))
		return NULL;

	scoped(selection) struct selection *selection = calloc(1, sizeof(*selection));

	if (!selection)
		return error_nomem();
	selection->timeline = timeline;
	selection->hidden_flags = (options->hide_hardirq ? TRACE_FLAG_HARDIRQ : 0) |
				  (options->hide_softirq ? TRACE_FLAG_SOFTIRQ : 0);
	selection->last_was_wanted = calloc(timeline_stream_count(timeline) + 1, sizeof(bool));
	if (!selection->last_was_wanted)
		return error_nomem();
	TRY(array_grow_to(&selection->traces, count));
	array_for_each(request, &options->filters)
		TRY(add_filter(selection, traces, request));
	array_for_each(request, &options->tasks)
		TRY(add_task(selection, traces, request));
	*out = take_ptr(&selection);
	return NULL;
}

void selection_free(struct selection *selection)
{
	if (!selection)
		return;
	array_for_each(filters, &selection->traces) {
		filter_free(filters->wanted);
		filter_free(filters->unwanted);
		task_filter_release(&filters->tasks);
	}
	free(selection->traces.items);
	free(selection->last_was_wanted);
	free(selection);
}

void selection_describe(const struct selection *selection, struct buf *out)
{
	if (!selection)
		return;
	array_for_each(filters, &selection->traces) {
		filter_describe(filters->wanted, out);
		filter_describe(filters->unwanted, out);
	}
}

void selection_warn_of_names(const struct selection *selection,
			     const struct selection_options *options,
			     const struct notifier *notifier)
{
	if (!selection)
		return;
	array_for_each(request, &options->tasks) {
		bool was_met = !*request->name;

		array_for_each(filters, &selection->traces)
			was_met |= task_filter_has_met(&filters->tasks, request->name);
		if (!was_met)
			notify(notifier, NOTICE_WARNING,
			       "--comm: no event is of a task named '%s'; 'flyrec summary' lists the tasks",
			       request->name);
	}
}

static bool picks_events(const struct trace_filters *filters)
{
	return filters->wanted || !task_filter_is_empty(&filters->tasks);
}

bool selection_only_hides(const struct selection *selection)
{
	array_for_each(filters, &selection->traces)
		if (picks_events(filters))
			return false;
	return true;
}

static bool passes(const struct selection *selection, const struct scan_event *event)
{
	const struct cpu_stream *stream = event->stream;
	struct trace_filters *filters = &selection->traces.items[stream->trace_index];
	const struct event_format *format = event->type->format;
	bool is_of_task =
		!task_filter_is_empty(&filters->tasks) && task_filter_wants(&filters->tasks, event);

	if (event->flags & selection->hidden_flags)
		return false;
	if (!format)
		return is_of_task || !picks_events(filters);

	const char *comm = event_task(event)->text;
	bool is_stack =
		event->type->role == ROLE_KERNEL_STACK || event->type->role == ROLE_USER_STACK;

	if (filters->unwanted && !filter_shows(filters->unwanted, format, &event->record, comm))
		return false;
	return is_of_task || !picks_events(filters) ||
	       (is_stack && selection->last_was_wanted[stream->index]) ||
	       (filters->wanted && filter_shows(filters->wanted, format, &event->record, comm));
}

bool selection_wants(struct selection *selection, const struct scan_event *event)
{
	const struct trace_filters *filters = &selection->traces.items[event->stream->trace_index];
	bool is_wanted = passes(selection, event);

	if (unlikely(filter_has_failed(filters->wanted) || filter_has_failed(filters->unwanted))) {
		timeline_fail(selection->timeline, error_nomem());
		return false;
	}
	return selection->last_was_wanted[event->stream->index] = is_wanted;
}
