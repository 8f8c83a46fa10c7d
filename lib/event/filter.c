// SPDX-License-Identifier: MIT
#include "event/filter.h"

#include <ctype.h>

#include "base/array.h"
#include "base/nearest.h"
#include "base/words.h"
#include "event/arguments.h"
#include "event/event-pattern.h"
#include "event/field-uses.h"
#include "event/filter/condition.h"
#include "event/filter/spellings.h"

/* One -F, as it applies to one type of event. */
struct filter_rule {
	const struct filter_rule *next;
	bool negated;
	const struct condition *condition; /* or NULL, for every such event */
	struct operand operands[];
};

struct filter {
	struct catalog *catalog;
	const struct filter_rule **rules; /* by event id */
	bool shows_only_matches;
	ARRAY(struct condition *) conditions;
	ARRAY(struct spellings *) spellings;
	struct subject subject;
	struct buf scratch;
	struct arena arena;
};

/* The formats that one -F names. */
struct event_choice {
	const struct event_format *const *formats;
	size_t count;
	bool *chosen;
};

struct error *filter_create(struct catalog *catalog, struct filter **out)
{
	scoped(filter) struct filter *filter = calloc(1, sizeof(*filter));

	if (!filter)
		return error_nomem();
	filter->catalog = catalog;
	filter->subject.swap = catalog_abi(catalog).swap;
	filter->subject.scratch = &filter->scratch;
	filter->rules = calloc(UINT16_MAX + 1, sizeof(*filter->rules));
	if (!filter->rules)
		return error_nomem();
	*out = take_ptr(&filter);
	return NULL;
}

void filter_free(struct filter *filter)
{
	if (!filter)
		return;
	array_for_each(condition, &filter->conditions)
		condition_free(*condition);
	free(filter->conditions.items);
	array_for_each(spellings, &filter->spellings)
		spellings_free(*spellings);
	free(filter->spellings.items);
	free((void *)filter->rules);
	buf_release(&filter->scratch);
	arena_release(&filter->arena);
	free(filter);
}

