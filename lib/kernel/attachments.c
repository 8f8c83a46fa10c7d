// SPDX-License-Identifier: MIT
#include "kernel/attachments.h"

#include <errno.h>

#include "base/directory.h"
#include "base/lines.h"
#include "base/words.h"
#include "kernel/events.h"
#include "kernel/functions.h"
#include "kernel/setting.h"

static size_t len_without(const char *text, const char *ending)
{
	size_t len = strlen(text), cut = strlen(ending);

	return len >= cut && !strcmp(text + len - cut, ending) ? len - cut : len;
}

static size_t len_without_state(const char *trigger)
{
	return MIN(len_without(trigger, " [active]"), len_without(trigger, " [paused]"));
}

/* "hist:keys=pid:vals=hitcount:sort=hitcount:size=2048 if prio < 100 [active]" */
bool trigger_removal(const char *line, struct buf *command)
{
	command->len = 0;
	buf_putc(command, '!');
	buf_append(command, line, len_without_state(line));
	return *line && *line != '#';
}

/*
 * "schedule [MODULE]:traceoff:count=3". One glob may have made thousands, so all of a kind go at
 * once. With and without a count are two kinds.
 */
bool function_command_removal(const char *line, struct buf *command)
{
	const char *action = strchr(line, ':');

	if (!action || *line == '#' || !function_is_command(line))
		return false;

	const char *count = strstr(action, ":count=");

	command->len = 0;
	buf_puts(command, "!*");
	buf_append(command, action,
		   count ? (size_t)(count - action) : len_without(action, ":unlimited"));
	if (count)
		buf_puts(command, ":1");
	return true;
}

/* "r10:kprobes/name vfs_read". A user event, "u:name", belongs to the program that made it. */
bool dynamic_event_removal(const char *line, struct buf *command)
{
	size_t end = strcspn(line, " \t");
	const char *name = memchr(line, ':', end);

	if (!name || *line == 'u')
		return false;
	command->len = 0;
	buf_putc(command, '-');
	buf_append(command, name, line + end - name);
	return true;
}

/* A uprobe differs from a kprobe only in its place, which is a path: "p:uprobes/x /bin/sh:0x10". */
enum dynamic_kind dynamic_event_kind(const char *line)
{
	const char *place = line + strcspn(line, " \t");

	place += strspn(place, " \t");

	bool is_in_file = place[strcspn(place, " \t/")] == '/';

	switch (*line) {
	case 'p':
		return is_in_file ? DYNAMIC_UPROBE : DYNAMIC_KPROBE;
	case 'r':
		return is_in_file ? DYNAMIC_URETPROBE : DYNAMIC_KRETPROBE;
	case 'e':
		return DYNAMIC_EPROBE;
	case 's':
		return DYNAMIC_SYNTHETIC;
	default:
		return DYNAMIC_OTHER;
	}
}

/* "traceoff:count=3 if pid == 1" is written "traceoff:3 if pid == 1". */
bool attachment_restoration(const char *line, struct buf *command)
{
	size_t len = len_without_state(line);
	const char *colon = strchr(line, ':');

	if (!colon || *line == '#' || !function_is_command(line))
		return false;

	const char *filter = strstr(colon, " if ");
	const char *end = filter ? filter : line + len;
	const char *last = memrchr(colon, ':', end - colon);

	command->len = 0;
	/* A function's " [MODULE]" goes. */
	buf_append(command, line, strcspn(line, " :"));
	buf_append(command, colon, last - colon);
	if (has_prefix(last, ":count="))
		buf_printf(command, ":%ld", strtol(last + strlen(":count="), NULL, 10));
	else if (!has_prefix(last, ":unlimited"))
		buf_append(command, last, end - last);
	buf_append(command, end, line + len - end);
	return true;
}

typedef bool command_maker(const char *line, struct buf *command);

/* Adds each command once, in the order of the file. */
static struct error *list_commands(int dir, const char *file, command_maker *make,
				   struct string_list *commands)
{
	auto_buf struct buf text = { 0 };
	auto_buf struct buf command = { 0 };

	TRY(setting_read_optional(dir, file, &text));

	struct lines lines = lines_of(&text);

	for (const char *line; (line = lines_next(&lines));)
		if (make(line, &command) && !string_list_has(commands, buf_string(&command)))
			TRY(string_list_add(commands, buf_string(&command)));
	return buf_check(&command);
}

struct error *attachment_displace(struct instance *instance, const char *file, const char *removal)
{
	auto_string_list struct string_list before = { 0 };
	auto_string_list struct string_list after = { 0 };

	TRY(list_commands(instance->dir, file, attachment_restoration, &before));
	if (!before.names.count)
		return NULL;
	/* Only the kernel knows which of them this takes. */
	error_free(setting_append(instance->dir, file, removal));
	TRY(list_commands(instance->dir, file, attachment_restoration, &after));
	array_for_each(command, &before.names)
		if (!string_list_has(&after, *command))
			TRY(journal_note_commands(instance->tracing->journal,
						  instance_path(instance, file).text, *command));
	return NULL;
}

