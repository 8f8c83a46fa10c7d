// SPDX-License-Identifier: MIT
#include "analysis/marks.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "analysis/probe-spans.h"
#include "base/index-map.h"
#include "base/real.h"
#include "base/strmap.h"
#include "base/words.h"
#include "format/soft-names.h"

/* All that the kernel takes in one write to trace_marker. */
#define LONGEST_NAME 4096

#define RECENT_FUNCTION_BITS 12

/* What the addresses and numbers in an event's name fields were found to mean. */
struct name_alias {
	uint64_t fields[MARK_NAME_FIELDS];
	const struct interned_name *name;
};

/* What it takes to read the events of one type. */
struct mark_decoder {
	const struct interned_name *function; /* of a probe */
	size_t field_count;		      /* of the name's, up to the last that it has */
	const struct symbols *symbols;
	const struct kernel_strings *strings;
	struct argument_reader arguments;
	struct map aliases; /* of struct name_alias; or, where one field is the key, of names */
};

struct marks {
	struct index_map decoders; /* by event type */
	size_t alias_count;

	struct arena arena;
	struct strmap names;
	struct buf key;
	uint32_t name_count;
	size_t text_size;
	const struct interned_name *others[ORIGIN_COUNT];

	/* By a hash of the address. A look here is nearly always a hit, which the CPU predicts. */
	struct recent_function {
		uint64_t address;
		const struct symbols *symbols; /* of its file */
		const struct interned_name *name;
	} recent_functions[1 << RECENT_FUNCTION_BITS];
};

struct error *marks_create(struct marks **out)
{
	scoped(marks) struct marks *marks = calloc(1, sizeof(*marks));

	if (!marks)
		return error_nomem();
	*out = take_ptr(&marks);
	return NULL;
}

void marks_free(struct marks *marks)
{
	if (!marks)
		return;
	array_for_each(decoder, &marks->decoders.values)
		if (*decoder)
			map_release(&((struct mark_decoder *)*decoder)->aliases);
	index_map_release(&marks->decoders);
	strmap_release(&marks->names);
	buf_release(&marks->key);
	arena_release(&marks->arena);
	free(marks);
}

void marks_warn_of_limit(const struct marks *marks, const struct notifier *notifier)
{
	for (size_t origin = 0; origin < ORIGIN_COUNT; origin++)
		if (marks->others[origin]) {
			notify(notifier, NOTICE_WARNING,
			       "calls, spans and counters have over %d names, or %d MiB of them, so the rest are shown as (other); take a part of the trace with --from and --to",
			       MAX_MARK_NAMES, (int)(MAX_MARK_TEXT / MiB));
			return;
		}
}

static bool is_total(const struct interned_name *name)
{
	const char *last = strrchr(name->text, '_');

	if (name->origin == ORIGIN_SYSTEM)
		return words_have("count ms us packets", name->unit) ||
		       (*name->unit && last && !strcmp(last, "_bytes"));
	return name->origin == ORIGIN_PERF || name->origin == ORIGIN_PERF_SWITCH ||
	       name->origin == ORIGIN_SCRIPTLET;
}

/* @text is @wanted's, in a copy that lasts. The other strings are the catalog's. */
static struct interned_name *add_name(struct marks *marks, const struct interned_name *wanted,
				      const char *text)
{
	struct interned_name *name = text ? arena_alloc(&marks->arena, sizeof(*name)) : NULL;

	if (!name)
		return NULL;
	*name = *wanted;
	name->text = text;
	name->index = marks->name_count++;
	name->is_total = is_total(name);
	/* Users copy these for each name, however many names share them. */
	marks->text_size +=
		name->len + strlen(name->module) + strlen(name->file) + strlen(name->unit);
	return name;
}

static struct interned_name plain_name(enum mark_origin origin, const char *text, size_t len)
{
	return (struct interned_name){ .origin = origin,
				       .text = text,
				       .len = MIN(len, LONGEST_NAME),
				       .module = "",
				       .file = "",
				       .unit = "" };
}

static struct error *other_name(struct marks *marks, enum mark_origin origin,
				const struct interned_name **out)
{
	struct interned_name other = plain_name(origin, "(other)", strlen("(other)"));

	if (!marks->others[origin])
		marks->others[origin] = add_name(marks, &other, other.text);
	*out = marks->others[origin];
	return *out ? NULL : error_nomem();
}