static char *trim(char *text)
{
	size_t len = strlen(text);

	while (len && isspace((unsigned char)text[len - 1]))
		text[--len] = '\0';
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

static struct error *no_such_event(const struct event_choice *choice, const char *system,
				   const char *event)
{
	struct error *err = error_new(ERR_USAGE, "no event matches '%s%s%s'", system ? system : "",
				      system ? "/" : "", event);
	struct nearest nearest = { .typed = event };

	if (strchr(event, '*') && !strstr(event, ".*"))
		return error_advise(err, "names are regular expressions, so write .* for *");
	for (size_t i = 0; i < choice->count; i++) {
		const struct event_format *format = choice->formats[i];

		nearest_offer(&nearest, format->name);
		if (!system && (!i || strcmp(format->system, choice->formats[i - 1]->system)))
			nearest_offer(&nearest, format->system);
	}
	return nearest_advise(&nearest, err);
}

/* @name is SYSTEM/EVENT, where either may be empty, or one pattern for both. */
static struct error *choose_one(struct event_choice *choice, char *name, struct error **unmatched)
{
	char *slash = strchr(name, '/');
	struct event_pattern pattern;
	struct error *err = NULL;
	bool found = false;

	if (slash)
		*slash = '\0';

	const char *system = trim(name), *event = slash ? trim(slash + 1) : system;

	if (slash && !strcmp(system, "*"))
		system = "";
	if (!*system && !*event)
		return error_new(ERR_USAGE, "an event's name is missing; .* stands for all");
	TRY(event_pattern_init(&pattern,
			       !slash	 ? NULL
			       : *system ? system
					 : ".*",
			       *event ? event : ".*", MATCH_WHOLE_BASIC));
	for (size_t i = 0; !err && i < choice->count; i++) {
		bool matches = false;

		err = event_pattern_match(&pattern, choice->formats[i], &matches);
		if (matches)
			found = choice->chosen[i] = true;
	}
	event_pattern_release(&pattern);
	TRY(err);
	if (!found && !*unmatched)
		*unmatched = no_such_event(choice, slash ? system : NULL, event);
	return NULL;
}

/* Whether @text, which follows a colon, starts with an operand of the events named @events. */
static struct error *starts_with_operand(const struct event_choice *all, const char *events,
					 const char *text, bool *is_operand)
{
	auto_free char *names = strdup(events), *word = strndup(text, word_length(text));
	auto_free bool *chosen = calloc(all->count + 1, sizeof(*chosen));
	struct event_choice choice = { all->formats, all->count, chosen };
	auto_error struct error *unmatched = NULL;

	if (!names || !word || !chosen)
		return error_nomem();
	for (char *rest = names, *name; (name = strsep(&rest, ","));)
		TRY(choose_one(&choice, name, &unmatched));
	*is_operand =
		isdigit((unsigned char)*text) && word_length(text) == strspn(text, "0123456789");
	for (size_t i = 0; i < choice.count; i++)
		*is_operand |= chosen[i] && operand_find(choice.formats[i], word).kind;
	return NULL;
}

/* The length of the event's name in SYSTEM:EVENT, if @text, after the colon, could be one; or 0. */
static size_t event_name_length(const char *text)
{
	size_t len = strcspn(text, ",: \t=<>~!&'\"");
	char next = text[len + strspn(text + len, " \t")];

	return *text != '(' && *text != '-' && (!next || next == ',' || next == ':') ? len : 0;
}

/* Appends the name after a colon. As for -e, * and ? are wildcards, unless they plainly repeat. */
static void append_wildcards(struct buf *out, const char *text, size_t len)
{
	for (const char *at = text; at < text + len; at++) {
		bool is_wildcard = strchr("*?", *at) && !strchr(".])", at[-1]);

		if (is_wildcard)
			buf_putc(out, '.');
		if (!is_wildcard || *at == '*')
			buf_putc(out, *at);
	}
}

/*
 * Appends the list of events that @text starts with to @names, with SYSTEM:EVENT turned into
 * SYSTEM/EVENT. Sets *@condition to what follows the list's colon, or to NULL.
 */
static struct error *split(const struct event_choice *choice, const char *text, struct buf *names,
			   const char **condition)
{
	for (;;) {
		size_t len = strcspn(text, ":");

		if (strcspn(text, "=<>~") < len)
			return error_new(
				ERR_USAGE,
				"a condition goes after its events and a colon, as in '.*: CPU == 0'");
		buf_append(names, text, len);
		*condition = text[len] ? text + len + 1 : NULL;

		const char *list = buf_string(names), *last = strrchr(list, ',') ?: list;
		bool is_operand = false;

		TRY(buf_check(names));
		text = *condition;
		if (!text || strchr(last, '/') || !(len = event_name_length(text)))
			return NULL;
		/* In trace-cmd's "sched_switch:prev_pid", the last word is a condition. */
		if (!strpbrk(text, ",:"))
			TRY(starts_with_operand(choice, list, text, &is_operand));
		if (is_operand)
			return NULL;
		buf_putc(names, '/');
		append_wildcards(names, text, len);
		text += len;
	}
}

#define ARGUMENTS_ADVICE \
	"a filter cannot test a function's arguments; 'flyrec export' gives them by name"

static struct error *no_such_field(const struct event_choice *choice, const char *name)
{
	struct error *err = error_new(ERR_USAGE, "no selected event has a field '%s'", name);
	struct nearest nearest = { .typed = name };
	bool may_be_argument = false;

	nearest_offer(&nearest, "COMM");
	nearest_offer(&nearest, "CPU");
	for (size_t i = 0; i < choice->count; i++) {
		const struct event_format *format = choice->formats[i];

		if (!strcmp(format->name, name))
			return error_advise(err, "to name that event, write %s/%s", format->system,
					    name);
		for (uint32_t j = 0; choice->chosen[i] && j < format->field_count; j++)
			nearest_offer(&nearest, format->fields[j].name);
		may_be_argument |= choice->chosen[i] && argument_words_field(format);
	}
	if (may_be_argument && !nearest.count)
		return error_advise(err, ARGUMENTS_ADVICE);
	if (!nearest.count)
		return error_advise(err, "text needs quotes, and --events lists the fields");
	return nearest_advise(&nearest, err);
}

/* An error unless some chosen event has the name in @slot, and of a type that suits its use. */
static struct error *check_name(const struct event_choice *choice,
				const struct condition *condition, size_t slot)
{
	const char *name = condition_name(condition, slot);
	auto_error struct error *misuse = NULL;

	for (size_t i = 0; i < choice->count; i++) {
		if (!choice->chosen[i])
			continue;

		struct operand operand = operand_find(choice->formats[i], name);

		if (operand.kind == OPERAND_ABSENT)
			continue;

		struct error *err =
			operand.field && operand.field == argument_words_field(choice->formats[i])
				? error_new(ERR_USAGE, ARGUMENTS_ADVICE)
				: condition_check_use(condition, slot, operand);

		if (!err)
			return NULL;
		misuse = error_first(misuse, err);
	}
	return misuse ? take_ptr(&misuse) : no_such_field(choice, name);
}

static struct error *add_spellings(struct filter *filter, const struct event_format *format,
				   struct operand *operand)
{
	struct spellings **kept = array_push(&filter->spellings);

	if (!kept)
		return error_nomem();
	TRY(spellings_create(filter->catalog, format, operand->field, kept));
	operand->spellings = *kept;
	if (spellings_have_names(*kept))
		return NULL;
	TRY(catalog_symbols(filter->catalog, &filter->subject.symbols));
	return catalog_strings(filter->catalog, &filter->subject.strings);
}

static struct error *add_rule(struct filter *filter, const struct event_format *format,
			      const struct condition *condition, size_t name_count, bool negated)
{
	struct filter_rule *rule =
		arena_alloc(&filter->arena, sizeof(*rule) + name_count * sizeof(rule->operands[0]));
	auto_free struct field_use *uses = NULL;

	if (!rule)
		return error_nomem();
	*rule = (struct filter_rule){ filter->rules[format->id], negated, condition };
	for (size_t slot = 0; slot < name_count; slot++) {
		struct operand operand = operand_find(format, condition_name(condition, slot));

		if (operand.field && operand.field->kind != FIELD_SCALAR) {
			if (!uses)
				TRY(find_field_uses(format, catalog_abi(filter->catalog), &uses));
			operand.is_binary =
				uses[operand.field - format->fields].content == CONTENT_BINARY;
		}
		if (operand.field && operand.field->kind == FIELD_SCALAR &&
		    condition_compares_text(condition, slot))
			TRY(add_spellings(filter, format, &operand));
		rule->operands[slot] = operand;
	}
	filter->rules[format->id] = rule;
	return NULL;
}

static struct error *add_condition(struct filter *filter, const char *text,
				   const struct condition **out)
{
	struct condition **kept = array_push(&filter->conditions);

	if (!kept)
		return error_nomem();
	TRY(condition_parse(text, kept));
	*out = *kept;
	return NULL;
}

/*
 * Chooses among @choice's formats, and sets *@condition to the rest of @text or to NULL. The caller
 * frees @choice->chosen, even after a failure.
 */
static struct error *choose_events(struct event_choice *choice, const char *text,
				   const char **condition, struct error **unmatched)
{
	auto_buf struct buf names = { 0 };

	choice->chosen = calloc(choice->count + 1, sizeof(*choice->chosen));
	if (!choice->chosen)
		return error_nomem();
	TRY(split(choice, text, &names, condition));
	for (char *rest = (char *)buf_string(&names), *name; (name = strsep(&rest, ","));)
		TRY(choose_one(choice, name, unmatched));
	return NULL;
}

/* @choice has the formats of all of @catalogs, in their order. */
static struct error *find_impossible(const struct event_choice *choice,
				     struct catalog *const *catalogs,
				     const struct condition *condition, struct error **why)
{
	auto_free struct chosen_format *chosen = calloc(choice->count + 1, sizeof(*chosen));
	size_t count = 0;

	if (!chosen)
		return error_nomem();
	for (size_t i = 0, left; i < choice->count; catalogs++)
		for (catalog_formats(*catalogs, &left); left; left--, i++)
			if (choice->chosen[i])
				chosen[count++] =
					(struct chosen_format){ *catalogs, choice->formats[i] };
	return condition_find_impossible(condition, chosen, count, why);
}

static struct error *check_choice(struct event_choice *choice, const char *text,
				  struct catalog *const *catalogs, const struct notifier *notifier)
{
	auto_error struct error *unmatched = NULL;
	struct error *impossible = NULL;
	struct condition *condition = NULL;
	const char *rest = NULL;

	TRY(choose_events(choice, text, &rest, &unmatched));
	if (unmatched || !rest)
		return take_ptr(&unmatched);

	struct error *err = condition_parse(rest, &condition);

	for (size_t slot = 0; !err && condition_name(condition, slot); slot++)
		err = check_name(choice, condition, slot);
	if (!err && notifier)
		err = find_impossible(choice, catalogs, condition, &impossible);
	warn_if_failed(notifier, error_wrap(impossible, "filter"));
	condition_free(condition);
	return err;
}

struct error *filter_check(const char *text, struct catalog *const *catalogs, size_t count,
			   const struct notifier *notifier)
{
	auto_buf struct buf all = { 0 };

	for (size_t i = 0; i < count; i++) {
		size_t format_count;
		const struct event_format *const *formats =
			catalog_formats(catalogs[i], &format_count);

		buf_append(&all, formats, format_count * sizeof(*formats));
	}
	TRY(buf_check(&all));

	struct event_choice choice = { (const void *)all.data, all.len / sizeof(*choice.formats) };
	struct error *err = check_choice(&choice, text, catalogs, notifier);

	free(choice.chosen);
	return err;
}

static struct error *add_choice(struct filter *filter, struct event_choice *choice,
				const char *text, bool negated)
{
	const char *rest = NULL;
	const struct condition *condition = NULL;
	auto_error struct error *unmatched = NULL;
	size_t name_count = 0;

	TRY(choose_events(choice, text, &rest, &unmatched));
	if (rest)
		TRY(add_condition(filter, rest, &condition));
	while (condition && condition_name(condition, name_count))
		name_count++;
	for (size_t i = 0; i < choice->count; i++) {
		const struct event_format *format = choice->formats[i];

		/* Of two formats with one id, only one describes the events. */
		if (choice->chosen[i] &&
		    catalog_format_by_id(filter->catalog, format->id) == format)
			TRY(add_rule(filter, format, condition, name_count, negated));
	}
	filter->shows_only_matches |= !negated;
	return NULL;
}

struct error *filter_add(struct filter *filter, const char *text, bool negated)
{
	struct event_choice choice;

	choice.formats = catalog_formats(filter->catalog, &choice.count);

	struct error *err = add_choice(filter, &choice, text, negated);

	free(choice.chosen);
	return err;
}

static void describe_rules(const struct event_format *format, const struct filter_rule *newest,
			   struct buf *out)
{
	if (!newest)
		return;
	describe_rules(format, newest->next, out);
	buf_printf(out, "%s '%s: ", newest->negated ? " -v" : "", format->name);
	if (newest->condition)
		condition_describe(newest->condition, newest->operands, out);
	else
		buf_puts(out, "TRUE");
	buf_puts(out, "'\n");
}

void filter_describe(const struct filter *filter, struct buf *out)
{
	for (uint32_t id = 0; filter && id <= UINT16_MAX; id++)
		if (filter->rules[id])
			describe_rules(catalog_format_by_id(filter->catalog, id), filter->rules[id],
				       out);
}

bool filter_shows(struct filter *filter, const struct event_format *format,
		  const struct record *record, const char *comm)
{
	bool shows = !filter->shows_only_matches;

	filter->subject.record = record;
	filter->subject.comm = comm;
	for (const struct filter_rule *rule = format ? filter->rules[format->id] : NULL; rule;
	     rule = rule->next) {
		if (shows && !rule->negated)
			continue;
		filter->subject.operands = rule->operands;
		if (rule->condition && !condition_holds(rule->condition, &filter->subject))
			continue;
		if (rule->negated)
			return false;
		shows = true;
	}
	return shows;
}

bool filter_has_failed(const struct filter *filter)
{
	return filter && filter->scratch.failed;
}
