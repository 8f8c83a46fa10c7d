// SPDX-License-Identifier: MIT
/* From the patterns of -e to the kernel's events, with their filters and triggers. */
#include "base/io.h"
#include "base/words.h"
#include "kernel/snapshot.h"
#include "sources/ftrace/internal.h"

#define ENABLING_TRIGGER "enable_event:"

/* Allocates *@flags, one for each event. @patterns are separated by commas. */
static struct error *match(const struct ftrace_source *ftrace, const char *patterns,
			   bool is_checked, bool **flags)
{
	auto_free char *copy = strdup(patterns);
	char *rest = copy;

	*flags = calloc(ftrace->events.events.count + 1, sizeof(**flags));
	if (!copy || !*flags)
		return error_nomem();
	for (const char *pattern; (pattern = strtok_r(NULL, ", \t\r\n", &rest));) {
		size_t count;

		TRY(event_list_match(&ftrace->events, pattern, *flags, &count));
		if (count || !is_checked)
			continue;
		if (!ftrace->config->ignore_missing_events)
			return event_list_explain(&ftrace->events, pattern);
		notify(ftrace->context.notifier, NOTICE_INFO, "no event matches '%s'", pattern);
	}
	return NULL;
}

static struct error *select_one(struct ftrace_source *ftrace, struct ftrace_buffer *buffer,
				const struct ftrace_event_config *request)
{
	auto_free bool *matches = NULL;

	TRY(match(ftrace, ftrace_pattern_of(ftrace, request), true, &matches));
	for (size_t i = 0; i < ftrace->events.events.count; i++) {
		buffer->named[i] |= matches[i];
		if (matches[i])
			buffer->enabled[i] = !request->excluded;
	}
	return NULL;
}

struct error *ftrace_select_events(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	size_t count = ftrace->events.events.count;
	bool is_idle = !buffer->config->tracer && ftrace_needs_defaults(ftrace);

	buffer->named = calloc(count + 1, sizeof(*buffer->named));
	buffer->enabled = calloc(count + 1, sizeof(*buffer->enabled));
	buffer->filtered = calloc(count + 1, sizeof(*buffer->filtered));
	buffer->sets = calloc(count + 1, sizeof(*buffer->sets));
	if (!buffer->named || !buffer->enabled || !buffer->filtered || !buffer->sets)
		return error_nomem();
	TRY(ftrace_select_sets(ftrace, buffer));
	array_for_each(request, &buffer->config->events) {
		TRY(select_one(ftrace, buffer, request));
		is_idle &= !request->triggers.list.count;
	}
	ftrace_drop_named_syscalls(ftrace, buffer);
	for (size_t i = 0; i < count; i++) {
		ftrace->needs_format[i] |= buffer->enabled[i];
		is_idle &= !buffer->enabled[i];
		if (buffer->enabled[i])
			ftrace_note_sets(ftrace, buffer->sets[i]);
	}
	if (is_idle && !ftrace_has_command_syscalls(ftrace, buffer))
		notify(ftrace->context.notifier, NOTICE_WARNING, "no event is enabled in %s%s",
		       buffer->config->name ? "the instance " : "the top buffer",
		       buffer->config->name ? buffer->config->name : "");
	return NULL;
}

static struct error *join_filters(const struct ftrace_words *filters, struct buf *all)
{
	array_for_each(filter, &filters->list) {
		buf_puts(all, all->len ? " && " : "");
		buf_printf(all, filters->list.count > 1 ? "(%s)" : "%s", *filter);
	}
	return buf_check(all);
}

static struct error *explain_refusal(const struct ftrace_source *ftrace, struct error *err,
				     const struct event_name *event, size_t refusals)
{
	const struct probe *probe = probes_find(&ftrace->probes.made, &ftrace->tracing, event);

	if (probe && probe->fields.names.len)
		return error_advise(err, "its fields are%.*s", (int)probe->fields.names.len,
				    probe->fields.names.data);
	if (probe)
		return error_advise(err, "name the arguments that it needs, as in FUNCTION(NAME)");
	if (refusals > 1)
		err = error_advise(err, "no other event of its -e takes it either");
	return error_advise(err, "its fields are in %s/%s", ftrace->tracing.path,
			    event_file(event, "format").text);
}

/* As with the kernel's filter of a whole system, it is enough that one of the events takes it. */
static struct error *set_filter_of(struct ftrace_source *ftrace, struct ftrace_buffer *buffer,
				   const struct ftrace_event_config *request)
{
	auto_error struct error *first_refusal = NULL;
	auto_free bool *matches = NULL;
	auto_buf struct buf filter = { 0 };
	const struct event_name *refuser = NULL;
	size_t taken = 0, refusals = 0, unfiltered = 0;
	bool is_overridden = false;

	TRY(match(ftrace, ftrace_pattern_of(ftrace, request), false, &matches));
	TRY(join_filters(&request->filters, &filter));
	for (size_t i = 0; i < ftrace->events.events.count; i++) {
		const struct event_name *event = &ftrace->events.events.items[i];

		is_overridden |= matches[i] && buffer->filtered[i];
		if (!matches[i] || buffer->filtered[i])
			continue;

		struct error *err = event_set_filter(&buffer->instance, event, buf_string(&filter));

		if (err && error_kind(err) != ERR_USAGE)
			return err;
		buffer->filtered[i] = !err;
		taken += !err;
		unfiltered += err && buffer->enabled[i];
		if (err && !refusals++)
			refuser = event;
		first_refusal = error_first(first_refusal, err);
	}
	TRY(events_clear_filters_together(&buffer->instance, &ftrace->events, matches));
	if (refuser && !taken && !is_overridden)
		return explain_refusal(ftrace, take_ptr(&first_refusal), refuser, refusals);
	if (unfiltered)
		notify(ftrace->context.notifier, NOTICE_WARNING,
		       "the filter '%s' suits only %zu of the events of '-e %s'; the other %zu are "
		       "recorded without it",
		       buf_string(&filter), taken, request->pattern, unfiltered);
	return NULL;
}

