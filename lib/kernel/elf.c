// SPDX-License-Identifier: MIT
#include "kernel/elf.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LARGEST_NOTES (4 * KiB)
#define MOST_NOTE_SECTIONS 256
#define MOST_SEGMENTS 256

/* A header may leave the count of sections to the first one. libelf would allocate for any. */
static bool has_bounded_sections(int fd)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header))
		return false;
	if (header.wide.e_ident[EI_CLASS] == ELFCLASS64)
		return header.wide.e_shnum || !header.wide.e_shoff;
	return header.narrow.e_shnum || !header.narrow.e_shoff;
}

struct elf_file elf_file_open(int fd, uint64_t largest_table)
{
	struct elf_file file = { .largest_table = largest_table };
	struct stat status;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode) || !has_bounded_sections(fd))
		return file;
	elf_version(EV_CURRENT);
	/* The file is read, not mapped, since it may be cut short meanwhile. */
	file.elf = elf_begin(fd, ELF_C_READ, NULL);
	if (!gelf_getehdr(file.elf, &file.header))
		elf_file_close(&file);
	return file;
}

void elf_file_close(struct elf_file *file)
{
	elf_end(file->elf);
	*file = (struct elf_file){ 0 };
}

static Elf_Scn *next_section(const struct elf_file *file, Elf_Scn *section, GElf_Word type,
			     GElf_Shdr *header)
{
	do
		section = elf_nextscn(file->elf, section);
	while (section && (!gelf_getshdr(section, header) || header->sh_type != type));
	return section;
}

static Elf_Data *read_section(Elf_Scn *section, uint64_t largest)
{
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header) || header.sh_size > largest)
		return NULL;

	Elf_Data *data = elf_getdata(section, NULL);

	return data && data->d_buf ? data : NULL;
}

/* elf_strptr() would read, and even decompress, a table of any size. */
static struct elf_strings read_strings(const struct elf_file *file, size_t section)
{
	Elf_Data *data = read_section(elf_getscn(file->elf, section), file->largest_table);
	const char *last = data ? memrchr(data->d_buf, '\0', data->d_size) : NULL;

	if (!last)
		return (struct elf_strings){ 0 };
	return (struct elf_strings){ data->d_buf, last + 1 - (const char *)data->d_buf };
}

static const char *string_at(struct elf_strings strings, uint64_t offset)
{
	return offset < strings.size ? strings.text + offset : "";
}

static Elf_Scn *find_section(const struct elf_file *file, const char *name)
{
	struct elf_strings names = read_strings(file, file->header.e_shstrndx);
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	do
		section = elf_nextscn(file->elf, section);
	while (section &&
	       (!gelf_getshdr(section, &header) || strcmp(string_at(names, header.sh_name), name)));
	return section;
}

/* Returns false if it is compressed and stays so. */
static bool decompress(Elf_Scn *section, uint64_t largest)
{
	GElf_Shdr header;
	GElf_Chdr packed;

	if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED))
		return true;
	return header.sh_size <= largest && gelf_getchdr(section, &packed) &&
	       packed.ch_size <= largest && elf_compress(section, 0, 0) > 0;
}

bool elf_file_has_section(const struct elf_file *file, const char *name)
{
	return find_section(file, name);
}

const Elf_Data *elf_file_section(const struct elf_file *file, const char *name, uint64_t *address)
{
	Elf_Scn *section = find_section(file, name);
	GElf_Shdr header;

	if (address)
		*address = gelf_getshdr(section, &header) ? header.sh_addr : 0;
	return decompress(section, file->largest_table) ? read_section(section, file->largest_table)
							: NULL;
}

bool elf_file_needs(const struct elf_file *file, const char *library)
{
	GElf_Shdr header = { 0 };
	Elf_Data *entries =
		read_section(next_section(file, NULL, SHT_DYNAMIC, &header), file->largest_table);
	GElf_Dyn entry;

	if (!entries)
		return false;

	struct elf_strings names = read_strings(file, header.sh_link);

	for (int i = 0; gelf_getdyn(entries, i, &entry); i++)
		if (entry.d_tag == DT_NEEDED && strstr(string_at(names, entry.d_un.d_val), library))
			return true;
	return false;
}

size_t elf_file_build_id(const struct elf_file *file, const uint8_t **id)
{
	Elf_Scn *section = NULL;
	size_t name_at, id_at;
	GElf_Shdr header;
	GElf_Nhdr note;

	for (int i = 0; i < MOST_NOTE_SECTIONS; i++) {
		section = next_section(file, section, SHT_NOTE, &header);
		if (!section)
			break;

		Elf_Data *data = read_section(section, LARGEST_NOTES);

		for (size_t at = 0;
		     data && (at = gelf_getnote(data, at, &note, &name_at, &id_at));) {
			*id = (const uint8_t *)data->d_buf + id_at;
			if (note.n_type == NT_GNU_BUILD_ID &&
			    note.n_namesz == sizeof(ELF_NOTE_GNU) &&
			    !memcmp((char *)data->d_buf + name_at, ELF_NOTE_GNU, note.n_namesz))
				return note.n_descsz;
		}
	}
	return 0;
}

bool elf_file_next_segment(const struct elf_file *file, int *index, GElf_Phdr *segment)
{
	if (file->header.e_phnum > MOST_SEGMENTS)
		return false;
	while (*index < file->header.e_phnum && gelf_getphdr(file->elf, (*index)++, segment))
		if (segment->p_type == PT_LOAD)
			return true;
	return false;
}

struct elf_symbol_walk elf_file_symbols(const struct elf_file *file, GElf_Word type)
{
	GElf_Shdr header = { 0 };
	struct elf_symbol_walk walk = {
		read_section(next_section(file, NULL, type, &header), file->largest_table),
	};

	if (walk.table)
		walk.names = read_strings(file, header.sh_link);
	return walk;
}

bool elf_symbol_next(struct elf_symbol_walk *walk)
{
	while (walk->names.size && gelf_getsym(walk->table, walk->index++, &walk->symbol)) {
		walk->name = string_at(walk->names, walk->symbol.st_name);
		if (*walk->name)
			return true;
	}
	return false;
}

const char *elf_symbol_name(const struct elf_symbol_walk *walk, size_t index)
{
	GElf_Sym symbol;

	return gelf_getsym(walk->table, (int)index, &symbol)
		       ? string_at(walk->names, symbol.st_name)
		       : "";
}
