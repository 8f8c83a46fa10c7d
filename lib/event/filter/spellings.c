// SPDX-License-Identifier: MIT
#include "event/filter/spellings.h"

#include "base/words.h"
#include "event/field-uses.h"

static bool is_in_argument(struct token token, const struct format_use *use)
{
	return token.kind != TOKEN_END && token.text < use->argument + use->argument_len;
}

/* A name may depend on other fields too, as kvm_exit's reason does on the kind of CPU. */
static bool prints_field(const struct format_use *use, const struct event_field *field)
{
	bool has_field = false, has_other = false;

	for (struct token token = token_at(use->argument); is_in_argument(token, use);
	     token = token_after(token)) {
		if (token_is(token, "->") && token_is(token_after(token), field->name))
			has_field = true;
		else if (token_is(token, "->"))
			has_other = true;
	}
	return has_field && (!has_other || use->conversion.letter == 's');
}

/* Whether the two print one word, as "%d,%d" does for a device. */
static bool are_joined(const struct format_use *first, const struct format_use *second)
{
	const char *between = first->text + first->len;

	return between + strcspn(between, " =") >= second->text;
}

static struct error *add_names(struct spellings *spellings, const struct format_use *use)
{
	bool has_names = false, reads_array = false;
	char letter = use->conversion.letter;

	for (struct token token = token_at(use->argument); is_in_argument(token, use);
	     token = token_after(token)) {
		reads_array |= has_prefix(token.text, "__get_");
		if (token.kind != TOKEN_STRING || token.len <= strlen("\"\""))
			continue;

		auto_buf struct buf name = { 0 };

		append_unescaped(&name, token.text + 1, token.len - 2);
		TRY(string_list_add(&spellings->names, buf_string(&name)));
		TRY(buf_check(&name));
		has_names = true;
	}
	spellings->has_other_text |= letter == 'c' || reads_array ||
				     (letter == 's' && !has_names && use->field.kind == TOKEN_END);
	return NULL;
}

/* Compiles the conversions from @first to @last as a format of their own. */
static struct error *add_part(struct spellings *spellings, struct catalog *catalog,
			      const struct event_format *format, const struct format_use *first,
			      const struct format_use *last)
{
	auto_buf struct buf text = { 0 };
	struct event_format part = *format;

	buf_printf(&text, "\"%s%.*s\", %.*s", first->follows_0x ? "0x" : "",
		   (int)(last->text + last->len - first->text), first->text,
		   (int)(last->argument + last->argument_len - first->argument), first->argument);
	part.name = ""; /* bprint's name would bring its whole text */
	part.print_fmt = buf_string(&text);
	TRY(buf_check(&text));

	auto_error struct error *err =
		print_program_compile(catalog, &part, &spellings->parts[spellings->part_count]);

	/* If the part does not compile, the report shows the bare number too. */
	if (err)
		return error_kind(err) == ERR_NOMEM ? take_ptr(&err) : NULL;
	spellings->part_count++;
	for (const struct format_use *use = first; use <= last; use++)
		TRY(add_names(spellings, use));
	return NULL;
}

static struct error *add_parts(struct spellings *spellings, struct catalog *catalog,
			       const struct event_format *format, const struct event_field *field,
			       const struct format_uses *uses)
{
	const struct format_use *list = uses->list.items;
	size_t count = uses->list.count;

	for (size_t i = 0, tried = 0; i < count && tried < MOST_PRINTED_PARTS; i++) {
		size_t first = i;

		if (!prints_field(&list[i], field))
			continue;
		while (i + 1 < count && are_joined(&list[i], &list[i + 1]) &&
		       prints_field(&list[i + 1], field))
			i++;
		TRY(add_part(spellings, catalog, format, &list[first], &list[i]));
		tried++;
	}
	return NULL;
}

static struct error *add_states(struct spellings *spellings, const struct event_format *format)
{
	spellings->states = task_states_of(format);
	for (size_t bit = 0; bit < sizeof(spellings->states.letters); bit++)
		if (spellings->states.letters[bit])
			TRY(string_list_add(&spellings->names,
					    (char[]){ spellings->states.letters[bit], '\0' }));
	return string_list_add(&spellings->names, "R");
}

struct error *spellings_create(struct catalog *catalog, const struct event_format *format,
			       const struct event_field *field, struct spellings **out)
{
	scoped(spellings) struct spellings *spellings = calloc(1, sizeof(*spellings));
	auto_buf struct buf text = { 0 };
	struct format_uses uses = { 0 };

	if (!spellings)
		return error_nomem();

	struct error *err = find_uses(format->print_fmt, catalog_abi(catalog), &text, &uses)
				    ?: add_parts(spellings, catalog, format, field, &uses);

	free(uses.list.items);
	TRY(err);
	if (!strcmp(format->name, "sched_switch") && !strcmp(field->name, "prev_state"))
		TRY(add_states(spellings, format));
	*out = take_ptr(&spellings);
	return NULL;
}

void spellings_free(struct spellings *spellings)
{
	if (!spellings)
		return;
	for (size_t i = 0; i < spellings->part_count; i++)
		print_program_free(spellings->parts[i]);
	string_list_release(&spellings->names);
	free(spellings);
}
