// SPDX-License-Identifier: MIT
#include "event/hook.h"

#include <ctype.h>

#include "base/nearest.h"
#include "base/strf.h"

#define BLANKS " \t\r\n"
#define PUNCTUATION ",/:"

static struct error *malformed(const char *why)
{
	return error_new(ERR_USAGE,
			 "%s; the form is "
			 "[SYSTEM:]EVENT,FIELD[,PID_FIELD]/[SYSTEM:]EVENT,FIELD[,FLAGS]",
			 why);
}

static bool is_name_character(char c)
{
	return isascii(c) && (isalnum((unsigned char)c) || c == '_' || c == '-' || c == '.');
}

/* Copies @text to @out, less the blanks around its punctuation. */
static struct error *drop_blanks(const char *text, char *out)
{
	for (const char *at = text + strspn(text, BLANKS); *at;) {
		const char *next = at + 1 + strspn(at + 1, BLANKS);

		if (!is_name_character(*at) && !strchr(PUNCTUATION, *at))
			return malformed("a name may have only letters, digits, '_', '-' and '.'");
		if (next > at + 1 && is_name_character(*at) && is_name_character(*next))
			return malformed("two names have only a blank between them");
		*out++ = *at;
		at = next;
	}
	*out = '\0';
	return NULL;
}

/* Cuts up @text. *@extra is what follows the field, or NULL. */
static struct error *parse_side(struct arena *arena, char *text, struct hook_side *side,
				const char **extra)
{
	char *event = strsep(&text, ",");

	if (strchr(event, ':'))
		side->system = strsep(&event, ":");
	side->event = event;
	side->field = strsep(&text, ",");
	*extra = strsep(&text, ",");
	if (!*event || strchr(event, ':') || (side->system && !*side->system))
		return malformed("an event's name is missing, or has too many colons");
	if (!side->field || !*side->field)
		return malformed(strf("no field follows %.200s", event).text);
	if (text)
		return malformed(strf("too many commas follow %.200s", event).text);
	if (strchr(side->field, ':') || (*extra && strchr(*extra, ':')))
		return malformed("only an event's name may have a colon");

	auto_buf struct buf pattern = { 0 };

	buf_printf(&pattern, "%s:%s", side->system ?: "*", event);
	TRY(buf_check(&pattern));
	side->pattern = arena_string(arena, pattern.data, pattern.len);
	return side->pattern ? NULL : error_nomem();
}

static struct error *parse_flags(const char *flags, struct event_hook *hook)
{
	size_t known = strspn(flags, "psgPSG");

	if (flags[known])
		return error_new(ERR_USAGE,
				 "'%c' is no flag of a hook; give p (one CPU), s (a stack) or g "
				 "(any task)",
				 flags[known]);
	hook->is_pinned = strpbrk(flags, "pP");
	hook->wants_stack = strpbrk(flags, "sS");
	hook->is_global = strpbrk(flags, "gG");
	return NULL;
}

struct error *event_hooks_add(struct event_hooks *hooks, const char *text)
{
	struct event_hook hook = { 0 };
	char plain[LONGEST_HOOK + 1];
	const char *flags;

	if (hooks->list.count == MAX_HOOKS)
		return error_new(ERR_USAGE, "there may be at most %d hooks", MAX_HOOKS);
	if (strnlen(text, sizeof(plain)) > LONGEST_HOOK)
		return error_new(ERR_USAGE, "a hook may have at most %d bytes", LONGEST_HOOK);
	TRY(drop_blanks(text, plain));
	if (!strchr(plain, '/') || strchr(plain, '/') != strrchr(plain, '/'))
		return malformed("one '/' must stand between the two events");

	char *end = arena_string(&hooks->arena, plain, strlen(plain));

	hook.text = arena_string(&hooks->arena, plain, strlen(plain));
	if (!end || !hook.text)
		return error_nomem();
	TRY(parse_side(&hooks->arena, strsep(&end, "/"), &hook.start, &hook.pid_field));
	TRY(parse_side(&hooks->arena, end, &hook.end, &flags));
	TRY(parse_flags(flags ?: "", &hook));
	if (hook.is_global || (hook.pid_field && !*hook.pid_field))
		hook.pid_field = NULL;
	return array_append(&hooks->list, hook);
}