/* The key starts with the text and a NUL, so that its copy serves as the name's text. */
static void make_key(const struct interned_name *name, struct buf *key)
{
	const char *const parts[] = { name->module, name->file, name->unit };

	key->len = 0;
	buf_append(key, name->text, name->len);
	buf_putc(key, '\0');
	buf_putc(key, (char)name->origin);
	if (name->origin == ORIGIN_MARKER)
		return;
	buf_append(key, &name->line, sizeof(name->line));
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		buf_append(key, parts[i], strlen(parts[i]) + 1);
}

static struct error *intern(struct marks *marks, const struct interned_name *wanted,
			    const struct interned_name **out)
{
	struct buf *key = &marks->key;

	make_key(wanted, key);
	TRY(buf_check(key));
	*out = strmap_get(&marks->names, key->data, key->len);
	if (*out)
		return NULL;
	if (marks->name_count >= MAX_MARK_NAMES || marks->text_size >= MAX_MARK_TEXT)
		return other_name(marks, wanted->origin, out);

	struct interned_name *name =
		add_name(marks, wanted, arena_string(&marks->arena, key->data, key->len));

	*out = name;
	return name ? strmap_add(&marks->names, name->text, key->len, name) : error_nomem();
}

static const char *string_at(const struct mark_decoder *decoder, uint64_t address)
{
	const struct kernel_string *string =
		decoder->strings ? kernel_strings_find(decoder->strings, address) : NULL;

	return string ? string->text : "";
}

static struct error *resolve(struct marks *marks, const struct mark_decoder *decoder,
			     enum mark_origin origin, struct name_alias *alias)
{
	uint64_t address = alias->fields[MARK_NAME];
	const struct symbol *symbol =
		decoder->symbols ? symbols_find(decoder->symbols, address) : NULL;
	const char *text = symbol ? symbol->name : string_at(decoder, address);
	char digits[sizeof("0x") + 2 * sizeof(address)];

	if (!*text) {
		snprintf(digits, sizeof(digits), "0x%" PRIx64, address);
		text = digits;
	}

	struct interned_name wanted = plain_name(origin, text, strnlen(text, LONGEST_NAME));

	wanted.module = string_at(decoder, alias->fields[MARK_MODULE]);
	wanted.file = string_at(decoder, alias->fields[MARK_FILE]);
	wanted.line = alias->fields[MARK_LINE];
	wanted.unit = string_at(decoder, alias->fields[MARK_UNIT]);
	return intern(marks, &wanted, &alias->name);
}

static struct error *add_alias(struct marks *marks, struct mark_decoder *decoder, uint64_t key,
			       const struct name_alias *alias)
{
	/* A begin and an end have one each. */
	if (marks->alias_count == 2 * (size_t)MAX_MARK_NAMES)
		return NULL;
	marks->alias_count++;
	if (decoder->field_count == 1)
		return map_put(&decoder->aliases, key, (void *)alias->name);

	struct name_alias *kept = arena_alloc(&marks->arena, sizeof(*kept));

	if (!kept)
		return error_nomem();
	*kept = *alias;
	return map_put(&decoder->aliases, key, kept);
}

static never_inline struct error *find_name(struct marks *marks, struct mark_decoder *decoder,
					    const struct scan_event *event,
					    struct decoded_mark *mark)
{
	struct name_alias alias = { { event_bits(event, MARK_NAME) } };
	uint64_t key = alias.fields[MARK_NAME];

	for (size_t i = MARK_NAME + 1; i < decoder->field_count; i++) {
		alias.fields[i] = event_bits(event, (int)i);
		key = key * GOLDEN_RATIO + alias.fields[i];
	}

	const struct name_alias *known = map_get(&decoder->aliases, key);

	if (likely(known && !memcmp(known->fields, alias.fields, sizeof(alias.fields)))) {
		mark->name = known->name;
		return NULL;
	}
	TRY(resolve(marks, decoder, mark->origin, &alias));
	mark->name = alias.name;
	return add_alias(marks, decoder, key, &alias);
}

/* Whether all of @text is a finite number. */
static bool read_number(const char *text, size_t len, struct decoded_mark *mark)
{
	char digits[LONGEST_REAL + 1], *end;

	if (!read_real(text, len, &mark->real))
		return false;
	*(char *)mempcpy(digits, text, len) = '\0';
	mark->value = strtoll(digits, &end, 10);
	mark->is_real = *end || mark->real > 0x1p63 || mark->real < -0x1p63;
	return true;
}

