// SPDX-License-Identifier: MIT
#include "kernel/events.h"

#include <errno.h>
#include <fnmatch.h>

#include "base/directory.h"
#include "base/io.h"
#include "base/lines.h"
#include "base/nearest.h"
#include "base/words.h"
#include "kernel/setting.h"

#define PARSE_ERROR "parse_error: "
#define OWN_PREFIX "flyrec_own_"
/* Up to this many filters of one system are taken off faster one by one. */
#define FEW_FILTERS 8

static int compare_events(const void *a, const void *b)
{
	const struct event_name *left = a, *right = b;
	int order = strcmp(left->system, right->system);

	return order ? order : strcmp(left->name, right->name);
}

struct error *event_list_parse(struct event_list *list, struct buf *text)
{
	struct lines lines = lines_of(text);

	for (const char *line; (line = lines_next(&lines));) {
		const char *colon = strchr(line, ':');

		if (!colon)
			continue;

		char *copy = arena_string(&list->strings, line, strlen(line));
		struct event_name *event = copy ? array_push(&list->events) : NULL;

		if (!event)
			return error_nomem();
		copy[colon - line] = '\0';
		*event = (struct event_name){ copy, copy + (colon - line) + 1 };
	}
	if (list->events.count)
		qsort(list->events.items, list->events.count, sizeof(struct event_name),
		      compare_events);
	return buf_check(text);
}

static struct short_text own_name(const struct tracing *tracing, const char *purpose)
{
	struct short_text name = strf(OWN_PREFIX "%s_%s", purpose, journal_name(tracing->journal));

	for (char *dash; (dash = strchr(name.text, '-'));)
		*dash = '_';
	return name;
}

struct short_text event_own_system(const struct tracing *tracing)
{
	return own_name(tracing, PROBE_SYSTEM);
}

const char *event_shown_system(const struct event_name *event)
{
	const char *prefix = OWN_PREFIX PROBE_SYSTEM "_";

	return !has_prefix(event->system, prefix) ? event->system : PROBE_SYSTEM;
}

static bool is_reserved(const struct event_name *event, const struct tracing *tracing)
{
	if (!strcmp(event->system, SYNTHETIC_SYSTEM))
		return has_prefix(event->name, OWN_PREFIX);
	return has_prefix(event->system, OWN_PREFIX) &&
	       (!tracing->journal || strcmp(event->system, event_own_system(tracing).text));
}

/* Whoever enabled one would keep it from being removed, or lose their buffer's events with it. */
static void drop_own_events(struct event_list *list, const struct tracing *tracing)
{
	size_t kept = 0;

	array_for_each(event, &list->events)
		if (!is_reserved(event, tracing))
			list->events.items[kept++] = *event;
	list->events.count = kept;
}

struct error *event_list_load(struct event_list *list, const struct tracing *tracing)
{
	auto_string_list struct string_list built_in = { 0 };
	auto_buf struct buf text = { 0 };

	/* One file: walking events/ makes the kernel build thousands of inodes. */
	TRY(read_file(tracing->dir, "available_events", &text));
	TRY(directory_list(tracing->dir, "events/" BUILT_IN_SYSTEM, "*", &built_in));
	array_for_each(name, &built_in.names)
		if (strcmp(*name, "enable") && strcmp(*name, "filter"))
			buf_printf(&text, BUILT_IN_SYSTEM ":%s\n", *name);
	TRY(event_list_parse(list, &text));
	drop_own_events(list, tracing);
	return NULL;
}

struct error *event_create_own(struct tracing *tracing, const char *purpose,
			       struct short_text *name)
{
	const char *file = "synthetic_events";

	*name = own_name(tracing, purpose);
	TRY(journal_note_commands(tracing->journal, file, strf("!%s", name->text).text));
	return setting_append(tracing->dir, file, strf("%s int pid", name->text).text);
}

void event_list_release(struct event_list *list)
{
	free(list->events.items);
	arena_release(&list->strings);
	*list = (struct event_list){ 0 };
}

static bool is_built_in(const struct event_name *event)
{
	return !strcmp(event->system, BUILT_IN_SYSTEM);
}

static bool glob_matches(const char *glob, const char *name)
{
	if (strpbrk(glob, "*?[\\"))
		return !fnmatch(glob, name, 0);
	return !*glob || !strcmp(glob, name);
}

/* @second is NULL where the pattern is one word. */
static bool event_matches(const struct event_name *event, const char *first, const char *second)
{
	/* Most take no filter or trigger, so a glob must not sweep them in. */
	if (is_built_in(event) && strcmp(first, BUILT_IN_SYSTEM) && strcmp(first, event->name))
		return false;

	bool is_in_system =
		!strcmp(first, event->system) || glob_matches(first, event_shown_system(event));

	if (second)
		return is_in_system && glob_matches(second, event->name);
	return !strcmp(first, "all") || is_in_system || glob_matches(first, event->name);
}

