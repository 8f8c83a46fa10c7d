// SPDX-License-Identifier: MIT
#include "kernel/probes/definition.h"

#include <elf.h>
#include <sys/mman.h>

#include "base/io.h"
#include "kernel/tracing.h"
#include "unit.h"

#define NAMES "\0.go.buildinfo\0start\0twice\0main.f\0part.isra.0\0data\0import\0chosen\0nowhere"
#define BASE 0x400000

/* The least that has symbols. */
struct program {
	Elf64_Ehdr header;
	Elf64_Phdr code;
	Elf64_Shdr sections[4];
	Elf64_Sym symbols[10];
	char names[sizeof(NAMES)];
};

static uint32_t name_at(const char *name)
{
	return (char *)memmem(NAMES, sizeof(NAMES), name, strlen(name) + 1) - NAMES;
}

static Elf64_Sym symbol(const char *name, int type, int section, uint64_t offset)
{
	return (Elf64_Sym){ name_at(name), ELF64_ST_INFO(STB_GLOBAL, type), 0, section,
			    BASE + offset };
}

static struct program make_program(void)
{
	struct program program = {
		.header = { { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
			      BYTE_ORDER == BIG_ENDIAN ? ELFDATA2MSB : ELFDATA2LSB, EV_CURRENT },
			    ET_EXEC,
			    EM_X86_64,
			    EV_CURRENT,
			    BASE + 8,
			    offsetof(struct program, code),
			    offsetof(struct program, sections),
			    0,
			    sizeof(Elf64_Ehdr),
			    sizeof(Elf64_Phdr),
			    1,
			    sizeof(Elf64_Shdr),
			    4,
			    2 },
		.code = { PT_LOAD, PF_X, .p_offset = 0x100, .p_vaddr = BASE, .p_filesz = 0x80 },
		.sections[1] = { .sh_type = SHT_SYMTAB,
				 .sh_offset = offsetof(struct program, symbols),
				 .sh_size = sizeof(program.symbols),
				 .sh_link = 2,
				 .sh_entsize = sizeof(Elf64_Sym) },
		.sections[2] = { .sh_type = SHT_STRTAB,
				 .sh_offset = offsetof(struct program, names),
				 .sh_size = sizeof(NAMES) },
		.sections[3] = { name_at(".go.buildinfo"), SHT_PROGBITS },
		.symbols = { { 0 },
			     symbol("start", STT_FUNC, 3, 8),
			     symbol("twice", STT_FUNC, 3, 16),
			     symbol("twice", STT_FUNC, 3, 24),
			     symbol("main.f", STT_FUNC, 3, 32),
			     symbol("part.isra.0", STT_FUNC, 3, 40),
			     symbol("data", STT_OBJECT, 3, 48),
			     symbol("import", STT_FUNC, SHN_UNDEF, 0),
			     symbol("chosen", STT_GNU_IFUNC, 3, 56),
			     symbol("nowhere", STT_FUNC, 3, 0x80) },
		.names = NAMES,
	};

	return program;
}

/* Appends the list of functions, and then the offsets of the one that @text asks for. */
static struct error *examine(const struct program *program, const char *text, bool is_return,
			     struct buf *out)
{
	auto_close int fd = memfd_create("program", MFD_CLOEXEC);
	struct short_text request = strf("/proc/self/fd/%d:%s", fd, text);
	scoped(probe_spec) struct probe_spec *spec = NULL;
	__attribute__((cleanup(probes_release))) struct probes probes = { 0 };

	CHECK_OK(write_all(fd, program, sizeof(*program)));
	CHECK_OK(probe_spec_parse(request.text, (struct probe_kind){ true, is_return }, &spec));
	TRY(binary_list(spec->place, out));

	struct probe_definition definition = { &probes, spec, "Create/append/" };
	struct error *err =
		binary_open(&definition.binary, spec->place) ?: uprobe_plan(&definition);

	array_for_each(probe, &probes.list)
		array_for_each(site, &probe->sites)
			buf_printf(out, " %" PRIx64, site->offset);
	probe_definition_release(&definition);
	return err;
}

TEST(probe_binary_finds_and_refuses)
{
	struct program program = make_program();
	auto_buf struct buf out = { 0 };

	CHECK_OK(examine(&program, "twice(ret)", true, &out));
	CHECK_TEXT(buf_string(&out), "main.f\nnowhere\npart.isra.0\nstart\ntwice\n 110 118");
	out.len = 0;
	CHECK_OK(examine(&program, "[cst]*", true, &out));
	CHECK(strstr(buf_string(&out), "twice\n 110 118"));
	CHECK_OK(examine(&program, "main.f", false, &out));
	CHECK_OK(examine(&program, "start", false, &out));
	CHECK_FAILS(examine(&program, "main.f", true, &out), "would crash");
	CHECK_FAILS(examine(&program, "main.f(arg1)", false, &out), "Go passes arguments");
	CHECK_FAILS(examine(&program, "start", true, &out), "never returns");
	CHECK_FAILS(examine(&program, "twise", false, &out), "did you mean twice");
	CHECK_FAILS(examine(&program, "part", false, &out), "into part.isra.0");
	CHECK_FAILS(examine(&program, "data", false, &out), "is data");
	CHECK_FAILS(examine(&program, "import", false, &out), "from a shared library");
	CHECK_FAILS(examine(&program, "chosen", false, &out), "indirect function");
	CHECK_FAILS(examine(&program, "nowhere", false, &out), "lacks its code");
	program.sections[1].sh_type = SHT_DYNSYM;
	CHECK_FAILS(examine(&program, "absent", false, &out), "it is stripped");
	program.header.e_machine = EM_ARM;
	program.symbols[2].st_value++;
	CHECK_FAILS(examine(&program, "twice", false, &out), "Thumb");
}

TEST(probe_binary_survives_mutation)
{
	size_t found = 0;

	for (int round = 0; round < 3000; round++) {
		struct program program = make_program();
		auto_buf struct buf out = { 0 };

		unit_mutate(&program, sizeof(program));

		auto_error struct error *err =
			examine(&program, round % 2 ? "twice" : "main.f", round % 3, &out);

		found += !err;
	}
	CHECK(found > 100);
}
