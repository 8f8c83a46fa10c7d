#include "sources/perf/elf-symbols.h"

#include <fcntl.h>
#include <gelf.h>
#include <string.h>

#include "base/io.h"
#include "base/quantity.h"

/* Any user can have a file sampled, and a sparse one may claim any size at no cost. */
#define LARGEST_TABLE (256 * MiB)
#define LARGEST_NOTES (4 * KiB)
#define MOST_SEGMENTS 256

/* Or NULL. With no count of sections in its header, libelf would allocate for any other count. */
static Elf *open_elf(int fd)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    !(header.wide.e_ident[EI_CLASS] == ELFCLASS64 ? header.wide.e_shnum
							  : header.narrow.e_shnum))
		return NULL;
	elf_version(EV_CURRENT);
	/* Not mapped: the file may be cut short meanwhile. */
	return elf_begin(fd, ELF_C_READ, NULL);
}

static Elf_Data *read_section(Elf_Scn *section, uint64_t largest)
{
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header) || header.sh_size > largest)
		return NULL;

	Elf_Data *data = elf_getdata(section, NULL);

	return data && data->d_buf ? data : NULL;
}

static Elf_Scn *next_section(Elf *elf, Elf_Scn *section, GElf_Word type, GElf_Shdr *header)
{
	do
		section = elf_nextscn(elf, section);
	while (section && (!gelf_getshdr(section, header) || header->sh_type != type));
	return section;
}

static struct error *read_segments(struct elf_symbols *symbols, Elf *elf)
{
	GElf_Ehdr file;
	GElf_Phdr header;

	if (!gelf_getehdr(elf, &file) || file.e_phnum > MOST_SEGMENTS)
		return NULL;
	for (int i = 0; i < file.e_phnum && gelf_getphdr(elf, i, &header); i++) {
		if (header.p_type != PT_LOAD)
			continue;

		struct elf_segment *last = array_push(&symbols->segments);

		if (!last)
			return error_nomem();
		*last = (struct elf_segment){ header.p_offset, header.p_filesz, header.p_vaddr };
	}
	return NULL;
}

/* Does nothing if functions are known already. */
static struct error *read_table(struct elf_symbols *symbols, Elf *elf, GElf_Word type)
{
	GElf_Ehdr file;
	GElf_Shdr header = { 0 };
	GElf_Sym symbol;

	if (symbols->functions.count || !gelf_getehdr(elf, &file))
		return NULL;

	Elf_Data *table = read_section(next_section(elf, NULL, type, &header), LARGEST_TABLE);
	Elf_Data *names =
		table ? read_section(elf_getscn(elf, header.sh_link), LARGEST_TABLE) : NULL;
	/* The lowest bit marks Thumb code. */
	uint64_t mask = file.e_machine == EM_ARM ? ~UINT64_C(1) : UINT64_MAX;

	if (!names)
		return NULL;
	free(symbols->names);
	symbols->names = calloc(1, names->d_size + 1);
	if (!symbols->names)
		return error_nomem();
	memcpy(symbols->names, names->d_buf, names->d_size);
	for (int i = 0; gelf_getsym(table, i, &symbol); i++) {
		int kind = GELF_ST_TYPE(symbol.st_info);

		if ((kind != STT_FUNC && kind != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF ||
		    !symbol.st_size || symbol.st_name >= names->d_size ||
		    !symbols->names[symbol.st_name])
			continue;

		struct elf_function *last = array_push(&symbols->functions);

		if (!last)
			return error_nomem();
		*last = (struct elf_function){ symbol.st_value & mask, symbol.st_size,
					       symbols->names + symbol.st_name };
	}
	return NULL;
}

/* Returns its length, or 0. */
static size_t find_build_id(Elf *elf, const uint8_t **id)
{
	Elf_Scn *section = NULL;
	size_t name_at, id_at;
	GElf_Shdr header;
	GElf_Nhdr note;

	for (int i = 0; i < MOST_SEGMENTS; i++) {
		section = next_section(elf, section, SHT_NOTE, &header);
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

static struct error *read_debug_file(struct elf_symbols *symbols, Elf *stripped, const char *folder)
{
	auto_buf struct buf path = { 0 };
	const uint8_t *id = NULL;
	size_t len = find_build_id(stripped, &id);

	if (!len)
		return NULL;
	buf_printf(&path, "%s/.build-id/", folder);
	for (size_t i = 0; i < len; i++)
		buf_printf(&path, i ? "%02x" : "%02x/", id[i]);
	buf_puts(&path, ".debug");

	auto_close int fd = open(buf_string(&path), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	Elf *elf = open_elf(fd);
	struct error *err = read_table(symbols, elf, SHT_SYMTAB);

	elf_end(elf);
	return error_first(err, buf_check(&path));
}

static struct error *read_functions(struct elf_symbols *symbols, Elf *elf, const char *debug_folder)
{
	TRY(read_segments(symbols, elf));
	TRY(read_table(symbols, elf, SHT_SYMTAB));
	if (!symbols->functions.count)
		TRY(read_debug_file(symbols, elf, debug_folder));
	return read_table(symbols, elf, SHT_DYNSYM);
}

/* A name with a version, or with underscores before it, is less plain. */
static int count_ornaments(const char *name)
{
	size_t len = strnlen(name, LONGEST_SYMBOL), count = 0;

	while (count < len && name[count] == '_')
		count++;
	return (int)count + (memchr(name, '@', len) != NULL);
}

/* Of several names for one place, the last is found: the plainest. */
static int compare_functions(const void *left, const void *right)
{
	const struct elf_function *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;

	int ornaments = count_ornaments(b->name) - count_ornaments(a->name);

	return ornaments ? ornaments : strncmp(b->name, a->name, LONGEST_SYMBOL);
}

struct error *elf_symbols_read(int fd, const char *debug_folder, struct elf_symbols *symbols)
{
	Elf *elf = open_elf(fd);
	struct error *err = read_functions(symbols, elf, debug_folder);

	elf_end(elf);
	if (symbols->functions.count)
		qsort(symbols->functions.items, symbols->functions.count,
		      sizeof(struct elf_function), compare_functions);
	return err;
}

static const char *find_address(const struct elf_symbols *symbols, uint64_t address)
{
	const struct elf_function *all = symbols->functions.items;
	size_t low = 0, high = symbols->functions.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (all[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address - all[low - 1].address < all[low - 1].size ? all[low - 1].name : NULL;
}

const char *elf_symbols_find(const struct elf_symbols *symbols, uint64_t offset)
{
	array_for_each(segment, &symbols->segments)
		if (offset - segment->offset < segment->size)
			return find_address(symbols, offset - segment->offset + segment->address);
	return NULL;
}

void elf_symbols_release(struct elf_symbols *symbols)
{
	free(symbols->functions.items);
	free(symbols->segments.items);
	free(symbols->names);
}