/* Android's forms: "B|PID|NAME", "E", "E|PID", "I|PID|NAME" and "C|PID|NAME|VALUE". */
static never_inline struct error *read_marker(struct marks *marks, struct field_bytes line,
					      struct decoded_mark *mark)
{
	const char *at = (const char *)line.data, *end = at + line.len;
	uint64_t process = 0;

	while (end > at && (end[-1] == '\n' || end[-1] == '\r' || end[-1] == ' '))
		end--;
	if (at == end || (at + 1 < end && at[1] != '|'))
		return NULL;

	char letter = *at;

	for (at = MIN(at + 2, end); at < end && *at >= '0' && *at <= '9' && process <= INT32_MAX;)
		process = process * 10 + (*at++ - '0');
	if (process > INT32_MAX || (at < end && *at++ != '|'))
		return NULL;
	mark->process = (int32_t)process;
	if (letter == 'E') {
		mark->type = MARK_END;
	} else if (letter == 'C') {
		const char *bar = memchr(at, '|', end - at);
		const char *stop = bar ? memchr(bar + 1, '|', end - bar - 1) : NULL;

		if (!bar || !read_number(bar + 1, (stop ? stop : end) - bar - 1, mark))
			return NULL;
		end = bar;
		mark->type = MARK_COUNTER;
		mark->pid = mark->process;
		mark->is_per_task = mark->process;
	} else if (letter == 'B' || letter == 'I') {
		mark->type = letter == 'B' ? MARK_BEGIN : MARK_INSTANT;
	}
	if (mark->type == MARK_NONE || mark->type == MARK_END)
		return NULL;

	struct interned_name wanted = plain_name(ORIGIN_MARKER, at, end - at);

	return intern(marks, &wanted, &mark->name);
}

/* Some programs write a thread's id in place of the process's. */
struct error *mark_learn_process(struct tasks *tasks, const struct decoded_mark *mark)
{
	if (mark->type == MARK_NONE || mark->type == MARK_COUNTER || !mark->process ||
	    tasks_process(tasks, mark->pid))
		return NULL;
	if (!tasks_process(tasks, mark->process))
		TRY(tasks_set_process(tasks, mark->process, mark->process));
	return tasks_set_process(tasks, mark->pid, tasks_process(tasks, mark->process));
}

static never_inline void read_counter(const struct scan_event *event, struct decoded_mark *mark)
{
	if (event->type->fields[MARK_VALUE].is_text) {
		struct field_bytes text = event_text(event, MARK_VALUE);

		if (!read_number((const char *)text.data, text.len, mark))
			mark->type = MARK_NONE;
		mark->is_real = true;
		return;
	}
	mark->value = event_number(event, MARK_VALUE);
	mark->real = (double)mark->value;
	mark->delta = event_number(event, MARK_DELTA);
}

/* A whole CPU's readings are the events of perf's timer thread, and a process's are its own. */
static void find_series(const struct trace *trace, struct decoded_mark *mark)
{
	if (mark->origin == ORIGIN_PERF) {
		mark->is_per_cpu =
			!strcmp(tasks_name(&trace->tasks, mark->pid)->text, COUNTERS_THREAD);
		mark->is_per_task = !mark->is_per_cpu;
	} else if (mark->origin == ORIGIN_SYSTEM) {
		mark->is_per_task = has_prefix(mark->name->text, "proc.");
	} else {
		mark->is_per_task = mark->origin == ORIGIN_PERF_SWITCH;
	}
}

static never_inline struct error *make_decoder(struct marks *marks, const struct scan_event *event,
					       struct mark_decoder **out)
{
	struct catalog *catalog = event->stream->trace->catalog;
	struct mark_decoder *decoder = *out = arena_alloc(&marks->arena, sizeof(*decoder));

	if (!decoder)
		return error_nomem();
	for (int i = 0; i < MARK_NAME_FIELDS; i++)
		if (event_has(event, i))
			decoder->field_count = i + 1;
	TRY(argument_reader_init(&decoder->arguments, catalog, event->type->format));
	TRY(event->type->origin == ORIGIN_GRAPH ? catalog_symbols(catalog, &decoder->symbols)
						: catalog_strings(catalog, &decoder->strings));
	return index_map_put(&marks->decoders, event->type->index, decoder);
}