struct error *event_list_match(const struct event_list *list, const char *pattern, bool *flags,
			       size_t *count)
{
	auto_free char *first = strdup(pattern);

	if (!first)
		return error_nomem();

	char *second = strpbrk(first, ":/");

	if (second)
		*second++ = '\0';
	*count = 0;
	if (!*first && !(second && *second))
		return NULL;
	for (size_t i = 0; i < list->events.count; i++) {
		if (event_matches(&list->events.items[i], first, second)) {
			flags[i] = true;
			++*count;
		}
	}
	return NULL;
}

/* Turns the names in @nearest, which are those of events, into SYSTEM:EVENT. */
static void qualify(const struct event_list *list, struct nearest *nearest,
		    struct short_text full[NEAREST_KEPT])
{
	for (size_t i = 0; i < nearest->count; i++) {
		array_for_each(event, &list->events) {
			if (event->name != nearest->best[i].name)
				continue;
			full[i] = strf("%s:%s", event_shown_system(event), event->name);
			nearest->best[i].name = full[i].text;
		}
	}
}

/* Whether @name is of an event or a system that some kernels have, and this one lacks. */
static bool is_missing_feature(const struct event_list *list, const char *name)
{
	array_for_each(event, &list->events)
		if (!strcmp(event->system, name) || !strcmp(event->name, name))
			return false;
	return feature_needs(FEATURE_EVENT, name);
}

struct error *event_list_explain(const struct event_list *list, const char *pattern)
{
	struct error *err = error_new(ERR_USAGE, "no event matches '%s'", pattern);
	size_t system_len = strcspn(pattern, ":/");
	struct short_text system = strf("%.*s", (int)system_len, pattern);
	const char *name = pattern + system_len + (pattern[system_len] != '\0');
	bool names_event = *name && strcmp(name, "*");
	struct nearest nearest = { .typed = names_event ? name : system.text };
	struct short_text full[NEAREST_KEPT];
	bool is_system_call = !fnmatch("sys_e@(nter|xit)_*", nearest.typed, FNM_EXTMATCH);
	const char *owner = is_system_call ? "syscalls" : system.text;

	if (is_missing_feature(list, nearest.typed))
		return feature_advise(err, FEATURE_EVENT, nearest.typed);
	if (is_missing_feature(list, owner))
		return feature_advise(err, FEATURE_EVENT, owner);
	array_for_each(event, &list->events) {
		if (!names_event)
			nearest_offer(&nearest, event_shown_system(event));
		nearest_offer(&nearest, event->name);
	}
	if (!nearest.count)
		return error_advise(err, "tracefs lists them in available_events");
	if (names_event)
		qualify(list, &nearest, full);
	return nearest_advise(&nearest, err);
}

struct error *event_list_find_one(const struct event_list *list, const char *name,
				  const struct event_name **event)
{
	size_t system_len = strcspn(name, ":/");
	const char *own_name = name[system_len] ? name + system_len + 1 : name;

	*event = NULL;
	array_for_each(each, &list->events) {
		if (strcmp(each->name, own_name))
			continue;
		if (name[system_len] &&
		    (strncmp(each->system, name, system_len) || each->system[system_len]))
			continue;
		if (*event)
			return error_new(ERR_USAGE,
					 "there are two events '%s'; write %s:%s or %s:%s", name,
					 (*event)->system, name, each->system, name);
		*event = each;
	}
	return *event ? NULL : event_list_explain(list, name);
}

struct short_text event_file(const struct event_name *event, const char *file)
{
	return strf("events/%s/%s/%s", event->system, event->name, file);
}

/* A line for set_event. @name may be "*". */
static struct short_text switch_line(const char *system, const char *name, bool on)
{
	return strf("%s%s:%s", on ? "" : "!", system, name);
}

static struct error *switch_later(struct instance *instance, const char *system, const char *name,
				  bool on)
{
	if (instance->is_ours)
		return NULL;
	return journal_note_commands(instance->tracing->journal,
				     instance_path(instance, "set_event").text,
				     switch_line(system, name, on).text);
}

struct error *event_disable_later(struct instance *instance, const struct event_name *event)
{
	return switch_later(instance, event->system, event->name, false);
}

static struct error *switch_now(struct instance *instance, const char *system, const char *name,
				bool on)
{
	TRY(switch_later(instance, system, name, !on));
	return error_wrap(
		setting_append(instance->dir, "set_event", switch_line(system, name, on).text),
		"%s %s:%s", on ? "enable" : "disable", system, name);
}

/* Of the system that starts at @first, and ends before *@end: how many events are flagged. */
static size_t count_in_system(const struct event_list *list, const bool *flags, size_t first,
			      size_t *end)
{
	const struct event_name *events = list->events.items;
	size_t count = 0;

	for (*end = first;
	     *end < list->events.count && !strcmp(events[*end].system, events[first].system);)
		count += flags[(*end)++];
	return count;
}

