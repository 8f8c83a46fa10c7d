// SPDX-License-Identifier: MIT
/*
 * A stub jumps through a slot of the global offset table, and the relocation of that slot names the
 * function. Linkers do not keep stubs and relocations in one order, so the jumps are decoded.
 */
#include "sources/perf/plt.h"

#include "base/bytes.h"
#include "base/map.h"
#include "sources/perf/frame-names.h"

#define MOST_STUBS 65536
/* The longest name that is demangled. */
#define LONGEST_TARGET 1024
#define STUB_SIZE 16
#define X86_SHORT_STUB_SIZE 8
#define X86_JUMP_SIZE 6
#define X86_PUSH 0x68
#define ARM64_BTI_C 0xd503245f

struct stub {
	uint64_t slot, address;
	uint32_t size;
};

struct stub_list {
	ARRAY(struct stub) all;
	struct map unnamed; /* by slot */
};

/* "jmp *SLOT(%rip)", which an endbr64, a prefix or a mov may precede. */
static bool decode_x86(const uint8_t *code, size_t len, struct stub *stub)
{
	const uint8_t *jump = memmem(code, MIN(len, stub->size), "\xff\x25", 2);

	if (!jump || (size_t)(jump - code) + X86_JUMP_SIZE >= len)
		return false;
	/* With no instruction before the jump and no push for lazy binding after it, it is short.
	 */
	if (jump - code <= 1 && jump[X86_JUMP_SIZE] != X86_PUSH)
		stub->size = X86_SHORT_STUB_SIZE;
	stub->slot = stub->address + (jump - code) + X86_JUMP_SIZE +
		     (int32_t)load_uint(jump + 2, sizeof(uint32_t), false);
	return true;
}

/* "adrp x16, PAGE; ldr x17, [x16, OFFSET]", which a "bti c" may precede. */
static bool decode_arm64(const uint8_t *code, size_t len, struct stub *stub)
{
	if (len < STUB_SIZE)
		return false;

	size_t at = load_uint(code, 4, false) == ARM64_BTI_C ? 4 : 0;
	uint32_t adrp = load_uint(code + at, 4, false), ldr = load_uint(code + at + 4, 4, false);
	int64_t pages = (int32_t)((adrp >> 5 & 0x7ffff) << 13 | (adrp >> 29 & 3) << 11) >> 11;

	stub->size += at;
	stub->slot =
		((stub->address + at) & ~UINT64_C(0xfff)) + pages * 4096 + (ldr >> 10 & 0xfff) * 8;
	return (adrp & 0x9f00001f) == 0x90000010 && (ldr & 0xffc003ff) == 0xf9400211;
}

static struct error *find_stubs(const struct elf_file *file, const char *section,
				struct stub_list *list)
{
	uint64_t base;
	const Elf_Data *data = elf_file_section(file, section, &base);
	bool is_x86 = file->header.e_machine == EM_X86_64;

	if (!data || !data->d_size)
		return NULL;

	const uint8_t *code = data->d_buf;

	for (size_t at = 0; at < data->d_size && list->all.count < MOST_STUBS;) {
		struct stub stub = { 0, base + at, STUB_SIZE };
		bool is_stub =
			(is_x86 ? decode_x86 : decode_arm64)(code + at, data->d_size - at, &stub);

		if (is_stub)
			TRY(array_append(&list->all, stub));
		at += is_stub || is_x86 ? stub.size : sizeof(uint32_t);
	}
	return NULL;
}

static struct error *add_stub(struct elf_symbols *symbols, const struct stub *stub,
			      const char *target)
{
	size_t len = strnlen(target, LONGEST_TARGET);
	char *name = arena_alloc(&symbols->names, len + sizeof(PLT_SUFFIX));

	if (!name)
		return error_nomem();
	memcpy(mempcpy(name, target, len), PLT_SUFFIX, sizeof(PLT_SUFFIX));
	return array_append(&symbols->stubs,
			    (struct elf_function){ stub->address, name, stub->size });
}

static struct error *name_stubs(const struct elf_file *file, const char *section,
				struct stub_list *list, struct elf_symbols *symbols)
{
	Elf_Data *relocations =
		list->unnamed.count ? (Elf_Data *)elf_file_section(file, section, NULL) : NULL;
	struct elf_symbol_walk dynamic = elf_file_symbols(file, SHT_DYNSYM);
	GElf_Rela relocation;

	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
		const struct stub *stub = map_get(&list->unnamed, relocation.r_offset);
		size_t index = GELF_R_SYM(relocation.r_info);

		if (!stub)
			continue;

		/* An indirect function of the file itself is given by its resolver's address. */
		const char *target = index ? elf_symbol_name(&dynamic, index)
					   : elf_symbols_find_address(symbols, relocation.r_addend);

		map_remove(&list->unnamed, relocation.r_offset);
		if (target && *target)
			TRY(add_stub(symbols, stub, target));
	}
	return NULL;
}

static void release(struct stub_list *list)
{
	free(list->all.items);
	map_release(&list->unnamed);
}

struct error *plt_read_stubs(const struct elf_file *file, struct elf_symbols *symbols)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	__attribute__((cleanup(release))) struct stub_list list = { 0 };

	if (file->header.e_machine != EM_X86_64 && file->header.e_machine != EM_AARCH64)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		TRY(find_stubs(file, sections[i], &list));
	array_for_each(stub, &list.all)
		TRY(map_put(&list.unnamed, stub->slot, stub));
	TRY(name_stubs(file, ".rela.plt", &list, symbols));
	return name_stubs(file, ".rela.dyn", &list, symbols);
}
