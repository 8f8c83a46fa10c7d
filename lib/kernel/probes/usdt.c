// SPDX-License-Identifier: MIT
/* The notes of USDT probes. usdt-arguments.c parses their operands. */
#include "kernel/probes/usdt.h"

#include <endian.h>

#include "base/string-list.h"
#include "kernel/probes/binary.h"

#define NOTE_OWNER "stapsdt"
#define NOTE_TYPE 3

struct error *usdt_note_parse(struct cursor description, size_t address_size, uint64_t base,
			      struct usdt_note *note)
{
	const char *what = "the note of a USDT probe";
	uint64_t address = cursor_uint(&description, address_size, what);
	uint64_t linked_base = cursor_uint(&description, address_size, what);
	uint64_t semaphore = cursor_uint(&description, address_size, what);
	/* A prelinker moves the sections, and leaves the notes as they were. */
	uint64_t moved = base && linked_base ? base - linked_base : 0;

	*note = (struct usdt_note){ address + moved, semaphore ? semaphore + moved : 0 };
	note->provider = cursor_string(&description, what);
	note->name = cursor_string(&description, what);
	note->arguments = cursor_string(&description, what);
	TRY(cursor_check(&description));
	if (!*note->name)
		return error_new(ERR_DAMAGED, "a USDT probe has no name");
	if (description.pos > USDT_LONGEST_TEXT)
		return error_new(ERR_LIMIT, "%s has more than %d bytes", what, USDT_LONGEST_TEXT);
	return NULL;
}

struct error *usdt_notes_read(const struct elf_file *file, struct usdt_notes *notes)
{
	size_t address_size = file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	bool swap = (file->header.e_ident[EI_DATA] == ELFDATA2MSB) != (BYTE_ORDER == BIG_ENDIAN);
	uint64_t base;
	/* libelf only reads it. */
	Elf_Data *data = (Elf_Data *)elf_file_section(file, ".note.stapsdt", NULL);
	size_t owner_at, description_at;
	GElf_Nhdr header;

	elf_file_section(file, ".stapsdt.base", &base);
	for (size_t at = 0; data && at < data->d_size;) {
		const char *bytes = data->d_buf;
		struct usdt_note note;

		at = gelf_getnote(data, at, &header, &owner_at, &description_at);
		if (!at)
			return error_new(ERR_DAMAGED, "the section .note.stapsdt is damaged");
		if (header.n_type != NOTE_TYPE || header.n_namesz != sizeof(NOTE_OWNER) ||
		    memcmp(bytes + owner_at, NOTE_OWNER, sizeof(NOTE_OWNER)))
			continue;
		if (notes->list.count == USDT_MOST_NOTES)
			return error_new(ERR_LIMIT, "the file has more than %d USDT sites",
					 USDT_MOST_NOTES);
		TRY(usdt_note_parse(cursor_over(bytes + description_at, header.n_descsz, swap),
				    address_size, base, &note));
		/* The linker leaves the note of a function that it discards, with the address 0. */
		if (note.address)
			TRY(array_append(&notes->list, note));
	}
	return NULL;
}

void usdt_notes_release(struct usdt_notes *notes)
{
	free(notes->list.items);
}

static struct error *describe(const struct usdt_note *note, int machine, struct buf *line)
{
	struct usdt_arguments arguments;

	TRY(usdt_arguments_parse(note->arguments, machine, &arguments));
	buf_printf(line, "%s:%s", note->provider, note->name);
	for (size_t i = 0; i < arguments.count; i++) {
		const struct usdt_argument *argument = &arguments.items[i];

		buf_printf(line, "%sarg%zu:%s", i ? ", " : "(", i + 1,
			   argument->location ? usdt_argument_type(argument).text : "?");
	}
	buf_puts(line, arguments.count ? ")" : "");
	return buf_check(line);
}

struct error *usdt_list(const char *name, struct buf *out)
{
	auto_binary struct binary binary = BINARY_CLOSED;
	auto_usdt_notes struct usdt_notes notes = { 0 };
	auto_string_list struct string_list lines = { 0 };

	TRY(binary_open(&binary, name));
	TRY(error_wrap(usdt_notes_read(&binary.file, &notes), "%s", binary.path));
	array_for_each(note, &notes.list) {
		auto_buf struct buf line = { 0 };

		TRY(describe(note, binary_machine(&binary), &line));
		TRY(string_list_add(&lines, buf_string(&line)));
	}
	return binary_print_names(&lines, out);
}