struct error *event_hooks_parse_option(const char *text, void *hooks)
{
	return event_hooks_add(hooks, text);
}

void event_hooks_release(struct event_hooks *hooks)
{
	free(hooks->list.items);
	arena_release(&hooks->arena);
	*hooks = (struct event_hooks){ 0 };
}

static bool is_in_system(const struct event_format *format, const struct hook_side *side)
{
	return !side->system || !strcmp(format->system, side->system);
}

/* The first with the name of @side's event, outside the system @except; or NULL. */
static const struct event_format *find_event(const struct hook_side *side,
					     const struct catalog *catalog, const char *except)
{
	size_t count;
	const struct event_format *const *formats = catalog_formats(catalog, &count);

	for (size_t i = 0; i < count; i++)
		if (is_in_system(formats[i], side) && !strcmp(formats[i]->name, side->event) &&
		    (!except || strcmp(formats[i]->system, except)))
			return formats[i];
	return NULL;
}

static struct error *refuse_event(const struct hook_side *side, const struct catalog *catalog)
{
	struct nearest nearest = { .typed = side->event };
	size_t count;
	const struct event_format *const *formats = catalog_formats(catalog, &count);

	for (size_t i = 0; i < count; i++)
		if (is_in_system(formats[i], side))
			nearest_offer(&nearest, formats[i]->name);
	return nearest_advise(&nearest, error_new(ERR_USAGE, "the trace has no event %s",
						  side->system ? side->pattern : side->event));
}

static bool is_number(const struct event_field *field)
{
	return field->kind == FIELD_SCALAR && field->size <= sizeof(uint64_t) &&
	       __builtin_popcount(field->size) == 1;
}

static struct error *bind_field(const struct event_format *format, const char *name,
				const struct event_field **out)
{
	auto_buf struct buf numbers = { 0 };

	*out = event_format_field(format, name);
	if (*out && is_number(*out))
		return NULL;
	for (uint32_t i = format->common_count; i < format->field_count; i++)
		if (is_number(&format->fields[i]))
			buf_printf(&numbers, "%s, ", format->fields[i].name);
	return error_new(ERR_USAGE, "%s has no %sfield %s; choose from %scommon_pid", format->name,
			 *out ? "number in its " : "", name, buf_string(&numbers));
}

static struct error *check_unambiguous(const struct hook_side *side, const struct catalog *catalog,
				       const struct event_format *found)
{
	const struct event_format *other = find_event(side, catalog, found->system);

	if (!other)
		return NULL;
	return error_new(ERR_USAGE, "both %s and %s have an event %s; name the system",
			 found->system, other->system, side->event);
}

struct error *event_hook_bind(const struct event_hook *hook, const struct catalog *catalog,
			      struct bound_hook *out)
{
	*out = (struct bound_hook){ find_event(&hook->start, catalog, NULL),
				    find_event(&hook->end, catalog, NULL),
				    .is_pinned = hook->is_pinned, .is_global = hook->is_global };
	if (!out->start || !out->end)
		return refuse_event(out->start ? &hook->end : &hook->start, catalog);
	TRY(check_unambiguous(&hook->start, catalog, out->start));
	TRY(check_unambiguous(&hook->end, catalog, out->end));
	TRY(bind_field(out->start, hook->start.field, &out->start_field));
	TRY(bind_field(out->end, hook->end.field, &out->end_field));
	return hook->pid_field ? bind_field(out->start, hook->pid_field, &out->pid_field) : NULL;
}

bool bound_hooks_are_equal(const struct bound_hook *a, const struct bound_hook *b)
{
	return a->start_field == b->start_field && a->end_field == b->end_field &&
	       a->pid_field == b->pid_field && a->is_pinned == b->is_pinned &&
	       a->is_global == b->is_global;
}
