// SPDX-License-Identifier: MIT
#include "event/arguments.h"

#include "base/digits.h"
#include "base/words.h"

const struct event_field *argument_words_field(const struct event_format *format)
{
	if (strcmp(format->system, "ftrace") ||
	    !words_have("function funcgraph_entry fgraph_retaddr_entry", format->name))
		return NULL;

	const struct event_field *field = event_format_field(format, "args");

	if (!field || field->kind != FIELD_ARRAY || field->size)
		return NULL;
	return field->element_size == 4 || field->element_size == 8 ? field : NULL;
}

struct error *argument_reader_init(struct argument_reader *reader, struct catalog *catalog,
				   const struct event_format *format)
{
	const struct event_field *words = argument_words_field(format);
	const struct event_field *function =
		event_format_field(format, "ip") ?: event_format_field(format, "func");

	*reader = (struct argument_reader){ 0 };
	if (!words || !function)
		return NULL;
	*reader = (struct argument_reader){ words, function, .swap = catalog_abi(catalog).swap };
	TRY(catalog_signatures(catalog, &reader->signatures));
	return reader->signatures ? catalog_symbols(catalog, &reader->symbols) : NULL;
}

static const struct signature *find_signature(const struct argument_reader *reader,
					      const struct record *record)
{
	if (!reader->signatures)
		return NULL;

	const struct symbol *symbol =
		symbols_find(reader->symbols, field_bits(reader->function, record, reader->swap));

	/* The BTF is the kernel's alone. A module's function may have the name of one in it. */
	if (!symbol || symbol->module)
		return NULL;

	/* A clone that the compiler made, such as name.isra.0, is listed under the plain name. */
	return signatures_find(reader->signatures, symbol->name,
			       strchrnul(symbol->name, '.') - symbol->name);
}

struct arguments arguments_of(const struct argument_reader *reader, const struct record *record)
{
	return (struct arguments){
		.signature = find_signature(reader, record) ?: &unknown_signature,
		.next_word = record->data + MIN(reader->words->offset, record->size),
		.words_left = argument_word_count(reader->words, record->size),
		.word_size = reader->words->element_size,
		.swap = reader->swap,
	};
}

bool arguments_next(struct arguments *arguments, struct argument *out)
{
	if (!arguments->words_left || arguments->next_parameter == arguments->signature->count)
		return false;

	const struct parameter *parameter =
		&arguments->signature->parameters[arguments->next_parameter++];
	uint32_t wanted = likely(parameter->size <= arguments->word_size)
				  ? 1
				  : howmany((uint64_t)parameter->size, arguments->word_size);
	uint32_t count = MIN(wanted, arguments->words_left);

	*out = (struct argument){ parameter, arguments->next_word, count, count < wanted };
	arguments->next_word += (size_t)count * arguments->word_size;
	arguments->words_left -= count;
	return true;
}

static uint64_t word_at(const struct arguments *arguments, const struct argument *argument,
			uint32_t index)
{
	return load_uint(argument->words + (size_t)index * arguments->word_size,
			 arguments->word_size, arguments->swap);
}

/* A register holds anything above the bytes that a narrow value takes. */
static uint64_t low_bytes(uint64_t word, uint32_t size)
{
	return word & UINT64_MAX >> (64 - 8 * size);
}

uint64_t argument_number(const struct arguments *arguments, const struct argument *argument)
{
	const struct parameter *parameter = argument->parameter;
	uint64_t bits = low_bytes(word_at(arguments, argument, 0), parameter->size);

	return parameter->is_signed ? (uint64_t)sign_extend(bits, parameter->size) : bits;
}

char *argument_put_words(char *at, const struct arguments *arguments,
			 const struct argument *argument)
{
	for (uint32_t i = 0; i < argument->word_count; i++)
		at = put_hex(i ? put_literal(at, ":0x") : put_literal(at, "0x"),
			     word_at(arguments, argument, i));
	return argument->is_cut ? put_literal(at, ":...") : at;
}

/* As in trace-cmd, only a value that fills its word is negative: an int of -100 is 4294967196. */
static char *put_number_as_trace_cmd(char *at, const struct arguments *arguments,
				     const struct argument *argument)
{
	const struct parameter *parameter = argument->parameter;
	uint64_t word = word_at(arguments, argument, 0);

	if (parameter->class == PARAMETER_ENUM)
		return put_signed(at, sign_extend(word, arguments->word_size));
	word = low_bytes(word, parameter->size);
	return parameter->is_signed ? put_signed(at, sign_extend(word, arguments->word_size))
				    : put_hex(put_literal(at, "0x"), word);
}

static char *put_named(char *at, const struct arguments *arguments, const struct argument *argument)
{
	const struct parameter *parameter = argument->parameter;

	at = put_literal(mempcpy(at, parameter->name, parameter->name_len), "=");
	if (parameter->class == PARAMETER_POINTER)
		return argument_put_words(at, arguments, argument);
	if (argument_is_number(arguments, argument))
		return put_number_as_trace_cmd(at, arguments, argument);
	at = put_literal(stpcpy(put_literal(at, "("), parameter->kind), ")[");
	return put_literal(argument_put_words(at, arguments, argument), "]");
}

void arguments_print(struct arguments arguments, struct buf *out)
{
	const struct signature *signature = arguments.signature;
	bool is_known = signature != &unknown_signature;
	struct argument argument = { 0 };
	const char *separator = "";

	buf_putc(out, '(');
	for (; arguments_next(&arguments, &argument); separator = ", ") {
		char *at = buf_reserve(out, MAX_PARAMETER_NAME + sizeof(", =(FUNC_PROTO)[]") +
						    ARGUMENT_ROOM(argument.word_count));

		if (!at)
			return;
		if (*separator)
			at = put_literal(at, ", ");
		buf_commit(out, is_known ? put_named(at, &arguments, &argument)
					 : put_hex(at, word_at(&arguments, &argument, 0)));
	}
	if (is_known && !argument.is_cut &&
	    (arguments.next_parameter < signature->count || signature->has_more)) {
		buf_puts(out, separator);
		buf_puts(out, "...");
	}
	buf_putc(out, ')');
}

void arguments_print_json(struct arguments arguments, struct buf *out)
{
	struct argument argument;

	buf_putc(out, '{');
	for (bool is_first = true; arguments_next(&arguments, &argument); is_first = false) {
		const struct parameter *parameter = argument.parameter;
		char *at =
			buf_reserve(out, MAX_PARAMETER_NAME + ARGUMENT_ROOM(argument.word_count));

		if (!at)
			return;
		at = is_first ? put_literal(at, "\"") : put_literal(at, ",\"");
		at = put_literal(mempcpy(at, parameter->name, parameter->name_len), "\":");
		if (!argument_is_number(&arguments, &argument)) {
			at = argument_put_words(put_literal(at, "\""), &arguments, &argument);
			at = put_literal(at, "\"");
		} else if (parameter->is_signed) {
			at = put_signed(at, argument_number(&arguments, &argument));
		} else {
			at = put_decimal(at, argument_number(&arguments, &argument));
		}
		buf_commit(out, at);
	}
	buf_putc(out, '}');
}
