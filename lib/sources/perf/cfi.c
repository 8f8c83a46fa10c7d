// SPDX-License-Identifier: MIT
/*
 * libdw never sees the file itself, in which it might pick other sections than those that were
 * checked, and would unpack all debug sections. It gets a small ELF file with only the checked
 * ones.
 */
#include "sources/perf/cfi.h"

#ifdef HAVE_LIBDW

#include <elfutils/libdw.h>
#include <sys/mman.h>

#include "base/buf.h"
#include "base/scope.h"
#include "sources/perf/cfi-check.h"

static struct cfi_section read_section(const struct elf_file *file, const char *name)
{
	struct cfi_section section = { name };
	const Elf_Data *data = elf_file_section(file, name, &section.address);

	if (data)
		section.data = *data;
	return section;
}

static bool add_section(Elf *elf, const struct cfi_section *section, GElf_Word type,
			GElf_Word name_at)
{
	GElf_Shdr header = { .sh_name = name_at, .sh_type = type, .sh_addr = section->address };
	Elf_Scn *added = elf_newscn(elf);
	Elf_Data *data = elf_newdata(added);

	if (!data)
		return false;
	data->d_buf = section->data.d_buf;
	data->d_size = section->data.d_size;
	data->d_align = 1;
	return gelf_update_shdr(added, &header);
}

/* The index goes first, since libdw stops looking at the frames. */
static bool write_sections(Elf *elf, const GElf_Ehdr *like, const struct cfi_tables *tables)
{
	const struct cfi_section *sections[] = { &tables->index, &tables->frames };
	GElf_Ehdr header = { .e_type = like->e_type,
			     .e_machine = like->e_machine,
			     .e_version = EV_CURRENT,
			     .e_shstrndx = 1 };
	auto_buf struct buf names = { 0 };

	if (!gelf_newehdr(elf, like->e_ident[EI_CLASS]))
		return false;
	memcpy(header.e_ident, like->e_ident, EI_NIDENT);
	buf_putc(&names, '\0');
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		if (!sections[i]->data.d_size)
			continue;
		if (!add_section(elf, sections[i], SHT_PROGBITS, names.len))
			return false;
		buf_append(&names, sections[i]->name, strlen(sections[i]->name) + 1);
		header.e_shstrndx++;
	}

	const struct cfi_section table = { .data = { .d_buf = names.data, .d_size = names.len } };

	return !names.failed && add_section(elf, &table, SHT_STRTAB, 0) &&
	       gelf_update_ehdr(elf, &header) && elf_update(elf, ELF_C_WRITE) > 0;
}

static bool write_copy(int fd, const GElf_Ehdr *like, const struct cfi_tables *tables)
{
	auto_elf_file struct elf_file copy = { elf_begin(fd, ELF_C_WRITE, NULL) };

	return write_sections(copy.elf, like, tables);
}

struct cfi cfi_open(const struct elf_file *file, enum cfi_kind kind)
{
	bool is_eh_frame = kind == CFI_EH_FRAME;
	struct cfi_tables tables = { read_section(file,
						  is_eh_frame ? ".eh_frame" : ".debug_frame") };
	struct cfi cfi = { 0 };

	if (is_eh_frame)
		tables.index = read_section(file, ".eh_frame_hdr");
	cfi_check(&file->header, is_eh_frame, &tables);

	auto_close int fd = tables.frames.data.d_size ? memfd_create("cfi", MFD_CLOEXEC) : -1;

	if (fd < 0 || !write_copy(fd, &file->header, &tables))
		return cfi;
	cfi.copy = elf_file_open(fd, ELF_LARGEST_TABLE);
	if (!is_eh_frame)
		cfi.dwarf = dwarf_begin_elf(cfi.copy.elf, DWARF_C_READ, NULL);
	cfi.handle = is_eh_frame ? dwarf_getcfi_elf(cfi.copy.elf) : dwarf_getcfi(cfi.dwarf);
	elf_cntl(cfi.copy.elf, ELF_C_FDDONE);
	return cfi;
}

void cfi_close(struct cfi *cfi)
{
	if (cfi->dwarf)
		dwarf_end(cfi->dwarf);
	else if (cfi->handle)
		dwarf_cfi_end(cfi->handle);
	elf_file_close(&cfi->copy);
	*cfi = (struct cfi){ 0 };
}

#endif