static always_inline struct error *look_up_name(struct marks *marks, struct mark_decoder *decoder,
						const struct scan_event *event,
						struct decoded_mark *mark)
{
	if (decoder->field_count == 1)
		mark->name = map_get(&decoder->aliases, event_bits(event, MARK_NAME));
	return mark->name ? NULL : find_name(marks, decoder, event, mark);
}

static always_inline struct error *name_function(struct marks *marks, struct mark_decoder *decoder,
						 const struct scan_event *event,
						 struct decoded_mark *mark)
{
	uint64_t address = event_bits(event, MARK_NAME);
	struct recent_function *recent =
		&marks->recent_functions[address * GOLDEN_RATIO >> (64 - RECENT_FUNCTION_BITS)];

	if (likely(recent->address == address && recent->symbols == decoder->symbols &&
		   recent->name)) {
		mark->name = recent->name;
		return NULL;
	}
	TRY(look_up_name(marks, decoder, event, mark));
	*recent = (struct recent_function){ address, decoder->symbols, mark->name };
	return NULL;
}

static void read_graph(const struct mark_decoder *decoder, const struct scan_event *event,
		       struct decoded_mark *mark)
{
	mark->depth = event_int(event, MARK_DEPTH);
	if (has_arguments(&decoder->arguments, &event->record))
		mark->arguments = &decoder->arguments;
	if (mark->type != MARK_END || !event_has(event, MARK_CALL_TIME) ||
	    !event_has(event, MARK_RETURN_TIME))
		return;

	int64_t duration = event_bits(event, MARK_RETURN_TIME) - event_bits(event, MARK_CALL_TIME);

	/* Each CPU has its own clock, so a call that migrated can seem to end before it began. */
	mark->duration = MAX(duration, 0);
}

static never_inline struct error *read_probe(struct marks *marks, struct mark_decoder *decoder,
					     const struct scan_event *event,
					     struct decoded_mark *mark)
{
	if (!decoder->function) {
		struct field_bytes name =
			probe_function_name(event->type->format, mark->type == MARK_END);
		struct interned_name wanted =
			plain_name(ORIGIN_PROBE, (const char *)name.data, name.len);

		TRY(intern(marks, &wanted, &decoder->function));
	}
	mark->name = decoder->function;
	if (!strcmp(event->type->fields[MARK_DEPTH].name, PROBE_FILTERED_STACK_FIELD))
		mark->token.owner = PROBE_RETURN_IS_FILTERED;
	mark->depth = event_int(event, MARK_DEPTH);
	return NULL;
}

struct error *marks_decode(struct marks *marks, const struct scan_event *event,
			   struct decoded_mark *out)
{
	static const enum mark_type types[ROLE_COUNT] = { [ROLE_BEGIN] = MARK_BEGIN,
							  [ROLE_END] = MARK_END,
							  [ROLE_INSTANT] = MARK_INSTANT,
							  [ROLE_COUNTER] = MARK_COUNTER,
							  [ROLE_THREAD_END] = MARK_THREAD_END,
							  [ROLE_DISPLACED] = MARK_DISPLACED,
							  [ROLE_TASK] = MARK_TASK,
							  [ROLE_SUSPEND] = MARK_SUSPEND,
							  [ROLE_RESUME] = MARK_RESUME };
	const struct event_type *type = event->type;
	struct mark_decoder *decoder = index_map_get(&marks->decoders, type->index);

	*out = (struct decoded_mark){ types[type->role], type->origin, .pid = event->pid };
	if (type->role == ROLE_MARKER)
		return read_marker(marks, event_text(event, NOTE_TEXT), out);
	if (unlikely(!decoder))
		TRY(make_decoder(marks, event, &decoder));
	if (type->origin == ORIGIN_GRAPH) {
		read_graph(decoder, event, out);
		return name_function(marks, decoder, event, out);
	}
	if (unlikely(type->origin == ORIGIN_PROBE))
		return read_probe(marks, decoder, event, out);
	TRY(look_up_name(marks, decoder, event, out));
	if (type->role == ROLE_COUNTER) {
		read_counter(event, out);
		find_series(event->stream->trace, out);
	} else if (unlikely(type->role == ROLE_SUSPEND || type->role == ROLE_RESUME ||
			    type->role == ROLE_TASK)) {
		out->key = event_bits(event, MARK_TOKEN);
	} else {
		uint64_t token = event_bits(event, MARK_TOKEN);

		out->token = (struct span_token){ token >> 32, (uint32_t)token };
	}
	return NULL;
}