struct error *ftrace_set_filters(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	const struct ftrace_buffer_config *config = buffer->config;

	/* Backwards, since an event gets the last filter that suits it. */
	for (size_t i = config->events.count; i--;)
		if (config->events.items[i].filters.list.count)
			TRY(set_filter_of(ftrace, buffer, &config->events.items[i]));
	if (ftrace->config->purpose == FTRACE_SET || ftrace->config->continues)
		return NULL;
	/* An earlier user of the buffer may have left a filter on. */
	for (size_t i = 0; i < ftrace->events.events.count; i++)
		if (buffer->enabled[i] && !buffer->filtered[i])
			TRY(event_set_filter(&buffer->instance, &ftrace->events.events.items[i],
					     NULL));
	return NULL;
}

/* @target is "SYSTEM:EVENT", and perhaps a count or a filter. */
static struct error *foresee_enabling(struct ftrace_source *ftrace, struct ftrace_buffer *buffer,
				      const char *target)
{
	for (size_t i = 0; i < ftrace->events.events.count; i++) {
		const struct event_name *event = &ftrace->events.events.items[i];
		struct short_text name = strf("%s:%s", event->system, event->name);
		size_t len = strlen(name.text);

		if (strncmp(target, name.text, len) || !strchr(": \t", target[len]))
			continue;
		ftrace->needs_format[i] = true;
		if (!ftrace_is_recording(ftrace))
			continue;
		if (!buffer->filtered[i])
			TRY(event_set_filter(&buffer->instance, event, NULL));
		TRY(event_disable_later(&buffer->instance, event));
	}
	return NULL;
}

static struct error *foresee_snapshot(struct ftrace_source *ftrace, struct instance *instance)
{
	if (ftrace_is_recording(ftrace))
		notify(ftrace->context.notifier, NOTICE_WARNING,
		       "a snapshot takes the events that were not read yet out of the recording; with -k, "
		       "they stay in tracefs's snapshot file");
	if (instance->is_ours || snapshot_is_allocated(instance))
		return NULL;
	return journal_note_commands(ftrace->tracing.journal,
				     instance_path(instance, "snapshot").text, "0");
}

struct error *ftrace_foresee(struct ftrace_source *ftrace, struct ftrace_buffer *buffer,
			     const char *command)
{
	const char *enabling = strstr(command, ENABLING_TRIGGER);

	if (enabling)
		TRY(foresee_enabling(ftrace, buffer, enabling + strlen(ENABLING_TRIGGER)));
	if (has_prefix(command, "snapshot") || strstr(command, ".snapshot()"))
		TRY(foresee_snapshot(ftrace, &buffer->instance));
	/* A histogram that uses timestamps switches the buffer's clock. */
	if (strstr(command, "common_timestamp"))
		TRY(instance_save(&buffer->instance, "trace_clock"));
	return NULL;
}

static struct error *set_triggers_of(struct ftrace_source *ftrace, struct ftrace_buffer *buffer,
				     const struct ftrace_event_config *request)
{
	auto_free bool *matches = NULL;

	TRY(match(ftrace, ftrace_pattern_of(ftrace, request), false, &matches));
	array_for_each(typed, &request->triggers.list) {
		auto_buf struct buf trigger = { 0 };

		TRY(ftrace_translate_trigger(ftrace, *typed, &trigger));
		TRY(ftrace_foresee(ftrace, buffer, buf_string(&trigger)));
		for (size_t i = 0; i < ftrace->events.events.count; i++)
			if (matches[i])
				TRY(event_add_trigger(&buffer->instance,
						      &ftrace->events.events.items[i],
						      buf_string(&trigger)));
	}
	return NULL;
}

struct error *ftrace_set_triggers(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	array_for_each(request, &buffer->config->events)
		if (request->triggers.list.count)
			TRY(set_triggers_of(ftrace, buffer, request));
	TRY(ftrace_set_profile_stacks(ftrace, buffer));
	return ftrace_set_wait_stacks(ftrace, buffer);
}

static bool has_histogram(const struct ftrace_event_config *request)
{
	array_for_each(trigger, &request->triggers.list)
		if (has_prefix(*trigger, "hist:"))
			return true;
	return false;
}

struct error *ftrace_read_histograms(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	auto_free bool *matches = NULL;
	auto_buf struct buf patterns = { 0 };

	array_for_each(request, &buffer->config->events)
		if (has_histogram(request))
			buf_printf(&patterns, "%s,", ftrace_pattern_of(ftrace, request));
	TRY(buf_check(&patterns));
	if (!patterns.len)
		return NULL;
	TRY(match(ftrace, buf_string(&patterns), false, &matches));
	for (size_t i = 0; i < ftrace->events.events.count; i++) {
		const struct event_name *event = &ftrace->events.events.items[i];

		if (!matches[i])
			continue;
		buf_printf(&buffer->histograms, "the histogram of %s:%s:\n",
			   event_shown_system(event), event->name);
		TRY(read_file(buffer->instance.dir, event_file(event, "hist").text,
			      &buffer->histograms));
	}
	return NULL;
}
