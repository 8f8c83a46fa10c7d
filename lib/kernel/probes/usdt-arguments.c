// SPDX-License-Identifier: MIT
/*
 * The arguments of a USDT site: [SIZE@]OPERAND, with spaces between them. A negative size is that
 * of a signed number, and one that ends in 'f' of a floating-point one.
 */
#include <errno.h>
#include <stdio.h>

#include "base/words.h"
#include "kernel/probes/usdt.h"

/* Each take_ function moves *@at past what it accepts. */
static bool take_text(const char **at, const char *text)
{
	if (!has_prefix(*at, text))
		return false;
	*at += strlen(text);
	return true;
}

static bool take_number(const char **at, int64_t *number)
{
	char *end;

	if (!isdigit((unsigned char)(*at)[**at == '-' || **at == '+']))
		return false;
	errno = 0;
	/* This takes both -1 and 18446744073709551615. */
	*number = (int64_t)strtoull(*at, &end, 0);
	*at = end;
	return !errno;
}

static bool take_x86_register(const char **at, struct usdt_argument *argument)
{
	/* The kernel's name comes first. It has none for the high bytes, such as %ah. */
	static const char *const registers[] = {
		"ax rax eax al",      "bx rbx ebx bl",	    "cx rcx ecx cl",
		"dx rdx edx dl",      "si rsi esi sil",	    "di rdi edi dil",
		"bp rbp ebp bpl",     "sp rsp esp spl",	    "r8 r8d r8w r8b",
		"r9 r9d r9w r9b",     "r10 r10d r10w r10b", "r11 r11d r11w r11b",
		"r12 r12d r12w r12b", "r13 r13d r13w r13b", "r14 r14d r14w r14b",
		"r15 r15d r15w r15b",
	};

	if (!take_text(at, "%"))
		return false;

	size_t len = word_length(*at);

	for (size_t i = 0; i < ARRAY_SIZE(registers); i++) {
		if (!words_have_text(registers[i], *at, len))
			continue;
		snprintf(argument->base, sizeof(argument->base), "%%%.*s",
			 (int)word_length(registers[i]), registers[i]);
		*at += len;
		return true;
	}
	return false;
}

/* A sum of numbers and at most one symbol, such as "8+table" or "table-4". It may be empty. */
static bool take_displacement(const char **at, struct usdt_argument *argument)
{
	while (**at && **at != '(') {
		int64_t term;

		if (take_number(at, &term)) {
			if (__builtin_add_overflow(argument->number, term, &argument->number))
				return false;
			continue;
		}
		take_text(at, "+");
		if (argument->symbol || !word_length(*at) || isdigit((unsigned char)**at))
			return false;
		argument->symbol = *at;
		do
			*at += word_length(*at);
		while (take_text(at, "."));
		argument->symbol_len = *at - argument->symbol;
	}
	return true;
}

/* $5, %eax, -20(%rbp) or counter(%rip). The kernel cannot add two registers. */
static enum usdt_location take_x86_operand(const char **at, struct usdt_argument *argument)
{
	if (take_text(at, "$"))
		return take_number(at, &argument->number) ? USDT_CONSTANT : USDT_UNFETCHABLE;
	if (**at == '%')
		return take_x86_register(at, argument) ? USDT_REGISTER : USDT_UNFETCHABLE;
	if (!take_displacement(at, argument))
		return USDT_UNFETCHABLE;
	if (argument->symbol) {
		take_text(at, "(%rip)");
		return USDT_SYMBOL;
	}
	return take_text(at, "(") && take_x86_register(at, argument) && take_text(at, ")")
		       ? USDT_MEMORY
		       : USDT_UNFETCHABLE;
}

static bool take_arm64_register(const char **at, struct usdt_argument *argument)
{
	int64_t number;

	if (take_text(at, "sp")) {
		snprintf(argument->base, sizeof(argument->base), "%%sp");
		return true;
	}
	if (!(take_text(at, "x") || take_text(at, "w")) || !isdigit((unsigned char)**at) ||
	    !take_number(at, &number) || (uint64_t)number > 30)
		return false;
	snprintf(argument->base, sizeof(argument->base), "%%x%u", (uint8_t)number);
	return true;
}

static bool take_arm64_number(const char **at, struct usdt_argument *argument)
{
	*at += strspn(*at, " #");
	return take_number(at, &argument->number);
}

/* 5, x0, [x0] or [sp, 12] */
static enum usdt_location take_arm64_operand(const char **at, struct usdt_argument *argument)
{
	if (take_text(at, "xzr") || take_text(at, "wzr"))
		return USDT_CONSTANT;
	if (isalpha((unsigned char)**at))
		return take_arm64_register(at, argument) ? USDT_REGISTER : USDT_UNFETCHABLE;
	if (!take_text(at, "["))
		return take_arm64_number(at, argument) ? USDT_CONSTANT : USDT_UNFETCHABLE;
	if (!take_arm64_register(at, argument) ||
	    (take_text(at, ",") && !take_arm64_number(at, argument)))
		return USDT_UNFETCHABLE;
	return take_text(at, "]") ? USDT_MEMORY : USDT_UNFETCHABLE;
}

static bool take_size(const char **at, struct usdt_argument *argument)
{
	const char *after = *at + (**at == '-');
	size_t digits = strspn(after, "0123456789");
	bool is_float = after[digits] == 'f';

	/* The first version of <sys/sdt.h> gave no sizes. */
	argument->size = 8;
	if (!digits || after[digits + is_float] != '@')
		return true;
	argument->size = *after - '0';
	argument->is_signed = after != *at;
	argument->is_float = is_float;
	*at = after + digits + is_float + 1;
	return digits == 1 && strchr("1248", *after);
}

static void parse_argument(int machine, struct usdt_argument *argument)
{
	char copy[USDT_LONGEST_TEXT] = "";
	const char *at = copy;

	if (argument->len >= sizeof(copy))
		return;
	memcpy(copy, argument->text, argument->len);
	if (!take_size(&at, argument))
		return;
	if (machine == EM_X86_64)
		argument->location = take_x86_operand(&at, argument);
	else if (machine == EM_AARCH64)
		argument->location = take_arm64_operand(&at, argument);
	if (*at)
		argument->location = USDT_UNFETCHABLE;
	if (argument->symbol)
		argument->symbol = argument->text + (argument->symbol - copy);
}

/* A space within brackets, as in "8@[sp, 12]", does not end an argument. */
static size_t argument_length(const char *text)
{
	bool is_in_brackets = false;
	size_t len = 0;

	for (; text[len] && (is_in_brackets || text[len] != ' '); len++)
		if (strchr("[]()", text[len]))
			is_in_brackets = strchr("[(", text[len]);
	return len;
}

struct error *usdt_arguments_parse(const char *text, int machine, struct usdt_arguments *out)
{
	for (out->count = 0; *(text += strspn(text, " "));) {
		if (out->count == USDT_MOST_ARGUMENTS)
			return error_new(ERR_LIMIT, "a USDT probe has more than %d arguments",
					 USDT_MOST_ARGUMENTS);

		struct usdt_argument *argument = &out->items[out->count++];

		*argument = (struct usdt_argument){ .text = text, .len = argument_length(text) };
		parse_argument(machine, argument);
		text += argument->len;
	}
	return NULL;
}

struct short_text usdt_argument_type(const struct usdt_argument *argument)
{
	const char *sign = argument->is_float ? "x" : argument->is_signed ? "s" : "u";

	return strf("%s%u", sign, 8 * argument->size);
}
