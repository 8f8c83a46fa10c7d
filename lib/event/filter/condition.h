/* SPDX-License-Identifier: MIT */
/*
 * What follows the colon of a filter. The language is libtraceevent's, but its evaluator is of no
 * use: in 1.7 and 1.8, `ret < 0` is never true, `ret == -1` always is, most arithmetic is refused,
 * and `(n & 4) == 4` or `n ==` crashes the parser.
 */
#pragma once

#include "event/values.h"

struct condition;

/* Fails with ERR_USAGE, or ERR_LIMIT. */
must_check struct error *condition_parse(const char *text, struct condition **out);
void condition_free(struct condition *condition);

/* The names that it uses, by slot; NULL past the last. */
const char *condition_name(const struct condition *condition, size_t slot);

/* What a name stands for in one type of event. */
struct operand {
	enum {
		OPERAND_ABSENT,
		OPERAND_FIELD,
		OPERAND_COMM,
		OPERAND_CPU
	} kind;
	struct integer_type declared; /* all zeroes unless the field is stored as another type */
	bool is_binary;
	const struct event_field *field;
	const struct spellings *spellings; /* of a number field that is compared with text */
};

struct operand operand_find(const struct event_format *format, const char *name);

/* Fails with ERR_USAGE if no event could suit the way that @operand is used. */
must_check struct error *condition_check_use(const struct condition *condition, size_t slot,
					     struct operand operand);
bool condition_compares_text(const struct condition *condition, size_t slot);

/* Appends it, less the parts that fields which are absent from @operands have decided. */
void condition_describe(const struct condition *condition, const struct operand *operands,
			struct buf *out);

struct chosen_format {
	struct catalog *catalog;
	const struct event_format *format;
};

/* Sets *@why, for the caller to free, if no event of @formats can satisfy one of its comparisons.
 */
must_check struct error *condition_find_impossible(const struct condition *condition,
						   const struct chosen_format *formats,
						   size_t count, struct error **why);

struct subject {
	const struct operand *operands; /* by slot */
	const struct record *record;
	const char *comm;
	bool swap;
	/* Needed if a number is compared with text. */
	const struct symbols *symbols;
	const struct kernel_strings *strings;
	struct buf *scratch;
};

bool condition_holds(const struct condition *condition, const struct subject *subject);
