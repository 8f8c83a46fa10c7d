// SPDX-License-Identifier: MIT
#include "analysis/task-filter.h"

#include "analysis/scan.h"
#include "analysis/task-option.h"

static struct error *find_fields(const struct catalog *catalog, const char *name, struct map *by_id)
{
	size_t count;
	const struct event_format *const *formats = catalog_formats(catalog, &count);

	for (size_t i = 0; i < count; i++) {
		const struct event_field *field = event_format_field(formats[i], name);

		if (field && field->kind == FIELD_SCALAR &&
		    catalog_format_by_id(catalog, formats[i]->id) == formats[i])
			TRY(map_put(by_id, formats[i]->id, (void *)field));
	}
	return NULL;
}

struct error *task_filter_add(struct task_filter *filter, const struct catalog *catalog,
			      const struct task_request *request)
{
	if (task_filter_is_empty(filter)) {
		TRY(find_fields(catalog, "pid", &filter->pid_fields));
		TRY(find_fields(catalog, "next_pid", &filter->next_pid_fields));
	}
	if (*request->name)
		return array_append(&filter->names, (struct wanted_name){ request->name });
	return map_put(&filter->pids, request->pid, filter);
}

void task_filter_release(struct task_filter *filter)
{
	map_release(&filter->pids);
	free(filter->names.items);
	map_release(&filter->pid_fields);
	map_release(&filter->next_pid_fields);
}

static bool wants_task(struct task_filter *filter, const struct trace *trace, int32_t pid)
{
	bool is_wanted = map_get(&filter->pids, pid);

	array_for_each(name, &filter->names)
		if (task_option_fits_name(name->text, tasks_name(&trace->tasks, pid)->text))
			is_wanted = name->was_met = true;
	return is_wanted;
}

static bool wants_task_in(struct task_filter *filter, const struct map *fields,
			  const struct scan_event *event)
{
	const struct event_field *field = map_get(fields, event->type->id);
	const struct trace *trace = event->stream->trace;

	return field && field_is_within(field, &event->record) &&
	       wants_task(filter, trace, field_value(field, &event->record, trace->swap));
}

bool task_filter_wants(struct task_filter *filter, const struct scan_event *event)
{
	/* All three are asked, so that each name that occurs is noted. */
	bool is_wanted = wants_task(filter, event->stream->trace, event->pid);

	is_wanted |= wants_task_in(filter, &filter->pid_fields, event);
	is_wanted |= wants_task_in(filter, &filter->next_pid_fields, event);
	return is_wanted;
}

bool task_filter_has_met(const struct task_filter *filter, const char *name)
{
	array_for_each(wanted, &filter->names)
		if (wanted->was_met && !strcmp(wanted->text, name))
			return true;
	return false;
}
