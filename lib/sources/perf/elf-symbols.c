#include "sources/perf/elf-symbols.h"

#include <gelf.h>
#include <string.h>

#define LONGEST_SYMBOL 512

static struct error *add_function(struct elf_symbols *symbols, Elf *elf, const GElf_Sym *symbol,
				  const char *name)
{
	GElf_Shdr home;
	GElf_Ehdr file;

	if (!gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &home) || !gelf_getehdr(elf, &file))
		return NULL;

	const char *copy = arena_string(&symbols->names, name, strnlen(name, LONGEST_SYMBOL));
	struct elf_function *function = copy ? array_push(&symbols->functions) : NULL;
	/* The lowest bit marks Thumb code. */
	uint64_t address =
		symbol->st_value & (file.e_machine == EM_ARM ? ~UINT64_C(1) : UINT64_MAX);

	if (!function)
		return error_nomem();
	*function = (struct elf_function){ address - home.sh_addr + home.sh_offset, symbol->st_size,
					   copy };
	return NULL;
}

static struct error *read_table(struct elf_symbols *symbols, Elf *elf, GElf_Word type)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	GElf_Sym symbol;

	do
		section = elf_nextscn(elf, section);
	while (section && (!gelf_getshdr(section, &header) || header.sh_type != type));

	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
		int kind = GELF_ST_TYPE(symbol.st_info);

		if ((kind == STT_FUNC || kind == STT_GNU_IFUNC) && symbol.st_shndx != SHN_UNDEF &&
		    symbol.st_size && name && *name)
			TRY(add_function(symbols, elf, &symbol, name));
	}
	return NULL;
}

/* Of several names for one place, the last is found: the plainest. */
static int compare_functions(const void *left, const void *right)
{
	const struct elf_function *a = left, *b = right;
	int underscores = (int)strspn(b->name, "_") - (int)strspn(a->name, "_");

	if (a->offset != b->offset)
		return a->offset < b->offset ? -1 : 1;
	return underscores ? underscores : strcmp(b->name, a->name);
}

struct error *elf_symbols_read(int fd, struct elf_symbols *symbols)
{
	elf_version(EV_CURRENT);

	/* Not mapped: the file may be cut short meanwhile. */
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	struct error *err = read_table(symbols, elf, SHT_SYMTAB);

	if (!err && !symbols->functions.count)
		err = read_table(symbols, elf, SHT_DYNSYM);
	elf_end(elf);
	if (symbols->functions.count)
		qsort(symbols->functions.items, symbols->functions.count,
		      sizeof(struct elf_function), compare_functions);
	return err;
}

const char *elf_symbols_find(const struct elf_symbols *symbols, uint64_t offset)
{
	const struct elf_function *all = symbols->functions.items;
	size_t low = 0, high = symbols->functions.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (all[middle].offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low && offset - all[low - 1].offset < all[low - 1].size ? all[low - 1].name : NULL;
}

void elf_symbols_release(struct elf_symbols *symbols)
{
	free(symbols->functions.items);
	arena_release(&symbols->names);
}
