/* SPDX-License-Identifier: MIT */
/*
 * The arguments of a traced function. With func-args or funcgraph-args, an event ends in the words
 * that held them, and the function's signature in the trace's BTF says what each word is.
 */
#pragma once

#include "event/catalog.h"
#include "event/signatures.h"

/* The array of words, if @format is of an event that may have them; otherwise NULL. */
const struct event_field *argument_words_field(const struct event_format *format);

/* Kernels record six. Any words after this many are ignored. */
#define MAX_ARGUMENT_WORDS MAX_PARAMETERS

/* How many words an event of @size bytes has in that @field. */
static inline uint32_t argument_word_count(const struct event_field *field, uint32_t size)
{
	uint32_t count = (size - MIN(size, field->offset)) / field->element_size;

	/* Kernels record all the words or none. A single one is padding, on a 32-bit machine. */
	return count > 1 ? MIN(count, MAX_ARGUMENT_WORDS) : 0;
}

/* For one kind of event. Read-only once made, and for any thread. */
struct argument_reader {
	const struct event_field *words; /* NULL if this kind never has arguments */
	const struct event_field *function;
	const struct symbols *symbols;
	const struct signatures *signatures; /* NULL if the trace has no BTF */
	bool swap;
};

/* Call from one thread at a time: it may load symbols and BTF. @catalog must outlive it. */
must_check struct error *argument_reader_init(struct argument_reader *reader,
					      struct catalog *catalog,
					      const struct event_format *format);

static inline bool has_arguments(const struct argument_reader *reader, const struct record *record)
{
	return reader->words && argument_word_count(reader->words, record->size);
}

/* Steps through the arguments of one event. */
struct arguments {
	const struct signature *signature; /* unknown_signature, if the BTF lacks the function */
	const uint8_t *next_word;
	uint32_t words_left;
	uint32_t next_parameter;
	uint8_t word_size;
	bool swap;
};

struct argument {
	const struct parameter *parameter;
	const uint8_t *words;
	uint32_t word_count; /* at least 1 */
	bool is_cut;	     /* the event lacks its last words */
};

/* @reader has words. */
struct arguments arguments_of(const struct argument_reader *reader, const struct record *record);
bool arguments_next(struct arguments *arguments, struct argument *out);

/* Appends "(fd=3, buf=0x7ffc)" as trace-cmd does; bare words for a function that the BTF lacks. */
void arguments_print(struct arguments arguments, struct buf *out);

/* Appends {"fd":3,"buf":"0x7ffc"}. */
void arguments_print_json(struct arguments arguments, struct buf *out);

/* What argument_put_words() may touch, for an argument of so many words. */
#define ARGUMENT_ROOM(words) ((size_t)(words) * sizeof(":0x0123456789abcdef") + 64)

/* Whether it is an integer or an enum that fits a word. The exports give any other as text. */
static inline bool argument_is_number(const struct arguments *arguments,
				      const struct argument *argument)
{
	const struct parameter *parameter = argument->parameter;

	return parameter->size <= arguments->word_size &&
	       (parameter->class == PARAMETER_INTEGER || parameter->class == PARAMETER_ENUM);
}

/* Cut to the size of its type, and sign-extended if that is signed. */
uint64_t argument_number(const struct arguments *arguments, const struct argument *argument);
/* Writes "0x1" or "0x1:0x2", with ":..." if it is cut, and returns the end. */
char *argument_put_words(char *at, const struct arguments *arguments,
			 const struct argument *argument);