static struct error *switch_flagged(struct instance *instance, const struct event_list *list,
				    const bool *flags, bool on)
{
	const struct event_name *events = list->events.items;

	for (size_t first = 0, end; first < list->events.count; first = end) {
		const char *system = events[first].system;
		size_t count = count_in_system(list, flags, first, &end);
		/* The list does not have all the synthetic ones. */
		bool is_whole = count == end - first && strcmp(system, SYNTHETIC_SYSTEM);

		if (is_built_in(&events[first]))
			continue;
		/* Each write has the kernel search all of its events. */
		if (is_whole)
			TRY(switch_now(instance, system, "*", on));
		for (size_t i = first; i < end && !is_whole; i++)
			if (flags[i])
				TRY(switch_now(instance, system, events[i].name, on));
	}
	return NULL;
}

struct error *events_enable(struct instance *instance, const struct event_list *list,
			    const bool *flags)
{
	return switch_flagged(instance, list, flags, true);
}

struct error *events_disable(struct instance *instance, const struct event_list *list,
			     const bool *flags)
{
	return switch_flagged(instance, list, flags, false);
}

struct error *events_find_enabled(const struct instance *instance, const struct event_list *list,
				  bool *flags)
{
	__attribute__((cleanup(event_list_release))) struct event_list listed = { 0 };
	auto_buf struct buf text = { 0 };

	TRY(read_file(instance->dir, "set_event", &text));
	TRY(event_list_parse(&listed, &text));
	array_for_each(event, &listed.events) {
		const struct event_name *known =
			bsearch(event, list->events.items, list->events.count, sizeof(*event),
				compare_events);

		if (known)
			flags[known - list->events.items] =
				!setting_is(instance->dir, event_file(event, "enable").text, "0*");
	}
	return NULL;
}

static struct error *clear_filter_later(struct instance *instance, const char *file)
{
	if (instance->is_ours)
		return NULL;
	return journal_note_commands(instance->tracing->journal, instance_path(instance, file).text,
				     "0");
}

struct error *event_set_filter(struct instance *instance, const struct event_name *event,
			       const char *filter)
{
	struct short_text file = event_file(event, "filter");
	auto_buf struct buf shown = { 0 };

	if (!filter)
		return instance->is_ours ? NULL : instance_set_if_present(instance, file.text, "0");
	TRY(instance_save(instance, file.text));

	struct error *err = setting_write(instance->dir, file.text, filter);

	if (!err)
		return NULL;
	error_free(read_file(instance->dir, file.text, &shown));

	const char *reason = strstr(buf_string(&shown), PARSE_ERROR);

	if (reason) {
		reason += strlen(PARSE_ERROR);
		error_free(err);
		err = error_new(ERR_USAGE, "the kernel says: %.*s", (int)strcspn(reason, "\n"),
				reason);
	}
	/* The complaint filters nothing, but would stay on show in the file. */
	error_free(clear_filter_later(instance, file.text));
	return error_wrap(err, "filter '%s' of %s:%s", filter, event->system, event->name);
}

struct error *events_clear_filters_together(struct instance *instance,
					    const struct event_list *list, const bool *flags)
{
	const struct event_name *events = list->events.items;

	for (size_t first = 0, end; first < list->events.count; first = end) {
		struct short_text file = strf("events/%s/filter", events[first].system);

		if (count_in_system(list, flags, first, &end) <= FEW_FILTERS ||
		    !setting_is(instance->dir, file.text, "0"))
			continue;
		for (size_t i = first; i < end; i++)
			if (!flags[i])
				TRY(instance_save(instance, event_file(&events[i], "filter").text));
		TRY(clear_filter_later(instance, file.text));
	}
	return NULL;
}

struct error *event_add_trigger(struct instance *instance, const struct event_name *event,
				const char *trigger)
{
	struct error *err =
		instance_add_command(instance, event_file(event, "trigger").text, trigger);
	struct short_text command = strf("%.*s", (int)word_length(trigger), trigger);
	/* The option that brings a command also brings a file. */
	struct short_text sign = strstr(command.text, "hist") ? event_file(event, "hist") : command;

	if (err && !setting_exists(instance->dir, sign.text))
		err = feature_advise(err, FEATURE_TRIGGER, command.text);
	return error_wrap(err, "trigger '%s' of %s:%s", trigger, event->system, event->name);
}

struct error *event_load_format(const struct tracing *tracing, struct trace_abi abi,
				struct arena *arena, const char *system, const char *name,
				struct event_format *format)
{
	const struct event_name event = { system, name };
	auto_buf struct buf text = { 0 };

	TRY(read_file(tracing->dir, event_file(&event, "format").text, &text));
	return event_format_parse(arena, abi, system, text.data, text.len, format);
}
