// SPDX-License-Identifier: MIT
#include "sources/perf/elf-symbols.h"

#include "base/scope.h"
#include "sources/perf/cfi-check.h"
#include "sources/perf/frame-names.h"
#include "sources/perf/plt.h"

static struct error *read_segments(struct elf_symbols *symbols, const struct elf_file *file)
{
	GElf_Phdr header;

	for (int i = 0; elf_file_next_segment(file, &i, &header);) {
		TRY(array_append(
			&symbols->segments,
			(struct elf_segment){ header.p_offset, header.p_filesz, header.p_vaddr }));
	}
	return NULL;
}

static struct error *read_table(struct elf_symbols *symbols, const struct elf_file *file,
				GElf_Word type)
{
	struct elf_symbol_walk walk = elf_file_symbols(file, type);
	const GElf_Sym *symbol = &walk.symbol;
	/* The lowest bit marks Thumb code. */
	uint64_t mask = file->header.e_machine == EM_ARM ? ~UINT64_C(1) : UINT64_MAX;

	if (!walk.names.size)
		return NULL;

	const char *names = arena_string(&symbols->names, walk.names.text, walk.names.size);

	if (!names)
		return error_nomem();
	while (elf_symbol_next(&walk)) {
		int kind = GELF_ST_TYPE(symbol->st_info);

		if ((kind != STT_FUNC && kind != STT_GNU_IFUNC) || symbol->st_shndx == SHN_UNDEF ||
		    !symbol->st_size)
			continue;
		TRY(array_append(
			&symbols->functions,
			(struct elf_function){ symbol->st_value & mask, names + symbol->st_name,
					       MIN(symbol->st_size, UINT32_MAX),
					       GELF_ST_BIND(symbol->st_info) == STB_LOCAL }));
	}
	return NULL;
}

static struct error *read_starts(struct elf_symbols *symbols, const struct elf_file *file)
{
	uint64_t base;
	struct cursor pairs = eh_frame_index_pairs(elf_file_section(file, ".eh_frame_hdr", &base));

	for (; cursor_left(&pairs); cursor_u32(&pairs, "an entry"))
		TRY(array_append(&symbols->starts, base + (int32_t)cursor_u32(&pairs, "a start")));
	return NULL;
}

/* Closes @fd, which may be -1. */
static struct error *read_debug_file(struct elf_symbols *symbols, int fd)
{
	auto_close int owned = fd;
	auto_elf_file struct elf_file file = elf_file_open(owned, ELF_LARGEST_TABLE);

	return read_table(symbols, &file, SHT_SYMTAB);
}

/* Takes the first full table that has any functions, or else both partial ones. */
static struct error *read_functions(struct elf_symbols *symbols, const struct elf_file *file,
				    const struct debug_search *search)
{
	TRY(read_segments(symbols, file));
	TRY(read_table(symbols, file, SHT_SYMTAB));
	if (!symbols->functions.count)
		TRY(read_debug_file(symbols, debug_file_open(file, search)));
	if (symbols->functions.count)
		return NULL;
	TRY(read_starts(symbols, file));
	TRY(read_debug_file(symbols, debug_file_unpack(file)));
	return read_table(symbols, file, SHT_DYNSYM);
}

/* A name with a version, or with underscores before it, is less plain. */
static int count_ornaments(const char *name)
{
	size_t len = strnlen(name, LONGEST_SYMBOL), count = 0;

	while (count < len && name[count] == '_')
		count++;
	return (int)count + (memchr(name, '@', len) != NULL);
}

/* Of several names for one place, the last is found: the plainest that is exported. */
static int compare_functions(const void *left, const void *right)
{
	const struct elf_function *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	if (a->is_local != b->is_local)
		return a->is_local ? -1 : 1;

	int ornaments = count_ornaments(b->name) - count_ornaments(a->name);

	return ornaments ? ornaments : strncmp(b->name, a->name, LONGEST_SYMBOL);
}

static void sort_functions(struct elf_function *all, size_t count)
{
	if (count)
		qsort(all, count, sizeof(*all), compare_functions);
}

struct error *elf_symbols_read(int fd, const struct debug_search *search,
			       struct elf_symbols *symbols)
{
	auto_elf_file struct elf_file file = elf_file_open(fd, ELF_LARGEST_TABLE);
	struct error *err = read_functions(symbols, &file, search);

	sort_functions(symbols->functions.items, symbols->functions.count);
	if (!err)
		err = plt_read_stubs(&file, symbols);
	sort_functions(symbols->stubs.items, symbols->stubs.count);
	return err;
}

static const char *find_among(const struct elf_function *all, size_t count, uint64_t address)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (all[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address - all[low - 1].address < all[low - 1].size ? all[low - 1].name : NULL;
}

const char *elf_symbols_find_address(const struct elf_symbols *symbols, uint64_t address)
{
	return find_among(symbols->functions.items, symbols->functions.count, address);
}

bool elf_symbols_address(const struct elf_symbols *symbols, uint64_t offset, uint64_t *address)
{
	array_for_each(segment, &symbols->segments) {
		*address = offset - segment->offset + segment->address;
		if (offset - segment->offset < segment->size)
			return true;
	}
	return false;
}

const char *elf_symbols_find(const struct elf_symbols *symbols, uint64_t offset)
{
	uint64_t address;

	if (!elf_symbols_address(symbols, offset, &address))
		return NULL;

	const char *name = elf_symbols_find_address(symbols, address);

	return name ? name : find_among(symbols->stubs.items, symbols->stubs.count, address);
}

uint64_t elf_symbols_find_start(const struct elf_symbols *symbols, uint64_t offset)
{
	size_t low = 0, high = symbols->starts.count;
	uint64_t address;

	if (!elf_symbols_address(symbols, offset, &address))
		return offset;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (symbols->starts.items[middle] <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? offset - (address - symbols->starts.items[low - 1]) : offset;
}

void elf_symbols_release(struct elf_symbols *symbols)
{
	free(symbols->starts.items);
	free(symbols->functions.items);
	free(symbols->stubs.items);
	free(symbols->segments.items);
	arena_release(&symbols->names);
}
