/* SPDX-License-Identifier: MIT */
/*
 * USDT probes, as <sys/sdt.h> describes them in a file that may be hostile: a note for each site,
 * which gives the place of each argument as an operand in the assembler's syntax.
 */
#pragma once

#include "base/array.h"
#include "base/buf.h"
#include "base/cursor.h"
#include "base/strf.h"
#include "kernel/elf.h"

/* As many as <sys/sdt.h> has macros for. */
#define USDT_MOST_ARGUMENTS 12
#define USDT_LONGEST_TEXT 1024
#define USDT_MOST_NOTES 65536

/* Its strings belong to the file. */
struct usdt_note {
	uint64_t address;
	uint64_t semaphore; /* its address, or 0 */
	const char *provider, *name, *arguments;
};

struct usdt_notes {
	ARRAY(struct usdt_note) list;
};

enum usdt_location {
	USDT_UNFETCHABLE,
	USDT_CONSTANT, /* number */
	USDT_REGISTER, /* base */
	USDT_MEMORY,   /* at base + number */
	USDT_SYMBOL,   /* at symbol + number */
};

struct usdt_argument {
	enum usdt_location location;
	unsigned int size; /* in bytes */
	bool is_signed, is_float;
	int64_t number;
	char base[8]; /* the register, as the kernel names it */
	const char *symbol;
	size_t symbol_len;
	const char *text; /* as the note has it */
	size_t len;
};

struct usdt_arguments {
	struct usdt_argument items[USDT_MOST_ARGUMENTS];
	size_t count;
};

/* @base is the address of the section .stapsdt.base, or 0. */
must_check struct error *usdt_note_parse(struct cursor description, size_t address_size,
					 uint64_t base, struct usdt_note *note);
/* Adds all of the file's, in its order. */
must_check struct error *usdt_notes_read(const struct elf_file *file, struct usdt_notes *notes);
void usdt_notes_release(struct usdt_notes *notes);
#define auto_usdt_notes __attribute__((cleanup(usdt_notes_release)))

/* @out points into @text. An operand that is not understood is USDT_UNFETCHABLE. */
must_check struct error *usdt_arguments_parse(const char *text, int machine,
					      struct usdt_arguments *out);
/* Such as "s32". A floating-point number is its bits. */
struct short_text usdt_argument_type(const struct usdt_argument *argument);

/* Appends the probes of the file that @name stands for, one on a line, as --usdt takes them. */
must_check struct error *usdt_list(const char *name, struct buf *out);