/* Tries once, and adds to *@left those that stay. A refusal may be silent, so it looks again. */
static struct error *remove_triggers(int dir, const char *file, size_t *left)
{
	auto_string_list struct string_list before = { 0 };
	auto_string_list struct string_list after = { 0 };

	TRY(list_commands(dir, file, trigger_removal, &before));
	if (!before.names.count)
		return NULL;
	array_for_each(command, &before.names)
		error_free(setting_append(dir, file, *command));
	/* This takes only histograms, but also those whose listing the kernel cannot parse. */
	TRY(setting_write(dir, file, ""));
	TRY(list_commands(dir, file, trigger_removal, &after));
	*left += after.names.count;
	return NULL;
}

/* set_event lists every event that has a trigger, even a disabled one. */
static struct error *list_trigger_candidates(const struct instance *instance,
					     struct event_list *list)
{
	auto_buf struct buf text = { 0 };

	TRY(setting_read_optional(instance->dir, "set_event", &text));
	return event_list_parse(list, &text);
}

struct error *attachments_exist(const struct instance *instance, bool *exist)
{
	__attribute__((cleanup(event_list_release))) struct event_list list = { 0 };
	auto_string_list struct string_list found = { 0 };

	TRY(list_commands(instance->dir, "set_ftrace_filter", function_command_removal, &found));
	TRY(list_trigger_candidates(instance, &list));
	array_for_each(event, &list.events)
		TRY(list_commands(instance->dir, event_file(event, "trigger").text, trigger_removal,
				  &found));
	*exist = found.names.count;
	return NULL;
}

struct error *triggers_remove_all(const struct instance *instance)
{
	__attribute__((cleanup(event_list_release))) struct event_list list = { 0 };

	TRY(list_trigger_candidates(instance, &list));
	/* A histogram cannot go while another uses its variables. */
	for (size_t left_before = SIZE_MAX;;) {
		struct short_text stuck = { "" };
		size_t left = 0;

		array_for_each(event, &list.events) {
			struct short_text file = event_file(event, "trigger");

			TRY(remove_triggers(instance->dir, file.text, &left));
			if (left && !*stuck.text)
				stuck = file;
		}
		if (!left)
			return NULL;
		if (left >= left_before)
			return error_new(ERR_UNSUPPORTED,
					 "the kernel will not remove what is in %s", stuck.text);
		left_before = left;
	}
}

struct error *function_commands_remove_all(const struct instance *instance)
{
	const char *file = "set_ftrace_filter";
	auto_string_list struct string_list before = { 0 };
	auto_string_list struct string_list after = { 0 };

	TRY(list_commands(instance->dir, file, function_command_removal, &before));
	/* One removal may take the next one's too, so only the result counts. */
	array_for_each(command, &before.names)
		error_free(setting_append(instance->dir, file, *command));
	TRY(list_commands(instance->dir, file, function_command_removal, &after));
	if (after.names.count)
		return error_new(ERR_UNSUPPORTED, "the kernel refuses '%s' in %s",
				 after.names.items[0], file);
	return NULL;
}

static struct error *remove_dynamic_events(const struct tracing *tracing, const char *file,
					   unsigned int kept_kinds)
{
	auto_string_list struct string_list commands = { 0 };
	auto_buf struct buf text = { 0 };
	auto_buf struct buf removal = { 0 };
	struct error *first = NULL;

	TRY(setting_read_optional(tracing->dir, file, &text));

	struct lines lines = lines_of(&text);

	for (const char *line; (line = lines_next(&lines));)
		if (!(dynamic_event_kind(line) & kept_kinds) &&
		    dynamic_event_removal(line, &removal) &&
		    !string_list_has(&commands, buf_string(&removal)))
			TRY(string_list_add(&commands, buf_string(&removal)));
	TRY(buf_check(&removal));
	/* Emptying the file removes none if one is busy. A later one may rest on an earlier one. */
	for (size_t i = commands.names.count; i--;) {
		const char *command = commands.names.items[i];
		auto_error struct error *err = setting_append(tracing->dir, file, command);

		if (err && error_errno(err) == EBUSY)
			notify(tracing->notifier, NOTICE_WARNING,
			       "the event %s stays, since an instance or another program uses it",
			       command + strlen("-:"));
		else if (err && error_errno(err) != ENOENT)
			first = error_first(first, error_wrap(take_ptr(&err), "remove the event %s",
							      command + strlen("-:")));
	}
	return first;
}

struct error *dynamic_events_remove_all(const struct tracing *tracing, unsigned int kept_kinds)
{
	if (setting_exists(tracing->dir, "dynamic_events"))
		return remove_dynamic_events(tracing, "dynamic_events", kept_kinds);
	TRY(remove_dynamic_events(tracing, "kprobe_events", kept_kinds));
	return remove_dynamic_events(tracing, "uprobe_events", kept_kinds);
}
